//! What is checked before any work starts, so that a night's work does not end at a missing token.

use std::collections::HashSet;

use st_worktree::Checkout;

use super::destination::without_git;
use super::part::has_own_checks;
use super::pass::Deliverer;
use crate::model::{
    Error, Name, PullError, PullPlan, PullScope, PullState, Result, Role, Task, TaskKind, TaskState,
};
use crate::services::Services;
use crate::store::{self, Run, Scope, fans, pulls, runs};
use crate::workspace;

/// Refuses a run whose plan cannot be delivered, and else records that it is to be.
pub(crate) async fn begin_for_run(
    services: &Services,
    run: &Name,
    scope: PullScope,
) -> Result<PullPlan> {
    let tasks = (services.store)
        .read(|view| store::tasks(view, Scope::Plan, Some(run), &TaskState::ALL))?;
    require_no_merge(services, run, &tasks)?;
    require_scope(services, run, scope)?;
    let plan = PullPlan {
        scope,
        is_for_all: true,
    };
    let deliverer = Deliverer::new(services, run, plan);
    let mut folders = HashSet::new();
    for task in tasks.iter().filter(|it| !it.state().has_ended()) {
        let dir = &task.spec.dir;
        // A step may work in a folder that an earlier one makes.
        let is_new = task.spec.kind() != TaskKind::Agentless
            && dir.exists()
            && folders.insert((dir, task.spec.worktree));
        if is_new && Checkout::discover(dir)?.is_none() {
            return Err(without_git());
        }
        require_fit(services, task, scope)?;
        if is_new && task.spec.worktree {
            require_ready(&deliverer, task).await?;
        }
    }
    for tree in tasks
        .iter()
        .filter(|it| it.awaits_merge())
        .filter_map(Task::tree)
    {
        (deliverer.destination_at(
            tree.worktree.checkout(),
            tree.branch_to_merge_into()?.as_deref(),
        ))
        .await?;
    }
    (services.store).write(|change| pulls::set_plan(change, run, plan))?;
    Ok(plan)
}

/// The same for `worker pr`. It is a person's word to go on, so it also gives the task's worker new rounds, and opens
/// its pull request again if that was closed.
pub(crate) async fn begin_for_task<'a>(
    services: &'a Services,
    task: &Task,
) -> Result<Deliverer<'a>> {
    let (run, store) = (task.id.run(), &services.store);
    let members = store.read(|view| fans::members(view, task))?;
    let worker = members.iter().find(|it| it.is_picked()).unwrap_or(task);
    let plan = store
        .read(|view| pulls::plan(view, run))?
        .unwrap_or_default();
    let mut deliverer = Deliverer::new(services, run, plan);
    if task.spec.shares_folder() {
        return Err(in_shared_folder(task));
    } else if task.spec.is_agentless() {
        return Err(Error::Agentless);
    } else if let Some(tree) = &worker.worker()?.tree {
        (deliverer.destination_at(
            tree.worktree.checkout(),
            tree.branch_to_merge_into()?.as_deref(),
        ))
        .await?;
    }
    deliverer.ask_for(task.id.name());
    store.write(|change| {
        pulls::set_plan(change, run, plan)?;
        let mut names = vec![Some(task.id.name().clone())];
        if plan.scope == PullScope::Run {
            names.extend(pulls::all(change, run)?.into_iter().map(|it| it.0));
        }
        names.iter().try_for_each(|name| {
            pulls::edit(change, run, name.as_ref(), |it| {
                (it.rounds, it.dismissed, it.unmended) = (0, None, None);
            })
        })
    })?;
    Ok(deliverer)
}

/// Without `--pr`, such a task would wait all night for a push.
pub(crate) fn require_no_own_checks(services: &Services, run: &Name) -> Result<()> {
    let unstarted = [TaskState::Waiting, TaskState::Ready];
    for task in
        (services.store).read(|view| store::tasks(view, Scope::Plan, Some(run), &unstarted))?
    {
        if has_own_checks(services, &task)? {
            let why = format!("{} has a gate on its own pull request", task.id.name());
            return Err(PullError::bad_input(why).hint(format!("st task run --pr --run {run}")));
        }
    }
    Ok(())
}

async fn require_ready(deliverer: &Deliverer<'_>, task: &Task) -> Result<()> {
    let checkout = workspace::checkout_of(&deliverer.services.home, &task.spec)?;
    let destination = deliverer
        .destination_at(&checkout, checkout.branch()?.as_deref())
        .await?;
    if !checkout.has_identity() {
        return Err(Error::NoIdentity);
    }
    match destination.forge.require_access().await {
        // It may well be back by the time that there is work for it.
        Err(outage @ st_forge::Error::Unavailable { .. }) => {
            let warning = format!("warning: {outage}; the work starts all the same");
            deliverer.services.show_progress(&warning);
            return Ok(());
        }
        answer => answer?,
    }
    if let Some(start) = &task.spec.branches.base {
        return destination.require_start(start);
    }
    match destination.unpushed()?.len() {
        0 => Ok(()),
        commits => Err(destination.refuse_unpushed(commits)),
    }
}

fn require_fit(services: &Services, task: &Task, scope: PullScope) -> Result<()> {
    let name = task.id.name();
    // A finally-step cleans up, and has no work to deliver.
    if task.spec.shares_folder() && task.role() != Role::Finally {
        return Err(in_shared_folder(task));
    } else if !has_own_checks(services, task)? {
        return Ok(());
    }
    let why = match scope {
        _ if !task.spec.worktree || task.spec.is_agentless() => "it has no worktree to push",
        PullScope::Task => return Ok(()),
        PullScope::Run => "--pr=run gives it none",
    };
    let why = format!("{name} has a gate on its own pull request, and {why}");
    Err(PullError::bad_input(why).into())
}

fn in_shared_folder(task: &Task) -> Error {
    let why = format!(
        "{} works in the shared folder, so it has no branch for a pull request",
        task.id.name()
    );
    let error = PullError::bad_input(why);
    match (&task.spec.step, &task.worker) {
        (Some(_), _) => error.hint("add `worktree` to the step"),
        (None, None) => error.hint(format!("st task edit {} --worktree", task.id)),
        (None, Some(_)) => error.into(),
    }
}

fn require_no_merge(services: &Services, run: &Name, tasks: &[Task]) -> Result<()> {
    let merges_mission =
        services.store.read(|view| {
            Ok(Run::named(view, run)?.record.target.is_some()
                && runs::mission_of(view, run)?.is_some())
        })?;
    let merges = |task: &Task| {
        task.state().is_active()
            && task
                .worker
                .as_ref()
                .is_some_and(|it| it.merge_into.is_some())
    };
    if merges_mission || tasks.iter().any(merges) {
        let why = format!("the run {run} was started with --merge, and is not through");
        return Err(PullError::bad_input(why).hint(format!("st task run --merge --run {run}")));
    }
    Ok(())
}

/// The same work must not be in two pull requests.
fn require_scope(services: &Services, run: &Name, scope: PullScope) -> Result<()> {
    for (task, record) in services.store.read(|view| pulls::all(view, run))? {
        let theirs = task.map_or(PullScope::Run, |_| PullScope::Task);
        if let Some(open) = record.pull_in(PullState::Open).filter(|_| theirs != scope) {
            let why = format!(
                "the run {run} is delivered with {}, and {} is open",
                theirs.flag(),
                open.url
            );
            let hint = format!("st task run {} --run {run}", theirs.flag());
            return Err(PullError::bad_input(why).hint(hint));
        }
    }
    Ok(())
}
