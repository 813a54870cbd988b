//! What one `st` process works with: its home, the store, the kinds of gate, and the machines on which
//! things run. No rule of the product is here.

mod environment;
mod executor;

use std::fmt;
use std::future::Future;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use st_gates::Gate;
use st_gates::github::GitHub;
use st_gates::kdl::Registry;
use tokio::sync::Notify;
use tracing::debug;

pub use self::environment::{
    AGENT_COMMAND, Environment, FINISH_COMMAND, GUARD_COMMAND, HOOK_COMMAND, MACHINE_COMMAND,
    SUPERVISOR_COMMAND,
};
pub(crate) use self::environment::{FEEDBACK_FILE, READER_MARK};
pub use self::executor::{Answer, Placement};
pub(crate) use self::executor::{
    Borrow, Caution, Executor, Executors, FolderReport, Fresh, GateExecutor, GateOwner, GateRun,
    KeptWork, OnEvent, Question, RecordLoss, Rejoined, Removal, RunningAgent, Work,
};
use crate::config::{self, UserSettings};
use crate::model::{Error, IoContext, Prices, Receipt, Result, Spec, Task};
use crate::store::{Store, budgets};
use crate::sys::{Home, after, run_to_end};

/// Why this process was started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ProcessKind {
    /// For a person, or an agent that coordinates.
    Command,
    /// For a worker, perhaps inside its sandbox. It starts no supervisor and repairs nothing.
    WorkerCommand,
    /// To see one task through. It waits for a machine that is out of reach, where a command gives up.
    Supervisor,
}

type ProgressListener = Arc<dyn Fn(&str) + Send + Sync>;

/// For functions that start processes or use several of these parts. One that needs only the store or
/// the home takes just that.
#[derive(Clone)]
pub(crate) struct Services {
    pub home: Home,
    pub store: Store,
    /// The user's `config.toml`.
    pub config_file: PathBuf,
    /// The program that supervisors run and workers call.
    pub program: PathBuf,
    pub registry: Arc<Registry>,
    pub github: Arc<GitHub>,
    pub observer: Arc<config::Observer>,
    pub executors: &'static dyn Executors,
    pub process: ProcessKind,
    pub interrupt: Arc<Notify>,
    pub progress: Option<ProgressListener>,
}

impl fmt::Debug for Services {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Services")
            .field("home", &self.home)
            .field("process", &self.process)
            .finish_non_exhaustive()
    }
}

impl Services {
    pub(crate) fn open(
        environment: &Environment,
        executors: &'static dyn Executors,
    ) -> Result<Self> {
        let home = Home::open(&environment.home)?;
        Ok(Self {
            store: Store::open(&home)?,
            home,
            config_file: environment.config_file.clone(),
            program: environment.program.clone(),
            registry: environment.registry.0.clone(),
            github: Arc::new(GitHub::from_env()),
            observer: Arc::new(config::Observer::new(&environment.config_file)),
            executors,
            process: ProcessKind::Command,
            interrupt: Arc::default(),
            progress: None,
        })
    }

    pub(crate) fn is_in_worker(&self) -> bool {
        self.process == ProcessKind::WorkerCommand
    }

    pub(crate) fn is_supervisor(&self) -> bool {
        self.process == ProcessKind::Supervisor
    }

    /// The user's config as it is now.
    pub(crate) fn user_settings(&self) -> Result<UserSettings> {
        UserSettings::load(&self.config_file)
    }

    /// The budgets that a task spends from, at today's prices.
    pub(crate) fn accounts_of(&self, task: &Task) -> Result<Vec<budgets::Account>> {
        self.store
            .read(|view| budgets::accounts(view, task, || self.prices()))
    }

    /// A config that the user has broken in the night must not stop the counting of tokens. Each command says
    /// what is wrong with it.
    pub(crate) fn prices(&self) -> Prices {
        self.user_settings().map(|it| it.prices).unwrap_or_default()
    }

    /// A task's gates, from cheap to costly.
    pub(crate) fn gates_of(&self, spec: &Spec) -> Result<Vec<Arc<dyn Gate>>> {
        config::gates_of(&self.registry, spec)
    }

    /// The machine that this task's worker runs on.
    pub(crate) fn executor<'a>(&'a self, task: &'a Task) -> Box<dyn Executor + 'a> {
        self.executors.for_worker(self, task)
    }

    pub(crate) fn show_progress(&self, line: &str) {
        if let Some(listener) = &self.progress {
            listener(line);
        }
    }

    /// Runs `work` until it ends, the time runs out or the caller interrupts.
    pub(crate) fn block_on<T>(
        &self,
        timeout: Option<Duration>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        // Otherwise each layer below would copy it onto the stack.
        let work = Box::pin(work);
        run_to_end(async {
            tokio::select! {
                biased;
                outcome = work => outcome,
                () = self.interrupt.notified() => Err(Error::Interrupted),
                () = after(timeout) => Err(Error::TimedOut),
            }
        })
    }

    /// This program in a `role` that outlives the caller, with nothing of a worker's environment.
    pub(crate) fn detached(&self, role: &str, argument: &str) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args([role, argument])
            .current_dir("/")
            .env("ST_HOME", self.home.root())
            .env("ST_CONFIG", &self.config_file)
            .env_remove("ST_RUN")
            // If it were unset, the process would look for an adopted worker in the caller's pane.
            .env("ST_WORKER", "none")
            .env_remove(FEEDBACK_FILE)
            .env_remove(st_agents::LAUNCH_MARK)
            .env_remove(Receipt::VARIABLE)
            .stdout(Stdio::null());
        for variable in st_worktree::REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        st_worktree::use_own_git_config(&mut command);
        command
    }

    pub(crate) fn spawn_detached(&self, mut command: Command) -> Result<()> {
        debug!(args = ?Vec::from_iter(command.get_args()), "start a detached process");
        let mut child = command.spawn().at("start", &self.program)?;
        // A long `task run` would otherwise collect a zombie for each task.
        std::thread::spawn(move || child.wait());
        Ok(())
    }
}

/// Leaves the terminal's session, for a process that [`Services::spawn_detached`] started.
pub(crate) fn leave_session() {
    // It fails only for the leader of a session, which is detached already.
    let _ = nix::unistd::setsid();
}
