//! All that a worktree holds, as three ids, so that two worktrees can be kept in sync.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::index::PrivateIndex;
use crate::nested::{Depth, move_submodules};
use crate::trash::SavedIds;
use crate::{Checkout, CommitId, Result, TreeId, Worktree};

/// What a working tree has committed, has staged, and has on disk.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorktreeState {
    /// The commit that is checked out.
    pub head: CommitId,
    /// What is staged.
    pub index: TreeId,
    /// All files that are not ignored.
    pub files: TreeId,
}

impl WorktreeState {
    /// These files on top of `head`, all of them staged.
    pub fn new(head: CommitId, files: TreeId) -> Self {
        let index = files.clone();
        Self { head, index, files }
    }

    fn of(git: &Git, index: &PrivateIndex<'_>, ignored: &[PathBuf]) -> Result<Self> {
        Ok(Self {
            head: git.head()?,
            index: index.staged_tree()?,
            files: index.stage_with(ignored, &[])?,
        })
    }
}

impl Checkout {
    /// What it holds now; for a shadow, what it held when it was last refreshed.
    pub fn state(&self) -> Result<WorktreeState> {
        if self.is_shadow() {
            let head = self.head()?;
            return Ok(WorktreeState::new(head.clone(), self.tree_of(&head)?));
        }
        let git = self.git();
        WorktreeState::of(&git, &PrivateIndex::copy(&git)?, &[])
    }

    /// A commit with the state's files, from which its `head` and `index` can be reached too. No
    /// branch moves.
    pub fn commit_state(&self, state: &WorktreeState) -> Result<CommitId> {
        if state.index == state.files && state.files == self.tree_of(&state.head)? {
            Ok(state.head.clone())
        } else {
            self.commit_with_index(state)
        }
    }

    /// Puts a state in the trash, as if a worktree that held it had been removed `at` that time.
    pub fn put_in_trash(&self, name: &str, state: &WorktreeState, at: SystemTime) -> Result<()> {
        let at = at
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        self.keep(
            &format!("trash/{name}/{}", at.as_nanos()),
            &self.commit_with_index(state)?,
        )
    }

    fn commit_with_index(
        &self,
        WorktreeState { head, index, files }: &WorktreeState,
    ) -> Result<CommitId> {
        let git = self.repository();
        let staged = git.private_commit(index, &[head], "What was staged")?;
        let ids = SavedIds {
            head: Some(head.clone()),
            tip: Some(head.clone()),
            index: Some(index.clone()),
        };
        let message = format!("What a worktree held\n\n{}", ids.describe());
        git.private_commit(files, &[head, &staged], &message)
    }
}

impl Worktree {
    /// What it holds now, also in mid-merge. Fails with [`Error::NestedWork`](crate::Error::NestedWork)
    /// rather than leave something out. A commit in a submodule is copied to the checkout's, and counts.
    pub fn state(&self) -> Result<WorktreeState> {
        self.state_with(&[])
    }

    /// As [`state`](Self::state), with these `ignored` files among its files.
    pub fn state_with(&self, ignored: &[PathBuf]) -> Result<WorktreeState> {
        let entry = self.open()?;
        let git = entry.git();
        let index = self.current_index(&git)?;
        entry.require_no_nested_work(&index, Depth::CheckedOut(self.checkout()))?;
        WorktreeState::of(&git, &index, ignored)
    }

    /// Makes it hold `state`, and writes only the files that differ. What it held is not saved.
    pub fn set_state(&self, state: &WorktreeState) -> Result<()> {
        let git = self.open()?.git();
        let (index, files) = (PrivateIndex::of_worktree(&git)?, state.files.as_str());
        index.stage_all(&[])?;
        index
            .call("read-tree")
            .args(["--reset", "-u", files])
            .run()?;
        if index.skips_files {
            git.write_outside_sparse_patterns(&state.head, files, |name| index.call(name))?;
        }
        let head = git.head()?;
        if head != state.head {
            self.return_to_branch(&git, &head)?;
            git.swap_ref("HEAD", &state.head, Some(&head), "st: update the worktree")?;
            self.publish_branch()?;
        }
        git.set_index(state.index.as_str())?;
        move_submodules(&git, self.checkout().root(), &state.files)
    }
}
