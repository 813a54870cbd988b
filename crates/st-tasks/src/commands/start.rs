//! Starting one task or worker by hand, and waiting until its agents run.

use std::cell::RefCell;
use std::fs;
use std::path::PathBuf;

use st_graph::SubjectId;

use super::caller::Caller;
use super::spec::{WorkOptions, new_task_spec};
use crate::mission::{self, CheckScope};
use crate::model::{Error, Id, Machines, Name, Result, Task, Text};
use crate::schedule::{self, StartSettings};
use crate::services::{Placement, Services};
use crate::store::{self, Scope, fans};
use crate::sys::Intent;
use crate::views::{self, WorkerSummary};
use crate::{control, workspace};

/// What the caller of a start may decide.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StartOptions {
    /// The agent, for a task that names none.
    pub agent: Option<String>,
    /// The worker's folder, instead of the task's.
    pub cwd: Option<PathBuf>,
    /// Where the agent runs.
    pub placement: Placement,
}

pub(crate) fn start_ready(
    services: &Services,
    caller: &Caller,
    task: Task,
    options: &StartOptions,
) -> Result<Vec<WorkerSummary>> {
    services.block_on(
        None,
        mission::check_preconditions(services, task.id.run(), CheckScope::Everything),
    )?;
    let mut task = services.store.task(task.key)?;
    if let Some(dir) = &options.cwd {
        task.spec.dir = caller.folder(dir)?;
    }
    let config = caller.config(services)?;
    let settings = StartSettings::by_hand(
        services,
        &config,
        options.agent.as_deref(),
        options.placement,
    )?;
    start_and_wait(services, &task, &settings)
}

pub(crate) fn start_worker(
    services: &Services,
    caller: &Caller,
    name: Option<Name>,
    text: &Text,
    options: &WorkOptions,
    placement: Placement,
) -> Result<Vec<WorkerSummary>> {
    let config = caller.config(services)?;
    let spec = new_task_spec(services, caller, &config, options)?;
    config
        .reaching(spec.machine.as_ref())
        .agents(spec.agent.as_deref())?;
    let named = spec.machine.iter().map(Machines::names);
    let settings = StartSettings::by_hand(services, &config, None, placement)?;
    settings
        .finder
        .require(named.filter(|it| it.len() == 1 || spec.is_fan()).flatten())?;
    if spec.worktree {
        workspace::require_checkout(&services.home, &spec)?;
    }

    let (task, _intent) = services.store.write(|change| {
        let run = caller.current_or_first_run(change)?.name;
        let id = match name {
            Some(name) => Id::new(run, name),
            None => store::next_worker_id(change, &run)?,
        };
        let task = store::add_task(change, id.clone(), Scope::All, &[], spec, text)?;
        Ok((task, Intent::Start(id).note(&services.home)?))
    })?;
    let started = start_and_wait(services, &task, &settings);
    if started.is_err() {
        forget_unstarted(services, &task)?;
    }
    started
}

/// Frees the name of a worker that never ran.
pub(super) fn forget_unstarted(services: &Services, task: &Task) -> Result<()> {
    if services.store.task(task.key)?.worker.is_some() {
        return Ok(());
    }
    let members = services.store.read(|view| fans::members(view, task))?;
    for key in members.iter().chain([task]).map(|task| task.key) {
        let forget = control::while_idle(services, key, "remove", async |task| {
            let _ = fs::remove_dir_all(services.home.logs(&task.id).dir());
            services.store.write(|change| Ok(change.purge(key)?))
        });
        services.block_on(None, forget)?;
    }
    Ok(())
}

fn start_and_wait(
    services: &Services,
    task: &Task,
    settings: &StartSettings<'_>,
) -> Result<Vec<WorkerSummary>> {
    let note = schedule::start_task(services, task, settings)?;
    let mut tasks = services.store.read(|view| fans::members(view, task))?;
    tasks.extend((!task.spec.is_fan()).then(|| task.clone()));
    let (mut workers, mut failed) = (Vec::new(), Vec::new());
    for task in tasks {
        match await_start(services, task.key) {
            Err(error @ Error::StartFailed { .. }) => failed.push(error),
            worker => workers.push(worker?),
        }
    }
    let Some(first) = workers.first_mut() else {
        if let Ok(checkout) = workspace::checkout_of(&services.home, &task.spec) {
            workspace::remove_unused_shadow(&services.store, &checkout);
        }
        return Err(failed.swap_remove(0));
    };
    first
        .warnings
        .extend(note.into_iter().chain(failed.iter().map(Error::to_string)));
    Ok(workers)
}

fn await_start(services: &Services, key: SubjectId) -> Result<WorkerSummary> {
    let shown = RefCell::new(None);
    let has_started = |task: &Task| {
        let activity = task.activity().filter(|activity| {
            activity.starting
                && activity.unreachable.is_none()
                && activity.pending_pod.is_none()
                && activity.waits.is_empty()
                && task.state().is_active()
        });
        if let Some(doing) = activity.and_then(|activity| activity.checking.as_ref())
            && shown.replace(Some(doing.clone())).as_ref() != Some(doing)
        {
            services.show_progress(&format!("{}: {doing}", task.id.name()));
        }
        activity.is_none()
    };
    let task = services.block_on(None, control::until(services, key, has_started))?;
    match &task.remarks.start_error {
        Some(why) => Err(Error::StartFailed {
            id: task.id,
            why: why.clone(),
        }),
        None => views::with_warnings(&services.store, &task),
    }
}
