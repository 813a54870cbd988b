//! Where a run's work starts and where it goes, and what a worktree has been through on its way there. These types
//! are part of the format on disk.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use st_worktree::CommitId;

use super::name::Id;

/// What `--base` and `--into` have fixed for a run. Each of its tasks has a copy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Branches {
    /// Without it, work starts from the latest of the branch that it is merged into.
    pub base: Option<CommitId>,
    pub into: Option<String>,
}

impl Branches {
    /// Whether the run follows the user's checkout.
    pub(crate) fn is_unset(&self) -> bool {
        *self == Self::default()
    }
}

/// A worktree's way into the user's branch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Delivery {
    /// Each change that was merged, oldest first. The first release did not record them.
    pub merges: Vec<MergedChange>,
    pub resolving: Option<Resolving>,
    /// The user's commit in the last such merge that it has finished.
    pub resolved_with: Option<CommitId>,
    /// The tasks whose work it has been given to merge.
    pub companions: Vec<Id>,
    /// How often its agent has been asked to resolve a merge at no cost.
    pub free_turns: u32,
    /// The tasks whose commands it made fail in a batch. They judge its next merge too.
    pub broke: Vec<Id>,
    /// It was cleaned only because it was merged, so a message brings it back.
    pub is_recycled: bool,
}

impl Delivery {
    pub(crate) fn is_unset(&self) -> bool {
        *self == Self::default()
    }
}

/// A worker's own change, without what it was given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct MergedChange {
    pub start: CommitId,
    pub head: CommitId,
    pub at: SystemTime,
}

/// A merge in a worker's worktree, until its `HEAD` has that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Resolving {
    pub theirs: CommitId,
    /// What to call it.
    pub label: String,
    /// The user's part of it. The rest, if there is any, is the work of other tasks.
    pub users: CommitId,
    pub is_begun: bool,
}

impl Resolving {
    pub(crate) fn has_other_tasks(&self) -> bool {
        self.theirs != self.users
    }
}
