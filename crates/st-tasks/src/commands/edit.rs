//! Changing a task's declaration, or what its worker owns.

use st_graph::{Change, SubjectId, View};

use super::caller::Caller;
use super::rewire::Rewiring;
use super::spec::{WorkOptions, amend};
use crate::control;
use crate::model::{Error, Event, Result, Spec, Task, TaskState, Text};
use crate::model::{Name, Pause, PauseReason, TaskKind, require_room_for_rounds};
use crate::ownership::{Anchor, Bounds, Owns};
use crate::services::Services;
use crate::store::{self, fans, news};
use crate::sys::Intent;
use crate::views::{self, WorkerSummary};
use crate::workspace;

pub(crate) fn edit_task(
    services: &Services,
    caller: &Caller,
    key: SubjectId,
    text: Option<&Text>,
    deps: Option<&[Name]>,
    options: &WorkOptions,
) -> Result<()> {
    let (store, config) = (&services.store, caller.config(services)?);
    if text.is_none() && deps.is_none() && *options == WorkOptions::default() {
        return Err(Error::unusable(
            "this edit",
            "it changes nothing; give --text, --task, --deps or a work option",
        ));
    }
    // Members keep the agents that they were given when the fan started.
    let for_members = WorkOptions {
        agent: None,
        fan: None,
        rounds: None,
        optional: None,
        ..options.clone()
    };
    // Checking the options reads files and may run ssh, so it comes before the transaction.
    loop {
        let seen = store.read(|view| edited_with(view, key))?;
        let amend_one = |task: &Task| {
            let options = if task.key == key {
                options
            } else {
                &for_members
            };
            amend(services, caller, task.spec.clone(), &config, options)
        };
        let mut specs = seen.iter().map(amend_one).collect::<Result<Vec<_>>>()?;
        if specs[0].worktree {
            workspace::checkout_of(&services.home, &specs[0])?;
        }
        let rewiring = deps
            .map(|deps| Rewiring::new(services, &seen[0], deps))
            .transpose()?
            .flatten();
        specs[0].seed = rewiring
            .as_ref()
            .and_then(|it| it.seed.clone())
            .or(specs[0].seed.take());
        let write = || {
            store.update(key, |task, change| {
                let is_applied = apply_edit(change, task, &seen, specs, text)?;
                rewiring
                    .iter()
                    .filter(|_| is_applied)
                    .try_for_each(|it| it.apply(change, task))?;
                Ok(is_applied)
            })
        };
        let is_applied = match options.owns {
            Some(_) => {
                let (is_applied, warnings) = with_new_bounds(services, &seen, write)?;
                warnings
                    .iter()
                    .for_each(|it| services.show_progress(&format!("warning: {it}")));
                is_applied
            }
            None => write()?,
        };
        if is_applied {
            rewiring.map_or(Ok(()), |it| it.finish(services, key))?;
            if options.budget.is_some() && seen[0].is_looping() {
                let is_over_budget = |it: &Pause| it.reason == PauseReason::Budget;
                control::resume_tasks(services, |change| {
                    store::pauses::resume_all(change, Some(seen[0].id.run()), is_over_budget)
                })?;
            }
            return control::wake_with_members(services, key);
        }
    }
}

/// The task, and those members of a fan that an edit still matters to.
fn edited_with(view: &View<'_>, key: SubjectId) -> Result<Vec<Task>> {
    let task = store::load_key(view, key)?;
    let mut members = fans::members(view, &task)?;
    members.retain(|member| member.state().is_active() || member.tree().is_some());
    Ok([task].into_iter().chain(members).collect())
}

/// Returns `false`, and changes nothing, if `specs` were made from declarations that have changed
/// since.
fn apply_edit(
    change: &Change<'_>,
    task: &mut Task,
    seen: &[Task],
    specs: Vec<Spec>,
    text: Option<&Text>,
) -> Result<bool> {
    let now = edited_with(change, task.key)?;
    if !now
        .iter()
        .map(|it| (it.key, &it.spec))
        .eq(seen.iter().map(|it| (it.key, &it.spec)))
    {
        return Ok(false);
    }
    for (mut edited, spec) in now.into_iter().zip(specs) {
        if edited.key == task.key {
            set_spec(change, task, spec, text)?;
        } else {
            set_spec(change, &mut edited, spec, text)?;
            store::save(change, &edited)?;
        }
    }
    let revive = task.state() == TaskState::Done && task.remarks.accepted.is_none();
    fans::follow(change, task, revive).map(|()| true)
}

fn set_spec(change: &Change<'_>, task: &mut Task, spec: Spec, text: Option<&Text>) -> Result<()> {
    if spec.fan != task.spec.fan && (task.worker.is_some() || spec.member.is_some()) {
        return Err(Error::unusable("--fan", "the task has been started"));
    }
    if spec.rounds.is_some() != task.spec.rounds.is_some() {
        if task.worker.is_some() || task.spec.is_agentless() || !task.planned {
            return Err(Error::unusable(
                "--rounds",
                "the task has been started, or has no agent",
            ));
        }
        require_room_for_rounds(task.id.name(), None)?;
    } else if spec.score != task.spec.score
        && task.loop_record().is_some_and(|it| it.start.is_some())
    {
        return Err(Error::unusable(
            "another --score",
            "its rounds have been measured with the one that it has",
        ));
    }
    let has_new_order = (spec.priority, spec.optional) != (task.spec.priority, task.spec.optional);
    fans::require_names(
        change,
        &task.id,
        spec.fan.filter(|_| task.worker.is_none()),
        task.spec.fan,
    )?;
    let moved = (&spec.dir, spec.worktree, &spec.machine)
        != (&task.spec.dir, task.spec.worktree, &task.spec.machine);
    if moved && (task.tree().is_some() || task.state().is_active()) {
        let why = "its worker has a folder already; stop and clean it first";
        return Err(Error::unusable("another folder for this task", why));
    }
    let has_new_gates = (&spec.gates, spec.gate_time_limit, &spec.checks)
        != (
            &task.spec.gates,
            task.spec.gate_time_limit,
            &task.spec.checks,
        );
    match task.spec.kind() {
        TaskKind::Agent | TaskKind::Agentless | TaskKind::FanMember if task.state().is_active() => {
            task.progress
                .change_attempts(task.spec.attempts, spec.attempts);
        }
        // A fan's attempts are those of its members, and a loop's those of its rounds.
        TaskKind::Agent
        | TaskKind::Agentless
        | TaskKind::FanMember
        | TaskKind::Fan(_)
        | TaskKind::Loop => {}
    }
    task.spec = spec;
    if has_new_order {
        store::save(change, task)?;
        store::note_new_order(change, task.key)?;
        store::update_dependents(change, vec![task.key])?;
    }

    if let Some(text) = text {
        store::set_text(change, task.key, text.as_str())?;
        if let Some(step) = &mut task.spec.step {
            step.brief = None;
        }
    }
    news::add(change, task, "edited".to_owned())?;
    if task
        .pause()
        .is_some_and(|it| it.reason == PauseReason::Budget)
    {
        store::pauses::resume(change, task)?;
    }
    let judged = matches!(task.state(), TaskState::Verifying | TaskState::Done)
        && task.remarks.accepted.is_none()
        && task.attempt.failure.is_none()
        && !task.has_fanned_out();
    if has_new_gates && judged {
        task.require_folder()?;
        store::apply(change, task, Event::Verify, "verify")?;
    }
    Ok(())
}

/// Replaces what a worker owns. `None` gives it its whole folder.
pub(crate) fn set_owns(
    services: &Services,
    task: Task,
    owns: Option<&Owns>,
) -> Result<WorkerSummary> {
    let anchor = Anchor::new(&task.spec.dir)?;
    let write = || {
        services.store.update(task.key, |task, change| {
            task.spec.owns = owns.map(|owns| anchor.patterns(owns)).unwrap_or_default();
            let text = match task.spec.owns.as_slice() {
                [] => "now owns its whole folder".to_owned(),
                owns => format!("now owns {}", owns.join(", ")),
            };
            news::add(change, task, text)?;
            Ok(task.clone())
        })
    };
    let (task, warnings) = with_new_bounds(services, std::slice::from_ref(&task), write)?;
    let mut summary = views::with_warnings(&services.store, &task)?;
    summary.warnings.extend(warnings);
    Ok(summary)
}

/// Runs `write`, which changes what `tasks` own, and then puts that into force. It also gives a warning
/// for each machine that could not be told.
fn with_new_bounds<T>(
    services: &Services,
    tasks: &[Task],
    write: impl FnOnce() -> Result<T>,
) -> Result<(T, Vec<String>)> {
    let intents = tasks
        .iter()
        .map(|task| Intent::Bounds(task.id.clone()).note(&services.home));
    let _intents = intents.collect::<Result<Vec<_>>>()?;
    let (value, mut warnings) = (write()?, Vec::new());
    for task in tasks {
        warnings.extend(enforce_bounds(services, task.key)?);
    }
    Ok((value, warnings))
}

pub(super) fn enforce_bounds(services: &Services, key: SubjectId) -> Result<Option<String>> {
    let task = services.store.task(key)?;
    if task.worker.is_none() || task.spec.is_fan() {
        return Ok(None);
    }
    Bounds::publish(&services.store, key)?;
    services.executor(&task).update_ownership()
}
