//! The worktree's part in a merge that its worker resolves.

use std::path::PathBuf;

use st_worktree::fail_point;
use tracing::debug;

use super::gate_writes::undo_gate_writes;
use crate::model::{Result, Task};
use crate::services::Services;
use crate::store::Store;

/// Begins the merge that is on record, unless that has been done.
pub(crate) async fn begin_resolving(services: &Services, task: &Task) -> Result<()> {
    let resolving = task.tree().and_then(|it| it.delivery.resolving.as_ref());
    let Some(resolving) = resolving.filter(|it| !it.is_begun) else {
        return Ok(());
    };
    fail_point("a merge is about to be begun in a worktree");
    // Its worker is told what to merge as well, and can sort out a worktree in which git refuses that.
    if let Err(error) = services.executor(task).begin_merge(resolving).await {
        debug!(%error, "could not begin a merge in the worktree");
    }
    mark_begun(&services.store, task)
}

/// As [`begin_resolving`], for a person, who works on this machine and has to hear of a failure.
pub(crate) fn begin_resolving_by_hand(store: &Store, task: &Task) -> Result<()> {
    undo_gate_writes(store, task)?;
    let tree = task.require_tree()?;
    if let Some((result, resolving)) = tree.result.as_ref().zip(tree.delivery.resolving.as_ref()) {
        tree.worktree.adopt(&result.commit)?;
        tree.worktree
            .begin_merge(&resolving.theirs, &resolving.label)?;
    }
    mark_begun(store, task)
}

fn mark_begun(store: &Store, task: &Task) -> Result<()> {
    store.update(task.key, |task, _| {
        if let Some(resolving) = &mut task.tree_mut()?.delivery.resolving {
            resolving.is_begun = true;
        }
        Ok(())
    })
}

/// Commits a merge that was resolved and left open, and gives the paths that are not resolved.
pub(crate) async fn finish_resolving(services: &Services, task: &Task) -> Result<Vec<PathBuf>> {
    match task.tree() {
        Some(_) => services.executor(task).finish_merge().await,
        None => Ok(Vec::new()),
    }
}

/// Once the worktree has merged the work of other tasks, that is part of what it was given, and none of its change.
pub(crate) fn note_resolved(store: &Store, task: &Task) -> Result<()> {
    let Some((tree, resolving)) = task
        .tree()
        .and_then(|it| Some((it, it.delivery.resolving.clone()?)))
    else {
        return Ok(());
    };
    if tree.worktree.fork_point(&resolving.theirs)? != resolving.theirs {
        return Ok(());
    }
    let moves_on = match &tree.started {
        Some(started) => (tree.worktree.checkout()).contains(&resolving.users, &started.from)?,
        None => false,
    };
    store.update(task.key, |task, _| {
        let tree = task.tree_mut()?;
        (tree.delivery.resolving, tree.delivery.resolved_with) =
            (None, Some(resolving.users.clone()));
        if resolving.has_other_tasks() {
            tree.base = resolving.theirs;
            if let Some(started) = tree.started.as_mut().filter(|_| moves_on) {
                started.from = resolving.users;
            }
        }
        Ok(())
    })
}
