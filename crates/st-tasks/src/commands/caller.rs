//! Who is calling from where, and which run and task a name means there.

use std::path::{Path, PathBuf};

use st_graph::{Change, View};
use st_worktree::Checkout;

use crate::config::{Config, PROJECT_FILE};
use crate::control;
use crate::model::{Error, Id, Name, Receipt, Result, Task, TaskState};
use crate::services::{Environment, Services};
use crate::store::{self, ProjectFacts, Run, RunRecord, Scope, Store, runs};
use crate::sys::existing_folder_from;

/// The person or the worker that gave a command.
#[derive(Debug)]
pub(crate) struct Caller {
    cwd: PathBuf,
    pub place: Place,
    /// The run that it named, instead of the project's current one.
    pub run: Option<Name>,
    /// The worker that is calling, if one is.
    pub worker: Option<Id>,
    /// It is an agent that only reads the worker's change.
    is_reader: bool,
    /// Set if the command is run for a worker on another machine.
    pub receipt: Option<Receipt>,
}

/// The project that a folder lies in.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    /// The same from every checkout of a repository.
    pub key: PathBuf,
    /// The top of the checkout or folder.
    pub root: PathBuf,
}

impl Place {
    fn of(dir: &Path, view: &View<'_>) -> Result<Self> {
        if let Some(checkout) = Checkout::discover(dir)? {
            let (key, root) = (checkout.common_dir().into(), checkout.root().into());
            return Ok(Self { key, root });
        }
        let mut root = dir;
        for above in dir.ancestors() {
            if above.join(PROJECT_FILE).is_file() || runs::is_project(view, above)? {
                root = above;
                break;
            }
        }
        Ok(Self {
            key: root.into(),
            root: root.into(),
        })
    }
}

fn by_pane(view: &View<'_>, pane: &str) -> Result<Task> {
    let here = st_agents::Tmux::current();
    for subject in store::list(view, Scope::All, None, &TaskState::ALL)?
        .iter()
        .rev()
    {
        let task = store::load(view, subject)?;
        let its = task
            .worker
            .as_ref()
            .and_then(|worker| worker.activity.pane.as_ref());
        let on_this_server = |socket| {
            here.as_ref()
                .is_none_or(|tmux| tmux.socket() == Some(socket))
        };
        if its.is_some_and(|its| its.id() == pane && on_this_server(its.socket()) && its.is_ours())
        {
            return Ok(task);
        }
    }
    Err(store::unknown("worker", pane, &[]))
}

impl Caller {
    pub(crate) fn new(view: &View<'_>, environment: Environment) -> Result<Self> {
        let worker = match environment.worker {
            Some(id) => store::find(view, &id)?.map(|_| id),
            None => None,
        };
        Ok(Self {
            place: Place::of(&environment.cwd, view)?,
            cwd: environment.cwd,
            run: environment.run,
            worker,
            is_reader: environment.reader,
            receipt: environment.receipt,
        })
    }

    /// An existing folder, given from the caller's.
    pub(crate) fn folder(&self, dir: &Path) -> Result<PathBuf> {
        existing_folder_from(&self.cwd, dir)
    }

    /// Refuses a worker, which must not change its own task or gates, nor anybody else's.
    pub(crate) fn coordinator_only(&self) -> Result<()> {
        self.worker
            .clone()
            .map_or(Ok(()), |id| Err(Error::InsideWorker(id)))
    }

    /// Keeps an agent that `worker ask` started from speaking for the worker.
    pub(crate) fn refuse_reader(&self) -> Result<()> {
        if self.is_reader {
            Err(Error::InsideReader)
        } else {
            Ok(())
        }
    }

    /// Identifies the project that the caller means: that of the run it names, else its own.
    pub(crate) fn key(&self, view: &View<'_>) -> Result<PathBuf> {
        Ok(match &self.run {
            Some(run) => Run::named(view, run)?.record.project,
            None => self.place.key.clone(),
        })
    }

    /// The settings for the current run. They never come from a worker's tree.
    pub(crate) fn config(&self, services: &Services) -> Result<Config> {
        let elsewhere = services.store.read(|view| match self.current_run(view) {
            Err(Error::Unknown { .. }) => Ok(None),
            run => run,
        })?;
        let in_worktree = self.place.root.starts_with(services.home.worktrees());
        let elsewhere = elsewhere.filter(|run| in_worktree || run.record.project != self.place.key);
        let root = elsewhere
            .as_ref()
            .map_or(&self.place.root, |run| &run.record.root);
        Config::load(root, &services.config_file)
    }

    /// The task that `reference` means. `what` is "task" or "worker", for the error message.
    pub(crate) fn resolve(
        &self,
        services: &Services,
        reference: &str,
        what: &'static str,
    ) -> Result<Task> {
        let task = services.store.read(|view| {
            if reference.starts_with('%') {
                return by_pane(view, reference);
            }
            let id = match (reference.contains('/'), self.current_run(view)?) {
                (true, _) => reference.parse()?,
                (false, Some(run)) => Id::new(run.name, reference.parse()?),
                (false, None) => return Err(store::unknown(what, reference, &[])),
            };
            match store::find(view, &id)? {
                Some(subject) => store::load(view, &subject),
                None => {
                    let known = store::list(view, Scope::All, Some(id.run()), &TaskState::ALL)?;
                    Err(store::unknown(what, reference, &known))
                }
            }
        })?;
        // It may belong to another run than the one that was recovered on opening.
        control::ensure_supervisor(services, task.key)?;
        Ok(task)
    }

    /// As [`Self::resolve`], for a task that has a worker.
    pub(crate) fn resolve_worker(&self, services: &Services, reference: &str) -> Result<Task> {
        let task = self.resolve(services, reference, "worker")?;
        if task.has_fanned_out() {
            return Err(Error::IsAFan(task.id));
        }
        task.worker()?.agent()?;
        Ok(task)
    }

    /// The run that the caller named, else the project's current one, if it has any.
    pub(crate) fn current_run(&self, view: &View<'_>) -> Result<Option<Run>> {
        let name = match &self.run {
            Some(name) => Some(name.clone()),
            None => runs::current_of(view, &self.place.key)?,
        };
        name.map(|name| Run::named(view, &name)).transpose()
    }

    /// The current run's tasks in any of `states`.
    pub(crate) fn run_tasks(
        &self,
        services: &Services,
        scope: Scope,
        states: &[TaskState],
    ) -> Result<Vec<Task>> {
        services.store.read(|view| match self.current_run(view)? {
            Some(run) => store::tasks(view, scope, Some(&run.name), states),
            None => Ok(Vec::new()),
        })
    }

    /// The current run. A project's first task or worker opens one.
    pub(crate) fn current_or_first_run(&self, change: &Change<'_>) -> Result<Run> {
        match self.current_run(change) {
            Ok(Some(run)) => Ok(run),
            Ok(None) | Err(Error::Unknown { .. })
                if !runs::is_project(change, &self.place.key)? =>
            {
                self.open_run(change, self.run.clone())
            }
            Ok(None) => self.open_run(change, None),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn open_run(&self, change: &Change<'_>, name: Option<Name>) -> Result<Run> {
        let folder = self.place.root.file_name().unwrap_or_default();
        let name = name.map_or_else(|| runs::free_name(change, &folder.to_string_lossy()), Ok)?;
        self.add_run(change, name, true)
    }

    pub(crate) fn add_run(&self, change: &Change<'_>, name: Name, current: bool) -> Result<Run> {
        if change.find(&format!("run/{name}"))?.is_some() {
            return Err(Error::RunTaken(name));
        }
        let run = Run {
            key: change.create(&format!("run/{name}"), "", &[])?,
            name,
            record: RunRecord {
                project: self.place.key.clone(),
                root: self.folder(&self.place.root)?,
                target: None,
                targets: Vec::new(),
                since: change.log_position()?,
                ..RunRecord::default()
            },
        };
        run.save(change)?;
        if current {
            runs::set_current(change, &self.place.key, Some(&run.name))?;
        }
        Ok(run)
    }

    /// The facts of the caller's project.
    pub(crate) fn facts(&self, store: &Store) -> Result<ProjectFacts> {
        Ok(ProjectFacts::of_project(
            store,
            store.read(|view| self.key(view))?,
        ))
    }
}
