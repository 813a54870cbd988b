//! What gates write in a worktree. It stays there for people to look at, counts as no part of the work, and
//! is taken back before the agent or the gates go to work again.

use st_worktree::{Snapshot, TreeId, WorktreeState};

use crate::model::{GateWrites, Result, Task, Tree};
use crate::store::Store;

/// The name under `refs/st/` that keeps the files of a task's latest gates, also once they are taken back.
pub(crate) fn gate_writes_ref(task: &Task) -> String {
    format!("gates/{}", task.id)
}

/// Notes that gates have turned the worktree's `work` into `after`.
pub(crate) fn record_gate_writes(
    store: &Store,
    task: &Task,
    work: &Snapshot,
    after: &TreeId,
) -> Result<()> {
    let tree = task.require_tree()?;
    if *after == work.tree && tree.gate_writes.is_none() {
        return Ok(());
    }
    let mut both = WorktreeState::new(work.head.clone(), work.tree.clone());
    both.files = after.clone();
    let checkout = tree.worktree.checkout();
    checkout.keep(&gate_writes_ref(task), &checkout.commit_state(&both)?)?;
    store.update(task.key, |task, _| {
        task.tree_mut()?.gate_writes = (both.index != both.files).then_some(GateWrites {
            head: both.head,
            before: both.index,
            after: both.files,
        });
        Ok(())
    })
}

/// `now` without the writes. A file that has been changed or committed since is someone's work, and stays.
pub(super) fn without_gate_writes(
    tree: &Tree,
    writes: &GateWrites,
    mut now: Snapshot,
) -> Result<Snapshot> {
    let checkout = tree.worktree.checkout();
    let head = checkout.tree_of(&now.head)?;
    let [before, after, committed, files] =
        [&writes.before, &writes.after, &head, &now.tree].map(|it| checkout.files(it));
    let (before, after, committed, mut files) = (before?, after?, committed?, files?);
    for path in before.changed(&after) {
        let is_committed = now.head != writes.head && committed.agrees_with(&after, path);
        if files.agrees_with(&after, path) && !is_committed {
            files.take_from(&before, path);
        }
    }
    now.tree = files.write()?;
    now.uncommitted = checkout.changed(&head, &now.tree)?;
    Ok(now)
}

/// Puts the files that gates wrote back as they were.
pub(crate) fn undo_gate_writes(store: &Store, task: &Task) -> Result<()> {
    let Some(tree) = task.tree().filter(|it| it.gate_writes.is_some()) else {
        return Ok(());
    };
    // In mid-merge there is no telling whose a file is, so it is left to the agent.
    if let Ok(work) = tree.work() {
        let mut state = tree.worktree.state()?;
        if state.index == state.files {
            state.index = work.tree.clone();
        }
        state.files = work.tree;
        tree.worktree.set_state(&state)?;
    }
    store.update(task.key, |task, _| {
        let tree = task.tree_mut()?;
        tree.gate_writes = None;
        tree.result.iter_mut().for_each(|it| it.after_gates = None);
        Ok(())
    })
}
