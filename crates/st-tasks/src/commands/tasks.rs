//! The coordinator's commands on a task: cancel, verify again, and answer its human gates.

use std::collections::BTreeMap;
use std::path::Path;

use st_graph::Change;

use super::caller::Caller;
use super::spec::{WorkOptions, new_spec};
use crate::model::{CombinedWork, Error, Event, Id, Name, Result, Spec, Task, TaskState, Text};
use crate::remote::MachineFinder;
use crate::services::Services;
use crate::store::{self, Answered, Store, asks, order};
use crate::views::GateCheck;
use crate::{agent, config, control, verify, workspace};

pub(crate) fn cancel_task(services: &Services, task: Task) -> Result<()> {
    if task.state() != TaskState::Cancelled {
        services.store.update(task.key, store::cancel)?;
    }
    services.block_on(None, control::stop_task(services, task.key))
}

pub(crate) fn verify_task(services: &Services, task: Task) -> Result<Task> {
    let key = task.key;
    task.require_not_looping()?;
    // The user may have installed or mended something since, so the start is looked at anew as well.
    let _ = std::fs::remove_dir_all(services.home.baselines(task.id.run()));
    // Before the transaction, since this runs git. If the work changes meanwhile, the supervisor sees that.
    let judged = task
        .spec
        .is_agentless()
        .then(|| work_to_judge(&services.store, &task))
        .transpose()?;
    services.store.update(key, |task, change| {
        task.require_folder()?;
        order::require_dependencies(change, task)?;
        // With nothing to check, this would turn a failure into a pass, without the record that
        // `task accept` leaves.
        let failure = task.attempt.failure.as_ref();
        let failed =
            failure.is_some_and(|it| !it.out_of_bounds) || task.state() == TaskState::Cancelled;
        let is_resolved_by_hand = task
            .tree()
            .is_some_and(|it| it.delivery.resolving.is_some());
        if task.spec.gates.is_empty() && failed && !task.spec.is_agentless() && !is_resolved_by_hand
        {
            return Err(Error::NoGates(task.id.clone()));
        }
        if !task.state().is_active() {
            task.worker_mut()?.merge_into = None;
        }
        if let Some((follows, combined)) = judged {
            task.attempt.work_version += u32::from(follows != task.worker()?.follows);
            let worker = task.worker_mut()?;
            (worker.follows, worker.combined) = (follows, combined);
        }
        store::apply(change, task, Event::Verify, "verify")
    })?;
    control::wake(services, key)?;
    let is_decided = |task: &Task| task.is_held_up() || task.state() != TaskState::Verifying;
    services.block_on(None, control::until(services, key, is_decided))
}

/// The versions of the work that an agentless step follows, and that work as one commit.
fn work_to_judge(store: &Store, step: &Task) -> Result<(Vec<String>, Option<CombinedWork>)> {
    step.require_folder()?;
    let sources = store.read(|view| {
        order::require_dependencies(view, step).and_then(|()| order::sources(view, step))
    })?;
    Ok((
        workspace::work_versions(&sources),
        workspace::combine_for_step(store.home(), step, &sources, None)?,
    ))
}

/// Answers the human gate with this id in the inbox.
pub(crate) fn answer_gate(
    services: &Services,
    caller: &Caller,
    id: &str,
    person: String,
    approved: bool,
    reason: Option<&Text>,
) -> Result<Answered> {
    let unknown = || Error::UnknownItem(id.to_owned());
    let (task, token) = id.rsplit_once(':').ok_or_else(unknown)?;
    let seen = caller
        .resolve(services, task, "task")
        .map_err(|_| unknown())?;
    let files = seen
        .tree()
        .map(|tree| tree.work())
        .transpose()?
        .map(|work| work.tree);
    let answer = |task: &mut Task, change: &Change<'_>| {
        asks::answer(change, task, token, files, person, approved, reason)
    };
    let answered = services.store.update(seen.key, answer)?;
    control::wake(services, seen.key)?;
    answered.ok_or_else(|| Error::ItemClosed {
        id: id.to_owned(),
        why: "the work has changed since, and is checked again",
    })
}

/// Checks a file's gates against the caller's folder, with no task.
pub(crate) fn check_gates(services: &Services, caller: &Caller, file: &Path) -> Result<GateCheck> {
    let options = WorkOptions {
        gates_file: Some(file.to_owned()),
        default_gates: Some(false),
        ..WorkOptions::default()
    };
    let config = caller.config(services)?;
    let spec = new_spec(services, caller, &config, &options)?;
    let name = Name::resembling(&file.file_stem().unwrap_or_default().to_string_lossy());
    let context = folder_context(services, caller, &name, &spec)?;
    let id = Id::new(name.clone(), name);
    let outcomes = services.block_on(None, verify::check_folder(services, &id, &spec, &context))?;
    Ok(GateCheck::new(&services.gates_of(&spec)?, &outcomes))
}

/// For gates that run in the folder of `spec` with no task, under this `name`.
pub(super) fn folder_context(
    services: &Services,
    caller: &Caller,
    name: &Name,
    spec: &Spec,
) -> Result<st_gates::Context> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let known = agent::with_place(
        agent::mission_variables(name, None),
        name,
        1,
        &spec.dir,
        &path,
    );
    let hosts = config::gate_hosts(&services.registry, spec, &known)?;
    MachineFinder::new(services, &caller.config(services)?).require(hosts)?;
    let context = agent::base_context(services, &spec.dir, caller.facts(&services.store)?)
        .with_variables(known);
    agent::with_models(services, context, BTreeMap::new())
}
