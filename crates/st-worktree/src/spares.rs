//! Spares: the files of removed worktrees, kept so that a new worktree has to write only those that
//! differ.
//!
//! A spare is a folder of files and the index that describes them. Git does not know of it, so nothing
//! in the old worktree's git folder, such as its reflog or its settings, can reach the next worker.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tracing::debug;

use crate::error::Context;
use crate::git::{Call, Git};
use crate::index::{PrivateIndex, copy_with_time};
use crate::patterns::Patterns;
use crate::registry::Entry;
use crate::shadow::is_usual;
use crate::{Checkout, CommitId, Result, disk, os};

/// The limit for all repositories together, unless [`Spares::most`] is higher.
const MAX_TOTAL: usize = 16;
/// A temporary folder of this age was left by a crash.
const ABANDONED_AFTER: Duration = Duration::from_secs(60 * 60);

/// A store of spare worktrees. It has to be on the same file system as they are.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Spares {
    dir: PathBuf,
    /// How many are kept for one repository. The default is 4.
    pub most: usize,
    /// The ignored folders that stay in a spare, in gitignore syntax.
    pub warm: Vec<String>,
}

/// What a new worktree got from a spare.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SpareFiles {
    Nothing,
    /// Files that all have to be written again, because `.gitattributes` differs.
    Stale,
    /// Files of another commit, with their index.
    Current,
    /// Files of the wanted commit, with their index.
    Exact,
}

impl Spares {
    /// The store in `dir`, which is made when it is needed.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            most: 4,
            warm: Vec::new(),
        }
    }

    /// Deletes every spare, and says how many there were.
    pub fn clear(&self) -> Result<usize> {
        let all = self.list("");
        all.iter().try_for_each(|spare| self.discard(spare))?;
        self.trim("")?;
        Ok(all.len())
    }

    /// Makes a spare of a worktree whose work is saved, by resetting its files to its start commit.
    /// Errors are ignored, since a missing spare costs only time.
    pub(crate) fn recycle(&self, checkout: &Checkout, entry: &Entry) {
        let key = key(checkout, checkout.git_dir());
        if self.most > 0 && entry.is_linked() && key == self::key(checkout, &entry.git_dir) {
            let _ = self
                .reset_and_store(entry, &key)
                .inspect_err(|error| debug!(dir = ?entry.path, %error, "could not make a spare"));
        }
        let _ = self.trim(&key);
    }

    fn reset_and_store(&self, entry: &Entry, key: &str) -> Result<()> {
        let draft = self.temporary_dir()?;
        let files = draft.path().join("files");
        let there = entry.git();
        let here = Git::explicit(&files, &entry.git_dir).with_users_settings();
        let index = PrivateIndex::copy(&there)?;
        let attributes =
            index
                .call("diff-index")
                .args(["--name-only", entry.start.as_str(), "--", ATTRIBUTES]);
        let sparse = there.has_sparse_patterns();
        if (index.skips_files && !sparse) || !attributes.bytes()?.is_empty() {
            debug!(dir = ?entry.path, "no spare: files are skipped, or .gitattributes changed");
            return Ok(());
        }
        fs::rename(&entry.path, &files).at("move", &entry.path)?;
        crate::fail_point("a spare is on its way in");
        let folder_mode = os::mode(&entry.git_dir.metadata().at("read", &entry.git_dir)?);
        self.remove_what_git_overlooks(&files, folder_mode.unwrap_or_default())?;
        for submodule in &index.submodules {
            if disk::parents(submodule).all(|parent| disk::is_folder(&files.join(parent))) {
                disk::remove(&files.join(submodule))?;
            }
        }
        let call = |name| here.call(name).env("GIT_INDEX_FILE", index.path());
        call("read-tree")
            .args(["--reset", "-u", entry.start.as_str()])
            .run()?;
        self.remove_untracked(call)?;
        copy_with_time(&index.path(), &draft.path().join("index"))
            .and_then(|()| fs::write(draft.path().join("commit"), entry.start.as_str()))
            .at("write in", draft.path())?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let name = format!("{:024}-{key}", now.as_nanos());
        fs::rename(draft.path(), self.dir.join(name)).at("move", draft.path())
    }

    /// Removes what a reset would miss: unusual modes, hard links, special files and nested
    /// repositories.
    fn remove_what_git_overlooks(&self, root: &Path, folder_mode: u32) -> Result<()> {
        let warm = Patterns::parse(Vec::from_iter(self.warm_patterns()).join("\n").as_bytes());
        let mut open = vec![PathBuf::new()];
        while let Some(folder) = open.pop() {
            let full = root.join(&folder);
            os::set_mode(&full, folder_mode).at("set the mode of", &full)?;
            for entry in fs::read_dir(&full).at("list", &full)? {
                let (meta, name) = entry
                    .and_then(|it| Ok((it.metadata()?, it.file_name())))
                    .at("list", &full)?;
                let usual = os::mode(&meta).is_none_or(|mode| is_usual(mode, folder_mode));
                let plain = meta.is_symlink() || (meta.is_file() && usual && os::links(&meta) == 1);
                if name == ".git" || !(plain || meta.is_dir()) {
                    disk::remove(&full.join(name))?;
                } else if meta.is_dir() {
                    open.extend(Some(folder.join(name)).filter(|it| !warm.matches(it, true)));
                }
            }
        }
        Ok(())
    }

    /// Removes every untracked file, except in [`Spares::warm`] folders that git ignores.
    pub(crate) fn remove_untracked<'g>(
        &self,
        call: impl Fn(&'static str) -> Call<'g>,
    ) -> Result<()> {
        let warm = self.warm_patterns().map(|it| format!("--exclude={it}"));
        call("clean").arg("-ffdxq").args(warm).run()?;
        if self.warm.is_empty() {
            Ok(())
        } else {
            call("clean").arg("-ffdq").run()
        }
    }

    fn warm_patterns(&self) -> impl Iterator<Item = String> {
        let folder = |it: &String| match it.trim_end_matches('/').strip_prefix("./") {
            Some(inner) => format!("/{inner}/"),
            None => format!("{}/", it.trim_end_matches('/')),
        };
        self.warm.iter().map(folder)
    }

    /// Moves the newest spare into a worktree that has no files yet.
    pub(crate) fn move_into(&self, checkout: &Checkout, entry: &Entry) -> Result<SpareFiles> {
        let spares = self.list(&key(checkout, &entry.git_dir));
        if spares.is_empty() {
            return Ok(SpareFiles::Nothing);
        }
        let staging = self.temporary_dir()?;
        let taken = staging.path().join("spare");
        // Of two callers, one wins the rename.
        if !spares.iter().any(|spare| fs::rename(spare, &taken).is_ok()) {
            return Ok(SpareFiles::Nothing);
        }
        let (files, link) = (taken.join("files"), entry.path.join(".git"));
        if fs::rename(&link, files.join(".git")).is_err() {
            return Ok(SpareFiles::Nothing);
        }
        crate::fail_point("a spare is on its way out");
        fs::rename(&files, &entry.path).at("move", &files)?;

        let commit = fs::read_to_string(taken.join("commit")).ok();
        let is_exact = commit.as_deref() == Some(entry.start.as_str());
        let converts_alike = |commit: CommitId| {
            let (git, range) = (entry.git(), [commit.as_str(), entry.start.as_str()]);
            let differing = git
                .diff_tree()
                .arg("--name-only")
                .args(range)
                .args(["--", ATTRIBUTES]);
            // A shadow converts nothing.
            is_exact || checkout.is_shadow() || differing.bytes().is_ok_and(|it| it.is_empty())
        };
        if !commit
            .and_then(|it| it.parse().ok())
            .is_some_and(converts_alike)
        {
            return Ok(SpareFiles::Stale);
        }
        copy_with_time(&taken.join("index"), &entry.git_dir.join("index")).at("copy", &taken)?;
        Ok(if is_exact {
            SpareFiles::Exact
        } else {
            SpareFiles::Current
        })
    }

    /// The spares whose names end in `key`, newest first.
    fn list(&self, key: &str) -> Vec<PathBuf> {
        let is_wanted = |name: &str| !name.starts_with('.') && name.ends_with(key);
        let entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let wanted = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_wanted));
        let mut spares = Vec::from_iter(wanted.map(|entry| entry.path()));
        spares.sort_by(|a, b| b.cmp(a));
        spares
    }

    fn trim(&self, key: &str) -> Result<()> {
        for (key, most) in [(key, self.most), ("", MAX_TOTAL.max(self.most))] {
            self.list(key)
                .iter()
                .skip(most)
                .try_for_each(|spare| self.discard(spare))?;
        }
        for entry in fs::read_dir(&self.dir).into_iter().flatten().flatten() {
            let age = entry
                .metadata()
                .ok()
                .and_then(|it| it.modified().ok()?.elapsed().ok());
            if entry.file_name().as_encoded_bytes().starts_with(b".") && age > Some(ABANDONED_AFTER)
            {
                disk::remove(&entry.path())?;
            }
        }
        Ok(())
    }

    /// Renames it before deleting it, so that no worktree gets a half-deleted spare.
    fn discard(&self, spare: &Path) -> Result<()> {
        let removing = self.temporary_dir()?;
        let _ = fs::rename(spare, removing.path().join("spare"));
        disk::remove(removing.path())
    }

    fn temporary_dir(&self) -> Result<tempfile::TempDir> {
        fs::create_dir_all(&self.dir)
            .and_then(|()| tempfile::tempdir_in(&self.dir))
            .at("write in", &self.dir)
    }
}

const ATTRIBUTES: &str = ":(glob)**/.gitattributes";

/// A spare can be reused only in the same repository, with the same sparse patterns.
fn key(checkout: &Checkout, git_dir: &Path) -> String {
    let patterns = fs::read(git_dir.join("info/sparse-checkout")).unwrap_or_default();
    disk::key(&[&os::bytes_of(checkout.common_dir()), &patterns])
}
