//! The entry point: who is calling from where, and which run and task a name means there.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use etcetera::BaseStrategy;
use st_gates::github::GitHub;
use st_graph::{Subject, View};
use st_worktree::Checkout;
use tokio::sync::Notify;

use crate::config::{Config, PROJECT_FILE};
use crate::error::{Doing, Error, Result};
use crate::home::Home;
use crate::machine::TaskState;
use crate::name::{Id, Name, closest};
use crate::remote::{Greetings, Receipt};
use crate::runs;
use crate::store::{self, Scope, Store};
use crate::task::Task;

/// Everything that `st` takes from the process that it runs in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Environment {
    /// `ST_HOME`.
    pub home: PathBuf,
    /// The user's `config.toml`, which need not exist.
    pub config_file: PathBuf,
    /// Where the command was given.
    pub cwd: PathBuf,
    /// The run to act on, instead of the project's current one.
    pub run: Option<Name>,
    /// The worker that the command was given in.
    pub worker: Option<Id>,
    /// The `st` that supervisors run and workers call.
    pub program: PathBuf,
    /// The command comes from an agent that only reads the worker's change.
    pub(crate) reader: bool,
    /// The command is run for a worker on another machine.
    pub(crate) receipt: Option<Receipt>,
}

impl Environment {
    /// Reads `ST_HOME`, `ST_CONFIG`, `ST_RUN`, `ST_WORKER` and the XDG folders.
    pub fn from_process() -> Result<Self> {
        let var = |name| env::var_os(name).filter(|value| !value.is_empty());
        let text = |name| var(name).map(|value| value.to_string_lossy().into_owned());
        let xdg = || etcetera::choose_base_strategy().map_err(|e| Error::unreadable("HOME", e));
        let cwd = env::current_dir().doing("find the current folder")?;
        let home = match var("ST_HOME") {
            Some(home) => cwd.join(home),
            None => xdg()?.data_dir().join("st"),
        };
        let adopted = || {
            let pane = Home::at(&home).pane(&st_agents::Adopted::key_of_caller()?);
            Some(crate::owns::Bounds::load(&pane).ok()?.id)
        };
        let worker = text("ST_WORKER").map_or_else(adopted, |id| id.parse().ok());
        Ok(Self {
            home,
            config_file: match var("ST_CONFIG") {
                Some(file) => cwd.join(file),
                None => xdg()?.config_dir().join("st/config.toml"),
            },
            run: text("ST_RUN").map(Name::try_from).transpose()?,
            worker,
            program: env::current_exe().doing("find the st program")?,
            reader: var(crate::reader::MARK).is_some(),
            receipt: text(Receipt::VARIABLE).and_then(|it| serde_json::from_str(&it).ok()),
            cwd,
        })
    }
}

/// A project's runs, tasks and workers, as one caller sees them.
///
/// Methods that take a `task` or a `worker` as text accept `<run>/<name>`, a name in the current
/// run, or a tmux pane such as `%15`.
#[derive(Debug)]
pub struct Project {
    pub(crate) environment: Environment,
    pub(crate) home: Home,
    pub(crate) store: Store,
    pub(crate) place: Place,
    /// The worker that is calling, if one is.
    pub(crate) caller: Option<Id>,
    pub(crate) interrupt: Arc<Notify>,
    pub(crate) github: Arc<GitHub>,
    pub(crate) progress: Option<crate::progress::Listener>,
    pub(crate) greetings: Greetings,
    /// It waits for a machine that is out of reach, where a command gives up.
    pub(crate) is_supervisor: bool,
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

/// Ends a [`Project`]'s current or next wait, from any thread. Workers are not affected.
#[derive(Clone, Debug)]
pub struct Interrupter(Arc<Notify>);

impl Interrupter {
    /// Makes the wait return [`Error::Interrupted`].
    pub fn interrupt(&self) {
        self.0.notify_one();
    }
}

impl Project {
    /// Opens the project around the caller's folder, and takes up whatever a crash left undone
    /// in its current run.
    pub fn open(environment: Environment) -> Result<Self> {
        let mut project = Self::open_idle(environment)?;
        project.follow_move()?;
        match project.recover() {
            // Whoever needs the run says that it is unknown, or opens it.
            Ok(()) | Err(Error::Unknown { .. }) => Ok(project),
            Err(error) => Err(error),
        }
    }

    /// As [`Self::open`], but it starts nothing. For a quick look, as by a shell's completion.
    pub fn open_idle(environment: Environment) -> Result<Self> {
        let home = Home::open(&environment.home)?;
        let store = Store::open(&home)?;
        let (place, caller) = store.read(|view| {
            let caller = match &environment.worker {
                Some(id) => store::find(view, id)?.map(|_| id.clone()),
                None => None,
            };
            Ok((Place::of(&environment.cwd, view)?, caller))
        })?;
        let interrupt = Arc::default();
        Ok(Self {
            environment,
            home,
            store,
            place,
            caller,
            interrupt,
            github: Arc::new(GitHub::from_env()),
            progress: None,
            greetings: Greetings::default(),
            is_supervisor: false,
        })
    }

    /// The same project, for another thread.
    pub(crate) fn share(&self) -> Self {
        Self {
            environment: self.environment.clone(),
            home: self.home.clone(),
            store: self.store.clone(),
            place: self.place.clone(),
            caller: self.caller.clone(),
            interrupt: Arc::default(),
            github: self.github.clone(),
            progress: None,
            greetings: Greetings::default(),
            is_supervisor: self.is_supervisor,
        }
    }

    /// A handle for Ctrl-C.
    pub fn interrupter(&self) -> Interrupter {
        Interrupter(self.interrupt.clone())
    }

    /// Keeps a worker from moving its own goalposts, or anybody else's.
    pub(crate) fn coordinator_only(&self) -> Result<()> {
        self.caller
            .clone()
            .map_or(Ok(()), |id| Err(Error::InsideWorker(id)))
    }

    /// Keeps an agent that `worker ask` started from speaking for the worker.
    pub(crate) fn refuse_reader(&self) -> Result<()> {
        match self.environment.reader {
            true => Err(Error::InsideReader),
            false => Ok(()),
        }
    }

    /// Identifies the project that the caller means: that of the run it names, else its own.
    pub(crate) fn key(&self, view: &View<'_>) -> Result<PathBuf> {
        Ok(match &self.environment.run {
            Some(run) => runs::Run::named(view, run)?.record.project,
            None => self.place.key.clone(),
        })
    }

    /// The settings for the current run. They never come from a worker's tree.
    pub(crate) fn config(&self) -> Result<Config> {
        let elsewhere = self.store.read(|view| match self.current_run(view) {
            Err(Error::Unknown { .. }) => Ok(None),
            run => run,
        })?;
        let in_worktree = self.place.root.starts_with(self.home.worktrees());
        let elsewhere = elsewhere.filter(|run| in_worktree || run.record.project != self.place.key);
        let root = elsewhere
            .as_ref()
            .map_or(&self.place.root, |run| &run.record.root);
        Config::load(root, &self.environment.config_file)
    }

    /// An existing folder, given from the caller's.
    pub(crate) fn folder(&self, dir: &Path) -> Result<PathBuf> {
        let unusable = |why: &dyn std::fmt::Display| {
            Error::unreadable(&format!("the folder {}", dir.display()), why)
        };
        match self.environment.cwd.join(dir).canonicalize() {
            Ok(dir) if !dir.is_dir() => Err(unusable(&"it is a file")),
            Ok(dir) if dir.to_str().is_none() => Err(unusable(&"its path is not UTF-8")),
            Ok(dir) => Ok(dir),
            Err(cause) => Err(unusable(&cause)),
        }
    }

    /// The task that `reference` means. `what` is the caller's word for it.
    pub(crate) fn resolve(&self, reference: &str, what: &'static str) -> Result<Task> {
        let task = self.store.read(|view| {
            if reference.starts_with('%') {
                return by_pane(view, reference);
            }
            let id = match (reference.contains('/'), self.current_run(view)?) {
                (true, _) => reference.parse()?,
                (false, Some(run)) => Id::new(run.name, reference.parse()?),
                (false, None) => return Err(unknown(what, reference, &[])),
            };
            match store::find(view, &id)? {
                Some(subject) => store::load(view, &subject),
                None => {
                    let known = store::list(view, Scope::All, Some(id.run()), &TaskState::ALL)?;
                    Err(unknown(what, reference, &known))
                }
            }
        })?;
        // It may belong to another run than the one that was recovered on opening.
        self.ensure_supervisor(task.key)?;
        Ok(task)
    }

    /// As [`Self::resolve`], for a task that has a worker.
    pub(crate) fn resolve_worker(&self, reference: &str) -> Result<Task> {
        let task = self.resolve(reference, "worker")?;
        if task.has_fanned_out() {
            return Err(Error::IsAFan(task.id));
        }
        task.worker()?.agent()?;
        Ok(task)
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
            .and_then(|worker| worker.life.pane.as_ref());
        let on_this_server = |socket| {
            here.as_ref()
                .is_none_or(|tmux| tmux.socket() == Some(socket))
        };
        if its.is_some_and(|its| its.id() == pane && on_this_server(its.socket()) && its.is_ours())
        {
            return Ok(task);
        }
    }
    Err(unknown("worker", pane, &[]))
}

pub(crate) fn unknown(what: &'static str, name: &str, known: &[Subject]) -> Error {
    let last = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let known = known.iter().map(|subject| last(&subject.name));
    Error::Unknown {
        what,
        name: name.to_owned(),
        similar: closest(&last(name), known).filter(|similar| similar != name),
    }
}
