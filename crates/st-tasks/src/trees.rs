//! Looking at workers' worktrees, and at what they changed.

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;
use st_worktree::{Change, CommitId, DiffFormat};

use crate::error::Result;
use crate::machine::TaskState;
use crate::name::Id;
use crate::project::Project;
use crate::report::WorkerState;
use crate::store::{self, Scope};
use crate::task::{Task, Tree};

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
    pub(crate) fn of(task: &Task, tree: &Tree) -> Self {
        Self {
            id: task.id.clone(),
            path: tree.worktree.path().to_owned(),
            branch: tree.worktree.branch().to_owned(),
            state: WorkerState::of(task),
            project: tree.worktree.checkout().root().to_owned(),
            machine: task.remote().map(|it| it.machine.name.clone()),
        }
    }
}

impl Project {
    /// Every worktree under this `ST_HOME`, of any project.
    pub fn trees(&self) -> Result<Vec<TreeSummary>> {
        let tasks =
            (self.store).read(|view| store::tasks(view, Scope::All, None, &TaskState::ALL))?;
        let summary = |task: &Task| Some(TreeSummary::of(task, task.tree()?));
        Ok(tasks.iter().filter_map(summary).collect())
    }

    /// Writes everything that a worker changed: committed, staged, unstaged and untracked.
    pub fn diff(&self, worker: &str, format: DiffFormat, out: &mut dyn Write) -> Result<()> {
        let task = self.resolve_worker(worker)?;
        self.refresh(&task)?;
        let tree = task.require_tree()?;
        Ok(tree.worktree.diff(&baseline(tree)?, format, out)?)
    }

    /// The files of [`Project::diff`], with the lines added and removed.
    pub fn changes(&self, worker: &str) -> Result<Vec<Change>> {
        let task = self.resolve_worker(worker)?;
        self.refresh(&task)?;
        let tree = task.require_tree()?;
        Ok(tree.worktree.changes(&baseline(tree)?)?)
    }
}

/// What a worker's change is counted from: its start, and whatever it has merged from the user's
/// branch since. Its dependencies' work is no part of it.
pub(crate) fn baseline(tree: &Tree) -> Result<CommitId> {
    let checkout = tree.worktree.checkout();
    let tip = tree.upstream()?;
    Ok(
        if tip == tree.base || checkout.contains(&tip, &tree.base)? {
            tip
        } else {
            tree.base.clone()
        },
    )
}
