//! What a worktree needs beside the objects of its repository: the commits of its submodules, and its files in
//! Git LFS. A mirror keeps a mirror of each submodule where a checkout has that submodule, so that worktrees
//! get theirs in the same way on both sides.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::lfs::{self, ObjectId};
use super::{MirrorSettings, ONLY_FETCH, transport};
use crate::git::fields;
use crate::{Checkout, CommitId, Error, Result, WorktreeState, disk, os};

/// What one repository has to give, beside the project's own commits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MirrorPart {
    path: PathBuf,
    settings: MirrorSettings,
    commits: Vec<CommitId>,
    lfs: Vec<ObjectId>,
}

impl MirrorPart {
    /// The submodule, from the top of the project. It is empty for the project itself.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// As much of it as is among `wanted`.
    pub fn within(&self, wanted: &[Self]) -> Option<Self> {
        let (wanted, mut part) = (wanted.iter().find(|it| it.path == self.path)?, self.clone());
        let lfs = BTreeSet::from_iter(&wanted.lfs);
        part.commits.retain(|it| wanted.commits.contains(it));
        part.lfs.retain(|it| lfs.contains(it));
        Some(part)
    }

    /// Refuses a path from another machine that leads out of `root`.
    fn folder_in(&self, root: &Path) -> Result<PathBuf> {
        let is_name = |it| matches!(it, Component::Normal(name) if name != ".git");
        let mut folders = disk::parents(&self.path).chain([&*self.path]);
        if self.path.components().all(is_name) && !folders.any(|it| root.join(it).is_symlink()) {
            Ok(root.join(&self.path))
        } else {
            Err(Error::Unlinked {
                path: self.path.clone(),
            })
        }
    }

    fn refspecs(&self) -> impl Iterator<Item = String> {
        let name = |commit| format!("refs/st/commits/{commit}");
        (self.commits.iter()).map(move |commit| format!("+{commit}:{}", name(commit)))
    }
}

impl Checkout {
    /// What this repository has of the parts that `commits` and `state` need. With `since`, the commits
    /// that lead from there to them count too.
    pub fn mirror_parts(
        &self,
        commits: &[CommitId],
        state: Option<&WorktreeState>,
        since: Option<&CommitId>,
    ) -> Result<Vec<MirrorPart>> {
        let held = state.map(|it| [it.head.as_str(), it.index.as_str(), it.files.as_str()]);
        let revisions = commits.iter().map(CommitId::as_str);
        let revisions = Vec::from_iter(revisions.chain(held.into_iter().flatten()));
        let mut parts = Vec::new();
        self.add_parts(PathBuf::new(), Vec::new(), &revisions, since, &mut parts)?;
        Ok(parts)
    }

    fn add_parts(
        &self,
        path: PathBuf,
        commits: Vec<CommitId>,
        revisions: &[&str],
        since: Option<&CommitId>,
        parts: &mut Vec<MirrorPart>,
    ) -> Result<()> {
        let lfs = lfs::Store::of(self)?.needed_by(self, revisions, since)?;
        if !commits.is_empty() || !lfs.is_empty() {
            let (path, settings) = (path.clone(), self.mirror_settings()?);
            parts.push(MirrorPart {
                path,
                settings,
                commits,
                lfs,
            });
        }
        if !self.root().join(".gitmodules").exists() {
            return Ok(());
        }
        let earlier = self.pins(since.map(CommitId::as_str).as_slice())?;
        for (inner, pins) in self.pins(revisions)? {
            let Some(submodule) = Self::open(&self.root().join(&inner)).ok().flatten() else {
                continue;
            };
            let has = |commit: &&CommitId| submodule.has(commit).unwrap_or(false);
            let pins = Vec::from_iter(pins.iter().filter(has).cloned());
            let since = earlier.get(&inner).and_then(|it| it.iter().find(has));
            if !pins.is_empty() {
                let revisions = Vec::from_iter(pins.iter().map(CommitId::as_str));
                submodule.add_parts(path.join(inner), pins.clone(), &revisions, since, parts)?;
            }
        }
        Ok(())
    }

    /// The commits that these commits or trees have for each submodule.
    fn pins(&self, revisions: &[&str]) -> Result<BTreeMap<PathBuf, Vec<CommitId>>> {
        let (git, mut pins) = (self.repository(), BTreeMap::<_, Vec<_>>::new());
        for revision in revisions {
            let call = git.call("ls-tree").args(["-rdz", "--full-tree", revision]);
            for entry in fields(&call.bytes()?) {
                let Some(entry) = entry.strip_prefix(b"160000 commit ") else {
                    continue;
                };
                let mut halves = entry.splitn(2, |byte| *byte == b'\t');
                let commit: CommitId =
                    crate::git::text(halves.next().unwrap_or_default()).parse()?;
                let known = pins
                    .entry(os::path_from(halves.next().unwrap_or_default()))
                    .or_default();
                known.extend((!known.contains(&commit)).then_some(commit));
            }
        }
        Ok(pins)
    }

    /// Gives this mirror a mirror of each of these submodules.
    pub fn make_room_for(&self, parts: &[MirrorPart]) -> Result<()> {
        let mut made = vec![self.root().to_owned()];
        for part in parts.iter().filter(|it| it.path != Path::new("")) {
            let folder = part.folder_in(self.root())?;
            disk::make_parent(&folder)?;
            Self::mirror(&folder, &part.settings)?;
            // As in a checkout, this file tells that there are submodules to look for.
            let outer = made.iter().rfind(|it| folder.starts_with(it));
            outer.map_or(Ok(()), |it| disk::replace(&it.join(".gitmodules"), b""))?;
            made.push(folder);
        }
        Ok(())
    }

    /// What this repository and its submodules lack of `parts`.
    pub fn lacking(&self, parts: &[MirrorPart]) -> Result<Vec<MirrorPart>> {
        let mut lacking = Vec::new();
        for part in parts {
            let (owner, mut part) = (self.owner_of(part)?, part.clone());
            let store = lfs::Store::of(&owner)?;
            part.commits.retain(|it| !owner.has(it).unwrap_or(false));
            part.lfs.retain(|it| !store.has(it));
            lacking.extend((!part.commits.is_empty() || !part.lfs.is_empty()).then_some(part));
        }
        Ok(lacking)
    }

    fn owner_of(&self, part: &MirrorPart) -> Result<Self> {
        if part.path == Path::new("") {
            return Ok(self.clone());
        }
        let paths = vec![part.path.clone()];
        Self::open(&part.folder_in(self.root())?)?.ok_or(Error::NestedWork { paths })
    }

    /// Sends a part to its mirror, to which `via` leads as for [`send`](Self::send). The far end is
    /// [`serve_mirror`](Self::serve_mirror).
    pub fn send_part(&self, via: &[OsString], part: &MirrorPart) -> Result<()> {
        let owner = self.owner_of(part)?;
        if !part.commits.is_empty() {
            owner.push(via, part.refspecs())?;
        }
        lfs::Store::of(&owner)?.send(via, &part.lfs)
    }

    /// Takes a part from its mirror. A submodule's commits are kept under `refs/st/commits/`.
    pub fn fetch_part(&self, via: &[OsString], part: &MirrorPart) -> Result<()> {
        let owner = self.owner_of(part)?;
        if !part.commits.is_empty() {
            let git = owner.repository();
            let call = transport(&git, "fetch", &ONLY_FETCH, via);
            call.args(part.refspecs()).run()?;
        }
        lfs::Store::of(&owner)?.fetch(via, &part.lfs)
    }
}
