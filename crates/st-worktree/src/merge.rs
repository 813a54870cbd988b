//! Merging into the user's checkout in two steps, so that the result can be checked before any
//! of their files changes.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use tracing::debug;

use crate::apply::Journal;
use crate::error::Context;
use crate::obstacles::{self, Edit};
use crate::{Checkout, CommitId, Error, Result, TreeId, Worktree, apply, disk, nested, os};

/// How many of the merged branches a line of the reflog names.
const MAX_NAMED: usize = 50;

/// What a merge leaves in the checkout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MergeStyle {
    /// A fast-forward where possible, else a merge commit.
    Commit,
    /// Staged changes, for the user to commit.
    Squash,
}

/// The lock on merging into one checkout. It is released when dropped, or when the process ends.
#[derive(Debug)]
pub struct MergeLock {
    /// The working tree whose files a merge changes, unless it `is_branch_only`.
    checkout: Checkout,
    /// The checkout that was asked for, if that is fixed to a branch.
    fixed: Option<Checkout>,
    lock: File,
}

/// A merge that has been computed and not yet applied. Dropping it changes nothing.
#[derive(Debug)]
#[must_use = "nothing is merged until it is applied"]
pub struct PreparedMerge<'lock> {
    lock: &'lock MergeLock,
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
    pub fn lock_for_merge(&self) -> Result<MergeLock> {
        let (lock, path) = self.open_merge_lock()?;
        lock.lock.lock().at("lock", &path)?;
        Ok(lock)
    }

    /// Takes the lock only if it is free.
    pub fn try_lock_for_merge(&self) -> Result<Option<MergeLock>> {
        let (lock, path) = self.open_merge_lock()?;
        match lock.lock.try_lock() {
            Ok(()) => Ok(Some(lock)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at("lock", &path),
        }
    }

    fn open_merge_lock(&self) -> Result<(MergeLock, PathBuf)> {
        let checkout = self.working_tree()?.unwrap_or_else(|| self.clone());
        let key = match &checkout.fixed_branch {
            Some(branch) => disk::key(&[branch.as_bytes()]),
            None => disk::key(&[&os::bytes_of(checkout.git_dir())]),
        };
        let path = self.common_dir().join(format!("st/merge-{key}.lock"));
        let lock = MergeLock {
            checkout,
            fixed: self.fixed_branch.is_some().then(|| self.clone()),
            lock: disk::lock_file(&path)?,
        };
        Ok((lock, path))
    }

    /// What merging `theirs` would make of the commit `onto`, as [`MergeLock::prepare`] does it. No file or branch
    /// changes. With a `mark`, it is a fast-forward only if the message of `theirs` has that line.
    pub fn merge_commit(
        &self,
        onto: &CommitId,
        theirs: &CommitId,
        message: &str,
        mark: Option<&str>,
    ) -> Result<CommitId> {
        let git = self.repository();
        if git.contains(onto, theirs)? {
            return Ok(onto.clone());
        }
        let tree = if git.contains(theirs, onto)? {
            let has_line =
                |mark| Ok::<_, Error>(self.message_of(theirs)?.lines().any(|it| it == mark));
            if self.is_shadow() || mark.map_or(Ok(true), has_line)? {
                return Ok(theirs.clone());
            }
            git.tree_of(theirs)?
        } else {
            git.merge_tree(onto, theirs)?
        };
        self.commit_as_user(&tree, &[onto, theirs], message)
    }

    fn message_of(&self, commit: &CommitId) -> Result<String> {
        let git = self.repository();
        if let Some(text) = git.reader().and_then(|it| it.commit_text(commit)) {
            return Ok(text);
        }
        git.call("cat-file")
            .args(["commit", commit.as_str()])
            .text()
    }

    /// A commit for the user's history. A shadow has none, and needs no identity.
    pub(crate) fn commit_as_user(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &str,
    ) -> Result<CommitId> {
        let git = self.repository();
        if self.is_shadow() {
            git.private_commit(tree, parents, message)
        } else {
            git.user_commit(tree, parents, &git.approved(message)?)
        }
    }
}

impl MergeLock {
    /// Whether no working tree has the branch, so that a merge moves nothing else.
    fn is_branch_only(&self) -> bool {
        self.checkout.fixed_branch.is_some()
    }

    /// Fails with [`Error::Moved`] if a fixed branch has been checked out, or left, since the lock was taken.
    fn require_same_place(&self) -> Result<()> {
        let Some(fixed) = &self.fixed else {
            return Ok(());
        };
        if fixed.working_tree()?.as_ref().unwrap_or(fixed) == &self.checkout {
            Ok(())
        } else {
            Err(Error::Moved)
        }
    }

    /// Computes the merge of `theirs` into `HEAD`, or `None` if `HEAD` already contains it.
    ///
    /// A shadow is refreshed first. Else only objects are written, whatever the outcome.
    /// A merge commit carries the user's identity, passes their `commit-msg` hook,
    /// and is signed if they sign theirs. Fails with [`Error::Unfinished`], [`Error::Conflict`],
    /// [`Error::InTheWay`] or [`Error::CommitRefused`], and with [`Error::Moved`] if the lock has to be taken anew.
    pub fn prepare(
        &self,
        theirs: &CommitId,
        message: &str,
        style: MergeStyle,
    ) -> Result<Option<PreparedMerge<'_>>> {
        self.require_same_place()?;
        let git = self.checkout.git();
        let (branch, head) = if self.is_branch_only() {
            (self.checkout.branch()?, self.checkout.head()?)
        } else {
            if !self.checkout.is_shadow() {
                apply::recover(&git)?;
            }
            self.checkout.refresh(true, &drop)?;
            git.require_finished()?;
            (git.branch()?, git.head()?)
        };
        if self
            .fixed
            .as_ref()
            .is_some_and(|it| it.fixed_branch != branch)
        {
            return Err(Error::Moved);
        }
        if git.contains(&head, theirs)? {
            debug!(%head, %theirs, "nothing to merge");
            return Ok(None);
        }
        let forward = git.contains(theirs, &head)?;
        let tree = if forward {
            git.tree_of(theirs)?
        } else {
            git.merge_tree(&head, theirs)?
        };
        let edits = obstacles::edits(&git, &head, &tree)?;
        if !self.is_branch_only() {
            obstacles::require_clear(&git, &tree, &edits)?;
        } else if style == MergeStyle::Squash {
            return Err(Error::Invalid {
                what: "branch to stage a change on, since it is not checked out",
                text: branch.unwrap_or_default(),
            });
        }
        let commit = match style {
            _ if forward => theirs.clone(),
            MergeStyle::Commit => self
                .checkout
                .commit_as_user(&tree, &[&head, theirs], message)?,
            MergeStyle::Squash => git.private_commit(&tree, &[&head, theirs], message)?,
        };
        debug!(%head, %theirs, fast_forward = forward, ?style, files = edits.len(), "prepared a merge");
        let files = edits.iter().map(|edit| edit.path.clone()).collect();
        let subject = message
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(200)
            .collect();
        Ok(Some(PreparedMerge {
            lock: self,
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

impl Drop for MergeLock {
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

    /// The commit that it is a merge into.
    pub fn onto(&self) -> &CommitId {
        &self.head
    }

    /// The merged files.
    pub fn tree(&self) -> &TreeId {
        &self.tree
    }

    /// The paths that the merge adds, changes or deletes.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// For a folder without git, also applies the file modes that the worker set, which a commit
    /// cannot hold. If several workers set one for a file, the last wins. In a repository, the reflog names its branch.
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
        let checkout = &self.lock.checkout;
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
        // If the user undoes this, the reflog has to tell whose commits it brought.
        let branches = self
            .sources
            .iter()
            .take(MAX_NAMED)
            .map(|it| format!(" {}", it.branch()));
        let why = format!("st: {}{}", self.subject, String::from_iter(branches));
        if let Some(branch) = &checkout.fixed_branch {
            self.lock.require_same_place()?;
            return checkout.move_branch(branch, &self.head, &self.commit, &why);
        }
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
            let lock = git.lock_head(&self.head, target, &why);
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
                let _ = back.own_process_group().run();
            })
        })?;
        // As with `git merge`, none of these can undo the merge.
        let _ = git
            .call("update-ref")
            .args(["ORIG_HEAD", self.head.as_str()])
            .run();
        let _ = nested::follow_merge(&git, &self.head);
        let _ = git.hook("post-merge", &[if squash { "1" } else { "0" }]);
        Ok(())
    }
}
