//! Finding the work that exists only in one worktree.

use std::path::{Path, PathBuf};

use crate::git::Git;
use crate::index::{EVERYTHING, PrivateIndex};
use crate::registry::Entry;
use crate::{Checkout, CommitId, Error, Result, Worktree, disk};

/// What would exist only in the trash, or nowhere, if a worktree and its branch were removed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unsaved {
    /// Commits, newest first, each as `abc1234 subject`.
    pub commits: Vec<String>,
    /// Staged, unstaged and untracked files.
    pub files: Vec<PathBuf>,
    /// Submodules and nested repositories with work of their own, which the trash cannot hold.
    pub submodules: Vec<PathBuf>,
}

impl Unsaved {
    /// Whether there is nothing to lose.
    pub fn is_empty(&self) -> bool {
        self.commits.is_empty() && self.files.is_empty() && self.submodules.is_empty()
    }
}

impl Worktree {
    /// What only this worktree holds. It also works once the folder is gone.
    ///
    /// A commit on `HEAD` or the branch is saved if a branch outside `st/`, a tag, a remote ref
    /// or one of `safe` reaches it.
    pub fn unsaved(&self, safe: &[CommitId]) -> Result<Unsaved> {
        let mut unsaved = Unsaved::default();
        let mut tips = Vec::from_iter(self.checkout().tip(self.branch())?);
        if let Some(entry) = self.entry().filter(|entry| entry.whole) {
            let git = entry.salvage();
            let head = git.resolve("HEAD")?;
            if disk::is_folder(&entry.path) {
                let index = PrivateIndex::copy(&git)?;
                unsaved.submodules = entry.nested_work(&index, Reach::Everything)?;
                unsaved.files = index
                    .status(EVERYTHING)?
                    .into_iter()
                    .map(|(_, path)| path)
                    .collect();
                unsaved
                    .files
                    .retain(|path| !unsaved.submodules.contains(path));
                unsaved.files.sort();
                unsaved.files.dedup();
            } else {
                unsaved.submodules = entry.stored_submodule_work()?;
                if let Some(head) = &head {
                    unsaved.files = git
                        .call("diff-index")
                        .args(["--cached", "-z", "--name-only", head.as_str(), "--"])
                        .paths()?;
                }
            }
            tips.extend(head);
        }
        if !tips.is_empty() {
            let revisions = tips
                .iter()
                .map(|tip| format!("{tip}\n"))
                .chain(safe.iter().map(|id| format!("^{id}\n")));
            let listing = self
                .checkout()
                .repository()
                .call("rev-list")
                .args([
                    "--no-commit-header",
                    "--format=%h %s",
                    "--abbrev=7",
                    "--encoding=UTF-8",
                    "--ignore-missing",
                    "--stdin",
                ])
                .args([
                    "--not",
                    "--exclude=st/*",
                    &format!("--exclude={}", self.branch()),
                    "--branches",
                    "--tags",
                    "--remotes",
                ])
                .input(revisions.collect::<String>())
                .text()?;
            unsaved.commits = listing.lines().map(str::to_owned).collect();
        }
        Ok(unsaved)
    }
}

/// How much of a submodule matters.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    /// Its files and `HEAD`, which are part of the worker's result.
    CheckedOut,
    /// Its other branches and its stash too, which go when the worktree does.
    Everything,
}

impl Entry {
    pub(crate) fn require_no_nested_work(
        &self,
        index: &PrivateIndex<'_>,
        reach: Reach,
    ) -> Result<()> {
        let paths = self.nested_work(index, reach)?;
        if paths.is_empty() {
            Ok(())
        } else {
            Err(Error::NestedWork { paths })
        }
    }

    /// The repositories within the worktree that hold something found nowhere else.
    pub(crate) fn nested_work(
        &self,
        index: &PrivateIndex<'_>,
        reach: Reach,
    ) -> Result<Vec<PathBuf>> {
        let mut found = index.nested_repositories()?;
        if disk::is_folder(&self.path.join(".git")) {
            found.push(".git".into());
        }
        for path in &index.submodules {
            let folder = self.path.join(path);
            if !disk::is_folder(&folder) {
                continue;
            }
            let holds_work = match Checkout::open(&folder)? {
                Some(inner) => {
                    !inner.uncommitted()?.is_empty()
                        || self.has_own_commits(&inner.git(), path, reach)?
                }
                // Git overlooks files in a submodule that was never initialised.
                None => !disk::children(&self.path, path)?.is_empty(),
            };
            if holds_work {
                found.push(path.clone());
            }
        }
        if reach == Reach::Everything && found.is_empty() {
            found = self.stored_submodule_work()?;
        }
        found.sort();
        Ok(found)
    }

    /// Submodules with commits of their own, judged by their repositories alone. Those lie in the
    /// worktree's git folder and outlive `git submodule deinit` and a deleted folder.
    pub(crate) fn stored_submodule_work(&self) -> Result<Vec<PathBuf>> {
        let modules = self.git_dir.join("modules");
        let mut found = Vec::new();
        let mut pending = vec![PathBuf::new()];
        while let Some(name) = pending.pop() {
            let dir = modules.join(&name);
            if dir.join("HEAD").is_file() {
                if self.has_own_commits(&Git::explicit(&dir, &dir), &name, Reach::Everything)? {
                    found.push(name);
                }
            } else if disk::is_folder(&dir) {
                pending.extend(disk::children(&modules, &name)?);
            }
        }
        Ok(found)
    }

    fn has_own_commits(&self, inner: &Git, path: &Path, reach: Reach) -> Result<bool> {
        // The commit that the project pinned was fetched, even if no remote branch leads to it.
        let mut pinned = std::ffi::OsString::from(format!("{}:", self.start));
        pinned.push(path);
        let pinned = self
            .salvage()
            .call("rev-parse")
            .args(["--quiet", "--verify"])
            .arg(pinned)
            .optional()?;
        let more: &[&str] = if reach == Reach::Everything {
            &["--branches", "--glob=refs/stas[h]"]
        } else {
            &[]
        };
        let call = inner
            .call("rev-list")
            .args(["--max-count=1", "--ignore-missing", "HEAD"])
            .args(more);
        Ok(!call
            .args(["--not", "--remotes"])
            .args(pinned)
            .arg("--")
            .bytes()?
            .is_empty())
    }
}
