//! Pausing tasks and letting them go on, and the holds on agents that cannot be used. A hold is for all runs
//! under one `ST_HOME`, since they share the account.

use std::time::SystemTime;

use st_agents::Interruption;
use st_graph::{Change, SubjectId, View};

use super::tasks::{self, Scope};
use super::transition::apply;
use super::{fans, news};
use crate::model::{
    Event, Hold, MemberStatus, Name, Pause, PauseReason, Result, Stage, Task, TaskState,
};

const GO_ON: &str = "Work on this task was interrupted, and can go on now. The files are as they were left. \
    Carry on from where it stopped.";

fn subject(name: &str) -> String {
    format!("hold/{name}")
}

fn load(view: &View<'_>, name: &str) -> Result<Option<Hold>> {
    let found = view.find(&subject(name))?;
    Ok(found
        .map(|it| view.field::<Option<Hold>>(it.id, "hold"))
        .transpose()?
        .flatten()
        .flatten())
}

fn set(change: &Change<'_>, name: &str, hold: Option<&Hold>) -> Result<()> {
    let key = match change.find(&subject(name))? {
        Some(known) => known.id,
        None => change.create(&subject(name), "", &[])?,
    };
    Ok(change.set_field(key, "hold", &hold)?)
}

pub(crate) fn holds_in_force(view: &View<'_>) -> Result<Vec<Hold>> {
    let mut holds = Vec::new();
    for subject in view.list("hold/")? {
        holds.extend(view.field::<Option<Hold>>(subject.id, "hold")?.flatten());
    }
    holds.retain(|it| it.is_in_force(SystemTime::now()));
    Ok(holds)
}

/// The place of the first of `names` that can be used, or else the hold that ends first.
pub(crate) fn first_usable(view: &View<'_>, names: &[String]) -> Result<Result<usize, Hold>> {
    let mut holds = Vec::new();
    for (place, name) in names.iter().enumerate() {
        match load(view, name)?.filter(|it| it.is_in_force(SystemTime::now())) {
            Some(hold) => holds.push(hold),
            None => return Ok(Ok(place)),
        }
    }
    Ok(holds
        .into_iter()
        .min_by_key(|it| (it.until.is_none(), it.until))
        .map_or(Ok(0), Err))
}

pub(crate) fn hold(
    change: &Change<'_>,
    name: String,
    run: &Name,
    met: &Interruption,
) -> Result<Hold> {
    let hold = Hold::after(load(change, &name)?, name, run, met, SystemTime::now());
    set(change, &hold.name, Some(&hold)).map(|()| hold)
}

/// The task's agent has got an answer from its model, so its next interruption begins a new wait.
pub(crate) fn note_success(change: &Change<'_>, task: &Task) -> Result<()> {
    let name = task.hold_name(task.worker()?.agent()?.agent.name());
    match load(change, &name)? {
        Some(hold) if !hold.is_in_force(SystemTime::now()) => set(change, &name, None),
        _ => Ok(()),
    }
}

/// Takes a task from its agent's turn to a later launch in the same attempt, which is told `message` or else to go on.
pub(crate) fn interrupt(
    change: &Change<'_>,
    task: &mut Task,
    message: Option<String>,
) -> Result<()> {
    apply(change, task, Event::Interrupted, "pause")?;
    (
        task.attempt.is_reminder_open,
        task.attempt.summary,
        task.attempt.said,
    ) = (false, None, None);
    let worker = task.worker_mut()?;
    // To `sh` a message is a script, so it runs its own again.
    worker.activity.resume = !worker.runs_script();
    if worker.activity.resume && worker.adopted.is_none() {
        if worker.activity.session.is_none() {
            repeat_messages(task)?;
        }
        let (messages, message) = (
            &mut task.worker_mut()?.activity.messages,
            message.unwrap_or_else(|| GO_ON.to_owned()),
        );
        if !messages.contains(&message) {
            messages.push(message);
        }
    }
    Ok(())
}

fn repeat_messages(task: &mut Task) -> Result<()> {
    let activity = &mut task.worker_mut()?.activity;
    let mut again = std::mem::take(&mut activity.launch_messages);
    again.retain(|it| !activity.messages.contains(it));
    activity.messages.splice(..0, again);
    Ok(())
}

/// Gives the task to the agent at this place among its own and its fallbacks, which starts a new conversation.
pub(crate) fn hand_on(change: &Change<'_>, task: &mut Task, place: usize) -> Result<()> {
    repeat_messages(task)?;
    let worker = task.worker_mut()?;
    let (from, mut setup) = (
        worker.agent()?.agent.name().to_owned(),
        worker.agent()?.clone(),
    );
    setup.switch_to(place);
    let line = format!("handed on from {from} to {}", setup.agent.name());
    (worker.agent, worker.activity.session) = (Some(setup), None);
    worker.fit_host();
    news::add(change, task, line)
}

/// Shows the task as waiting, once its agent has ended, and frees what it held.
pub(crate) fn settle(change: &Change<'_>, task: &mut Task) -> Result<()> {
    let (Some(pause), stage) = (task.pause().cloned(), task.stage()) else {
        return Ok(());
    };
    let (activity, needs) = (
        &mut task.worker_mut()?.activity,
        pause.needs(SystemTime::now()),
    );
    let line = match &needs {
        Some(needs) => format!("needs a person: {needs}"),
        None => format!("waits {}", pause.text),
    };
    (activity.gave_up_folder, activity.gave_up_slot) = (true, stage == Stage::Due);
    activity.waits = vec![needs.clone().unwrap_or(pause.text)];
    (activity.is_blocked, activity.needs, activity.pane) = (needs.is_some(), needs, None);
    news::add(change, task, line)
}

pub(crate) fn pause(task: &mut Task, pause: Pause) -> Result<()> {
    let activity = &mut task.worker_mut()?.activity;
    activity.clear_waits();
    (activity.pause, activity.checking) = (Some(pause), None);
    Ok(())
}

/// Ends a task's pause. If its cause is still there, the supervisor finds that before the next launch or judge.
pub(crate) fn resume(change: &Change<'_>, task: &mut Task) -> Result<()> {
    task.worker_mut()?.activity.clear_waits();
    news::add(change, task, "goes on".to_owned())
}

/// Resumes each task, of one run or of all, whose pause is `wanted`, and gives their keys.
pub(crate) fn resume_all(
    change: &Change<'_>,
    run: Option<&Name>,
    wanted: impl Fn(&Pause) -> bool,
) -> Result<Vec<SubjectId>> {
    let mut keys = Vec::new();
    for mut task in tasks::tasks(change, Scope::All, run, &TaskState::ACTIVE)? {
        if task.pause().is_some_and(&wanted) {
            let before = MemberStatus::of(&task);
            resume(change, &mut task)?;
            task.keep_time();
            tasks::save(change, &task)?;
            fans::update_parent(change, &task, before)?;
            super::rounds::update_loop(change, &task)?;
            keys.push(task.key);
        }
    }
    Ok(keys)
}

/// Ends these holds before their time, and resumes all that wait for them.
pub(crate) fn lift(change: &Change<'_>, names: &[String]) -> Result<Vec<SubjectId>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    names.iter().try_for_each(|name| set(change, name, None))?;
    resume_all(change, None, |pause| {
        pause.holds.iter().any(|it| names.contains(it))
    })
}

/// For a command that starts work: the user may have logged in since, and only a launch can tell.
pub(crate) fn lift_logins(change: &Change<'_>) -> Result<Vec<SubjectId>> {
    let logins = holds_in_force(change)?
        .into_iter()
        .filter(|it| it.reason == PauseReason::Login);
    lift(change, &Vec::from_iter(logins.map(|it| it.name)))
}
