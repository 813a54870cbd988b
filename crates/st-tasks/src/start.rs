//! Starting a task. This only checks and records the intent. The supervisor makes the worktree
//! and launches the agent, so a Ctrl-C here cannot leave either half made.

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use st_agents::{Host, Tmux};
use st_graph::{Change, SubjectId, View};

use crate::config::Config;
use crate::create::{self, WorkOptions, checkout_of};
use crate::error::{Error, Result};
use crate::machine::{Event, Stage};
use crate::name::{Id, Name};
use crate::ports;
use crate::project::Project;
use crate::report::WorkerSummary;
use crate::runs::Run;
use crate::store::{self, Scope};
use crate::task::{Life, Presence, Survey, Target, Task, Tree, Worker};
use crate::text::Text;
use crate::vigil::Reach;
use crate::{base, mission, order};

/// Where an agent runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// In a window if the caller is inside tmux, else headless.
    #[default]
    Automatic,
    /// With no interface.
    Headless,
    /// In a tmux window.
    Window,
    /// In a pane beside the caller's.
    Split,
}

impl Placement {
    pub(crate) fn host(self) -> Result<Host> {
        Ok(match (self, Tmux::current()) {
            (Self::Headless, _) | (Self::Automatic, None) => Host::Headless,
            (Self::Automatic | Self::Window, Some(tmux)) => Host::Window(tmux),
            (Self::Window, None) => Host::Window(Tmux::detached()?),
            (Self::Split, Some(tmux)) => Host::Split(tmux),
            (Self::Split, None) => {
                return Err(Error::unreadable(
                    "--split",
                    "this terminal is not inside tmux",
                ));
            }
        })
    }
}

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

/// The parts of a start that are the same for every task of a `task run`.
pub(crate) struct Starter<'a> {
    pub config: &'a Config,
    pub agent: Option<&'a str>,
    pub host: Host,
    /// The branch that the work is to be merged into.
    pub target: Option<Target>,
    /// Whether each task is merged as it passes. A mission is merged whole, at its end.
    pub merge_each: bool,
}

/// The folder that a worker is to get.
#[derive(Default)]
pub(crate) struct Site {
    dir: PathBuf,
    tree: Option<Tree>,
    built_on: Vec<SubjectId>,
    follows: Vec<String>,
    survey: Option<Survey>,
}

impl Project {
    /// Starts a task that is ready, and returns once its agent runs.
    pub fn start_task(&self, task: &str, options: &StartOptions) -> Result<WorkerSummary> {
        self.coordinator_only()?;
        let task = self.resolve(task, "task")?;
        self.block_on(None, self.keep_vigil(task.id.run(), Reach::Everything))?;
        let mut task = self.store.task(task.key)?;
        if let Some(dir) = &options.cwd {
            task.spec.dir = self.folder(dir)?;
        }
        let starter = Starter {
            config: &self.config()?,
            agent: options.agent.as_deref(),
            host: options.placement.host()?,
            target: None,
            merge_each: false,
        };
        self.begin(&task, &starter)?;
        self.await_start(task.key)
    }

    /// Starts a worker that is no part of the run's plan, and returns once its agent runs. By
    /// default it is named `w1`, `w2` and so on.
    pub fn start_worker(
        &self,
        name: Option<Name>,
        text: &Text,
        options: &WorkOptions,
        placement: Placement,
    ) -> Result<WorkerSummary> {
        self.coordinator_only()?;
        let config = self.config()?;
        let spec = self.new_spec(&config, options)?;
        config.agent(spec.agent.as_deref())?;
        if spec.worktree {
            checkout_of(&spec.dir)?.head()?;
        }
        let starter = Starter {
            config: &config,
            agent: None,
            host: placement.host()?,
            target: None,
            merge_each: false,
        };
        let task = self.store.write(|change| {
            let run = self.current_or_first_run(change)?.name;
            let id = match name {
                Some(name) => Id::new(run, name),
                None => next_worker_id(change, &run)?,
            };
            create::add(change, id, Scope::All, &[], spec, text)
        })?;
        let started = self
            .begin(&task, &starter)
            .and_then(|()| self.await_start(task.key));
        if started.is_err() && self.store.task(task.key)?.worker.is_none() {
            self.block_on(
                None,
                self.at_rest(task.key, "remove", async |task| {
                    let _ = fs::remove_dir_all(self.home.logs(&task.id).dir());
                    self.store.write(|change| Ok(change.remove(task.key)?))
                }),
            )?;
        }
        started
    }

    /// Records the start and hands the task to a supervisor. Of two callers, one wins.
    pub(crate) fn begin(&self, task: &Task, starter: &Starter<'_>) -> Result<()> {
        self.store.read(|view| require_ready(view, task))?;
        let seat = self.store.read(|view| task.free_seat(view))?;
        let seated = seat.and_then(|seat| seat.agent.as_deref());
        let agent = task.spec.agent.as_deref().or(seated).or(starter.agent);
        let agent = (!task.spec.is_agentless()).then(|| starter.config.agent(agent));
        let agent = agent.transpose()?;
        let site = self.site(task, starter.target.as_ref());
        let (dir, attempt) = (task.spec.dir.clone(), task.progress.attempt);
        self.store.update(task.key, |task, change| {
            // If another caller was quicker, that explains whatever is wrong with the site.
            require_ready(change, task)?;
            if task.progress.attempt != attempt {
                return Err(task.refuse("start"));
            }
            let site = site?;
            site.built_on
                .iter()
                .try_for_each(|&key| mark_built_on(change, key))?;
            let earlier = task.worker.take();
            let port = ports::free_block(change, earlier.as_ref().map(|worker| worker.port))?;
            let earlier = earlier.map(|worker| worker.life).unwrap_or_default();
            task.worker = Some(Worker {
                seat: seat.map(|seat| seat.subject.clone()),
                host: starter.host.clone(),
                dir: site.dir,
                tree: site.tree,
                port,
                merge_into: starter.target.clone().filter(|_| starter.merge_each),
                follows: site.follows,
                survey: site.survey,
                adopted: None,
                life: Life {
                    first_started: earlier.first_started.or(Some(SystemTime::now())),
                    starting: agent.is_some(),
                    yielded: false,
                    resume: false,
                    ..earlier
                },
                agent,
            });
            task.spec.dir = dir;
            task.remarks.start_error = None;
            Run::set_stuck(change, task.id.run(), None)?;
            if task.spec.step.as_ref().is_some_and(|step| step.first)
                && let Some(mut mission) = mission::record(change, task.id.run())?
            {
                mission.baselines.clear();
                mission.save(change, task.id.run())?;
            }
            let attempts = task.spec.attempts;
            store::apply(change, task, Event::Start { attempts }, "start")
        })?;
        self.wake(task.key)
    }

    /// Works out the worker's folder, without making anything that would have to be undone.
    pub(crate) fn site(&self, task: &Task, target: Option<&Target>) -> Result<Site> {
        // A later attempt keeps the folder.
        if let (Some(worker), Some(tree)) = (&task.worker, task.tree())
            && tree.worktree.exists()
        {
            let (dir, tree) = (worker.dir.clone(), Some(tree.clone()));
            return Ok(Site {
                dir,
                tree,
                ..Site::default()
            });
        }
        let dir = self.folder(&task.spec.dir)?;
        let sources = self.store.read(|view| base::sources(view, task))?;
        if !task.spec.worktree && !task.spec.is_agentless() {
            base::require_merged(task, &sources)?;
            return Ok(Site {
                dir,
                ..Site::default()
            });
        }
        // What is merged into a branch must start from that branch, wherever the user has gone.
        let pinned = target.and_then(|target| target.branch.clone());
        let tip = pinned
            .as_deref()
            .map(|branch| Ok::<_, Error>(checkout_of(&dir)?.tip(branch)?));
        let tip = tip.transpose()?.flatten();
        if task.spec.is_agentless() {
            return Ok(Site {
                dir,
                follows: base::versions(&sources),
                survey: base::survey(task, &sources, tip)?,
                ..Site::default()
            });
        }
        let checkout = checkout_of(&dir)?;
        let (start, from_branch) = match tip {
            Some(tip) => (tip, pinned),
            None => (checkout.head()?, checkout.branch()?),
        };
        let (base, built_on) = base::combine(task, &sources, &checkout, start)?;
        let branch = format!("st/{}", task.id);
        let worktree = checkout.worktree(self.home.worktree(&task.id), &branch)?;
        let inner = dir.strip_prefix(checkout.root()).unwrap_or("".as_ref());
        Ok(Site {
            dir: worktree.path().join(inner).components().collect(),
            tree: Some(Tree {
                worktree,
                base,
                from_branch,
                presence: Presence::Planned,
                result: None,
                merged: None,
                litter: None,
            }),
            built_on,
            ..Site::default()
        })
    }

    fn await_start(&self, key: SubjectId) -> Result<WorkerSummary> {
        let starting = |task: &Task| {
            task.state().is_active() && task.worker.as_ref().is_some_and(|w| w.life.starting)
        };
        let task = self.block_on(None, self.until(key, |task| !starting(task)))?;
        match &task.remarks.start_error {
            Some(why) => Err(Error::StartFailed {
                id: task.id,
                why: why.clone(),
            }),
            None => self.with_warnings(&task),
        }
    }
}

/// Refuses a task whose dependencies are not all done.
pub(crate) fn require_dependencies(view: &View<'_>, task: &Task) -> Result<()> {
    let describe = |needed| {
        Ok((
            store::id_of(needed)?.name().clone(),
            store::state_of(needed)?,
        ))
    };
    let unmet = order::unmet(view, task)?;
    match unmet.iter().map(describe).collect::<Result<Vec<_>>>()? {
        needs if needs.is_empty() => Ok(()),
        needs => Err(Error::DependencyNotDone {
            id: task.id.clone(),
            needs,
        }),
    }
}

fn require_ready(view: &View<'_>, task: &Task) -> Result<()> {
    match task.stage() {
        Stage::Ready => Ok(()),
        Stage::Waiting => require_dependencies(view, task).and(Err(Error::Held {
            id: task.id.clone(),
            what: task.remarks.held.clone(),
        })),
        _ => Err(task.refuse("start")),
    }
}

pub(crate) fn next_worker_id(view: &View<'_>, run: &Name) -> Result<Id> {
    let mut number = 1;
    loop {
        let id = Id::new(run.clone(), format!("w{number}").parse()?);
        if store::find(view, &id)?.is_none() {
            return Ok(id);
        }
        number += 1;
    }
}

fn mark_built_on(change: &Change<'_>, key: SubjectId) -> Result<()> {
    let mut needed = store::load_key(change, key)?;
    if let Some(result) = &mut needed.tree_mut()?.result {
        result.built_on = true;
    }
    store::save(change, &needed)
}
