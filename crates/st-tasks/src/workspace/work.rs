//! The work in a worktree: what it is now, and recording it as a result.

use std::path::PathBuf;
use std::time::SystemTime;

use st_worktree::{Snapshot, WorktreeState};
use tracing::debug;

use super::gate_writes::without_gate_writes;
use super::given::judged_from;
use super::message::Message;
use crate::model::{Error, Result, Task, TaskState, Tree, WorkResult};

impl Tree {
    /// The worker's work as it is now, without what the gates left lying around.
    pub(crate) fn work(&self) -> Result<Snapshot> {
        let mut work = self.worktree.snapshot()?;
        if let Some(result) = &self.result
            && result.after_gates.as_ref() == Some(&work.tree)
            && [&result.head, &result.commit].contains(&&work.head)
        {
            work.tree = result.tree.clone();
            if work.head == result.commit {
                work.uncommitted.clear();
            } else {
                let checkout = self.worktree.checkout();
                work.uncommitted = checkout.changed(&checkout.tree_of(&work.head)?, &work.tree)?;
            }
        } else if let Some(writes) = &self.gate_writes {
            work = without_gate_writes(self, writes, work)?;
        }
        Ok(work)
    }
}

/// Brings the worker's copies of the user's refs up to date. Stale copies are no reason to stop it.
pub(crate) fn sync_git(task: &Task) {
    if let Some(Err(error)) = task.tree().map(|tree| tree.worktree.sync()) {
        debug!(%error, "could not sync a private git");
    }
}

/// Records `work` as the task's result, for dependents to start from.
pub(crate) fn record_result(
    task: &Task,
    tree: &Tree,
    work: &Snapshot,
    message: &Message,
) -> Result<WorkResult> {
    let now = if task.spec.gates.is_empty() {
        None
    } else {
        tree.worktree.snapshot().ok().map(|now| now.tree)
    };
    let after_gates = now.filter(|now| *now != work.tree);
    if let Some(known) = &tree.result
        && known.tree == work.tree
        && [&known.head, &known.commit].contains(&&work.head)
    {
        return Ok(WorkResult {
            after_gates,
            ..known.clone()
        });
    }
    // It lands as it is if a dependent builds on it.
    let commit = tree.worktree.record(work, &message.of_work())?;
    tree.worktree.checkout().keep(&result_ref(task), &commit)?;
    Ok(WorkResult {
        commit,
        tree: work.tree.clone(),
        head: work.head.clone(),
        after_gates,
        built_on: false,
        merged_as: None,
        start: judged_from(task)?,
    })
}

/// The name under `refs/st/` that keeps a task's result from being collected.
pub(crate) fn result_ref(task: &Task) -> String {
    format!("results/{}", task.id)
}

/// The same for the work of a loop's round, until that is kept or discarded.
pub(crate) fn candidate_ref(task: &Task) -> String {
    format!("candidates/{}", task.id)
}

/// The name under `refs/st/` that keeps a squashed commit known to git.
pub(crate) fn merged_ref(task: &Task) -> String {
    format!("merged/{}", task.id)
}

/// Refuses a worktree that holds the only copy of something.
pub(crate) fn require_saved(task: &Task, keep_branch: bool) -> Result<()> {
    let Some(tree) = task.tree() else {
        return Ok(());
    };
    let mut safe = Vec::from_iter(tree.merged.clone());
    safe.extend(tree.worktree.checkout().head().ok());
    if keep_branch {
        safe.extend(tree.worktree.checkout().tip(tree.worktree.branch())?);
    }
    let mut unsaved = tree.worktree.unsaved(&safe)?;
    if !unsaved.files.is_empty() && tree.work().is_ok_and(|work| work.uncommitted.is_empty()) {
        unsaved.files.clear();
    }
    let label = |what, paths: Vec<PathBuf>| {
        paths
            .into_iter()
            .map(move |path| format!("{what} {}", path.display()))
    };
    let work: Vec<_> = (unsaved
        .commits
        .iter()
        .map(|commit| format!("commit {commit}")))
    .chain(label("uncommitted", unsaved.files))
    .chain(label("submodule", unsaved.submodules))
    .collect();
    if work.is_empty() {
        Ok(())
    } else {
        Err(Error::Unsaved {
            id: task.id.clone(),
            work,
        })
    }
}

/// Puts the recorded result of a worktree that was deleted by hand in the trash. Unlike its last
/// commit, the result has the uncommitted changes that passed.
pub(crate) fn save_result(task: &Task, tree: &Tree) -> Result<()> {
    let (checkout, name) = (tree.worktree.checkout(), task.id.to_string());
    let Some(result) = tree
        .result
        .as_ref()
        .filter(|it| it.commit != it.head && task.state() == TaskState::Done)
    else {
        return Ok(());
    };
    // Unless the trash has files or commits that are newer.
    if checkout
        .in_trash(&name)?
        .is_some_and(|it| it.head == result.head && it.files == it.index)
    {
        let state = WorktreeState::new(result.head.clone(), result.tree.clone());
        checkout.put_in_trash(&name, &state, SystemTime::now())?;
    }
    Ok(())
}

/// The name under `refs/st/` that keeps the files that a person has last reviewed.
pub(crate) fn reviewed_ref(task: &Task) -> String {
    format!("reviewed/{}", task.id)
}
