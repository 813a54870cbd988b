//! Starting workers, talking to them, and their own reports.

use std::io::Write;
use std::time::Duration;

use super::Project;
use crate::commands::{self, AskOptions, WorkOptions};
use crate::model::{Error, Name, Result, Text};
use crate::ownership::Owns;
use crate::services::{Answer, Placement};
use crate::views::{self, WorkerSummary};

impl Project {
    /// Starts a worker or a fan that is no part of the run's plan, and returns once each agent runs.
    /// By default it is named `w1`, `w2` and so on.
    pub fn start_worker(
        &self,
        name: Option<Name>,
        text: &Text,
        options: &WorkOptions,
        placement: Placement,
    ) -> Result<Vec<WorkerSummary>> {
        commands::start_worker(
            self.as_coordinator()?,
            &self.caller,
            name,
            text,
            options,
            placement,
        )
    }

    /// Adopts the tmux pane `pane`, such as `%15`, as a worker outside the plan.
    pub fn adopt(&self, pane: &str, name: Option<Name>) -> Result<WorkerSummary> {
        commands::adopt(self.as_coordinator()?, &self.caller, pane, name)
    }

    /// One worker, of any run.
    pub fn worker(&self, worker: &str) -> Result<WorkerSummary> {
        WorkerSummary::of(&self.find_worker(worker)?)
    }

    /// The current run's workers, oldest first.
    pub fn workers(&self) -> Result<Vec<WorkerSummary>> {
        self.read_run(|view, run| views::worker_summaries(view, &run.name))
    }

    /// Returns once each of `workers` has passed, failed or gone, or is paused until a person acts. A fan stands for its workers.
    pub fn wait_for_workers(
        &self,
        workers: &[String],
        timeout: Option<Duration>,
    ) -> Result<Vec<WorkerSummary>> {
        commands::wait_for_workers(&self.services, &self.caller, workers, timeout)
    }

    /// Sends a worker a message. A headless one gets it when its turn ends. One that has finished
    /// resumes its conversation, and is verified again.
    pub fn send(&self, worker: &str, text: &Text) -> Result<WorkerSummary> {
        commands::send(self.as_coordinator()?, self.find_worker(worker)?, text)
    }

    /// Stops a worker, or all of a fan, and closes its window; an adopted one is only let go. A task that had not ended is cancelled.
    pub fn stop_worker(&self, worker: &str) -> Result<WorkerSummary> {
        commands::stop_worker(self.as_coordinator()?, self.find_worker_or_fan(worker)?)
    }

    /// Shows the worker's window in the caller's terminal.
    pub fn attach(&self, worker: &str) -> Result<WorkerSummary> {
        let (services, task) = (self.as_coordinator()?, self.find_worker(worker)?);
        services.executor(&task).attach()?;
        WorkerSummary::of(&task)
    }

    /// Replaces what a worker owns, at once. `None` gives it its whole folder. A tmux pane that is
    /// no worker yet is adopted first.
    pub fn own(&self, worker: &str, owns: Option<&Owns>) -> Result<WorkerSummary> {
        let services = self.as_coordinator()?;
        let task = match self.find_worker(worker) {
            Err(Error::Unknown { .. }) if worker.starts_with('%') => {
                self.find_worker(&self.adopt(worker, None)?.id.to_string())?
            }
            task => task?,
        };
        commands::set_owns(services, task, owns)
    }

    /// Starts an agent that may only read in a worker's worktree, and gives it the diff. In a window it
    /// stays for more questions; a headless one is waited for.
    pub fn ask(
        &self,
        worker: &str,
        question: Option<&Text>,
        options: &AskOptions,
    ) -> Result<Answer> {
        commands::ask(
            self.as_coordinator()?,
            &self.caller,
            self.find_worker(worker)?,
            question,
            options,
        )
    }

    /// The last whole lines of a worker's output that fit in `bytes`, or else the end of
    /// its last line, and the screen of its window.
    pub fn output_tail(&self, worker: &str, bytes: u64) -> Result<String> {
        views::output_tail(&self.services, self.find_worker(worker)?, bytes)
    }

    /// Writes a worker's output. With `follow`, it goes on until the worker has ended; a window's
    /// new lines then come whenever its state changes.
    pub fn read_output(&self, worker: &str, follow: bool, out: &mut dyn Write) -> Result<()> {
        views::read_output(&self.services, self.find_worker(worker)?, follow, out)
    }

    /// The calling worker claims to be complete. Its gates decide whether it is.
    pub fn report_done(&self, summary: Option<&str>) -> Result<WorkerSummary> {
        commands::report_done(&self.services, &self.caller, summary)
    }

    /// As [`Project::report_done`], for a task that needs no change, and why.
    pub fn report_no_change(&self, reason: &Text, summary: Option<&str>) -> Result<WorkerSummary> {
        commands::report_no_change(&self.services, &self.caller, reason, summary)
    }

    /// The calling worker asks a person, and is paused until [`Project::answer_question`]. That costs no attempt.
    pub fn block(&self, question: &Text) -> Result<WorkerSummary> {
        commands::block(&self.services, &self.caller, question)
    }

    /// The calling worker gives up on this attempt.
    pub fn report_failure(&self, reason: &Text) -> Result<WorkerSummary> {
        commands::report_failure(&self.services, &self.caller, reason)
    }
}
