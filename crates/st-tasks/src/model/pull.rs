//! What is stored about pull requests. These types are part of the format on disk.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use st_worktree::{CommitId, TreeId, WorktreeState};

use super::error::{Error, Result};
use super::name::Name;
use super::task::Task;

/// How a gate on the task's own pull request says that nothing has pushed the work.
pub(crate) const NOT_PUSHED: &str = "this work is in no pull request yet";

/// How a run's work is cut into pull requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PullScope {
    /// One for each task, stacked where they depend on each other.
    #[default]
    Task,
    /// One for the whole run.
    Run,
}

impl FromStr for PullScope {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "task" => Ok(Self::Task),
            "run" => Ok(Self::Run),
            _ => Err(Error::unusable(
                &format!("{text:?} for pull requests"),
                "write task for one for each task, or run for one for all",
            )),
        }
    }
}

impl PullScope {
    /// How `task run` is told of it.
    pub(crate) fn flag(self) -> &'static str {
        match self {
            Self::Task => "--pr",
            Self::Run => "--pr=run",
        }
    }
}

/// Where a pull request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PullState {
    /// It waits to be merged.
    Open,
    /// It was merged on the forge.
    Merged,
    /// It was closed without a merge.
    Closed,
}

impl fmt::Display for PullState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Open => "open",
            Self::Merged => "merged",
            Self::Closed => "closed",
        })
    }
}

/// That a run is delivered in pull requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PullPlan {
    pub scope: PullScope,
    /// From `--pr`. Otherwise only the tasks that `worker pr` was given are delivered.
    pub is_for_all: bool,
}

/// How far the work of one task, or of the whole run, has come on its way to the forge.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PullRecord {
    pub branch: Option<PushedBranch>,
    pub pull: Option<OpenedPull>,
    pub merged: Option<MergedOnForge>,
    /// Why it cannot be delivered, with what to do.
    pub obstacle: Option<String>,
    /// What its pull request asks for and no worker will do, with what to do.
    pub unmended: Option<String>,
    /// The item that a person has taken out of the inbox.
    pub dismissed: Option<String>,
    /// The comments and failures that have been dealt with, so that none is sent twice.
    pub handled: BTreeSet<String>,
    /// Those that were left to a person. The next push counts as their answer.
    pub left: BTreeSet<String>,
    /// How often its worker has been sent back since a person last asked for the pull request.
    pub rounds: u32,
    /// Whose work it is, which for a fan is a member's.
    pub worker: Option<Name>,
    /// Tasks beside its dependencies that it was put on top of, since they did not go together as they were.
    pub after: Vec<Name>,
    pub moving: Option<Move>,
    /// The attempt whose passed work is being verified on a new base. If that fails, its worker gets a turn.
    pub moved_in: Option<u32>,
}

/// A branch on the remote that `st` has made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PushedBranch {
    /// The page of its repository.
    pub repository: String,
    pub name: String,
    /// What was last pushed, which the next push may replace.
    pub pushed: Option<Push>,
    /// What is being pushed. It is on record first, so that a kill does not make it look like someone else's.
    pub pushing: Option<Push>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Push {
    pub head: CommitId,
    pub tree: TreeId,
    /// The tasks whose work it delivers, dependencies first.
    pub parts: Vec<PushedPart>,
    pub at: SystemTime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PushedPart {
    pub task: Name,
    pub head: CommitId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenedPull {
    pub number: u64,
    pub url: String,
    pub state: PullState,
    pub base: String,
    /// Digests of the title and the body as `st` last wrote them. People's edits stay until these change.
    pub title: String,
    pub body: String,
}

/// Work that the base branch has on the forge, though perhaps not yet here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct MergedOnForge {
    pub head: CommitId,
    /// The base branch's commit that has it, which after a squash is no descendant of `head`.
    pub commit: CommitId,
}

/// A worktree that is being put on a new base. It is on record first, so that a kill halfway loses no file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Move {
    pub attempt: u32,
    pub round: u32,
    pub base: CommitId,
    /// The part of `base` that the user's branch has.
    pub start: CommitId,
    pub state: WorktreeState,
    /// The files that have markers in `state`, for the worker to resolve.
    pub conflicts: Vec<String>,
    /// What `base` is, in words.
    pub onto: String,
}

impl PullRecord {
    pub(crate) fn pushed(&self) -> Option<&Push> {
        self.branch.as_ref()?.pushed.as_ref()
    }

    pub(crate) fn pull_in(&self, state: PullState) -> Option<&OpenedPull> {
        self.pull.as_ref().filter(|it| it.state == state)
    }

    /// What needs a person.
    pub(crate) fn need(&self) -> Option<&str> {
        self.obstacle.as_deref().or(self.unmended.as_deref())
    }
}

impl Task {
    /// Whether a gate on its own pull request waits for the work to be pushed.
    pub(crate) fn waits_for_push(&self) -> bool {
        let mut waits = self.activity().into_iter().flat_map(|it| &it.waits);
        waits.any(|it| it.contains(NOT_PUSHED))
    }
}
