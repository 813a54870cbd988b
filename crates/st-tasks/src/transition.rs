//! Carrying out what the state machine decides, in the transaction of the event that caused it.

use std::collections::BTreeSet;
use std::time::SystemTime;

use st_graph::{Change, SubjectId};

use crate::error::Result;
use crate::machine::{self, Effect, Event, Stage, TaskState};
use crate::news::{self, News};
use crate::task::{Attempt, Failure, Task};
use crate::{order, store};

/// Moves the task on by `event`, or says that it cannot `action` in its state.
pub(crate) fn apply(
    change: &Change<'_>,
    task: &mut Task,
    event: Event,
    action: &'static str,
) -> Result<()> {
    apply_all(change, std::slice::from_mut(task), event, action)
}

/// As [`apply`] for several tasks, whose dependents see them all change at once.
pub(crate) fn apply_all(
    change: &Change<'_>,
    tasks: &mut [Task],
    event: Event,
    action: &'static str,
) -> Result<()> {
    let mut ended = Vec::new();
    for task in tasks {
        if move_on(change, task, event, action)? {
            store::save(change, task)?;
            ended.push(task.key);
        }
    }
    spread(change, ended)
}

/// Draws the consequences for a task of how its dependencies and predicates stand.
pub(crate) fn reconsider(change: &Change<'_>, task: &mut Task) -> Result<()> {
    match order::next(change, task)? {
        Some(event) => apply(change, task, event, "release"),
        None => Ok(()),
    }
}

/// Has the agent go on with its conversation, to act on the messages that it was sent.
pub(crate) fn resume(change: &Change<'_>, task: &mut Task) -> Result<()> {
    let attempts = task.spec.attempts;
    task.worker()?.agent()?;
    apply(change, task, Event::Resume { attempts }, "resume")?;
    task.attempt.summary = None;
    task.worker_mut()?.life.resume = true;
    Ok(())
}

pub(crate) fn fail_attempt(change: &Change<'_>, task: &mut Task, failure: Failure) -> Result<()> {
    let (event, pause) = match failure.sent_back {
        true => (Event::SentBack, None),
        false => (
            Event::AttemptFailed,
            task.spec.step.as_ref().and_then(|step| step.backoff),
        ),
    };
    task.attempt.failure = Some(failure);
    task.worker_mut()?.life.resume = false;
    apply(change, task, event, "fail")?;
    if task.state().is_active() {
        task.attempt.not_before = pause.map(|pause| SystemTime::now() + pause);
    }
    Ok(())
}

/// Says whether the task's dependents have to be looked at.
fn move_on(
    change: &Change<'_>,
    task: &mut Task,
    event: Event,
    action: &'static str,
) -> Result<bool> {
    let (next, effects) = machine::step(task.progress, event).ok_or_else(|| task.refuse(action))?;
    if let Some(text) = news::describe(task, event, next) {
        News::new(task, next, text).post(change, task.key)?;
    }
    if effects.contains(&Effect::CloseAttempt) {
        task.attempt.ended = Some(SystemTime::now());
        store::save_attempt(change, task)?;
    }
    if next.attempt < task.progress.attempt {
        task.attempt = store::attempt(change, task.key, next.attempt)?;
    }
    task.progress = next;
    if let Some(worker) = &mut task.worker {
        worker.life.needs = None;
        worker.life.checking = None;
        worker.life.unpark();
        if next.stage.state().has_ended() {
            (worker.life.unreachable, worker.life.spent) = (None, true);
        }
    }
    if effects.contains(&Effect::OpenAttempt) {
        open_attempt(task);
    }
    match event {
        Event::Reported => task.attempt.renew(),
        Event::Verify => task.attempt.round += 1,
        _ => {}
    }
    if matches!(event, Event::Verify | Event::Resume { .. }) {
        task.attempt.failure = None;
        task.remarks.accepted = None;
    }
    if event != Event::Cancel {
        task.remarks.skipped = None;
    }
    crate::fan::void_lost_pick(task);
    let no_agent = task.spec.is_agentless() || task.spec.fan.is_some();
    let follows = match next.stage {
        _ if effects.contains(&Effect::CheckDependencies) => order::next(change, task)?,
        // With no worktree there is nothing to prepare, and with no agent nothing to launch or wait for.
        Stage::Preparing if no_agent || !task.spec.worktree => Some(Event::Prepared),
        Stage::Due if no_agent => Some(Event::Launched),
        Stage::Working if task.spec.is_agentless() => Some(Event::Reported),
        _ => None,
    };
    let further = follows.map_or(Ok(false), |event| move_on(change, task, event, action))?;
    Ok(further || effects.contains(&Effect::CheckDependents))
}

fn open_attempt(task: &mut Task) {
    let failure = task.attempt.failure.as_ref().map(Failure::to_string);
    let parts = Vec::from_iter(failure.into_iter().chain(task.remarks.feedback.clone()));
    task.attempt = Attempt {
        started: Some(SystemTime::now()),
        feedback: (!parts.is_empty()).then(|| parts.join("\n\n")),
        ..Attempt::default()
    };
    task.remarks.accepted = None;
}

/// Passes a change of these tasks on. Dependents are younger, so oldest first visits each once.
fn spread(change: &Change<'_>, changed: Vec<SubjectId>) -> Result<()> {
    let dependents =
        |key| Ok::<_, crate::Error>(change.dependents(key)?.into_iter().map(|it| it.id));
    let mut open = BTreeSet::new();
    for key in changed {
        open.extend(dependents(key)?);
    }
    while let Some(key) = open.pop_first() {
        let mut task = store::load_key(change, key)?;
        if task.spec.is_agentless() && task.state() == TaskState::Verifying {
            store::nudge(change, key)?;
        } else if let Some(event) = order::next(change, &mut task)? {
            if move_on(change, &mut task, event, "release")? {
                open.extend(dependents(key)?);
            }
            store::save(change, &task)?;
        }
    }
    Ok(())
}
