//! What `--merge` adds to a run. A plain task's supervisor merges it as it passes. A mission is merged
//! from here, at its end.

use st_graph::SubjectId;

use super::slots::Scheduler;
use super::{RunEvent, RunOutcome, mark_stuck};
use crate::merge::{self, MergeError, MergeTargets, Merged};
use crate::model::{Event, Name, Result, Task, TaskState};
use crate::services::Services;
use crate::store::{self, Run, Scope};
use crate::sys::FileWatch;
use crate::{control, fan, mission};
use std::collections::HashSet;

/// Records the branches to merge into. `is_asked` means that this call has `--merge`, and does not
/// just resume a run that had it. Fans that have begun then pick automatically, and with `each` the
/// tasks that have begun are merged too.
pub(super) fn merge_from_now_on<'a>(
    services: &'a Services,
    run: &'a Name,
    is_wanted: impl Fn(&Task) -> bool,
    each: bool,
    is_asked: bool,
) -> Result<MergeTargets<'a>> {
    let tasks = services
        .store
        .read(|view| store::tasks(view, Scope::Plan, Some(run), &TaskState::ALL))?;
    if is_asked {
        require_own_branches(services, run)?;
    }
    let targets = MergeTargets::fix(&services.store, run, &tasks)?;
    let begun = tasks
        .iter()
        .filter(|task| is_asked && task.worker.is_some() && is_wanted(task));
    let begun = begun
        .map(|task| Ok((task.key, targets.of(task)?)))
        .collect::<Result<Vec<_>>>()?;
    let woken = services.store.write(|change| {
        let mut woken = Vec::new();
        for (key, target) in begun {
            let mut task = store::load_key(change, key)?;
            if task.has_fanned_out() {
                fan::pick_from_now_on(change, &mut task, each.then_some(&target))?;
                woken.push(key);
            } else if each {
                if task.state() == TaskState::Done && task.awaits_merge() {
                    store::apply(change, &mut task, Event::Merge, "merge")?;
                }
                if task.state().is_active() {
                    task.worker_mut()?.merge_into = Some(target);
                    store::save(change, &task)?;
                    woken.push(key);
                }
            }
        }
        Ok(woken)
    })?;
    woken
        .into_iter()
        .try_for_each(|key| control::wake_with_members(services, key))?;
    Ok(targets)
}

/// Refuses work that was begun on another branch, before the one that is checked out becomes the run's target.
fn require_own_branches(services: &Services, run: &Name) -> Result<()> {
    let tasks = services
        .store
        .read(|view| match Run::named(view, run)?.record.target {
            Some(_) => Ok(Vec::new()),
            None => store::tasks(
                view,
                Scope::All,
                Some(run),
                &[TaskState::Running, TaskState::Verifying, TaskState::Done],
            ),
        })?;
    let is_to_be_merged = |it: &&Task| {
        (it.planned || it.is_picked())
            && it.tree().is_some()
            && (it.state().is_active() || it.awaits_merge())
    };
    (tasks.iter().filter(is_to_be_merged)).try_for_each(|it| merge::require_own_branch(it, None))
}

/// Drives a plan whose tasks merge themselves. One that was sent more work by hand has passed without that, so it is
/// merged before the run ends.
pub(super) async fn drive_until_merged(
    services: &Services,
    run: &Name,
    scheduler: &mut Scheduler<'_>,
    is_wanted: impl Fn(&Task) -> bool,
    on_event: &mut impl FnMut(RunEvent<'_>),
) -> Result<RunOutcome> {
    let mut tried = HashSet::new();
    loop {
        let outcome = scheduler.drive(on_event).await?;
        let left = services.store.read(|view| {
            let mut left = HashSet::new();
            for task in store::tasks(view, Scope::Plan, Some(run), &[TaskState::Done])?
                .into_iter()
                .filter(&is_wanted)
            {
                let (key, worker) = (task.key, store::fans::picked_or_self(view, task)?);
                left.extend(
                    (worker.awaits_merge() && tried.insert((worker.key, worker.progress.attempt)))
                        .then_some(key),
                );
            }
            Ok(left)
        })?;
        if left.is_empty() {
            return Ok(outcome);
        }
        merge_from_now_on(services, run, |it| left.contains(&it.key), true, true)?;
    }
}

/// Drives a mission to its end, and merges it if it has passed.
///
/// If a hook rewrites files as they are committed, those steps are verified again, as a plain task would
/// be. So is each step that has judged work which has changed since, for that reason or any other.
pub(super) async fn drive_and_merge(
    services: &Services,
    run: &Name,
    scheduler: &mut Scheduler<'_>,
    targets: &MergeTargets<'_>,
    on_event: &mut impl FnMut(RunEvent<'_>),
) -> Result<RunOutcome> {
    loop {
        let outcome = scheduler.drive(on_event).await?;
        if !outcome.done {
            return Ok(outcome);
        }
        // One at a time, since a later one would wait for ever on an earlier one that fails.
        if let Some(step) = services
            .store
            .read(|view| mission::first_outdated_step(view, run))?
        {
            verify_again(services, &[step.key], "the work has changed")?;
            continue;
        }
        match merge_when_possible(services, run, targets, on_event).await {
            Err(MergeError::Rewritten(_, steps)) => {
                verify_again(services, &steps, "a commit hook changed the work")?
            }
            Ok(None) => {}
            merged => {
                return Ok(RunOutcome {
                    merged: merged?.unwrap_or_default(),
                    ..outcome
                });
            }
        }
    }
}

fn verify_again(services: &Services, steps: &[SubjectId], why: &str) -> Result<()> {
    for &key in steps {
        services.store.update(key, |task, change| {
            store::news::add(change, task, format!("{why}; verifying again"))?;
            store::apply(change, task, Event::Merge, "merge")
        })?;
        control::wake(services, key)?;
    }
    Ok(())
}

/// Merges the mission, and tries again for as long as the obstacle is one for the user to remove. `None` means that
/// a step has been given a turn to make its work fit.
async fn merge_when_possible(
    services: &Services,
    run: &Name,
    targets: &MergeTargets<'_>,
    on_event: &mut impl FnMut(RunEvent<'_>),
) -> Result<Option<Vec<Merged>>, MergeError> {
    let mut files = FileWatch::default();
    loop {
        let (error, paths) = match mission::merge_mission(services, run, Some(targets)).await {
            Err(MergeError::Blocked(error, paths)) => (error, Some(paths)),
            Err(MergeError::Unverified(error) | MergeError::Failed(error)) => (error, None),
            merged_or_rewritten => return merged_or_rewritten.map(Some),
        };
        if let Some(resolver) = merge::offer_free_turn(services, &error)? {
            control::wake(services, resolver)?;
            return Ok(None);
        }
        let why = error.in_a_line(&format!("then st run merge --run {run}"));
        let is_new = mark_stuck(services, run, &why)?;
        let paths = paths.ok_or(*error)?;
        if is_new {
            on_event(RunEvent::Stuck(&why));
        }
        if !files.follow(&paths)? {
            files.changed().await;
        }
    }
}
