//! Finding the work that exists only in one worktree.

use std::path::PathBuf;

use crate::git::Git;
use crate::index::EVERYTHING;
use crate::nested::Depth;
use crate::{CommitId, Result, Worktree, disk};

/// What would exist only in the trash, or nowhere, if a worktree and its branch were removed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unsaved {
    /// Commits, newest first, each as `abc1234 subject`.
    pub commits: Vec<String>,
    /// Staged, unstaged and untracked files.
    pub files: Vec<PathBuf>,
    /// Submodules and nested repositories with work of their own.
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
    /// A commit on `HEAD`, on a branch or in the stash of the worktree's, or left on a detached `HEAD`, is saved
    /// if a branch of the user's outside `st/`, a tag of theirs, a remote ref or one of `safe` reaches it.
    pub fn unsaved(&self, safe: &[CommitId]) -> Result<Unsaved> {
        let mut unsaved = Unsaved::default();
        self.publish_branch()?;
        let own_work = self.own_work()?;
        let mut tips = own_work.commits(&self.checkout().repository())?;
        tips.extend(self.own_tip()?);
        if let Some(entry) = self.entry().filter(|entry| entry.is_complete) {
            let git = entry.explicit_git();
            let head = git.resolve("HEAD")?;
            if disk::is_folder(&entry.path) {
                let index = self.current_index(&git)?;
                unsaved.submodules = entry.nested_work(&index, Depth::Everything(safe))?;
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
                unsaved.submodules = entry.stored_submodule_work(safe)?;
                if let Some(head) = &head {
                    unsaved.files = git
                        .call("diff-index")
                        .args(["--cached", "-z", "--name-only", head.as_str(), "--"])
                        .paths()?;
                }
            }
            tips.extend(head);
            tips.extend(git.left_behind());
        }
        if !tips.is_empty() {
            let revisions = tips
                .iter()
                .map(|tip| format!("{tip}\n"))
                .chain(safe.iter().map(|id| format!("^{id}\n")))
                .chain(own_work.fetched.iter().map(|id| format!("^{id}\n")));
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
            // An entry of the stash is up to three commits, of which one is enough to name it.
            let is_part = |line: &&str| {
                let subject = line.split_once(' ').unwrap_or_default().1;
                subject.starts_with("index on ") || subject.starts_with("untracked files on ")
            };
            let commits = listing.lines().filter(|line| !is_part(line));
            unsaved.commits = commits.map(str::to_owned).collect();
        }
        Ok(unsaved)
    }
}

impl Git {
    /// The commits at which `HEAD` was detached when it was switched away. Only its reflog may know them.
    pub(crate) fn left_behind(&self) -> Vec<CommitId> {
        let left = |line: &str| {
            line.strip_prefix("checkout: moving from ")?
                .split(' ')
                .next()?
                .parse()
                .ok()
        };
        let mut commits = Vec::from_iter(self.reflog("HEAD").iter().filter_map(|it| left(&it.why)));
        commits.sort();
        commits.dedup();
        commits
    }
}
