//! Merging a mission: all of its worktrees as one change, and only once the whole has passed.

use st_gates::Stage;
use st_graph::View;

use crate::merge::{Committed, Merge, MergeError, MergeTargets, Merged};
use crate::model::{Error, Name, Result, Role, Task, TaskState};
use crate::services::Services;
use crate::store::{self, Scope, fans, order, runs};
use crate::sys::Intent;
use crate::workspace;

/// Merges the mission's steps. `targets` is given by `task run --merge`, which merges only into the
/// recorded branch, and has any work that a commit hook rewrote verified again.
pub(crate) async fn merge_mission(
    services: &Services,
    run: &Name,
    targets: Option<&MergeTargets<'_>>,
) -> Result<Vec<Merged>, MergeError> {
    let tasks = services.store.read(|view| passed_tasks(view, run))?;
    let steps = Vec::from_iter(tasks.iter().filter(|task| task.awaits_merge()));
    let Some(last) = steps.last() else {
        return Ok(Vec::new());
    };
    let checkout = last.require_tree()?.worktree.checkout();
    if steps.iter().any(|step| step.checkout() != Some(checkout)) {
        let why = "they lie in several checkouts; merge each with `st worker merge STEP --commit`";
        return Err(Error::unusable("one merge for the mission's steps", why).into());
    }

    let (mut committed, mut rewritten) = (Vec::new(), Vec::<&Task>::new());
    for &step in &steps {
        let (commit, is_rewritten) =
            commit_step(services, step).map_err(|error| MergeError::at(checkout, error))?;
        committed.push(commit);
        rewritten.extend(is_rewritten.then_some(step));
    }
    if let Some(first) = rewritten.first()
        && (targets.is_some() || has_verdicts_on_others_work(services, &tasks)?)
    {
        let error = Box::new(Error::Outdated(first.id.clone()));
        return Err(MergeError::Rewritten(
            error,
            rewritten.iter().map(|step| step.key).collect(),
        ));
    }
    let audited = committed
        .into_iter()
        .map(|commit| commit.audit(services))
        .collect::<Result<_>>()?;

    let is_judge = |task: &&Task| task.role() == Role::Whole && task.remarks.accepted.is_none();
    let mission = services.store.read(|view| runs::mission_of(view, run))?;
    let message = format!("Merge the mission {}", mission.unwrap_or_default().id);
    let target = targets.map(|targets| targets.of(last)).transpose()?;
    match Merge::of_all(audited, tasks.iter().filter(is_judge).collect(), message) {
        Some(merge) => merge.run(services, target.as_ref()).await,
        None => Ok(Vec::new()),
    }
}

/// Commits the work that a step passed with, and says whether a hook rewrote it.
fn commit_step<'t>(services: &Services, step: &'t Task) -> Result<(Committed<'t>, bool)> {
    services.executor(step).fetch_work()?;
    let tree = step.require_tree()?;
    let work = tree.work()?;
    let Some(passed) = tree.result.as_ref().filter(|it| it.tree == work.tree) else {
        return Err(Error::Outdated(step.id.clone()));
    };
    let _intent = Intent::Judge(step.id.clone()).note(&services.home)?;
    let committed =
        Committed::with_everything(step, work, &workspace::Message::of(services, step)?)?;
    let is_rewritten = *committed.files() != passed.tree;
    Ok((committed, is_rewritten))
}

/// Whether a step judged the work of others with gates that are not run again on the result of the merge.
fn has_verdicts_on_others_work(services: &Services, tasks: &[Task]) -> Result<bool> {
    for step in tasks.iter().filter(|task| judges_others(task)) {
        let runs_again = |stage| stage == Stage::Command && step.role() == Role::Whole;
        if !services
            .gates_of(&step.spec)?
            .iter()
            .all(|gate| runs_again(gate.stage()))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn judges_others(task: &Task) -> bool {
    task.spec.is_agentless() && task.remarks.accepted.is_none() && task.role() != Role::Finally
}

/// The first step that passed work which has changed since.
pub(crate) fn first_outdated_step(view: &View<'_>, run: &Name) -> Result<Option<Task>> {
    for step in store::tasks(view, Scope::Plan, Some(run), &[TaskState::Done])? {
        if judges_others(&step)
            && step.worker()?.follows != workspace::work_versions(&order::sources(view, &step)?)
        {
            return Ok(Some(step));
        }
    }
    Ok(None)
}

/// The tasks that are done, if the mission has passed and its verdicts are about their results.
fn passed_tasks(view: &View<'_>, run: &Name) -> Result<Vec<Task>> {
    let mut tasks = store::tasks(view, Scope::Plan, Some(run), &TaskState::ALL)?;
    tasks.retain(|task| !task.is_passed_over());
    if let Some(task) = tasks.iter().find(|task| task.state() != TaskState::Done) {
        return Err(Error::MissionNotPassed {
            id: task.id.clone(),
            state: task.state(),
        });
    } else if let Some(step) = first_outdated_step(view, run)? {
        return Err(Error::Outdated(step.id));
    }
    tasks
        .into_iter()
        .map(|task| fans::picked_or_self(view, task))
        .collect()
}
