//! The untracked files that each new worktree gets: those that `.worktreeinclude` lists, such as
//! `.env.local`, and the hooks.

use std::collections::HashSet;
use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::path::{Component, Path, PathBuf};

use crate::error::Context;
use crate::git::Git;
use crate::patterns::Patterns;
use crate::{Checkout, OnProgress, Progress, Result, Worktree, disk, git, os};

/// Copies the checkout's ignored files that the list matches. Nothing in `target` is replaced.
pub(crate) fn copy(checkout: &Checkout, worktree: &Git, progress: OnProgress<'_>) -> Result<()> {
    let (root, target) = (checkout.root(), worktree.root.as_path());
    let (mut made, mut copied) = (HashSet::new(), 0);
    let ignored = for_each_included(checkout, |path| {
        if create_parents(root, target, path, &mut made)? {
            disk::copy(&root.join(path), &target.join(path))?;
            copied += 1;
            progress(Progress::new("copying ignored files", copied, None));
        }
        Ok(())
    })?;
    ignored.map_or(Ok(()), |ignored| {
        ignored.covering(&untracked(worktree)?).save(worktree)
    })
}

impl Checkout {
    /// Writes the ignored files that `.worktreeinclude` matches, as a tar archive.
    pub fn pack_included(&self, out: &mut dyn Write) -> Result<()> {
        let mut archive = tar::Builder::new(out);
        archive.follow_symlinks(false);
        for_each_included(self, |path| {
            (archive.append_path_with_name(self.root.join(path), path)).at("send", path)
        })?;
        archive.finish().context("send the ignored files")
    }
}

impl Worktree {
    /// Gives a new worktree the files from [`Checkout::pack_included`]. None of its own is replaced.
    pub fn unpack_included(&self, archive: &mut dyn Read) -> Result<()> {
        let (git, action) = (self.open()?.git(), "take in the ignored files");
        let (mut archive, mut included) =
            (tar::Archive::new(archive), IncludedFiles(HashSet::new()));
        archive.set_preserve_permissions(true);
        for entry in archive.entries().context(action)? {
            let mut entry = entry.context(action)?;
            let path = entry.path().context(action)?.into_owned();
            let is_folder_or_missing = |parent: &Path| {
                let parent = git.root.join(parent);
                disk::is_folder(&parent) || !disk::present(&parent)
            };
            if !disk::present(&git.root.join(&path))
                && disk::parents(&path).all(is_folder_or_missing)
            {
                entry.unpack_in(&git.root).at("write", &path)?;
                included.0.insert(path);
            }
        }
        if included.0.is_empty() {
            Ok(())
        } else {
            included.covering(&untracked(&git)?).save(&git)
        }
    }
}

fn untracked(worktree: &Git) -> Result<Vec<PathBuf>> {
    let call = worktree.call("ls-files");
    call.args(["-z", "--others", "--exclude-standard"]).paths()
}

/// The untracked files under a relative `core.hooksPath`, such as husky's. Git looks for that
/// folder in each working tree, and where it is missing skips every hook in silence.
fn untracked_hooks(checkout: &Checkout) -> Result<Vec<PathBuf>> {
    let git = checkout.git();
    if git.lacks_setting("core.hookspath") {
        return Ok(Vec::new());
    }
    let setting = git
        .call_as_user("config")
        .args(["--type=path", "--get", "core.hooksPath"]);
    let setting = PathBuf::from(setting.optional()?.unwrap_or_default());
    let folder = PathBuf::from_iter(setting.components().filter(|it| *it != Component::CurDir));
    let is_inside = folder
        .components()
        .all(|it| matches!(it, Component::Normal(_)));
    if !is_inside || folder.as_os_str().is_empty() {
        return Ok(Vec::new());
    }
    let call = git.call("ls-files").env("GIT_LITERAL_PATHSPECS", "1");
    let mut files = call.args(["-z", "--others", "--"]).arg(&folder).paths()?;
    // Git names a nested repository without entering it.
    files.retain(|path| !disk::is_folder(&checkout.root().join(path)));
    Ok(files)
}

/// Calls `take` with each untracked hook, and each file that `.worktreeinclude` matches. Returns
/// the hooks and all ignored paths, or `None` if there is neither a hook nor that file.
fn for_each_included(
    checkout: &Checkout,
    mut take: impl FnMut(&Path) -> Result<()>,
) -> Result<Option<IncludedFiles>> {
    let root = checkout.root();
    let hooks = untracked_hooks(checkout)?;
    hooks.iter().try_for_each(|path| take(path))?;
    let mut ignored = IncludedFiles(HashSet::from_iter(hooks));
    let list = root.join(".worktreeinclude");
    let patterns = match fs::read(&list) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Ok(Some(ignored).filter(|it| !it.0.is_empty()));
        }
        other => Patterns::parse(&other.at("read", &list)?),
    };

    // Git names an ignored folder without entering it.
    let listing = checkout
        .git()
        .call("status")
        .args(["--porcelain=v1", "-z", "--no-renames", "--ignored=matching"])
        .args(["--untracked-files=all", "--ignore-submodules=all"])
        .bytes()?;
    let mut pending: Vec<(PathBuf, bool)> = git::fields(&listing)
        .filter_map(|entry| entry.strip_prefix(b"!! "))
        .map(|path| os::path_from(path.strip_suffix(b"/").unwrap_or(path)))
        .map(|path| {
            let inherited = disk::parents(&path).any(|parent| patterns.matches(parent, true));
            (path, inherited)
        })
        .collect();

    ignored
        .0
        .extend(pending.iter().map(|(path, _)| path.clone()));
    while let Some((path, inherited)) = pending.pop() {
        let source = root.join(&path);
        // A build may be deleting files as we look.
        let Ok(meta) = source.symlink_metadata() else {
            continue;
        };
        let wanted = inherited || patterns.matches(&path, meta.is_dir());
        if meta.is_dir() {
            // Other worktrees, this one too, may lie in an ignored folder.
            let dot_git = source.join(".git");
            let foreign = dot_git.is_file() || (!wanted && dot_git.exists());
            if !foreign && (wanted || patterns.reach_into(&path)) {
                match disk::children(root, &path) {
                    Ok(children) => {
                        pending.extend(children.into_iter().map(|child| (child, wanted)))
                    }
                    Err(error) if wanted => return Err(error),
                    // Such as a container's data folder, which only root can read.
                    Err(_) => {}
                }
            }
        } else if wanted && (meta.is_file() || meta.is_symlink()) {
            take(&path)?;
        }
    }
    Ok(Some(ignored))
}

/// Copied files and folders that the worktree does not ignore, because the rule that ignores
/// them in the checkout is not committed. They are often secrets, and are not the worker's work.
pub(crate) struct IncludedFiles(pub(crate) HashSet<PathBuf>);

impl IncludedFiles {
    const FILE: &str = "st-included";

    pub(crate) fn load(worktree: &Git) -> Result<Self> {
        let file = worktree.git_dir.join(Self::FILE);
        let listing = match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            other => other.at("read", &file)?,
        };
        Ok(Self(git::fields(&listing).map(os::path_from).collect()))
    }

    fn save(&self, worktree: &Git) -> Result<()> {
        let file = worktree.git_dir.join(Self::FILE);
        let paths: Vec<_> = self.0.iter().map(|path| os::bytes_of(path)).collect();
        fs::write(&file, paths.join(&0)).at("write", &file)
    }

    pub(crate) fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|path| self.0.contains(path))
    }

    /// Only those that are, or hold, one of `paths`.
    pub(crate) fn covering(&self, paths: &[PathBuf]) -> Self {
        Self(
            paths
                .iter()
                .flat_map(|path| path.ancestors())
                .filter_map(|path| self.0.get(path))
                .cloned()
                .collect(),
        )
    }
}

/// Makes the folders above `path`, unless the worktree has a file or a link in the way.
fn create_parents(
    root: &Path,
    target: &Path,
    path: &Path,
    made: &mut HashSet<PathBuf>,
) -> Result<bool> {
    let missing: Vec<_> = disk::parents(path)
        .take_while(|parent| !made.contains(*parent))
        .collect();
    for parent in missing.into_iter().rev() {
        let folder = target.join(parent);
        if !disk::present(&folder) {
            fs::create_dir(&folder).at("create", &folder)?;
            // A private folder stays private. A read-only one could not be filled.
            let permissions = root
                .join(parent)
                .metadata()
                .at("read", parent)?
                .permissions();
            if !permissions.readonly() {
                fs::set_permissions(&folder, permissions).at("set the mode of", &folder)?;
            }
        } else if !disk::is_folder(&folder) {
            return Ok(false);
        }
        made.insert(parent.to_owned());
    }
    Ok(!disk::present(&target.join(path)))
}
