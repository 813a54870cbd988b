//! Carrying out what the state machine decides, in the transaction of the event that caused it.

use std::collections::BTreeMap;
use std::time::SystemTime;

use st_graph::{Change, SubjectId};
use tracing::debug;

use super::news::{self, News};
use super::runs;
use super::tasks::{attempt, load_key, nudge, save, save_attempt, tasks};
use super::{Scope, fans, order, rounds};
use crate::model::{
    Attempt, Effect, Error, Event, Failure, Name, Phase, Result, Role, Stage, Task, TaskState,
    Times, drop_lost_pick, lifecycle,
};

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
    let mut changed = Vec::new();
    for task in &mut *tasks {
        if transition(change, task, event, action)? {
            save(change, task)?;
            changed.push(task.key);
        }
    }
    for task in tasks.iter().filter(|it| !it.state().is_active()) {
        rounds::cancel_current(change, task)?;
        if task.state() == TaskState::Done && task.spec.step.as_ref().is_some_and(|it| it.completes)
        {
            drop_open_work(change, task)?;
        }
    }
    update_dependents(change, changed)
}

/// Ends the work that a mission's or a round's `completion` has not waited for.
fn drop_open_work(change: &Change<'_>, completion: &Task) -> Result<()> {
    let mut open = match rounds::loop_of(change, completion)? {
        Some(parent) => rounds::current(change, &parent)?,
        None => tasks(
            change,
            Scope::Plan,
            Some(completion.id.run()),
            &TaskState::ALL,
        )?,
    };
    open.retain(|it| it.role() == Role::Work && !it.state().has_ended());
    drop_steps(change, open, "the mission is complete without it")
}

/// Cancels steps that have not ended, in a way that fails no mission.
pub(crate) fn drop_steps(change: &Change<'_>, mut steps: Vec<Task>, why: &str) -> Result<()> {
    for step in &mut steps {
        (step.remarks.skipped, step.remarks.is_dropped) = (Some(why.to_owned()), true);
    }
    apply_all(change, &mut steps, Event::Cancel, "cancel")?;
    steps
        .iter()
        .try_for_each(|it| fans::cancel_members(change, it))
}

/// Releases, holds back, skips or retries a task that has not started, as its dependencies and
/// predicates now require.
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
    task.worker_mut()?.activity.resume = true;
    Ok(())
}

/// Ends the attempt with `failure`. If the task has another, that starts after the step's backoff.
pub(crate) fn fail_attempt(
    change: &Change<'_>,
    task: &mut Task,
    mut failure: Failure,
) -> Result<()> {
    let (event, pause) = if failure.sent_back {
        (Event::SentBack, None)
    } else {
        (
            Event::AttemptFailed,
            task.spec.step.as_ref().and_then(|step| step.backoff),
        )
    };
    let before = attempt(change, task.key, task.progress.attempt.saturating_sub(1))?.failure;
    let is_repeat = before.is_some_and(|it| {
        it.files.is_some() && (&it.files, &it.reason) == (&failure.files, &failure.reason)
    });
    if is_repeat && !failure.sent_back && task.progress.attempt < task.progress.last_attempt {
        task.progress.last_attempt = task.progress.attempt;
        let line = "changed nothing and failed as before, so it gets no further attempt";
        news::add(change, task, line.to_owned())?;
    }
    if !task.attempt.denied.is_empty() {
        let denied = task.attempt.denied.join("\n");
        failure.detail +=
            &format!("\n\nThese calls were refused for lack of a permission:\n{denied}");
    }
    task.attempt.failure = Some(failure);
    task.worker_mut()?.activity.resume = false;
    apply(change, task, event, "fail")?;
    if task.state().is_active() {
        task.attempt.not_before = pause.map(|pause| SystemTime::now() + pause);
    }
    Ok(())
}

/// Applies `event` and the events that follow from it at once. Returns whether the task's
/// dependents need an update.
fn transition(
    change: &Change<'_>,
    task: &mut Task,
    event: Event,
    action: &'static str,
) -> Result<bool> {
    let (next, effects) =
        lifecycle::step(task.progress, event).ok_or_else(|| task.refuse(action))?;
    debug!(task = %task.id, ?event, from = ?task.stage(), to = ?next.stage, attempt = next.attempt, "transition");
    if task.state().has_ended() && !next.stage.state().has_ended() {
        clear_finished_deadline(change, task.id.run())?;
    }
    if task.planned && event == Event::Launched {
        let mut run = runs::Run::named(change, task.id.run())?;
        if std::mem::take(&mut run.record.is_end_announced) {
            run.save(change)?;
        }
    }
    if let Some(text) = news::describe(task, event, next) {
        News::new(task, next, text).log(change, task.key)?;
    }
    if effects.contains(&Effect::CloseAttempt) {
        task.attempt.ended = Some(SystemTime::now());
        task.attempt.switch_to(None);
        save_attempt(change, task)?;
    }
    if next.attempt < task.progress.attempt {
        task.attempt = attempt(change, task.key, next.attempt)?;
    }
    task.progress = next;
    if next.stage.state().has_ended() || event == Event::Reopen {
        super::sent::drop_queued(change, task)?;
    }
    if let Some(worker) = &mut task.worker {
        worker.activity.needs = None;
        (worker.activity.checking, worker.activity.retrying) = (None, None);
        (worker.activity.gave_up_slot, worker.activity.pending_pod) = (false, None);
        worker.activity.clear_waits();
        if next.stage.state().has_ended() || event == Event::Reopen {
            (worker.activity.unreachable, worker.activity.is_exit_used) = (None, true);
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
    if !next.stage.state().is_active() {
        task.remarks.accepting = None;
    }
    if event != Event::Cancel {
        (task.remarks.skipped, task.remarks.is_dropped) = (None, false);
    }
    if let (Event::Accept, Some(record)) = (event, &mut task.remarks.rounds) {
        record.fail_open_round("the loop was accepted as it stood");
        record.phase = Phase::Over;
    }
    drop_lost_pick(task);
    task.keep_time();
    let no_agent = !task.spec.kind().runs_agent();
    let follows = match next.stage {
        _ if effects.contains(&Effect::CheckDependencies) => order::next(change, task)?,
        // With no worktree there is nothing to prepare, and with no agent nothing to launch or wait for.
        Stage::Preparing if no_agent || !task.spec.worktree => Some(Event::Prepared),
        Stage::Due if no_agent => Some(Event::Launched),
        Stage::Working if task.spec.is_agentless() => Some(Event::Reported),
        _ => None,
    };
    let further = follows.map_or(Ok(false), |event| transition(change, task, event, action))?;
    Ok(further || effects.contains(&Effect::CheckDependents))
}

/// Clears the deadline of a mission that has ended, before one of its tasks is reopened, so that
/// the task is not cancelled at once. A mission that failed with time left keeps its deadline.
fn clear_finished_deadline(change: &Change<'_>, run: &Name) -> Result<()> {
    let mission = runs::mission_of(change, run)?;
    let Some((deadline, mut mission)) = mission.and_then(|it| Some((it.deadline?, it))) else {
        return Ok(());
    };
    let has_ended = runs::tally(change, run)?
        .keys()
        .all(|state| state.has_ended());
    if has_ended && (deadline <= SystemTime::now() || order::lost(change, run)?.is_empty()) {
        mission.deadline = None;
        mission.save(change, run)?;
    }
    Ok(())
}

fn open_attempt(task: &mut Task) {
    let failure = task.attempt.failure.as_ref().map(Failure::to_string);
    let parts = Vec::from_iter(failure.into_iter().chain(task.remarks.feedback.clone()));
    task.attempt = Attempt {
        started: Some(SystemTime::now()),
        times: Some(Times::default()),
        feedback: (!parts.is_empty()).then(|| parts.join("\n\n")),
        ..Attempt::default()
    };
    task.remarks.accepted = None;
}

/// Updates the dependents of these tasks, and theirs in turn. Most tasks are created after their
/// dependencies, so going in the order of the keys seldom visits one twice.
pub(crate) fn update_dependents(change: &Change<'_>, changed: Vec<SubjectId>) -> Result<()> {
    let mut open = BTreeMap::new();
    let note = |open: &mut BTreeMap<_, Vec<_>>, key| {
        for dependent in change.dependents(key)? {
            open.entry(dependent.id).or_default().push(key);
        }
        Ok::<_, Error>(())
    };
    changed
        .into_iter()
        .try_for_each(|key| note(&mut open, key))?;
    while let Some((key, changed)) = open.pop_first() {
        let mut task = load_key(change, key)?;
        if task.spec.is_agentless() && task.state() == TaskState::Verifying {
            nudge(change, key)?;
        } else if task.is_spared() {
            note(&mut open, key)?;
        } else if let Some(event) = order::next_after(change, &mut task, &changed)? {
            if transition(change, &mut task, event, "release")? {
                note(&mut open, key)?;
            }
            save(change, &task)?;
        }
    }
    Ok(())
}

/// Cancels the task and, if it is a fan, its members.
pub(crate) fn cancel(task: &mut Task, change: &Change<'_>) -> Result<()> {
    apply(change, task, Event::Cancel, "cancel")?;
    fans::cancel_members(change, task)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::model::TaskState::{Done, Ready, Running, Waiting};
    use crate::model::{MissionRecord, Step};
    use crate::store::testing::{START, TestRun, spec, step_spec};

    #[test]
    fn accepting_a_running_task_is_one_transition() {
        let run = TestRun::new();
        let key = run.add("a", &[], spec()).key;
        run.add("b", &["a"], step_spec(Step::default()));
        run.play("a", &START);
        run.edit("a", |task| {
            task.remarks.accepting = Some("fine".into());
            task.remarks.accepted = Some("fine".into());
        });
        let mut seen = run.store.log_position().unwrap();
        run.play("a", &[Event::Accept]);

        // Any state in between would show here, and would have skipped `b`.
        let news = run.read(|view| News::since(view, &mut seen));
        assert_eq!(
            Vec::from_iter(news.iter().map(|it| (it.state, &*it.text))),
            [(Done, "accepted: fine")]
        );
        assert_eq!(run.state("b"), Ready);
        let task = run.store.task(key).unwrap();
        assert!(task.remarks.accepting.is_none() && task.attempt.ended.is_some());
    }

    #[test]
    fn reopening_a_task_holds_back_only_the_dependents_that_have_not_started() {
        let run = TestRun::new();
        run.add("a", &[], spec());
        run.add("idle", &["a"], spec());
        run.add("busy", &["a"], spec());
        run.pass("a");
        run.play("busy", &START);
        run.play("a", &[Event::Verify]);
        assert_eq!(run.states(["idle", "busy"]), [Waiting, Running]);
        run.play("a", &[Event::Passed]);
        assert_eq!(run.state("idle"), Ready);
    }

    #[test]
    fn the_next_attempt_gets_the_failure_as_feedback_and_waits_for_the_backoff() {
        let run = TestRun::new();
        let backoff = Some(Duration::from_secs(3600));
        let key = run
            .add(
                "a",
                &[],
                step_spec(Step {
                    backoff,
                    ..Step::default()
                }),
            )
            .key;
        run.play("a", &[Event::Start { attempts: 2 }, Event::Launched]);
        let failure = Failure::new("tests fail").with_detail("1 != 2".into());
        run.store
            .update(key, |task, change| {
                fail_attempt(change, task, failure.clone())
            })
            .unwrap();

        let task = run.task("a");
        assert_eq!((task.stage(), task.progress.attempt), (Stage::Due, 2));
        assert_eq!(task.attempt.feedback.unwrap(), "tests fail\n\n1 != 2");
        assert!(task.attempt.not_before > Some(SystemTime::now()));
        assert_eq!(
            run.read(|view| attempt(view, key, 1)).failure,
            Some(failure)
        );
    }

    #[test]
    fn a_retry_keeps_the_missions_deadline_unless_that_has_run_out() {
        let (now, hour) = (SystemTime::now(), Duration::from_secs(3600));
        for (deadline, is_kept) in [(now + hour, true), (now - hour, false)] {
            let run = TestRun::new();
            let mission = MissionRecord {
                deadline: Some(deadline),
                ..MissionRecord::default()
            };
            run.write(|change| mission.save(change, &run.name));
            run.add("a", &[], step_spec(Step::default()));
            run.fail("a");
            run.play("a", &[Event::Retry]);
            let mission = run.read(|view| runs::mission_of(view, &run.name)).unwrap();
            assert_eq!(mission.deadline, is_kept.then_some(deadline));
        }
    }
}
