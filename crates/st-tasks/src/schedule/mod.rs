//! `task run`: starting tasks as they become ready. The scheduler holds nothing that matters, so
//! it can be stopped and started at any time, and the workers carry on without it.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroUsize;
use std::time::Duration;

use serde::Serialize;
use st_worktree::Checkout;

use crate::error::{Error, Result};
use crate::machine::{Event, TaskState};
use crate::merge::{Merged, awaits_merge};
use crate::name::{Id, Name};
use crate::news::News;
use crate::obstacle::{in_a_line, users_obstacle};
use crate::project::Project;
use crate::report::{TaskSummary, WorkerSummary};
use crate::runs::Run;
use crate::start::{Placement, Starter};
use crate::store::{self, Scope};
use crate::task::Target;
use crate::watch::FileWatch;
use crate::{fan, mission};

mod slots;

use slots::Scheduler;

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
    /// Whether every task is done, but for steps whose condition was not met.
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
}

impl Project {
    /// Starts the current run's tasks as they become ready, until all are done or nothing more
    /// can be.
    pub fn run_plan(
        &self,
        options: &RunOptions,
        mut tell: impl FnMut(RunEvent<'_>),
    ) -> Result<RunOutcome> {
        self.coordinator_only()?;
        let config = self.config()?;
        let Some(run) = self.store.read(|view| self.current_run(view))? else {
            return Ok(RunOutcome {
                done: true,
                ..RunOutcome::default()
            });
        };
        let unstarted = self.run_tasks(Scope::Plan, &[TaskState::Waiting, TaskState::Ready])?;
        let agent = options.agent.as_deref();
        let agents = unstarted
            .iter()
            .filter(|task| !task.spec.is_agentless() && task.spec.seats().is_empty())
            .map(|task| {
                (
                    task.spec.agent.as_deref().or(agent),
                    task.spec.fan,
                    task.spec.machine.as_ref(),
                )
            });
        // Now, and not in the middle of the night when that task's turn comes.
        for (agent, fan, machine) in agents.collect::<HashSet<_>>() {
            machine.map_or(Ok(()), |it| config.fleet.require(it))?;
            config.reaching(machine).require_agents(agent, fan)?;
        }
        drop(unstarted);

        let host = options.placement.host()?;
        let mut seen = self.store.read(|view| Ok(view.log_position()?))?;
        let is_mission = (self.store.read(|view| mission::record(view, &run.name))?).is_some();
        let target = match options.merge {
            true => Some(self.merge_from_now_on(&run.name, !is_mission)?),
            // A mission that was begun with --merge is taken up with it.
            false => run.record.target.filter(|_| is_mission),
        };
        let starter = Starter {
            config: &config,
            agent,
            host,
            target: target.clone(),
            merge_each: !is_mission,
            insists: false,
        };
        let mut scheduler = Scheduler::new(self, &run.name, starter, options.jobs, is_mission);
        let keep_time = async {
            self.enforce_deadline(&run.name).await?;
            std::future::pending().await
        };
        self.block_on(options.timeout, async {
            let mut outcome: RunOutcome = tokio::select! {
                biased;
                failed = keep_time => failed,
                outcome = scheduler.drive(&mut seen, &mut tell) => outcome,
            }?;
            if let Some(target) = target.filter(|_| outcome.done && is_mission) {
                outcome.merged = self.land(&run.name, &target, &mut tell).await?;
            }
            if outcome.done {
                self.store.write(|change| Run::settle(change, &run.name))?;
            }
            Ok(outcome)
        })
    }

    /// Merges a mission that has passed, waiting for as long as the obstacle is the user's.
    async fn land(
        &self,
        run: &Name,
        target: &Target,
        tell: &mut impl FnMut(RunEvent<'_>),
    ) -> Result<Vec<Merged>> {
        let mut files = FileWatch::default();
        loop {
            let error = match self.merge_mission(run, Some(target)).await {
                Err(error) => error,
                merged => return merged,
            };
            let why = in_a_line(&error, &format!("then st run merge --run {run}"));
            let is_new = self.mark_stuck(run, &why)?;
            let tasks = self.run_tasks(Scope::Plan, &[TaskState::Done])?;
            let source = tasks.iter().rfind(|task| task.spec.worktree);
            let checkout = source
                .map(|task| self.checkout_of(&task.spec))
                .transpose()?;
            let Some(paths) = checkout.and_then(|it| users_obstacle(&error, &it)) else {
                return Err(error);
            };
            if is_new {
                tell(RunEvent::Stuck(&why));
            }
            if !files.follow(&paths)? {
                files.changed().await;
            }
        }
    }

    /// Puts the run in the inbox, and says whether that is news.
    fn mark_stuck(&self, run: &Name, why: &str) -> Result<bool> {
        let known = self.store.read(|view| Run::named(view, run))?.record.stuck;
        let is_new = known.as_deref() != Some(why);
        if is_new {
            (self.store).write(|change| Run::set_stuck(change, run, Some(why.to_owned())))?;
            self.announce(run)?;
        }
        Ok(is_new)
    }

    /// Fixes the branch to merge into, and with `each`, has the tasks that began without `--merge` merged too.
    fn merge_from_now_on(&self, run: &Name, each: bool) -> Result<Target> {
        let tasks = self.run_tasks(Scope::Plan, &TaskState::ALL)?;
        let dir = tasks
            .iter()
            .find(|task| task.spec.worktree)
            .map(|task| &task.spec.dir);
        let checkout = dir.map(Checkout::discover).transpose()?.flatten();
        // Or each worker would do its work, and lose an attempt at the commit.
        if checkout.as_ref().is_some_and(|it| !it.has_identity()) {
            return Err(Error::NoIdentity);
        }
        let branch = checkout
            .map(|checkout| checkout.branch())
            .transpose()?
            .flatten();
        let (target, woken) = self.store.write(|change| {
            let mut run = Run::named(change, run)?;
            let target = run.record.target.get_or_insert(Target { branch }).clone();
            run.save(change)?;
            let mut woken = Vec::new();
            for task in tasks.iter().filter(|task| task.worker.is_some()) {
                let mut task = store::load_key(change, task.key)?;
                if task.has_fanned_out() {
                    fan::pick_from_now_on(change, &mut task, each.then_some(&target))?;
                    woken.push(task.key);
                    continue;
                } else if !each {
                    continue;
                }
                if task.state() == TaskState::Done && awaits_merge(&task) {
                    store::apply(change, &mut task, Event::Merge, "merge")?;
                }
                if task.state().is_active() {
                    task.worker_mut()?.merge_into = Some(target.clone());
                    store::save(change, &task)?;
                    woken.push(task.key);
                }
            }
            Ok((target, woken))
        })?;
        woken
            .into_iter()
            .try_for_each(|key| self.wake_with_members(key))?;
        Ok(target)
    }
}
