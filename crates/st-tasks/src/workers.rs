//! Talking to workers, and the reports that they make themselves. Nothing here runs an agent or a
//! gate: a report may come from inside an agent's sandbox.

use st_agents::Pane;
use st_graph::Change;

use crate::error::{Error, Result};
use crate::machine::{Event, Stage};
use crate::ports;
use crate::project::Project;
use crate::report::WorkerSummary;
use crate::start::require_dependencies;
use crate::store;
use crate::task::{Failure, Task};
use crate::text::{Text, cut};

/// A summary is stored with each change of its attempt, and shown in lists.
const REPORT_CHARS: usize = 64_000;

impl Project {
    /// Sends a worker a message. A headless one gets it when its turn ends. One that has finished
    /// resumes its conversation, and is verified again.
    pub fn send(&self, worker: &str, text: &Text) -> Result<WorkerSummary> {
        self.coordinator_only()?;
        let key = self.resolve_worker(worker)?.key;
        let summary = self.store.update(key, |task, change| {
            let worker = task.worker()?;
            if let Some(adopted) = &worker.adopted
                && (adopted.agent.is_none() || worker.life.pane.is_none())
            {
                let why = "it holds no agent that is a worker, and nothing is typed into a shell";
                return Err(Error::unreadable(
                    &format!("the pane {}", adopted.pane.id()),
                    why,
                ));
            }
            if !task.state().is_active() {
                task.require_folder()?;
                require_dependencies(change, task)?;
                let worker = task.worker_mut()?;
                worker.port = ports::free_block(change, Some(worker.port))?;
                worker.merge_into = None;
            }
            if !matches!(task.stage(), Stage::Preparing | Stage::Due | Stage::Working) {
                store::resume(change, task)?;
            }
            task.worker_mut()?
                .life
                .messages
                .push(text.as_str().to_owned());
            WorkerSummary::of(task)
        })?;
        self.wake(key)?;
        Ok(summary)
    }

    /// Stops a worker, or all of a fan, and closes its window; an adopted one is only let go. A task that had not ended is cancelled.
    pub fn stop_worker(&self, worker: &str) -> Result<WorkerSummary> {
        self.coordinator_only()?;
        let key = match self.resolve(worker, "worker")? {
            fan if fan.has_fanned_out() => fan.key,
            task => task.worker()?.agent().map(|_| task.key)?,
        };
        self.halt(key)?;
        let task = self.store.task(key)?;
        let mut summary = WorkerSummary::of(&task)?;
        for worker in self.store.read(|view| crate::fan::workers(view, &task))? {
            if let Some(remote) = worker.remote()
                && self.owes_stop(remote)?
            {
                let (name, machine) = (worker.id.name(), &remote.machine.name);
                summary.warnings.push(format!(
                    "{machine} is out of reach; the agent of {name} is ended at the next contact"
                ));
            }
        }
        Ok(summary)
    }

    /// Shows the worker's window in the caller's terminal.
    pub fn attach(&self, worker: &str) -> Result<WorkerSummary> {
        self.coordinator_only()?;
        let task = self.resolve_worker(worker)?;
        match (task.remote(), live_pane(&task)) {
            (Some(remote), _) => self.attach_afar(&task, remote)?,
            (None, Some(pane)) => pane.attach()?,
            (None, None) => return Err(Error::NoWindow(task.id)),
        }
        WorkerSummary::of(&task)
    }

    /// The calling worker claims to be complete. Its gates decide whether it is.
    pub fn report_done(&self, summary: Option<&str>) -> Result<WorkerSummary> {
        self.report(|task| {
            if let Some(summary) = summary.filter(|summary| !summary.trim().is_empty()) {
                task.attempt.summary = Some(cut(summary, REPORT_CHARS));
            }
        })
    }

    /// The calling worker gives up on this attempt.
    pub fn report_failure(&self, reason: &Text) -> Result<WorkerSummary> {
        let reason = cut(reason.as_str(), REPORT_CHARS);
        let failure = Failure::new(format!("the worker gave up: {reason}"));
        self.report(|task| task.attempt.failure = Some(failure))
    }

    fn report(&self, note: impl FnOnce(&mut Task)) -> Result<WorkerSummary> {
        self.refuse_reader()?;
        let id = self.caller.as_ref().ok_or(Error::NotAWorker)?;
        let key = self.resolve_worker(&id.to_string())?.key;
        let summary = self.store.update(key, |task, change: &Change<'_>| {
            if let Some(receipt) = &self.environment.receipt {
                receipt.take(change, key)?;
                receipt.require_current(task)?;
            }
            note(task);
            // A second report only amends the first.
            if task.stage() != Stage::Verifying {
                store::apply(change, task, Event::Reported, "report for")?;
            }
            WorkerSummary::of(task)
        })?;
        self.wake(key)?;
        Ok(summary)
    }
}

/// The worker's pane, while that is still its own.
pub(crate) fn live_pane(task: &Task) -> Option<&Pane> {
    task.worker
        .as_ref()?
        .life
        .pane
        .as_ref()
        .filter(|pane| pane.is_ours())
}
