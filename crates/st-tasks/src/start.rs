//! Starting a task. This only checks and records the intent. The supervisor makes the worktree
//! and launches the agent, so a Ctrl-C here cannot leave either half made.

use std::cell::RefCell;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use st_agents::{Host, Tmux};
use st_graph::{Change, SubjectId, View};

use crate::config::Config;
use crate::create::{self, WorkOptions};
use crate::error::{Error, Result};
use crate::ground::Ground;
use crate::intent::Intent;
use crate::machine::{Event, Stage};
use crate::name::{Id, Name};
use crate::ports;
use crate::project::Project;
use crate::remote::{Berth, Machines, Usage};
use crate::report::WorkerSummary;
use crate::runs::Run;
use crate::site::Site;
use crate::store::{self, Scope};
use crate::task::{AgentSetup, Life, Target, Task, Worker};
use crate::text::Text;
use crate::vigil::Reach;
use crate::{fan, mission, news, order};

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
    /// Whether a machine that was asked for by name is used although its slots are taken.
    pub insists: bool,
}

impl Project {
    /// Starts a task that is ready, and returns its workers once their agents run. Only a fan has
    /// several.
    pub fn start_task(&self, task: &str, options: &StartOptions) -> Result<Vec<WorkerSummary>> {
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
            insists: true,
        };
        self.start(&task, &starter)
    }

    /// Starts a worker or a fan that is no part of the run's plan, and returns once each agent runs.
    /// By default it is named `w1`, `w2` and so on.
    pub fn start_worker(
        &self,
        name: Option<Name>,
        text: &Text,
        options: &WorkOptions,
        placement: Placement,
    ) -> Result<Vec<WorkerSummary>> {
        self.coordinator_only()?;
        let config = self.config()?;
        let spec = self.new_spec(&config, options)?;
        config
            .reaching(spec.machine.as_ref())
            .agents(spec.agent.as_deref())?;
        let named = spec.machine.iter().map(Machines::names);
        self.require_machines(
            &config,
            named
                .filter(|it| it.len() == 1 || spec.fan.is_some())
                .flatten(),
        )?;
        if spec.worktree {
            self.require_ground(&spec)?;
        }
        let starter = Starter {
            config: &config,
            agent: None,
            host: placement.host()?,
            target: None,
            merge_each: false,
            insists: true,
        };
        let (task, _intent) = self.store.write(|change| {
            let run = self.current_or_first_run(change)?.name;
            let id = match name {
                Some(name) => Id::new(run, name),
                None => next_worker_id(change, &run)?,
            };
            let task = create::add(change, id.clone(), Scope::All, &[], spec, text)?;
            Ok((task, Intent::Start(id).note(&self.home)?))
        })?;
        let started = self.start(&task, &starter);
        if started.is_err() {
            self.forget_unstarted(&task)?;
        }
        started
    }

    /// Frees the name of a worker that never ran.
    pub(crate) fn forget_unstarted(&self, task: &Task) -> Result<()> {
        if self.store.task(task.key)?.worker.is_some() {
            return Ok(());
        }
        let members = self.store.read(|view| fan::members(view, task))?;
        for key in members.iter().chain([task]).map(|task| task.key) {
            let forget = self.at_rest(key, "remove", async |task| {
                let _ = fs::remove_dir_all(self.home.logs(&task.id).dir());
                self.store.write(|change| Ok(change.remove(key)?))
            });
            self.block_on(None, forget)?;
        }
        Ok(())
    }

    fn start(&self, task: &Task, starter: &Starter<'_>) -> Result<Vec<WorkerSummary>> {
        let note = self.begin(task, starter)?;
        let mut tasks = self.store.read(|view| fan::members(view, task))?;
        tasks.extend(task.spec.fan.is_none().then(|| task.clone()));
        let (mut workers, mut failed) = (Vec::new(), Vec::new());
        for task in tasks {
            match self.await_start(task.key) {
                Err(error @ Error::StartFailed { .. }) => failed.push(error),
                worker => workers.push(worker?),
            }
        }
        let Some(first) = workers.first_mut() else {
            if let Ok(checkout) = self.checkout_of(&task.spec) {
                self.retire(&checkout);
            }
            return Err(failed.swap_remove(0));
        };
        first
            .warnings
            .extend(note.into_iter().chain(failed.iter().map(Error::to_string)));
        Ok(workers)
    }

    /// Records the start and hands the task to a supervisor. Of two callers, one wins. It gives what
    /// the user should know about the worker's folder.
    pub(crate) fn begin(&self, task: &Task, starter: &Starter<'_>) -> Result<Option<String>> {
        self.store.read(|view| require_ready(view, task))?;
        let seat = self.store.read(|view| task.free_seat(view))?;
        let seated = seat.and_then(|seat| seat.agent.as_deref());
        let agent = task.spec.agent.as_deref().or(seated).or(starter.agent);
        let has_agent = !task.spec.is_agentless() && task.spec.fan.is_none();
        let berths = self.berths(task, starter.config)?;
        let agent = has_agent
            .then(|| berths[0].config.agent(agent))
            .transpose()?;
        self.require_machines(
            starter.config,
            task.spec.hosts(&self.variables(task, &task.spec.dir)?)?,
        )?;
        let ground = self.ground(task)?;
        let windowless = berths
            .iter()
            .find(|it| it.lacks_tmux && starter.host != Host::Headless);
        let windowless =
            windowless.map(|it| format!("{} has no tmux, so its workers run headless", it.name));
        let note = ground.as_ref().and_then(Ground::note).or(windowless);
        let sites = match task.spec.fan {
            Some(_) => (self.fan_out(task, starter, &berths))
                .map(|plan| (Site::at(task.spec.dir.clone()), plan)),
            None => (self.site(task, starter.target.as_ref()))
                .map(|site| (site.at_berth(&berths[0]), Vec::new())),
        };
        let (dir, attempt) = (task.spec.dir.clone(), task.progress.attempt);
        self.store.update(task.key, |task, change| {
            // If another caller was quicker, that explains whatever is wrong with the site.
            require_ready(change, task)?;
            if task.progress.attempt != attempt {
                return Err(task.refuse("start"));
            }
            let (site, members) = sites?;
            require_slots(change, task, starter, &berths)?;
            task.spec.dir = dir;
            let mut worker = hire(change, task, agent, site, &starter.host)?;
            worker.seat = seat.map(|seat| seat.subject.clone());
            worker.merge_into = starter.target.clone().filter(|_| starter.merge_each);

            worker.picks = !members.is_empty() && starter.target.is_some();
            Run::set_stuck(change, task.id.run(), None)?;
            if task.spec.step.as_ref().is_some_and(|step| step.first)
                && let Some(mut mission) = mission::record(change, task.id.run())?
            {
                mission.baselines.clear();
                mission.save(change, task.id.run())?;
            }
            set_to_work(change, task, worker)?;
            if let Some(note) = &note {
                news::tell(change, task, note.clone())?;
            }
            fan::start(change, task, members, &starter.host)
        })?;
        self.wake_with_members(task.key)?;
        Ok(note)
    }

    fn await_start(&self, key: SubjectId) -> Result<WorkerSummary> {
        let shown = RefCell::new(None);
        let has_started = |task: &Task| {
            let life = task.life().filter(|life| {
                life.starting && life.unreachable.is_none() && task.state().is_active()
            });
            if let Some(doing) = life.and_then(|life| life.checking.as_ref())
                && shown.replace(Some(doing.clone())).as_ref() != Some(doing)
            {
                self.show_progress(&format!("{}: {doing}", task.id.name()));
            }
            life.is_none()
        };
        let task = self.block_on(None, self.until(key, has_started))?;
        match &task.remarks.start_error {
            Some(why) => Err(Error::StartFailed {
                id: task.id,
                why: why.clone(),
            }),
            None => self.with_warnings(&task),
        }
    }
}

/// A worker for the task's next attempt, which takes over the ports and the past of the one before.
pub(crate) fn hire(
    change: &Change<'_>,
    task: &mut Task,
    agent: Option<AgentSetup>,
    site: Site,
    host: &Host,
) -> Result<Worker> {
    site.mark_built_on(change)?;
    let earlier = task.worker.take();
    let port = ports::free_block(change, earlier.as_ref().map(|worker| worker.port))?;
    let earlier = earlier.map(|worker| worker.life).unwrap_or_default();
    Ok(Worker {
        dir: site.dir,
        tree: site.tree,
        port,
        remote: site.remote,
        follows: site.follows,
        survey: site.survey,
        life: Life {
            first_started: earlier.first_started.or(Some(SystemTime::now())),
            starting: agent.is_some(),
            yielded: false,
            resume: false,
            ..earlier
        },
        agent,
        ..Worker::idle(if site.headless {
            Host::Headless
        } else {
            host.clone()
        })
    })
}

fn require_slots(
    view: &View<'_>,
    task: &Task,
    starter: &Starter<'_>,
    berths: &[Berth],
) -> Result<()> {
    let wanted = task.spec.machine.as_ref();
    if wanted.is_none_or(|wanted| starter.insists && !wanted.names().is_empty()) {
        return Ok(());
    }
    let names = Vec::from_iter(berths.iter().map(|berth| berth.name.clone()));
    match Usage::of(view)?.has_room(&starter.config.fleet, &names) {
        true => Ok(()),
        false => Err(Error::NoSlot(task.id.clone())),
    }
}

pub(crate) fn set_to_work(change: &Change<'_>, task: &mut Task, worker: Worker) -> Result<()> {
    // A fan's attempts are those of its workers.
    let attempts = if task.spec.fan.is_none() {
        task.spec.attempts
    } else {
        1
    };
    task.worker = Some(worker);
    task.remarks.start_error = None;
    store::apply(change, task, Event::Start { attempts }, "start")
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
