//! Merging into the user's checkout in two steps, so that the result can be checked before any
//! of their files changes.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use crate::apply::Journal;
use crate::error::Doing;
use crate::obstacles::{self, Edit};
use crate::{Checkout, CommitId, Error, Result, TreeId, Worktree, apply, disk, os};

/// What a merge leaves in the checkout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MergeStyle {
    /// A fast-forward where possible, else a merge commit.
    Commit,
    /// Staged changes, for the user to commit.
    Squash,
}

/// The sole right to merge into one checkout. It ends when dropped, or with the process.
#[derive(Debug)]
pub struct MergeTurn {
    checkout: Checkout,
    lock: File,
}

/// A merge that has been computed and not yet applied. Dropping it changes nothing.
#[derive(Debug)]
#[must_use = "nothing is merged until it is applied"]
pub struct PreparedMerge<'turn> {
    turn: &'turn MergeTurn,
    style: MergeStyle,
    head: CommitId,
    branch: Option<String>,
    commit: CommitId,
    tree: TreeId,
    edits: Vec<Edit>,
    files: Vec<PathBuf>,
    subject: String,
    sources: Vec<Worktree>,
}

impl Checkout {
    /// Waits until no one else is merging into this checkout.
    pub fn merge_turn(&self) -> Result<MergeTurn> {
        let path = self.merge_lock();
        let lock = disk::lock_file(&path)?;
        lock.lock().at("lock", &path)?;
        Ok(MergeTurn {
            checkout: self.clone(),
            lock,
        })
    }

    /// Takes the turn only if it is free.
    pub fn try_merge_turn(&self) -> Result<Option<MergeTurn>> {
        let path = self.merge_lock();
        let lock = disk::lock_file(&path)?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(MergeTurn {
                checkout: self.clone(),
                lock,
            })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at("lock", &path),
        }
    }

    fn merge_lock(&self) -> PathBuf {
        let key = disk::key(&[&os::bytes_of(self.git_dir())]);
        self.common_dir().join(format!("st/merge-{key}.lock"))
    }
}

impl MergeTurn {
    /// Computes the merge of `theirs` into `HEAD`, or `None` if `HEAD` already contains it.
    ///
    /// A shadow is refreshed first. Else only objects are written, whatever the outcome.
    /// A merge commit carries the user's identity
    /// and is signed if they sign theirs. Fails with [`Error::Unfinished`], [`Error::Conflict`],
    /// [`Error::InTheWay`] or [`Error::CommitRefused`].
    pub fn prepare(
        &self,
        theirs: &CommitId,
        message: &str,
        style: MergeStyle,
    ) -> Result<Option<PreparedMerge<'_>>> {
        let git = self.checkout.git();
        if !self.checkout.is_shadow() {
            apply::recover(&git)?;
        }
        self.checkout.refresh(true, &drop)?;
        git.require_finished()?;
        let branch = git.branch()?;
        let head = git.head()?;
        if git.contains(&head, theirs)? {
            return Ok(None);
        }
        let forward = git.contains(theirs, &head)?;
        let tree = if forward {
            git.tree_of(theirs)?
        } else {
            git.merge_tree(&head, theirs)?
        };
        let edits = obstacles::edits(&git, &head, &tree)?;
        obstacles::require_clear(&git, &tree, &edits)?;
        let commit = match style {
            _ if forward => theirs.clone(),
            MergeStyle::Commit if !self.checkout.is_shadow() => {
                git.user_commit(&tree, &[&head, theirs], message)?
            }
            _ => git.private_commit(&tree, &[&head, theirs], message)?,
        };
        let files = edits.iter().map(|edit| edit.path.clone()).collect();
        let subject = message
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(200)
            .collect();
        Ok(Some(PreparedMerge {
            turn: self,
            style,
            head,
            branch,
            commit,
            tree,
            edits,
            files,
            subject,
            sources: Vec::new(),
        }))
    }
}

impl Drop for MergeTurn {
    fn drop(&mut self) {
        // Closing is not enough while another thread's child, about to exec, shares the file.
        let _ = self.lock.unlock();
    }
}

impl PreparedMerge<'_> {
    /// A commit with the merged files. Under [`MergeStyle::Commit`] it becomes `HEAD`.
    pub fn commit(&self) -> &CommitId {
        &self.commit
    }

    /// The merged files.
    pub fn tree(&self) -> &TreeId {
        &self.tree
    }

    /// The paths that the merge adds, changes or deletes.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Has a folder without git get the modes that the worker gave its files, which no commit holds.
    /// Of several workers that chose one for a file, the last counts.
    pub fn with_modes_of(mut self, source: &Worktree) -> Self {
        self.sources.push(source.clone());
        self
    }

    /// Changes the checkout, whole or not at all, then runs the user's `post-merge` hook.
    ///
    /// The user's other changes stay as they are. Fails with [`Error::Moved`],
    /// [`Error::InTheWay`] or [`Error::Unfinished`] if they have been busy since the merge was
    /// prepared, and with [`Error::Locked`] after waiting ten seconds for git's own locks.
    pub fn apply(self) -> Result<()> {
        let checkout = &self.turn.checkout;
        if checkout.is_shadow() {
            return checkout.merge_into_folder(
                &self.head,
                &self.commit,
                &self.edits,
                &self.sources,
            );
        }
        let git = checkout.git();
        let squash = self.style == MergeStyle::Squash;
        let require_unmoved = || {
            git.require_finished()?;
            if git.branch()? == self.branch && git.head()? == self.head {
                Ok(())
            } else {
                Err(Error::Moved)
            }
        };
        git.when_unlocked(|| {
            require_unmoved()?;
            // The branch is locked first, so that it cannot refuse once the files have changed.
            let target = if squash { &self.head } else { &self.commit };
            let lock = git.lock_head(&self.head, target, &format!("st: {}", self.subject));
            require_unmoved()?;
            let lock = lock?;
            let pending = obstacles::require_clear(&git, &self.tree, &self.edits)?;
            let from = if pending.len() == self.edits.len() {
                git.tree_of(&self.head)?
            } else {
                obstacles::before(&git, &self.tree, &pending)?
            };
            let journal =
                Journal::begin(&git, &self.head, target, &self.tree, self.branch.as_deref())?;
            apply::switch(&git, &journal, &from, &self.tree, &pending)?;
            if squash {
                return Ok(());
            }
            lock.commit().inspect_err(|_| {
                let back =
                    git.call("read-tree")
                        .args(["-m", "-u", self.tree.as_str(), from.as_str()]);
                let _ = back.shielded().run();
            })
        })?;
        // As with `git merge`, neither of these can undo the merge.
        let _ = git
            .call("update-ref")
            .args(["ORIG_HEAD", self.head.as_str()])
            .run();
        let _ = git.hook("post-merge", &[if squash { "1" } else { "0" }]);
        Ok(())
    }
}
