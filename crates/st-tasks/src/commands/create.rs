//! Declaring a run, a task, or all the steps of a mission.

use std::path::Path;

use super::caller::Caller;
use super::spec::{WorkOptions, blank_spec, new_task_spec};
use crate::mission::{self, Draft, DraftOptions, ReviseOptions, Revision};
use crate::mission::{CheckedMission, MissionOptions};
use crate::model::{Error, Id, Name, Result, Spec, Task, TaskState, Text};
use crate::services::Services;
use crate::store::fans;
use crate::store::{self, Run, Scope};
use crate::views::TaskSummary;
use crate::workspace;
use crate::workspace::{BranchOptions, BranchPlan};

pub(crate) fn create_task(
    services: &Services,
    caller: &Caller,
    name: Name,
    text: &Text,
    deps: &[Name],
    options: &WorkOptions,
) -> Result<TaskSummary> {
    let spec = new_task_spec(services, caller, &caller.config(services)?, options)?;
    services.store.write(|change| {
        let run = caller.current_or_first_run(change)?.name;
        let deps = store::planned_keys(change, &run, deps)?;
        let task = store::add_task(change, Id::new(run, name), Scope::Plan, &deps, spec, text)?;
        TaskSummary::of(change, task.key)
    })
}

/// As [`create_task`], for a task that starts with the change of `from`, and needs what that needs.
pub(crate) fn create_task_from(
    services: &Services,
    caller: &Caller,
    from: &Task,
    name: Name,
    text: &Text,
    deps: &[Name],
    options: &WorkOptions,
) -> Result<TaskSummary> {
    if from.state().is_active() && !from.has_fanned_out() {
        return Err(from.refuse("start another task from"));
    } else if options.rounds.is_some() {
        return Err(Error::unusable(
            "--rounds with --from",
            "a loop starts from work that has passed",
        ));
    }
    from.require_folder()?;
    let options = WorkOptions {
        worktree: Some(true),
        ..options.clone()
    };
    let mut spec = new_task_spec(services, caller, &caller.config(services)?, &options)?;
    let run = services.store.write(|change| {
        let run = caller.current_or_first_run(change)?.name;
        // Before the seed is kept under this name.
        fans::require_free(change, &Id::new(run.clone(), name.clone())).map(|()| run)
    })?;
    let id = Id::new(run.clone(), name);
    spec.seed = Some(workspace::take_seed(&services.home, from, &id, &spec)?);
    let stored = services.store.write(|change| {
        let mut deps = store::planned_keys(change, &run, deps)?;
        if *from.id.run() == run {
            let needed = change
                .dependencies(from.key)?
                .into_iter()
                .filter(store::is_planned);
            deps.extend(needed.map(|it| it.id));
        }
        let mut task = store::add_task(change, id.clone(), Scope::Plan, &deps, spec.clone(), text)?;
        let failure = from.failure().map(|it| format!(", which failed: {it}"));
        task.remarks.feedback = Some(format!(
            "They are those of the task {}{}",
            from.id.name(),
            failure.unwrap_or(".".to_owned())
        ));
        store::save(change, &task)?;
        TaskSummary::of(change, task.key)
    });
    stored.inspect_err(|_| workspace::forget_seed(&services.store, &id, &spec))
}

/// Opens a run and makes it the current one.
pub(crate) fn new_run(
    services: &Services,
    caller: &Caller,
    name: Option<Name>,
    options: &BranchOptions,
) -> Result<Name> {
    let plan = plan_branches(services, caller, name.as_ref(), options)?;
    plan.make_branch()?;
    services.store.write(|change| {
        let run = caller.open_run(change, name)?.name;
        Run::edit(change, &run, |record| record.branches = plan.branches).map(|()| run)
    })
}

/// Refuses a run that could not be opened, so that no branch is made for it.
fn plan_branches(
    services: &Services,
    caller: &Caller,
    run: Option<&Name>,
    options: &BranchOptions,
) -> Result<BranchPlan> {
    let plan = BranchPlan::new(&caller.place.root, options)?;
    if let Some(run) = run.filter(|it| services.store.read(|view| Run::named(view, it)).is_ok()) {
        return Err(Error::RunTaken(run.clone()));
    }
    Ok(plan)
}

/// Makes a new run of a mission. It also says whether that became the project's current run.
pub(crate) fn open_mission(
    services: &Services,
    caller: &mut Caller,
    file: &Path,
    options: &MissionOptions,
) -> Result<(Name, bool)> {
    let wanted = caller.run.take();
    let config = caller.config(services)?;
    let plan = plan_branches(services, caller, wanted.as_ref(), &options.branches)?;
    let template = Spec {
        branches: plan.branches.clone(),
        ..blank_spec(caller, &config)?
    };
    let mut has_branch = false;
    loop {
        let mission = CheckedMission::new(
            services,
            &config,
            template.clone(),
            file,
            wanted.clone(),
            options,
        )?;
        let run = mission.run.clone();
        services
            .store
            .read(|view| mission.require_room(view, &caller.place.key))?;
        if !std::mem::replace(&mut has_branch, true) {
            plan.make_branch()?;
        }
        let stored = services.store.write(|change| {
            let open = Vec::from_iter(TaskState::ALL.into_iter().filter(|it| !it.has_ended()));
            let is_current = match caller.current_run(change)? {
                Some(run) => store::list(change, Scope::All, Some(&run.name), &open)?.is_empty(),
                None => true,
            };
            mission.require_room(change, &caller.place.key)?;
            caller.add_run(change, run.clone(), is_current)?;
            Run::edit(change, &run, |record| {
                record.branches = plan.branches.clone()
            })?;
            mission.store(change).map(|()| is_current)
        });
        match stored {
            // Another process has taken the name that was free.
            Err(Error::RunTaken(_)) if wanted.is_none() => {}
            stored => {
                let is_current = stored?;
                caller.run = Some(run.clone());
                return Ok((run, is_current));
            }
        }
    }
}

/// Brings the current run in line with its mission's `file`.
pub(crate) fn revise_mission(
    services: &Services,
    caller: &Caller,
    file: &Path,
    options: &ReviseOptions,
) -> Result<Revision> {
    let run = services.store.read(|view| caller.current_run(view))?;
    let run = run.ok_or_else(|| {
        Error::unusable(
            "mission apply",
            "there is no run to revise; start one with `st mission run`",
        )
    })?;
    let config = caller.config(services)?;
    let template = |dir: &Path| {
        Ok(Spec {
            dir: dir.to_owned(),
            top: run.record.root.clone(),
            ..blank_spec(caller, &config)?
        })
    };
    mission::revise(services, &config, &run, file, options, template)
}

pub(crate) fn draft_mission(
    services: &Services,
    caller: &Caller,
    goal: &Text,
    options: &DraftOptions,
) -> Result<Draft> {
    let (dir, top) = (
        caller.folder(Path::new("."))?,
        caller.folder(&caller.place.root)?,
    );
    mission::draft_mission(
        services,
        &caller.config(services)?,
        (&dir, &top),
        goal,
        options,
    )
}
