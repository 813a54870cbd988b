//! Who is in charge of a task. A file lock says so, because the kernel frees it when its holder
//! dies, while a process id misleads in a sandbox and after a reboot.
//!
//! A command that finds a lease taken relies on the holder. So whoever lets one go looks at the
//! task once more afterwards, with [`Project::ensure_supervisor`].

use std::fs::{File, OpenOptions, TryLockError};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use st_graph::{SubjectId, View};

use crate::bell::Topic;
use crate::error::{Doing, Result};
use crate::home::make_private;
use crate::machine::TaskState;
use crate::project::Project;
use crate::store::{self, Scope};
use crate::task::Task;

/// The exclusive right to run a task's agent and gates, and to change its worktree.
#[derive(Debug)]
pub(crate) struct Lease(Option<File>);

impl Lease {
    pub(crate) fn open(path: &Path) -> Result<File> {
        OpenOptions::new()
            .append(true)
            .create(true)
            .open(path)
            .at("open", path)
    }

    pub(crate) fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = Self::open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(Some(file)))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause).at("lock", path),
        }
    }

    pub(crate) fn try_take_existing(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        file.try_lock().ok().map(|()| Self(Some(file)))
    }

    /// Blocks until it has the lease.
    pub(crate) fn take(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.lock().at("lock", path)?;
        Ok(Self(Some(file)))
    }

    /// Blocks while somebody has it alone, and then has it with any others.
    pub(crate) fn share(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.lock_shared().at("lock", path)?;
        Ok(Self(Some(file)))
    }

    /// Whether somebody has it alone. Those who ask do not mistake each other for that.
    pub(crate) fn is_held(path: &Path) -> Result<bool> {
        let file = Self::open(path)?;
        let is_held = file.try_lock_shared().is_err();
        drop(Self(Some(file)));
        Ok(is_held)
    }

    pub(crate) fn is_held_by_any(path: &Path) -> Result<bool> {
        Ok(Self::try_take(path)?.is_none())
    }

    /// The lease that a supervisor was handed as its standard input.
    pub(crate) fn inherited() -> Result<Self> {
        let input = std::io::stdin().as_fd().try_clone_to_owned();
        Ok(Self(Some(input.doing("take over the task's lock")?.into())))
    }

    /// Hands the lease to a child without a moment in which it is free.
    pub(crate) fn into_stdin(mut self) -> Stdio {
        self.0.take().map_or_else(Stdio::null, Stdio::from)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started has a copy of the file.
        if let Some(file) = &self.0 {
            let _ = file.unlock();
        }
    }
}

impl Project {
    /// Has the task's supervisor look at it, and starts one if it needs one and has none.
    pub(crate) fn wake(&self, key: SubjectId) -> Result<()> {
        // Any other process has rung with its change.
        if self.is_supervisor {
            self.store.bells.ring(Topic::Task(key));
        }
        self.ensure_supervisor(key)
    }

    /// Puts right what killed processes left, and starts a supervisor for each of the run's tasks that has lost its own.
    pub(crate) fn recover(&self) -> Result<()> {
        self.repair()?;
        let run = self.store.read(|view| self.current_run(view))?;
        run.map_or(Ok(()), |run| self.recover_run(&run.name))?;
        self.ensure_errands()
    }

    pub(crate) fn recover_run(&self, run: &crate::Name) -> Result<()> {
        let active = (self.store)
            .read(|view| store::list(view, Scope::All, Some(run), &TaskState::ACTIVE))?;
        active
            .iter()
            .try_for_each(|task| self.ensure_supervisor(task.id))
    }

    pub(crate) fn ensure_supervisor(&self, key: SubjectId) -> Result<()> {
        // One started from inside a worker would be confined by that agent's sandbox.
        if self.caller.is_some() {
            return Ok(());
        }
        let active = |view: &View<'_>| match view.get(key)? {
            Some(subject) if store::state_of(&subject)?.is_active() => Ok(Some(subject)),
            _ => Ok(None),
        };
        let in_need = || {
            self.store.read(|view| {
                let task = active(view)?.map(|it| store::load(view, &it)).transpose()?;
                Ok(task.filter(|task| !task.awaits_pick()).map(|task| task.id))
            })
        };
        let mut may_be_in_need = self.store.read(active)?.is_some();
        while may_be_in_need && let Some(lease) = Lease::try_take(&self.home.lock(key))? {
            if let Some(id) = in_need()? {
                return self.spawn_supervisor(&id, lease);
            }
            drop(lease);
            may_be_in_need = in_need()?.is_some();
        }
        Ok(())
    }

    /// This program in a `role` that outlives the caller, with nothing of a worker's environment.
    pub(crate) fn detached(&self, role: &str, argument: &str) -> Command {
        let mut command = Command::new(&self.environment.program);
        command
            .args([role, argument])
            .current_dir("/")
            .env("ST_HOME", self.home.root())
            .env("ST_CONFIG", &self.environment.config_file)
            .env_remove("ST_RUN")
            // Not unset, which would have it look for a worker in the caller's pane.
            .env("ST_WORKER", "none")
            .env_remove(crate::variables::FEEDBACK_FILE)
            .env_remove(st_agents::LAUNCH_MARK)
            .env_remove(crate::remote::Receipt::VARIABLE)
            .stdout(Stdio::null());
        command
    }

    fn spawn_supervisor(&self, id: &crate::Id, lease: Lease) -> Result<()> {
        let logs = self.home.logs(id);
        make_private(logs.dir())?;
        let errors = Lease::open(&logs.supervisor_errors())?;
        let mut command = self.detached(crate::SUPERVISOR_COMMAND, &id.to_string());
        command.stdin(lease.into_stdin()).stderr(errors);
        self.spawn_detached(command)
    }

    pub(crate) fn spawn_detached(&self, mut command: Command) -> Result<()> {
        let mut child = command.spawn().at("start", &self.environment.program)?;
        // A long `task run` would otherwise collect a zombie for each task.
        std::thread::spawn(move || child.wait());
        Ok(())
    }

    /// Runs `work` on a task that is at rest, and keeps supervisors and other commands off it
    /// meanwhile. A task that is running or verifying cannot be `action`ed.
    pub(crate) async fn at_rest<T>(
        &self,
        key: SubjectId,
        action: &'static str,
        work: impl AsyncFnOnce(Task) -> Result<T>,
    ) -> Result<T> {
        let resting = || match self.store.task(key)? {
            task if task.state().is_active() => Err(task.refuse(action)),
            task => Ok(task),
        };
        let lease = loop {
            resting()?;
            match Lease::try_take(&self.home.lock(key))? {
                Some(lease) => break lease,
                // A supervisor on its way out, or another command. Blocking on the lock instead
                // could mean waiting out a whole new attempt.
                None => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        };
        let outcome = match self
            .take_over(key)
            .and_then(|shift| Ok((shift, resting()?)))
        {
            Ok((_shift, task)) => work(task).await,
            Err(error) => Err(error),
        };
        drop(lease);
        self.ensure_supervisor(key)?;
        outcome
    }
}
