//! `task accept`: declaring a task done whatever its gates say.
//!
//! A task at work goes straight to done, since its dependents and its run would act on any state in
//! between. So the command only leaves a request, and the supervisor stops the agent and accepts.

use st_graph::Change;

use super::stop::{forget_start, undo_start};
use super::take_over::while_idle;
use super::wake::wake;
use super::watch::until;
use crate::model::{Error, Event, Result, Task, TaskState, Text, WorkResult};
use crate::services::Services;
use crate::store::{self, news, order};
use crate::workspace;

pub(crate) fn accept(services: &Services, task: Task, reason: &Text) -> Result<()> {
    if task.has_fanned_out() && task.state() != TaskState::Done {
        return Err(Error::IsAFan(task.id));
    }
    let (key, reason) = (task.key, reason.as_str());
    if task.state().is_active() && task.tree().is_some() {
        // Check that the work can be read before the agent is stopped, so that a refusal leaves it
        // running.
        services.executor(&task).require_collected()?;
        task.require_tree()?.work()?;
    }
    let is_requested = services.store.update(key, |task, change| {
        if task.state() == TaskState::Done {
            return Err(task.refuse("accept"));
        }
        order::require_dependencies(change, task)?;
        task.remarks.accepting = task.state().is_active().then(|| reason.to_owned());
        Ok(task.state().is_active())
    })?;
    if is_requested {
        wake(services, key)?;
        // A task that is to be merged goes back to verifying for that, so wait for the merge too.
        let is_settled = |task: &Task| {
            task.remarks.accepting.is_none()
                && (task.state() != TaskState::Verifying || task.is_held_up())
        };
        if services
            .block_on(None, until(services, key, is_settled))?
            .remarks
            .accepted
            .is_some()
        {
            return Ok(());
        }
    }
    let accept_idle = async |task: Task| {
        if task.state() == TaskState::Done {
            return Ok(());
        }
        let result = final_result(services, &task)?;
        services
            .store
            .update(key, |task, change| record(change, task, result, reason))
    };
    services.block_on(None, while_idle(services, key, "accept", accept_idle))
}

/// The supervisor's part, once it has stopped the agent.
pub(crate) fn accept_stopped(services: &Services, seen: &Task, reason: &str) -> Result<()> {
    let never_ran = seen.worker()?.activity.starting;
    let result = if never_ran {
        undo_start(services, seen)
    } else {
        Ok(())
    };
    let result = result.and_then(|()| final_result(services, seen));
    services.store.update(seen.key, |task, change| {
        if task.remarks.accepting.is_none() {
            return Ok(());
        } else if never_ran {
            forget_start(task)?;
        }
        match result {
            Ok(result) => record(change, task, result, reason)?,
            Err(error @ Error::Graph(_)) => return Err(error),
            Err(error) => {
                news::add(change, task, format!("could not be accepted: {error}"))?;
                return store::cancel(task, change);
            }
        }
        let (awaits_merge, worker) = (task.awaits_merge(), task.worker_mut()?);
        if awaits_merge && worker.merge_into.is_some() {
            // Queued messages would put the agent back to work.
            worker.activity.messages.clear();
            store::apply(change, task, Event::Merge, "merge")?;
        }
        Ok(())
    })
}

/// What the task's worktree holds, if it has one.
fn final_result(services: &Services, task: &Task) -> Result<Option<WorkResult>> {
    let Some(tree) = task.tree() else {
        return Ok(None);
    };
    services.executor(task).require_collected()?;
    let message = workspace::Message::of(services, task)?.without_gates();
    let result = workspace::record_result(task, tree, &tree.work()?, &message)?;
    tree.worktree.show_on_branch(Some(&result.commit))?;
    Ok(Some(result))
}

fn record(
    change: &Change<'_>,
    task: &mut Task,
    result: Option<WorkResult>,
    reason: &str,
) -> Result<()> {
    if result.is_some() {
        task.tree_mut()?.result = result;
    }
    task.remarks.accepted = Some(reason.to_owned());
    task.attempt.not_before = None;
    store::apply(change, task, Event::Accept, "accept")
}
