//! The coordinator's say over a task: retry, cancel, accept, and verify again.

use st_graph::{Change, SubjectId};

use crate::error::{Error, Result};
use crate::machine::{Event, TaskState};
use crate::project::Project;
use crate::report::{TaskReport, TaskSummary};
use crate::start::require_dependencies;
use crate::store::{self};
use crate::task::{Presence, Task};
use crate::text::Text;
use crate::{base, fan};

impl Project {
    /// Takes a failed or cancelled task back to ready. Its next attempt is told `feedback`.
    pub fn retry_task(&self, task: &str, feedback: Option<&Text>) -> Result<TaskSummary> {
        self.coordinator_only()?;
        let key = self.resolve(task, "task")?.key;
        self.store.update(key, |task, change| {
            if crate::order::is_skipped(task) {
                require_dependencies(change, task)?;
            }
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

    /// Declares a task done whatever its gates say, and records why. A worker is stopped first.
    pub fn accept_task(&self, task: &str, reason: &Text) -> Result<TaskSummary> {
        self.coordinator_only()?;
        let task = self.resolve(task, "task")?;
        if task.state() == TaskState::Done {
            return Err(task.refuse("accept"));
        }
        if task.has_fanned_out() {
            return Err(Error::IsAFan(task.id));
        }
        self.store.read(|view| require_dependencies(view, &task))?;
        if task.state().is_active() {
            self.halt(task.key)?;
        }
        let accept = async |task: Task| {
            self.require_collected(&task)?;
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
            let failure = task.attempt.failure.as_ref();
            let failed =
                failure.is_some_and(|it| !it.out_of_bounds) || task.state() == TaskState::Cancelled;
            if task.spec.gates.is_empty() && failed && !task.spec.is_agentless() {
                return Err(Error::NoGates(task.id.clone()));
            }
            if !task.state().is_active() {
                task.worker_mut()?.merge_into = None;
            }
            if task.spec.is_agentless() {
                let sources = base::sources(change, task)?;
                let survey = base::survey(task, &sources, None)?;
                let follows = base::versions(&sources);
                task.attempt.stint += u32::from(follows != task.worker()?.follows);
                let worker = task.worker_mut()?;
                (worker.follows, worker.survey) = (follows, survey);
            }
            store::apply(change, task, Event::Verify, "verify")
        })?;
        self.wake(key)?;
        let decided = |task: &Task| {
            let waits = task.is_parked() || task.life().is_some_and(|life| life.needs.is_some());
            waits || task.state() != TaskState::Verifying
        };
        let task = self.block_on(None, self.until(key, decided))?;
        self.store.read(|view| TaskReport::of(view, &task))
    }

    /// Cancels the task if it is at work, and returns once nothing of its agents is left.
    pub(crate) fn halt(&self, key: SubjectId) -> Result<()> {
        self.block_on(None, self.halting(key))
    }

    pub(crate) async fn halting(&self, key: SubjectId) -> Result<()> {
        let members = self.store.update(key, |task, change| {
            match task.state().is_active() {
                true => cancel(task, change)?,
                false => fan::cancel_members(change, task)?,
            }
            fan::members(change, task)
        })?;
        self.wake_with_members(key)?;
        for key in members.iter().map(|member| member.key).chain([key]) {
            self.at_rest(key, "stop", async |task| self.end_agent(&task))
                .await?;
        }
        Ok(())
    }

    /// Ends the processes and closes the window of the worker's latest launch.
    pub(crate) fn end_agent(&self, task: &Task) -> Result<()> {
        self.release(task)?;
        match task.worker.as_ref().map(|worker| worker.life.launch) {
            None | Some(0) => Ok(()),
            Some(_) if let Some(remote) = task.remote() => match task.worker()?.tree.as_ref() {
                Some(tree) if tree.presence != Presence::Cleaned => {
                    self.stop_afar(task, remote, None)
                }
                _ => Ok(()),
            },
            Some(launch) => Ok(st_agents::end_launch(
                &self.home.logs(&task.id).launch(launch),
            )?),
        }
    }
}

fn cancel(task: &mut Task, change: &Change<'_>) -> Result<()> {
    store::apply(change, task, Event::Cancel, "cancel")?;
    fan::cancel_members(change, task)
}
