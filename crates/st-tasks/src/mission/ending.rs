//! Ending a run early, by a command or by its mission's time limit. `finally` still runs.

use std::process::Stdio;
use std::time::SystemTime;

use st_graph::Change;

use super::{Role, record};
use crate::error::Result;
use crate::machine::{Event, TaskState};
use crate::name::{Id, Name};
use crate::project::{Environment, Project};
use crate::runs::Run;
use crate::schedule::RunOptions;
use crate::start::Placement;
use crate::store::{self, Scope};
use crate::task::Task;
use crate::{news, watch};

/// Runs what is left of a run, for a process that was started with [`crate::FINISH_COMMAND`].
pub fn finish(mut environment: Environment, run: Name) -> Result<()> {
    // It fails only for the leader of a session, which is detached already.
    let _ = nix::unistd::setsid();
    environment.run = Some(run);
    let options = RunOptions {
        placement: Placement::Headless,
        ..RunOptions::default()
    };
    Project::open(environment)?.run_plan(&options, |_| {})?;
    Ok(())
}

/// The run's tasks that have not ended: its `finally` steps, and the rest.
fn open_tasks(change: &Change<'_>, run: &Name) -> Result<(Vec<Task>, Vec<Task>)> {
    let open = Vec::from_iter(TaskState::ALL.into_iter().filter(|it| !it.has_ended()));
    let tasks = store::tasks(change, Scope::All, Some(run), &open)?;
    Ok(tasks.into_iter().partition(|it| it.role() == Role::Finally))
}

impl Project {
    /// Cancels every task and worker of the current run that has not ended, and returns them.
    ///
    /// A mission's `finally` steps then run in the background. A second call cancels those too.
    pub fn cancel_run(&self) -> Result<Vec<Id>> {
        self.coordinator_only()?;
        let Some(run) = self.store.read(|view| self.current_run(view))? else {
            return Ok(Vec::new());
        };
        // All in one transaction, so that a `task run` cannot start the next one meanwhile.
        let (tasks, finally) = self.store.write(|change| {
            let (mut finally, mut tasks) = open_tasks(change, &run.name)?;
            if tasks.is_empty() {
                tasks.append(&mut finally);
            }
            store::apply_all(change, &mut tasks, Event::Cancel, "cancel")?;
            Run::set_stuck(change, &run.name, None)?;
            Ok((tasks, finally))
        })?;
        let started = || tasks.iter().filter(|task| task.worker.is_some());
        started().try_for_each(|task| self.wake(task.key))?;
        started().try_for_each(|task| self.halt(task.key))?;
        if !finally.is_empty() {
            self.finish_in_background(&run.name)?;
        }
        Ok(tasks.into_iter().map(|task| task.id).collect())
    }

    /// Completes once the mission's time is up and its work has been cancelled. Whoever waits on a
    /// mission also runs this, since no daemon would. It says whether `finally` steps are left.
    pub(crate) async fn enforce_deadline(&self, run: &Name) -> Result<bool> {
        let deadline = self.store.read(|view| record(view, run))?;
        let deadline = deadline.and_then(|mission| mission.deadline);
        let left = |at: SystemTime| at.duration_since(SystemTime::now()).unwrap_or_default();
        if deadline.map(left).is_none_or(|left| !left.is_zero()) {
            watch::after(deadline.map(left)).await;
        }
        let (tasks, finally) = self.store.write(|change| {
            let Some(mut mission) = record(change, run)?.filter(|it| it.deadline.is_some()) else {
                return Ok(Default::default());
            };
            let (finally, mut tasks) = open_tasks(change, run)?;
            for task in &tasks {
                news::tell(change, task, "the mission's time is up".to_owned())?;
            }
            store::apply_all(change, &mut tasks, Event::Cancel, "cancel")?;
            (mission.deadline, mission.timed_out) = (None, !tasks.is_empty());
            mission.save(change, run)?;
            Ok((tasks, finally))
        })?;
        let mut started = tasks.iter().filter(|task| task.worker.is_some());
        started.try_for_each(|task| self.wake(task.key))?;
        Ok(!tasks.is_empty() && !finally.is_empty())
    }

    pub(crate) fn finish_in_background(&self, run: &Name) -> Result<()> {
        let mut command = self.detached(crate::FINISH_COMMAND, run.as_str());
        command.stdin(Stdio::null()).stderr(Stdio::null());
        self.spawn_detached(command)
    }
}
