//! The public way in. Each method checks who calls, finds what they name, and hands over to a layer below.

mod facts;
mod internal;
mod pulls;
mod reviews;
mod runs;
mod tasks;
mod workers;
mod worktrees;

use std::path::PathBuf;
use std::sync::Arc;

use st_graph::View;
use tokio::sync::Notify;

pub use self::internal::{InternalExit, finish, run_internal, supervise};
pub use self::runs::check_mission;
use crate::commands::{self, Caller};
use crate::model::{Error, Result, Task};
use crate::remote::{self, AllMachines};
use crate::services::{Environment, ProcessKind, Services};
use crate::store::Run;
use crate::sys::Finding;

/// A project's runs, tasks and workers, as one caller sees them.
///
/// Methods that take a `task` or a `worker` as text accept `<run>/<name>`, a name in the current
/// run, or a tmux pane such as `%15`.
///
/// The methods block. They may be called from inside an async runtime, whose thread they then hold up.
#[derive(Debug)]
pub struct Project {
    services: Services,
    caller: Caller,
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
        commands::follow_move(&project.services, &mut project.caller)?;
        match commands::recover(&project.services, &project.caller) {
            // Whoever needs the run says that it is unknown, or opens it.
            Ok(()) | Err(Error::Unknown { .. }) => Ok(project),
            Err(error) => Err(error),
        }
    }

    /// As [`Self::open`], but it starts nothing. For a quick look, as by a shell's completion.
    pub fn open_idle(environment: Environment) -> Result<Self> {
        let mut services = Services::open(&environment, &AllMachines)?;
        let caller = services.store.read(|view| Caller::new(view, environment))?;
        if caller.worker.is_some() {
            services.process = ProcessKind::WorkerCommand;
        }
        Ok(Self { services, caller })
    }

    /// A handle for Ctrl-C.
    pub fn interrupter(&self) -> Interrupter {
        Interrupter(self.services.interrupt.clone())
    }

    /// Has `listener` get a line, at most each second, while a snapshot or a start takes long.
    pub fn on_progress(&mut self, listener: impl Fn(&str) + Send + Sync + 'static) {
        self.services.progress = Some(Arc::new(listener));
    }

    /// Writes an `st.toml` for the kind of project that this is, unless there is one, and tries its setup and gates in a
    /// fresh worktree.
    pub fn initialize(&self) -> Result<commands::Initialized> {
        commands::initialize(self.as_coordinator()?, &self.caller)
    }

    /// Looks at the programs, the settings and the guards. It tries the write guard out.
    pub fn doctor(&self) -> Vec<Finding> {
        commands::inspect_here(&self.services, &self.caller)
    }

    /// As [`Self::doctor`], for another machine. It can take workers if all that is
    /// [`essential`](field@Finding::essential) is there.
    pub fn doctor_of(&self, machine: &str) -> Result<Vec<Finding>> {
        let services = self.as_coordinator()?;
        let config = self.caller.config(services)?;
        match config.machines.machine(machine)? {
            Some(machine) => remote::inspect_machine(services, &config, &machine),
            None => Ok(self.doctor()),
        }
    }

    /// Puts the skills, and the hook that adopted workers need, into an agent's own settings, or with
    /// `remove` takes them out. Gives the files that changed.
    pub fn set_up_agent(&self, name: &str, remove: bool) -> Result<Vec<PathBuf>> {
        commands::set_up_agent(self.as_coordinator()?, name, remove)
    }

    /// For what a worker may not do.
    fn as_coordinator(&self) -> Result<&Services> {
        self.caller.coordinator_only().map(|()| &self.services)
    }

    fn read<T>(&self, read: impl FnOnce(&View<'_>) -> Result<T>) -> Result<T> {
        self.services.store.read(read)
    }

    fn current_run(&self) -> Result<Option<Run>> {
        self.read(|view| self.caller.current_run(view))
    }

    /// What `read` makes of the current run, or the default if there is none.
    fn read_run<T: Default>(&self, read: impl FnOnce(&View<'_>, Run) -> Result<T>) -> Result<T> {
        self.read(|view| {
            self.caller
                .current_run(view)?
                .map_or_else(|| Ok(T::default()), |run| read(view, run))
        })
    }

    fn find_task(&self, task: &str) -> Result<Task> {
        self.caller.resolve(&self.services, task, "task")
    }

    /// A task that has a worker.
    fn find_worker(&self, worker: &str) -> Result<Task> {
        self.caller.resolve_worker(&self.services, worker)
    }

    fn find_worker_or_fan(&self, worker: &str) -> Result<Task> {
        self.caller.resolve(&self.services, worker, "worker")
    }
}
