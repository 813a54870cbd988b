//! The room that merged worktrees still take.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use serde::Serialize;
use walkdir::WalkDir;

use crate::model::{Name, Result, Task, TaskState};
use crate::store::{self, Scope, Store};

/// Dependencies may be millions of files, and nobody waits for an exact figure.
const PATIENCE: Duration = Duration::from_secs(2);

/// A run's worktrees whose work is merged. [`Project::clean_merged`](crate::Project::clean_merged) removes them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SpaceUsed {
    /// The run.
    pub run: Name,
    /// How many there are.
    pub worktrees: usize,
    /// What they take on disk.
    pub bytes: u64,
    /// False if counting was given up, so that they take more.
    pub counted_all: bool,
}

/// `None` if there are none.
pub(crate) fn space_used(store: &Store, run: &Name) -> Result<Option<SpaceUsed>> {
    let mut tasks =
        store.read(|view| store::tasks(view, Scope::All, Some(run), &[TaskState::Done]))?;
    tasks.retain(Task::has_only_merged_work);
    let trees = tasks.iter().filter_map(Task::tree);
    let mut files = trees
        .flat_map(|it| WalkDir::new(it.worktree.path()))
        .flatten();
    let began = Instant::now();
    let counted = files.by_ref().take_while(|_| began.elapsed() < PATIENCE);
    let bytes = counted
        .filter_map(|it| it.metadata().ok())
        .map(|it| it.blocks() * 512)
        .sum();
    Ok((!tasks.is_empty()).then(|| SpaceUsed {
        run: run.clone(),
        worktrees: tasks.len(),
        bytes,
        counted_all: files.next().is_none(),
    }))
}
