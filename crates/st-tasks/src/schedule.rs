//! `task run`: starting tasks as they become ready. The scheduler holds nothing that matters, so
//! it can be stopped and started at any time, and the workers carry on without it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use st_graph::{Subject, SubjectId};
use st_worktree::Checkout;

use crate::base::folders_overlap;
use crate::error::{Error, Result};
use crate::machine::{Event, TaskState};
use crate::merge::awaits_merge;
use crate::name::{Id, Name};
use crate::news::News;
use crate::project::Project;
use crate::report::{TaskSummary, WorkerSummary};
use crate::runs::{self, Run};
use crate::start::{Placement, Starter};
use crate::store::{self, Scope};
use crate::task::{Target, Task};
use crate::wait;
use crate::watch::Watch;

/// How to run a plan.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunOptions {
    /// How many tasks may be at work at once. The default is 4.
    pub jobs: NonZeroUsize,
    /// Commit and merge each worktree as it passes.
    pub merge: bool,
    /// Stop waiting after this long.
    pub timeout: Option<Duration>,
    /// The agent for tasks that name none.
    pub agent: Option<String>,
    /// Where the agents run.
    pub placement: Placement,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            jobs: NonZeroUsize::MIN.saturating_add(3),
            merge: false,
            timeout: None,
            agent: None,
            placement: Placement::default(),
        }
    }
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
    /// Whether every task is done.
    pub done: bool,
    /// How many tasks are in each state.
    pub counts: BTreeMap<TaskState, usize>,
    /// The tasks that failed or were cancelled.
    pub failed: Vec<TaskSummary>,
}

struct Scheduler<'a> {
    project: &'a Project,
    starter: Starter<'a>,
    jobs: usize,
    /// The shared folder of each ready task that has been looked at.
    folders: HashMap<Id, Option<PathBuf>>,
    /// Starts that were refused since the last task got done.
    refused: HashSet<Id>,
    /// Starts that were made. One that came to nothing is not repeated.
    begun: HashSet<(SubjectId, u32)>,
    told: HashSet<String>,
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
            .map(|task| task.spec.agent.as_deref().or(agent));
        // Now, and not in the middle of the night when that task's turn comes.
        for agent in agents.collect::<HashSet<_>>() {
            config.agent(agent)?;
        }
        drop(unstarted);

        let host = options.placement.host()?;
        let mut seen = self.store.read(|view| Ok(view.log_position()?))?;
        let merge_into = options
            .merge
            .then(|| self.merge_from_now_on(&run.name))
            .transpose()?;
        let mut scheduler = Scheduler {
            project: self,
            starter: Starter {
                config: &config,
                agent,
                host,
                merge_into,
            },
            jobs: options.jobs.get(),
            folders: HashMap::new(),
            refused: HashSet::new(),
            begun: HashSet::new(),
            told: HashSet::new(),
        };
        let drive = scheduler.drive(&run.name, &mut seen, &mut tell);
        let outcome = self.block_on(options.timeout, drive)?;
        if outcome.done {
            self.store.write(|change| {
                let mut run = Run::named(change, &run.name)?;
                run.record.target = None;
                run.save(change)
            })?;
        }
        Ok(outcome)
    }

    /// Fixes the branch to merge into, and has the tasks that began without `--merge` merged too.
    fn merge_from_now_on(&self, run: &Name) -> Result<Target> {
        let tasks = self.run_tasks(Scope::Plan, &TaskState::ALL)?;
        let dir = tasks
            .iter()
            .find(|task| task.spec.worktree)
            .map(|task| &task.spec.dir);
        let checkout = dir.map(Checkout::discover).transpose()?.flatten();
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
        woken.into_iter().try_for_each(|key| self.wake(key))?;
        Ok(target)
    }
}

impl Scheduler<'_> {
    async fn drive(
        &mut self,
        run: &Name,
        seen: &mut u64,
        tell: &mut impl FnMut(RunEvent<'_>),
    ) -> Result<RunOutcome> {
        let project = self.project;
        let mut watch = Watch::new(project)?;
        loop {
            let (news, active, ready, counts) = project.store.read(|view| {
                let active = store::tasks(view, Scope::Plan, Some(run), &TaskState::ACTIVE)?;
                let ready = match active.len() < self.jobs {
                    true => store::list(view, Scope::Plan, Some(run), &[TaskState::Ready])?,
                    false => Vec::new(),
                };
                Ok((
                    News::since(view, seen)?,
                    active,
                    ready,
                    runs::tally(view, run)?,
                ))
            })?;
            for news in news.iter().filter(|news| news.id.run() == run) {
                tell(RunEvent::News(news));
                self.folders.remove(&news.id);
                self.refused
                    .retain(|id| news.state != TaskState::Done && *id != news.id);
            }
            let workers = active
                .iter()
                .map(WorkerSummary::of)
                .collect::<Result<Vec<_>>>()?;
            tell(RunEvent::Progress {
                tasks: &counts,
                workers: &workers,
            });

            if self.start_some(&ready, &active, tell)? {
                // Lets an interrupt or the timeout in between two rounds of starts.
                tokio::task::yield_now().await;
            } else if active.is_empty() {
                return Ok(RunOutcome {
                    done: counts.keys().all(|&state| state == TaskState::Done),
                    counts,
                    failed: project.store.read(|view| wait::lost(view, run))?,
                });
            } else {
                watch.changed(active.iter().map(|task| task.key)).await?;
            }
        }
    }

    /// Fills the free slots, and says whether that changed anything.
    fn start_some(
        &mut self,
        ready: &[Subject],
        active: &[Task],
        tell: &mut impl FnMut(RunEvent<'_>),
    ) -> Result<bool> {
        let in_use = |task: &Task| Some((task.id.clone(), shared_folder(task)?));
        let mut busy: Vec<_> = active.iter().filter_map(in_use).collect();
        let mut started = 0;
        for subject in ready {
            let id = store::id_of(subject)?;
            if active.len() + started >= self.jobs {
                break;
            } else if self.refused.contains(&id) {
                continue;
            }
            if !self.folders.contains_key(&id) {
                let folder = shared_folder(&self.project.store.task(subject.id)?);
                self.folders.insert(id.clone(), folder);
            }
            let folder = self.folders[&id].as_ref();
            let clashes =
                |(_, dir): &&(Id, PathBuf)| folder.is_some_and(|f| folders_overlap(f, dir));
            if let Some((with, _)) = busy.iter().find(clashes) {
                if self.told.insert(id.to_string()) {
                    tell(RunEvent::SharesFolder { id: &id, with });
                }
                continue;
            }
            let task = self.project.store.task(subject.id)?;
            let start = (task.key, task.progress.attempt);
            if task.remarks.start_error.is_some() && self.begun.contains(&start) {
                continue;
            }
            match self.project.begin(&task, &self.starter) {
                // Somebody else was quicker, which takes the slot all the same.
                Ok(()) | Err(Error::WrongState { .. } | Error::DependencyNotDone { .. }) => {
                    self.begun.insert(start);
                    busy.extend(in_use(&task));
                    started += 1;
                }
                Err(error) => {
                    if self.told.insert(format!("{id}: {error}")) {
                        tell(RunEvent::Refused(&error));
                    }
                    self.refused.insert(id);
                }
            }
        }
        Ok(started > 0)
    }
}

fn shared_folder(task: &Task) -> Option<PathBuf> {
    (!task.spec.worktree).then(|| task.spec.dir.clone())
}
