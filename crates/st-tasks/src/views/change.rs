//! A worker's change, wherever it is now: in its worktree, or merged.

use std::io::Write;

use st_worktree::{Change, CommitId, DiffFormat};

use crate::model::{Result, Task, Tree};
use crate::services::Services;
use crate::workspace::{self, MergedWork};

pub(crate) enum WorkerChange<'a> {
    /// With the commit that it is counted from.
    InWorktree(&'a Tree, CommitId),
    Merged(MergedWork<'a>),
}

impl<'a> WorkerChange<'a> {
    pub(crate) fn of(services: &Services, task: &'a Task) -> Result<Self> {
        services.executor(task).fetch_work()?;
        if let Some(merged) = MergedWork::of(&services.home, task)? {
            return Ok(Self::Merged(merged));
        }
        let tree = task.require_tree()?;
        Ok(Self::InWorktree(tree, workspace::baseline(tree)?))
    }

    pub(crate) fn write(&self, format: DiffFormat, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::InWorktree(tree, base) => Ok(tree.worktree.diff(base, format, out)?),
            Self::Merged(merged) => merged.write(format, out),
        }
    }

    pub(crate) fn files(&self) -> Result<Vec<Change>> {
        match self {
            Self::InWorktree(tree, base) => Ok(tree.worktree.changes(base)?),
            Self::Merged(merged) => merged.files(),
        }
    }

    /// The worker's own commits, oldest first, each with its subject.
    pub(super) fn commits(&self) -> Result<Vec<(CommitId, String)>> {
        Ok(match self {
            Self::InWorktree(tree, base) => tree.worktree.commits(base)?,
            Self::Merged(merged) if merged.is_in_repository() => {
                merged.checkout.commits(merged.base, merged.head)?
            }
            Self::Merged(_) => Vec::new(),
        })
    }
}
