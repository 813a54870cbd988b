//! The coordinator's say over a task: retry, cancel, accept, and verify again.

use st_graph::{Change, SubjectId};

use crate::error::{Error, Result};
use crate::machine::{Event, TaskState};
use crate::name::Id;
use crate::project::Project;
use crate::report::{TaskReport, TaskSummary};
use crate::start::require_dependencies;
use crate::store::{self, Scope};
use crate::task::Task;
use crate::text::Text;

impl Project {
    /// Takes a failed or cancelled task back to ready. Its next attempt is told `feedback`.
    pub fn retry_task(&self, task: &str, feedback: Option<&Text>) -> Result<TaskSummary> {
        self.coordinator_only()?;
        let key = self.resolve(task, "task")?.key;
        self.store.update(key, |task, change| {
            task.remarks.feedback = feedback.map(|text| text.as_str().to_owned());
            store::apply(change, task, Event::Retry, "retry")
        })?;
        self.store.read(|view| TaskSummary::of(view, key))
    }

    /// Cancels a task that has not ended, and stops its worker. Its files stay.
    pub fn cancel_task(&self, task: &str) -> Result<TaskSummary> {
        self.coordinator_only()?;
        let task = self.resolve(task, "task")?;
        if task.state() != TaskState::Cancelled {
            self.store.update(task.key, cancel)?;
        }
        self.halt(task.key)?;
        self.store.read(|view| TaskSummary::of(view, task.key))
    }

    /// Cancels every task and worker of the current run that has not ended, and returns them.
    pub fn cancel_run(&self) -> Result<Vec<Id>> {
        self.coordinator_only()?;
        let open: Vec<_> = TaskState::ALL
            .into_iter()
            .filter(|it| !it.has_ended())
            .collect();
        // All in one transaction, so that a `task run` cannot start the next one meanwhile.
        let tasks = self.store.write(|change| {
            let Some(run) = self.current_run(change)? else {
                return Ok(Vec::new());
            };
            let mut tasks = store::tasks(change, Scope::All, Some(&run.name), &open)?;
            for task in &mut tasks {
                cancel(task, change)?;
                store::save(change, task)?;
            }
            Ok(tasks)
        })?;
        let started = || tasks.iter().filter(|task| task.worker.is_some());
        started().try_for_each(|task| self.wake(task.key))?;
        started().try_for_each(|task| self.halt(task.key))?;
        Ok(tasks.into_iter().map(|task| task.id).collect())
    }

    /// Declares a task done whatever its gates say, and records why. A worker is stopped first.
    pub fn accept_task(&self, task: &str, reason: &Text) -> Result<TaskSummary> {
        self.coordinator_only()?;
        let task = self.resolve(task, "task")?;
        if task.state() == TaskState::Done {
            return Err(task.refuse("accept"));
        }
        self.store.read(|view| require_dependencies(view, &task))?;
        if task.state().is_active() {
            self.halt(task.key)?;
        }
        let accept = async |task: Task| {
            let result = task
                .tree()
                .map(|tree| self.deliver(&task, tree, &tree.work()?));
            let result = result.transpose()?;
            self.store.update(task.key, |task, change| {
                if result.is_some() {
                    task.tree_mut()?.result = result;
                }
                task.remarks.accepted = Some(reason.as_str().to_owned());
                store::apply(change, task, Event::Accept, "accept")
            })
        };
        self.block_on(None, self.at_rest(task.key, "accept", accept))?;
        self.store.read(|view| TaskSummary::of(view, task.key))
    }

    /// Runs a task's gates again, without the agent, and returns once they have decided or wait
    /// for somebody.
    pub fn verify_task(&self, task: &str) -> Result<TaskReport> {
        self.coordinator_only()?;
        let key = self.resolve(task, "task")?.key;
        self.store.update(key, |task, change| {
            task.require_folder()?;
            require_dependencies(change, task)?;
            // With nothing to check, this would turn a failure into a pass off the record.
            let failed = task.attempt.failure.is_some() || task.state() == TaskState::Cancelled;
            if task.spec.gates.is_empty() && failed {
                return Err(Error::NoGates(task.id.clone()));
            }
            if !task.state().is_active() {
                task.worker_mut()?.merge_into = None;
            }
            store::apply(change, task, Event::Verify, "verify")
        })?;
        self.wake(key)?;
        let decided = |task: &Task| {
            let waits = task
                .worker
                .as_ref()
                .is_some_and(|worker| worker.life.needs.is_some());
            waits || task.state() != TaskState::Verifying
        };
        let task = self.block_on(None, self.until(key, decided))?;
        self.store.read(|view| TaskReport::of(view, &task))
    }

    /// Cancels the task if it is at work, and returns once nothing of its agent is left.
    pub(crate) fn halt(&self, key: SubjectId) -> Result<()> {
        self.store
            .update(key, |task, change| match task.state().is_active() {
                true => cancel(task, change),
                false => Ok(()),
            })?;
        self.wake(key)?;
        self.block_on(
            None,
            self.at_rest(key, "stop", async |task| self.end_agent(&task)),
        )
    }

    /// Ends the processes and closes the window of the worker's latest launch.
    pub(crate) fn end_agent(&self, task: &Task) -> Result<()> {
        match task.worker.as_ref().map(|worker| worker.life.launch) {
            None | Some(0) => Ok(()),
            Some(launch) => Ok(st_agents::end_launch(
                &self.home.logs(&task.id).launch(launch),
            )?),
        }
    }
}

fn cancel(task: &mut Task, change: &Change<'_>) -> Result<()> {
    store::apply(change, task, Event::Cancel, "cancel")
}
