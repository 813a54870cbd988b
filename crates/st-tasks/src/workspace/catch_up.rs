//! Bringing a kept worktree up to date with the user's branch, before a retry.

use st_worktree::{CommitId, MergeStyle, WorktreeState, fail_point};

use super::gate_writes::undo_gate_writes;
use super::message::Message;
use crate::model::{Error, Result, THE_FOLDER, Task, Tree, conflict_advice, cut, path_strings};
use crate::services::Services;
use crate::store::{Store, news};

/// What is not committed stays so. If the branch conflicts with the work, the worktree is left as it is and the
/// worker is told.
pub(crate) fn catch_up(services: &Services, task: &Task) -> Result<()> {
    // A loop's scores are of one start.
    if task.spec.branches.base.is_some() || task.is_looping() {
        return Ok(());
    }
    let store = &services.store;
    let branch = match task.require_tree()? {
        tree if tree.worktree.checkout().is_shadow() => THE_FOLDER,
        tree => tree.from_branch.as_deref().unwrap_or("HEAD"),
    };
    let begun = task
        .remarks
        .catch_up
        .as_ref()
        .and_then(|it| it.target.clone());
    let target = match begun.map_or_else(|| plan(services, task, branch), |it| Ok(Some(it))) {
        Ok(Some(target)) => target,
        Ok(None) => return Ok(()),
        Err(Error::Git(st_worktree::Error::Conflict { files })) => {
            let files = cut(&path_strings(&files).join(", "), 2_000);
            return leave(store, task, branch, &format!("it conflicts in {files}"));
        }
        Err(Error::Git(why)) => return leave(store, task, branch, &why.to_string()),
        Err(error) => return Err(error),
    };
    store.update(task.key, |task, _| {
        task.remarks.catch_up.get_or_insert_default().target = Some(target.clone());
        Ok(())
    })?;
    fail_point("a worktree is about to catch up");
    task.require_tree()?.worktree.set_state(&target)?;
    store.update(task.key, |task, change| {
        task.remarks.catch_up.get_or_insert_default().target = None;
        news::add(
            change,
            task,
            format!("its worktree was brought up to date with {branch}"),
        )
    })
}

/// What the worktree is to hold, unless it has all of the branch.
fn plan(services: &Services, task: &Task, branch: &str) -> Result<Option<WorktreeState>> {
    undo_gate_writes(&services.store, task)?;
    let own_message = Message::of(services, task)?.without_gates().of_work();
    let tree: &Tree = task.require_tree()?;
    let (worktree, checkout) = (&tree.worktree, tree.worktree.checkout());
    // Its size was accepted when the worktree was made.
    checkout.refresh(true, &|_| {})?;
    let (work, upstream) = (worktree.snapshot()?, tree.upstream()?);
    let message = format!("Merge {branch} for a retry of {}", task.id.name());
    let update = |commit: &CommitId| {
        let own = upstream.carry_over(commit, &own_message, MergeStyle::Commit)?;
        checkout.combine(&own, std::slice::from_ref(upstream.tip()), &message)
    };
    let head = update(&work.head)?;
    if head == work.head {
        return Ok(None);
    }
    let files = checkout.tree_of(&update(&worktree.record(&work, &own_message)?)?)?;
    let mut state = WorktreeState::new(head, files);
    state.index = checkout.tree_of(&state.head)?;
    Ok(Some(state))
}

fn leave(store: &Store, task: &Task, branch: &str, why: &str) -> Result<()> {
    let line = format!("its worktree could not be brought up to date with {branch}: {why}");
    let advice = format!(
        "Your worktree lacks the latest of {branch}, since {why}. {}",
        conflict_advice(branch)
    );
    store.update(task.key, |task, change| {
        let before = task
            .attempt
            .feedback
            .take()
            .filter(|it| !it.ends_with(&advice));
        task.attempt.feedback =
            Some(Vec::from_iter(before.into_iter().chain([advice])).join("\n\n"));
        news::add(change, task, line)
    })
}
