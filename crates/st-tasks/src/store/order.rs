//! What a task's dependencies mean for it: whether it waits, may start, or never can.

use std::collections::HashSet;

use st_graph::{Subject, SubjectId, View};

use super::fans;
use super::tasks::{Scope, dependencies, id_of, list, state_of};
use crate::model::{Condition, Error, Event, Name, Result, Role, Stage, Task, TaskState};

/// Whether a task that its run needs has failed, or was cancelled by somebody.
fn is_lost(view: &View<'_>, subject: &Subject) -> Result<bool> {
    Ok(has_no_result(state_of(subject)?) && super::load(view, subject)?.is_lost())
}

fn has_no_result(state: TaskState) -> bool {
    matches!(state, TaskState::Failed | TaskState::Cancelled)
}

/// The dependencies that have not ended as the task needs them to.
pub(crate) fn unmet(view: &View<'_>, task: &Task) -> Result<Vec<Subject>> {
    let mut unmet = Vec::new();
    for needed in view.dependencies(task.key)? {
        if !is_met(view, task, &needed)? {
            unmet.push(needed);
        }
    }
    Ok(unmet)
}

fn is_met(view: &View<'_>, task: &Task, needed: &Subject) -> Result<bool> {
    let state = state_of(needed)?;
    let named = match task.spec.step.as_ref().filter(|step| !step.ends.is_empty()) {
        Some(step) => step.ends.get(id_of(needed)?.name()),
        None => None,
    };
    Ok(match (named, task.role()) {
        (Some(Condition::Completed), _) | (None, Role::Work) => {
            state == TaskState::Done || (has_no_result(state) && is_passed_by(view, needed)?)
        }
        (Some(Condition::Failed), _) => state == TaskState::Failed,
        (Some(Condition::Terminal), _) | (None, Role::Finally) => state.has_ended(),
        (Some(Condition::Settled), _) | (None, Role::Whole) => {
            state.has_ended() && !is_lost(view, needed)?
        }
    })
}

/// Whether the dependents of a task without a result may go on. It has to be optional, and what it needed they still
/// need.
fn is_passed_by(view: &View<'_>, subject: &Subject) -> Result<bool> {
    let (mut open, mut seen) = (vec![subject.clone()], HashSet::new());
    while let Some(subject) = open.pop() {
        let task = super::load(view, &subject)?;
        if !task.is_spared() {
            return Ok(false);
        }
        for needed in view.dependencies(subject.id)? {
            let (state, name) = (state_of(&needed)?, id_of(&needed)?);
            // As with `depends-on { step "x" failed }`.
            let may_have_failed = (task.spec.step.as_ref())
                .and_then(|it| it.ends.get(name.name()))
                .is_some_and(|it| *it != Condition::Completed);
            if !state.has_ended() {
                return Ok(false);
            } else if has_no_result(state) && !may_have_failed && seen.insert(needed.id) {
                open.push(needed);
            }
        }
    }
    Ok(true)
}

/// As [`next`], when only these dependencies have `changed`. It spares a task with thousands of them a look at
/// each one, each time that one ends.
pub(super) fn next_after(
    view: &View<'_>,
    task: &mut Task,
    changed: &[SubjectId],
) -> Result<Option<Event>> {
    let ended = [TaskState::Done, TaskState::Failed, TaskState::Cancelled].map(TaskState::as_str);
    let mut still_waits = task.stage() == Stage::Waiting;
    for &key in changed {
        let needed = view.get(key)?.ok_or(Error::Removed)?;
        still_waits =
            still_waits && (!state_of(&needed)?.has_ended() || is_met(view, task, &needed)?);
    }
    if still_waits && view.depends_on_other_than(task.key, &ended)? {
        return Ok(None);
    }
    next(view, task)
}

/// The event that its dependencies call for, if the task has not started or was skipped.
///
/// A plain task waits for a failed dependency to be retried. A mission's step is skipped instead,
/// so that the mission can end, and is retried when that dependency is.
pub(super) fn next(view: &View<'_>, task: &mut Task) -> Result<Option<Event>> {
    let may_come_back = task.is_skipped() && !task.remarks.is_dropped;
    if !matches!(task.stage(), Stage::Waiting | Stage::Ready) && !may_come_back {
        return Ok(None);
    }
    let unmet = unmet(view, task)?;
    let ended = |it: &&Subject| state_of(it).is_ok_and(TaskState::has_ended);
    let blocker = unmet
        .iter()
        .find(ended)
        .filter(|_| task.spec.step.is_some() && !task.remarks.is_outdated);
    let can_start = unmet.is_empty() && task.remarks.held.is_empty() && !task.remarks.is_outdated;
    Ok(match (task.stage(), blocker) {
        (Stage::Cancelled, Some(_)) => None,
        (Stage::Cancelled, None) => Some(Event::Retry),
        (_, Some(needed)) => {
            let name = id_of(needed)?;
            task.remarks.skipped = Some(format!("{} is {}", name.name(), needed.state));
            Some(Event::Cancel)
        }
        (Stage::Waiting, None) if can_start => Some(Event::Released),
        (Stage::Ready, None) if !can_start => Some(Event::HeldBack),
        _ => None,
    })
}

/// Refuses a task whose dependencies are not all done.
pub(crate) fn require_dependencies(view: &View<'_>, task: &Task) -> Result<()> {
    let describe = |needed| Ok((id_of(needed)?.name().clone(), state_of(needed)?));
    let unmet = unmet(view, task)?;
    match unmet.iter().map(describe).collect::<Result<Vec<_>>>()? {
        needs if needs.is_empty() => Ok(()),
        needs => Err(Error::DependencyNotDone {
            id: task.id.clone(),
            needs,
        }),
    }
}

/// The run's failed and cancelled tasks, without the steps that were only skipped.
pub(crate) fn lost(view: &View<'_>, run: &Name) -> Result<Vec<Subject>> {
    let states = [TaskState::Failed, TaskState::Cancelled];
    let mut lost = Vec::new();
    for subject in list(view, Scope::Plan, Some(run), &states)? {
        if is_lost(view, &subject)? {
            lost.push(subject);
        }
    }
    Ok(lost)
}

/// The dependencies whose work a task builds on. One that no agent worked on, or that is not done,
/// has no work to give, so its own dependencies are used in its place.
pub(crate) fn sources(view: &View<'_>, task: &Task) -> Result<Vec<Task>> {
    let (mut found, mut seen, mut open) = (Vec::new(), HashSet::new(), vec![task.key]);
    while let Some(key) = open.pop() {
        for needed in dependencies(view, key)? {
            let (key, needed) = (needed.key, fans::picked_or_self(view, needed)?);
            let worked = needed.worker.as_ref().is_some_and(|it| it.agent.is_some());
            if !seen.insert(key) {
                continue;
            }
            if worked && needed.state() == TaskState::Done {
                found.push(needed);
            } else {
                open.push(key);
            }
        }
    }
    found.sort_by_key(|needed| needed.key);
    Ok(found)
}

/// The dependencies that are being verified again, or their picks, as when a whole plan is merged at once.
pub(crate) fn sources_at_work(view: &View<'_>, task: &Task) -> Result<Vec<SubjectId>> {
    let mut keys = Vec::new();
    for needed in view.dependencies(task.key)? {
        if state_of(&needed)? == TaskState::Verifying {
            let members = fans::members(view, &super::load(view, &needed)?)?;
            keys.push(
                members
                    .iter()
                    .find(|it| it.is_picked())
                    .map_or(needed.id, |it| it.key),
            );
        }
    }
    Ok(keys)
}

/// These tasks, and all that they depend on.
pub(crate) fn with_needs(view: &View<'_>, keys: &[SubjectId]) -> Result<HashSet<SubjectId>> {
    let (mut all, mut open) = (HashSet::new(), keys.to_vec());
    while let Some(key) = open.pop() {
        if all.insert(key) {
            open.extend(view.dependencies(key)?.iter().map(|it| it.id));
        }
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::TaskState::{Cancelled, Ready, Waiting};
    use crate::model::{AgentSetup, Spec, Step};
    use crate::store::testing::{START, TestRun, spec, step_spec};

    fn step(role: Role) -> Spec {
        step_spec(Step {
            role,
            ..Step::default()
        })
    }

    #[test]
    fn a_task_is_ready_once_all_its_dependencies_are_done() {
        let run = TestRun::new();
        run.add("a", &[], spec());
        run.add("b", &[], spec());
        let c = run.add("c", &["a", "b"], spec());
        run.pass("a");
        let refusal = run.store.read(|view| require_dependencies(view, &c));
        assert_eq!(refusal.unwrap_err().to_string(), "c waits for b (ready)");
        assert_eq!(run.state("c"), Waiting);
        run.pass("b");
        assert_eq!(run.state("c"), Ready);
    }

    #[test]
    fn a_plain_task_waits_for_a_failed_dependency_to_be_retried() {
        let run = TestRun::new();
        run.add("a", &[], spec());
        run.add("b", &["a"], spec());
        run.fail("a");
        assert_eq!(run.state("b"), Waiting);
        run.play("a", &[Event::Retry]);
        run.pass("a");
        assert_eq!(run.state("b"), Ready);
    }

    #[test]
    fn steps_after_a_failure_are_skipped_and_come_back_with_its_retry() {
        let run = TestRun::new();
        run.add("a", &[], step(Role::Work));
        run.add("b", &["a"], step(Role::Work));
        run.add("c", &["b"], step(Role::Work));
        run.fail("a");
        assert_eq!(run.task("b").remarks.skipped.unwrap(), "a is failed");
        assert_eq!(run.task("c").remarks.skipped.unwrap(), "b is cancelled");
        assert_eq!(run.read(|view| lost(view, &run.name)).len(), 1);

        run.play("a", &[Event::Retry]);
        assert_eq!(run.states(["a", "b", "c"]), [Ready, Waiting, Waiting]);
        run.pass("a");
        assert_eq!(run.states(["b", "c"]), [Ready, Waiting]);
    }

    #[test]
    fn a_step_that_a_person_cancelled_stays_cancelled() {
        let run = TestRun::new();
        run.add("a", &[], step(Role::Work));
        run.add("b", &["a"], step(Role::Work));
        run.play("b", &[Event::Cancel]);
        run.fail("a");
        run.play("a", &[Event::Retry]);
        run.pass("a");
        assert_eq!(run.state("b"), Cancelled);
    }

    #[test]
    fn a_finally_step_follows_a_failure_that_skips_the_missions_own_gates() {
        let run = TestRun::new();
        run.add("work", &[], step(Role::Work));
        run.add("whole", &["work"], step(Role::Whole));
        run.add("finally", &["work", "whole"], step(Role::Finally));
        run.fail("work");
        assert_eq!(run.states(["whole", "finally"]), [Cancelled, Ready]);
        run.play("work", &[Event::Retry]);
        assert_eq!(run.states(["whole", "finally"]), [Waiting, Waiting]);
    }

    #[test]
    fn a_step_that_needs_a_failure_is_skipped_without_failing_the_mission() {
        let run = TestRun::new();
        let ends = [("a".parse().unwrap(), Condition::Failed)].into();
        run.add("a", &[], step(Role::Work));
        run.add(
            "rescue",
            &["a"],
            step_spec(Step {
                ends,
                ..Step::default()
            }),
        );
        run.add("whole", &["a", "rescue"], step(Role::Whole));
        run.fail("a");
        assert_eq!(run.state("rescue"), Ready);

        run.play("a", &[Event::Retry]);
        run.pass("a");
        assert_eq!(run.states(["rescue", "whole"]), [Cancelled, Ready]);
        assert!(run.read(|view| lost(view, &run.name)).is_empty());
    }

    #[test]
    fn a_task_builds_on_the_work_behind_a_dependency_that_no_agent_did() {
        let run = TestRun::new();
        run.add("a", &[], spec());
        run.add("b", &["a"], spec());
        let c = run.add("c", &["b"], spec());
        run.play("a", &START);
        run.edit("a", |task| {
            let sh = st_agents::Agent::builtin("sh").unwrap();
            task.worker_mut().unwrap().agent = Some(AgentSetup::plain(sh));
        });
        run.play("a", &[Event::Reported, Event::Passed]);
        run.play("b", &[Event::Accept]);
        let sources = run.read(|view| sources(view, &c));
        assert_eq!(
            Vec::from_iter(sources.into_iter().map(|it| it.id)),
            [run.id("a")]
        );
    }
}
