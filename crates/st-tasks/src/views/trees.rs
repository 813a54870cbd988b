//! Workers' worktrees, and those in the trash.

use std::path::PathBuf;

use serde::Serialize;

use crate::control::Restorable;
use crate::model::{Error, Id, Result, Task, WorkerState, timestamp};

/// A worker's worktree.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TreeSummary {
    /// The worker.
    pub id: Id,
    /// The worktree's folder.
    pub path: PathBuf,
    /// Its branch.
    pub branch: String,
    /// The worker's state.
    pub state: WorkerState,
    /// The checkout that it was started from.
    pub project: PathBuf,
    /// The other machine that its worker runs on. `path` is then the copy here.
    pub machine: Option<String>,
}

impl TreeSummary {
    pub(crate) fn of(task: &Task) -> Result<Self> {
        let tree = task
            .worker()?
            .tree
            .as_ref()
            .ok_or_else(|| Error::NoWorktree(task.id.clone()))?;
        Ok(Self {
            id: task.id.clone(),
            path: tree.worktree.path().to_owned(),
            branch: tree.worktree.branch().to_owned(),
            state: WorkerState::of(task),
            project: tree.worktree.checkout().root().to_owned(),
            machine: task.remote().map(|it| it.machine.name.clone()),
        })
    }
}

/// A removed worktree that can be restored.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trashed {
    /// The worktree as it was.
    #[serde(flatten)]
    pub tree: TreeSummary,
    /// What to restore it by: its id, with `~1` for the item before the latest of that id, and so on.
    pub item: String,
    /// What its worker said about the work.
    pub summary: Option<String>,
    /// When it was removed, in RFC 3339.
    pub removed: String,
    /// When it may be deleted for good, in RFC 3339.
    pub expires: String,
}

impl Trashed {
    pub(crate) fn of(item: Restorable) -> Result<Self> {
        Ok(Self {
            tree: TreeSummary::of(&item.task)?,
            item: match item.back {
                0 => item.task.id.to_string(),
                back => format!("{}~{back}", item.task.id),
            },
            summary: item.task.attempt.summary().map(String::from),
            removed: timestamp(item.removed),
            expires: item.expires,
        })
    }
}
