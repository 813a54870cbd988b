//! Merging and reverting by hand: one worker, or a whole run.

use crate::merge::{self, MergeOptions, Merged, RevertOptions, Reverted};
use crate::model::{CommitStyle, Name, PullError, Result, Task, TaskKind, TaskState};
use crate::services::Services;
use crate::store::{self, Run, Scope, fans, runs};
use crate::{control, fan, mission, workspace};

pub(crate) fn merge_worker(
    services: &Services,
    task: Task,
    options: &MergeOptions,
) -> Result<Merged> {
    match task.spec.kind() {
        TaskKind::FanMember => fan::merge_member(services, task, options),
        TaskKind::Agent | TaskKind::Agentless | TaskKind::Fan(_) | TaskKind::Loop => {
            merge::merge_task(services, task, options)
        }
    }
}

pub(crate) fn set_merge_style(services: &Services, run: &Name, style: CommitStyle) -> Result<()> {
    (services.store).write(|change| Run::edit(change, run, |it| it.merge_style = Some(style)))
}

pub(crate) fn merge_run(
    services: &Services,
    run: &Name,
    on_merged: impl FnMut(Merged),
) -> Result<()> {
    let store = &services.store;
    if store.read(|view| runs::mission_of(view, run))?.is_some() {
        let merge = async { Ok(mission::merge_mission(services, run, None).await?) };
        services
            .block_on(None, merge)?
            .into_iter()
            .for_each(on_merged);
        return store.write(|change| Run::settle(change, run));
    }
    let mut tasks = Vec::new();
    for done in store.read(|view| store::tasks(view, Scope::Plan, Some(run), &[TaskState::Done]))? {
        tasks.push(store.read(|view| fans::picked_or_self(view, done))?);
    }
    tasks.retain(Task::awaits_merge);
    services.block_on(None, merge::merge_all(services, tasks, on_merged))
}

/// Follows a merge by hand, which may have taken some of the run's work also if it failed.
pub(crate) fn recycle_after<T>(services: &Services, run: &Name, merged: Result<T>) -> Result<T> {
    let done = services
        .store
        .read(|view| store::list(view, Scope::All, Some(run), &[TaskState::Done]))?;
    let recycled = services.block_on(
        None,
        control::recycle(services, done.iter().map(|it| it.id)),
    );
    merged.and_then(|merged| recycled.map(|()| merged))
}

/// Has those of `tasks` that have a worktree, and the workers of those that are fans, merged into `branch`.
pub(crate) fn merge_into(services: &Services, tasks: &[Task], branch: &str) -> Result<()> {
    for task in tasks {
        for worker in services.store.read(|view| fans::workers(view, task))? {
            if worker.tree().is_some() {
                workspace::merge_into(&services.store, &worker, branch)?;
            }
        }
    }
    Ok(())
}

pub(crate) fn revert_run(
    services: &Services,
    run: &Name,
    options: &RevertOptions,
) -> Result<Vec<Reverted>> {
    let mut tasks = services
        .store
        .read(|view| store::tasks(view, Scope::All, Some(run), &TaskState::ALL))?;
    // What is still at work would be merged on top of the revert.
    if let Some(task) = tasks
        .iter()
        .find(|it| it.state().is_active() && !it.awaits_pick())
    {
        return Err(task.refuse("revert"));
    }
    tasks.retain(Task::has_merged_work);
    revert_tasks(services, tasks, options)
}

pub(crate) fn revert_tasks(
    services: &Services,
    tasks: Vec<Task>,
    options: &RevertOptions,
) -> Result<Vec<Reverted>> {
    for task in &tasks {
        let workers = services.store.read(|view| fans::workers(view, task))?;
        // A revert here would say that the work is out, while the remote's branch still has it.
        if workers
            .iter()
            .any(|it| it.remarks.merged_on_forge.is_some())
        {
            let why = format!(
                "{} was merged with a pull request; nothing was reverted",
                task.id.name()
            );
            return Err(PullError::new(why).hint(format!(
                "revert that on the forge; st task show {} has its address",
                task.id
            )));
        }
    }
    services.block_on(None, merge::revert(services, tasks, options))
}
