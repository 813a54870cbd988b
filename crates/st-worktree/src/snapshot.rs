//! Naming everything in a worktree as one tree, and turning that tree into a commit.

use std::path::PathBuf;

use crate::error::Context;
use crate::git::Git;
use crate::index::PrivateIndex;
use crate::nested::Depth;
use crate::refs::branch_ref;
use crate::registry::Registry;
use crate::{CommitId, Error, Result, TreeId, Worktree};

/// Holds the message of a commit that is under way.
pub(crate) const COMMITTING: &str = "st-committing";

struct MessageFile(PathBuf);

impl Drop for MessageFile {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

/// Everything in a worktree at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// The commit that was checked out, on whatever branch.
    pub head: CommitId,
    /// All files that are not ignored, tracked or not.
    pub tree: TreeId,
    /// The paths in which `tree` differs from `head`.
    pub uncommitted: Vec<PathBuf>,
}

impl Worktree {
    /// Takes a snapshot, touching neither the index nor the branch.
    ///
    /// Fails with [`Error::Unfinished`] in mid-merge or rebase, [`Error::Missing`] or
    /// [`Error::Unlinked`] if the worktree is broken, and [`Error::NestedWork`] rather than leave
    /// out work in a submodule or a nested repository. A commit in a submodule that the checkout has too is
    /// copied to that one, and counts.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let entry = self.open()?;
        let git = entry.git();
        git.require_finished()?;
        self.publish_branch()?;
        let head = git.head()?;
        let mut index = self.current_index(&git)?;
        index.require_merged()?;
        let tree = match index.stage_all_if_none_nested()? {
            Some(tree) => tree,
            None => {
                entry.require_no_nested_work(&index, Depth::CheckedOut(self.checkout()))?;
                index.stage_all(&[])?
            }
        };
        let uncommitted = git.changed(&head, &tree)?;
        Ok(Snapshot {
            head,
            tree,
            uncommitted,
        })
    }

    /// A commit with the snapshot's tree: its head, or else a new one on top that no branch has.
    ///
    /// No hook or signer runs, and no identity is needed. [`Checkout::keep`](crate::Checkout::keep)
    /// protects the commit from `git gc`.
    pub fn record(&self, snapshot: &Snapshot, message: &str) -> Result<CommitId> {
        if snapshot.uncommitted.is_empty() {
            return Ok(snapshot.head.clone());
        }
        self.checkout()
            .repository()
            .private_commit(&snapshot.tree, &[&snapshot.head], message)
    }

    /// Commits exactly the snapshot's tree with the user's `git commit`, hooks and signing included.
    ///
    /// Files changed since stay uncommitted. Fails with [`Error::Moved`] if `HEAD` has, and with
    /// [`Error::CommitRefused`] if git refuses or a hook changes what is committed; the index is
    /// then as it was. If the worker left its branch, the commit goes on that branch when that is
    /// a fast-forward, else on a detached `HEAD`, and never on some other branch.
    pub fn commit(&self, snapshot: &Snapshot, message: &str) -> Result<CommitId> {
        let git = self.open()?.git();
        git.require_finished()?;
        if git.head()? != snapshot.head {
            return Err(Error::Moved);
        }
        if snapshot.uncommitted.is_empty() {
            return Ok(snapshot.head.clone());
        }
        let index = git.when_unlocked(|| PrivateIndex::of_worktree(&git))?;
        index
            .call("read-tree")
            .args(["--reset", snapshot.tree.as_str()])
            .run()?;
        self.return_to_branch(&git, &snapshot.head)?;

        // While this file exists, `recover` knows that the real index may be behind `HEAD`.
        let draft = MessageFile(git.git_dir.join(COMMITTING));
        std::fs::write(&draft.0, message).at("write", &draft.0)?;
        let call = git
            .call_as_user("commit")
            .env("GIT_NO_REPLACE_OBJECTS", "1")
            .env("GIT_INDEX_FILE", index.path());
        let call = call
            .args(["--quiet", "--cleanup=whitespace", "--file"])
            .arg(&draft.0);
        let refusal = match self.private() {
            Some(private) => private.as_user(|| call.failure_output()),
            None => call.failure_output(),
        };
        if let Some(output) = refusal? {
            return Err(Error::CommitRefused { output });
        }
        let commit = git.head()?;
        let rewritten = git.changed(&commit, &snapshot.tree)?;
        if !rewritten.is_empty() {
            git.swap_ref(
                "HEAD",
                &snapshot.head,
                Some(&commit),
                "st: a hook changed the commit",
            )?;
            self.publish_branch()?;
            let names: Vec<_> = rewritten
                .iter()
                .map(|path| path.to_string_lossy())
                .collect();
            return Err(Error::CommitRefused {
                output: format!(
                    "a hook changed what was to be committed: {}",
                    names.join(", ")
                ),
            });
        }
        git.set_index(commit.as_str())?;
        self.publish_branch()?;
        Ok(commit)
    }

    /// Moves the branch and the index to a commit from [`record`](Self::record), if its parent is
    /// still `HEAD`, and says whether it did. No file changes.
    pub fn adopt(&self, recorded: &CommitId) -> Result<bool> {
        let git = self.open()?.git();
        let head = git.head()?;
        if git.resolve(&format!("{recorded}^"))?.as_ref() != Some(&head) {
            return Ok(false);
        }
        git.require_finished()?;
        self.return_to_branch(&git, &head)?;
        // The index goes first, so that a second call finishes one that was cut short.
        git.set_index(recorded.as_str())?;
        git.swap_ref(
            "HEAD",
            recorded,
            Some(&head),
            "st: adopt the recorded result",
        )?;
        self.publish_branch()?;
        Ok(true)
    }

    /// Makes sure that moving `HEAD` moves no branch but ours.
    pub(crate) fn return_to_branch(&self, git: &Git, head: &CommitId) -> Result<()> {
        if git.branch()?.as_deref() == Some(self.branch()) {
            return Ok(());
        }
        let name = branch_ref(self.branch());
        let tip = git.tip(self.branch())?;
        let behind = tip
            .as_ref()
            .map_or(Ok(true), |tip| git.contains(head, tip))?;
        if behind && !Registry::lock(self.checkout())?.is_checked_out(self.branch())? {
            git.swap_ref(&name, head, tip.as_ref(), "st: follow the worktree")?;
            git.call("symbolic-ref").args(["HEAD", &name]).run()
        } else {
            git.call("update-ref")
                .args(["--no-deref", "HEAD", head.as_str()])
                .run()
        }
    }
}
