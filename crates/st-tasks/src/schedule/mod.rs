//! `task run`: starting tasks as they become ready. All state is in the store, so it can be stopped
//! and started at any time, and the workers carry on without it.

mod merging;
mod next;
mod ranks;
mod rounds;
mod slots;
mod start;
mod states;

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroUsize;
use std::time::Duration;

use serde::Serialize;

use self::merging::{drive_and_merge, merge_from_now_on};
pub use self::next::Next;
pub(crate) use self::next::wait_for_task;
pub(crate) use self::rounds::drive_rounds;
use self::slots::Scheduler;
pub(crate) use self::start::{StartSettings, start_task};
use crate::config::Config;
use crate::control::{self, inbox};
use crate::merge::Merged;
use crate::model::{
    Budget, CommitStyle, Error, Event, Id, Name, PauseReason, Result, Task, TaskState,
};
use crate::remote::MachineFinder;
use crate::services::{Placement, Services};
use crate::store::{self, News, Run, Scope, order, pauses, runs};
use crate::views::{self, SpaceUsed, TaskSummary, WorkerSummary};
use crate::{mission, workspace};

/// How to run a plan.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// How many tasks may be at work at once. The default is 4, beside those in machines' slots.
    pub jobs: Option<NonZeroUsize>,
    /// Commit and merge each worktree as it passes; in a mission, all of them once it has passed.
    pub merge: bool,
    /// Stop waiting after this long.
    pub timeout: Option<Duration>,
    /// The agent for tasks that name none.
    pub agent: Option<String>,
    /// Where the agents run.
    pub placement: Placement,
    /// Give each task that is not merged yet [`WorkOptions::fresh_gates`](crate::WorkOptions::fresh_gates).
    pub fresh_gates: bool,
    /// What all the run's agents and judges may spend, from its beginning. It holds until another is given.
    pub budget: Option<Budget>,
    /// How the run's work enters the history, in place of the config's. It holds until another is given.
    pub merge_style: Option<CommitStyle>,
    /// Run only these tasks, and what they need. None at all means the whole plan.
    pub tasks: Vec<Name>,
}

/// What a running plan tells its watcher.
#[derive(Debug)]
#[non_exhaustive]
pub enum RunEvent<'a> {
    /// Something happened to a task.
    News(&'a News),
    /// A task that is ready has to wait, because another is at work in its folder.
    #[non_exhaustive]
    SharesFolder {
        /// The task that waits.
        id: &'a Id,
        /// The one at work.
        with: &'a Id,
    },
    /// A task that is ready cannot start. The others go on.
    Refused(&'a Error),
    /// Nothing can go on until a person or the world changes this. The scheduler waits.
    Stuck(&'a str),
    /// How things stand now.
    #[non_exhaustive]
    Progress {
        /// How many tasks are in each state.
        tasks: &'a BTreeMap<TaskState, usize>,
        /// The workers that are running, waiting or verifying.
        workers: &'a [WorkerSummary],
    },
}

/// How a plan ended.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct RunOutcome {
    /// The run, if the project has one.
    pub run: Option<Name>,
    /// Whether every task is done, but for optional ones and steps whose condition was not met.
    pub done: bool,
    /// How many tasks are in each state.
    pub counts: BTreeMap<TaskState, usize>,
    /// The tasks that failed or were cancelled.
    pub failed: Vec<TaskSummary>,
    /// Whether the mission's time ran out.
    pub timed_out: bool,
    /// What was merged at the end of a mission.
    pub merged: Vec<Merged>,
    /// The fans that wait for one of their workers to be picked.
    pub picks: Vec<Id>,
    /// The tasks that wait for a person to mend a gate that cannot run.
    pub broken: Vec<Id>,
    /// The tasks that are paused until a person acts, as for an answer, a login or a higher budget.
    pub paused: Vec<Id>,
    /// What the merged worktrees still take, after a run that merges.
    pub space: Option<SpaceUsed>,
}

pub(crate) fn run_plan(
    services: &Services,
    config: &Config,
    run: Run,
    options: &RunOptions,
    mut on_event: impl FnMut(RunEvent<'_>),
) -> Result<RunOutcome> {
    let (named, wanted, is_mission, mut unstarted) = services.store.read(|view| {
        let named = store::planned_keys(view, &run.name, &options.tasks)?;
        let wanted = order::with_needs(view, &named)?;
        let unstarted = store::tasks(
            view,
            Scope::Plan,
            Some(&run.name),
            &[TaskState::Waiting, TaskState::Ready],
        )?;
        Ok((
            named,
            wanted,
            runs::mission_of(view, &run.name)?.is_some(),
            unstarted,
        ))
    })?;
    let is_whole = named.is_empty();
    if is_mission && options.merge && !is_whole {
        return Err(Error::unusable(
            "--merge with the names of steps",
            "a mission is merged whole",
        ));
    }
    let is_wanted = |task: &Task| is_whole || wanted.contains(&task.key);
    unstarted.retain(is_wanted);
    let agent = options.agent.as_deref();
    let agents = unstarted
        .iter()
        .filter(|task| !task.spec.is_agentless() && task.spec.seats().is_empty())
        .map(|task| {
            (
                task.spec.agent.as_deref().or(agent),
                task.spec.tries(),
                task.spec.machine.as_ref(),
            )
        });
    // Check the agents and machines now, so that a missing one does not stop the run hours later.
    for (agent, fan, machine) in agents.collect::<HashSet<_>>() {
        machine.map_or(Ok(()), |it| config.machines.require(it))?;
        config.reaching(machine).require_agents(agent, fan)?;
    }
    drop(unstarted);

    let host = options.placement.host()?;
    let seen = services.store.log_position()?;
    if options.fresh_gates {
        ask_for_fresh_gates(services, &run.name)?;
    }
    retry_broken_gates(services, &run.name)?;
    workspace::notice_undone(&services.store, &run)?;
    control::resume_tasks(services, |change| {
        Run::edit(change, &run.name, |record| {
            (record.budget, record.default_budget) =
                (options.budget.or(record.budget), config.budget);
            record.merge_style = options.merge_style.or(record.merge_style);
            record.jobs = slots::limit_on_all(options.jobs, config);
        })?;
        // A budget may have been raised, a price added or a cluster mended.
        let resumed = pauses::resume_all(change, Some(&run.name), |it| {
            matches!(it.reason, PauseReason::Budget | PauseReason::Machine)
        })?;
        Ok([resumed, pauses::lift_logins(change)?].concat())
    })?;
    // A mission that was started with `--merge` keeps it when resumed.
    let merges = options.merge || (is_mission && is_whole && run.record.target.is_some());
    let targets = merges
        .then(|| merge_from_now_on(services, &run.name, is_wanted, !is_mission, options.merge))
        .transpose()?;
    let settings = StartSettings {
        finder: MachineFinder::new(services, config),
        agent,
        host,
        targets: targets.as_ref(),
        merge_each: !is_mission,
        ignores_slots: false,
    };
    let mut scheduler = Scheduler::new(
        services,
        &run.name,
        settings,
        options.jobs,
        is_mission,
        seen,
    );
    scheduler.named = named;
    let deadline = async {
        mission::enforce_deadline(services, &run.name).await?;
        std::future::pending().await
    };
    let work = async {
        match targets.as_ref().filter(|_| is_mission) {
            Some(targets) => {
                drive_and_merge(services, &run.name, &mut scheduler, targets, &mut on_event).await
            }
            None if merges => {
                merging::drive_until_merged(
                    services,
                    &run.name,
                    &mut scheduler,
                    is_wanted,
                    &mut on_event,
                )
                .await
            }
            None => scheduler.drive(&mut on_event).await,
        }
    };
    services.block_on(options.timeout, async {
        let mut outcome: RunOutcome = tokio::select! {
            biased;
            failed = deadline => failed,
            outcome = work => outcome,
        }?;
        if merges {
            let done = (services.store)
                .read(|view| store::list(view, Scope::All, Some(&run.name), &[TaskState::Done]))?;
            control::recycle(services, done.iter().map(|it| it.id)).await?;
            outcome.space = views::space_used(&services.store, &run.name)?;
        }
        if config.machines.has_clusters() {
            let ended = [TaskState::Done, TaskState::Failed, TaskState::Cancelled];
            let ended = (services.store)
                .read(|view| store::tasks(view, Scope::All, Some(&run.name), &ended))?;
            control::await_pod_releases(services, &ended).await?;
        }
        // With names, the rest of a plan that merges is still to come.
        let has_ended = || {
            services.store.read(|view| {
                Ok(runs::tally(view, &run.name)?
                    .keys()
                    .all(|it| it.has_ended()))
            })
        };
        if outcome.done && (is_whole || (!is_mission && has_ended()?)) {
            services
                .store
                .write(|change| Run::settle(change, &run.name))?;
        }
        inbox::announce(services, &run.name)?;
        inbox::announce_end(services, &run.name, is_whole)?;
        Ok(outcome)
    })
}

fn ask_for_fresh_gates(services: &Services, run: &Name) -> Result<()> {
    services.store.write(|change| {
        for mut task in store::tasks(change, Scope::All, Some(run), &TaskState::ALL)? {
            task.spec.checks.fresh = true;
            store::save(change, &task)?;
        }
        Ok(())
    })
}

/// Has the gates that could not run try again, since the user may have mended them.
fn retry_broken_gates(services: &Services, run: &Name) -> Result<()> {
    let verifying = services
        .store
        .read(|view| store::tasks(view, Scope::All, Some(run), &[TaskState::Verifying]))?;
    for task in verifying
        .iter()
        .filter(|it| it.has_broken_gate() && !it.spec.is_fan())
    {
        services.store.update(task.key, |task, change| {
            if task.has_broken_gate() {
                store::apply(change, task, Event::Verify, "verify")
            } else {
                Ok(())
            }
        })?;
        control::wake(services, task.key)?;
    }
    Ok(())
}

/// Puts the run in the inbox, and says whether the reason is new.
fn mark_stuck(services: &Services, run: &Name, why: &str) -> Result<bool> {
    let known = services
        .store
        .read(|view| Run::named(view, run))?
        .record
        .stuck;
    let is_new = known.as_deref() != Some(why);
    if is_new {
        services
            .store
            .write(|change| Run::set_stuck(change, run, Some(why.to_owned())))?;
        inbox::announce(services, run)?;
    }
    Ok(is_new)
}
