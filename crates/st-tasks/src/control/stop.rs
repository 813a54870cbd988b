//! Stopping a task's agent, and what is left to do once a task has ended. Its supervisor does that, or
//! the command that finds the supervisor killed.

use st_graph::SubjectId;

use super::take_over::while_idle;
use super::wake::wake_with_members;
use crate::control::inbox;
use crate::model::{Error, IoContext, Result, Stage, Task, TreeState};
use crate::ownership::Bounds;
use crate::services::Services;
use crate::store::rounds;
use crate::store::{self, Store, fans};
use crate::sys::FileLock;
use crate::workspace;

/// Cancels the task if it is at work, and returns once nothing of its agents is left.
pub(crate) async fn stop_task(services: &Services, key: SubjectId) -> Result<()> {
    let members = services.store.update(key, |task, change| {
        if task.state().is_active() {
            store::cancel(task, change)?
        } else {
            fans::cancel_members(change, task)?
        }
        let mut helpers = rounds::helpers(change, task)?;
        helpers.retain(|it| !it.state().is_active());
        Ok(helpers)
    })?;
    wake_with_members(services, key)?;
    for key in members.iter().map(|member| member.key).chain([key]) {
        while_idle(services, key, "stop", async |task| {
            end_agent(services, &task)
        })
        .await?;
    }
    Ok(())
}

/// Ends the agent of the worker's latest launch. An adopted agent is only released.
pub(crate) fn end_agent(services: &Services, task: &Task) -> Result<()> {
    release_pane(&services.store, task)?;
    if task.activity().is_none_or(|it| it.launch == 0) {
        return Ok(());
    }
    services.executor(task).stop_agent()
}

/// Releases an adopted pane. Its agent keeps running, but is no longer a worker.
pub(crate) fn release_pane(store: &Store, task: &Task) -> Result<()> {
    let Some(adopted) = task.worker.as_ref().and_then(|it| it.adopted.as_ref()) else {
        return Ok(());
    };
    let _lock = FileLock::take(&store.home().bounds_lock(task.key))?;
    let link = store.home().pane(&adopted.key);
    if std::fs::read_link(&link).is_ok_and(|it| it == store.home().logs(&task.id).bounds()) {
        std::fs::remove_file(&link).at("remove", &link)?;
    }
    store.update(task.key, |task, _| {
        task.worker_mut()?.activity.pane = None;
        Ok(())
    })
}

/// Releases what an ended task no longer needs. A window stays open after a verdict, so that the
/// user can read it and go on in it, unless that takes a pod.
pub(crate) fn clean_up_after(
    services: &Services,
    task: &Task,
    stop_agent: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let Some(worker) = &task.worker else {
        return Ok(());
    };
    Bounds::withdraw_claim(&services.home, task)?;
    let merged = task.stage() == Stage::Done && worker.merge_into.is_some();
    if merged
        || !matches!(task.stage(), Stage::Done | Stage::Failed)
        || services.executor(task).holds_pod()
    {
        stop_agent()?;
    }
    if merged {
        super::recycle::recycle_held(services, task)?;
    }
    release_pod(services, task.key)?;
    if worker.activity.starting {
        undo_start(services, task)?;
        services.store.update(task.key, |now, _| {
            if now.position() == task.position() {
                forget_start(now)
            } else {
                Ok(())
            }
        })?;
    }
    Ok(())
}

/// Gives up the pod of a task that has ended, if it still has one. Only the holder of its lock may.
pub(super) fn release_pod(services: &Services, key: SubjectId) -> Result<()> {
    match services.store.task(key) {
        Ok(task) if !task.state().is_active() => services.executor(&task).release_pod(),
        Ok(_) | Err(Error::Removed) => Ok(()),
        Err(error) => Err(error),
    }
}

/// Returns once the supervisors of those of `tasks` that have ended in a cluster have given up their pods.
pub(crate) async fn await_pod_releases(services: &Services, tasks: &[Task]) -> Result<()> {
    let has_pods = |task: &&Task| task.remote().is_some_and(|it| it.machine.has_pods());
    for task in tasks
        .iter()
        .filter(has_pods)
        .filter(|_| !services.is_in_worker())
    {
        match while_idle(services, task.key, "clean", async |_| Ok(())).await {
            Err(Error::WrongState { .. } | Error::Removed) => {}
            released => released?,
        }
    }
    Ok(())
}

/// Announces new inbox items, and removes the task's shadow if nothing uses it. Its last use may
/// have been a failed start, a step's scratch worktree or a worktree that was cleaned.
pub(crate) fn finish_supervision(services: &Services, key: SubjectId) -> Result<()> {
    let task = services.store.task(key)?;
    inbox::announce(services, task.id.run())?;
    if task.planned {
        inbox::announce_end(services, task.id.run(), false)?;
    }
    let had_scratch = task.worker.as_ref().is_some_and(|it| it.combined.is_some());
    if (had_scratch || (task.spec.worktree && task.tree().is_none()))
        && let Ok(checkout) = workspace::checkout_of(&services.home, &task.spec)
    {
        workspace::remove_unused_shadow(&services.store, &checkout);
    }
    Ok(())
}

pub(crate) fn forget_start(task: &mut Task) -> Result<()> {
    let worker = task.worker_mut()?;
    worker.activity.starting = false;
    worker
        .tree
        .take_if(|tree| tree.presence == TreeState::Planned);
    Ok(())
}

/// Removes the worktree of a start that never got as far as the agent.
pub(crate) fn undo_start(services: &Services, task: &Task) -> Result<()> {
    let Some(tree) = task.planned_tree() else {
        return Ok(());
    };
    if let Some(mut removal) = services.executor(task).plan_removal()? {
        let recorded = services.store.write(|change| removal.record(change))?;
        removal.try_now(services, recorded)?;
    }
    Ok(tree.worktree.undo_create(&tree.base)?)
}
