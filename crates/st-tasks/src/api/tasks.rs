//! Declaring, starting and deciding on tasks.

use std::path::Path;
use std::time::Duration;

use st_graph::SubjectId;

use super::Project;
use crate::commands::{self, StartOptions, WorkOptions};
use crate::commands::{Imported, RemovedTasks};
use crate::merge::{RevertOptions, Reverted};
use crate::model::{Name, Result, Task, TaskState, Text};
use crate::schedule::{self, Next};
use crate::services::Services;
use crate::views::{self, GateCheck, TaskReport, TaskSummary, WorkerSummary};
use crate::{control, store};

impl Project {
    /// Adds a task to the current run. It is ready once each of `deps` is done.
    pub fn create_task(
        &self,
        name: Name,
        text: &Text,
        deps: &[Name],
        options: &WorkOptions,
    ) -> Result<TaskSummary> {
        commands::create_task(
            self.as_coordinator()?,
            &self.caller,
            name,
            text,
            deps,
            options,
        )
    }

    /// As [`Self::create_task`], for a task whose worktree starts with the change of the task `from`, as far as it owns
    /// the files. It also depends on what that depends on.
    pub fn create_task_from(
        &self,
        from: &str,
        name: Name,
        text: &Text,
        deps: &[Name],
        options: &WorkOptions,
    ) -> Result<TaskSummary> {
        let (services, from) = (self.as_coordinator()?, self.find_task(from)?);
        commands::create_task_from(services, &self.caller, &from, name, text, deps, options)
    }

    /// Adds the items of a Markdown checklist, of JSON lines, or of the JSON of `gh issue list` or beads, unless the run
    /// has them already. It adds all or none, each with `options`. Errors call the source `what`.
    pub fn import_tasks(
        &self,
        source: impl std::io::Read,
        what: &str,
        options: &WorkOptions,
    ) -> Result<Imported> {
        commands::import_tasks(self.as_coordinator()?, &self.caller, source, what, options)
    }

    /// Takes tasks out of the plan, all or none, and puts their worktrees in the trash. With `force` one that is at
    /// work is stopped, and its dependents go on without it.
    pub fn remove_tasks(&self, tasks: &[String], force: bool) -> Result<RemovedTasks> {
        let services = self.as_coordinator()?;
        let tasks = tasks
            .iter()
            .map(|it| self.find_task(it))
            .collect::<Result<_>>()?;
        commands::remove_tasks(services, tasks, force)
    }

    /// Changes a task's text or options. Ownership, gates and the number of attempts apply at once, and a task that is
    /// done has to pass new gates. The rest applies from the next attempt on.
    pub fn edit_task(
        &self,
        task: &str,
        text: Option<&Text>,
        options: &WorkOptions,
    ) -> Result<TaskSummary> {
        self.edit_task_and_deps(task, text, None, options)
    }

    /// As [`Self::edit_task`], and replaces the dependencies of a task that is neither at work nor done. What it has
    /// changed so far moves to a new worktree, which is built on those.
    pub fn edit_task_and_deps(
        &self,
        task: &str,
        text: Option<&Text>,
        deps: Option<&[Name]>,
        options: &WorkOptions,
    ) -> Result<TaskSummary> {
        let (services, key) = (self.as_coordinator()?, self.find_task(task)?.key);
        commands::edit_task(services, &self.caller, key, text, deps, options)?;
        self.summary(key)
    }

    /// The current run's tasks, oldest first: all of them, or those in one state.
    pub fn tasks(&self, state: Option<TaskState>) -> Result<Vec<TaskSummary>> {
        self.read_run(|view, run| views::task_summaries(view, &run.name, state))
    }

    /// Everything on record about a task.
    pub fn task(&self, task: &str) -> Result<TaskReport> {
        let key = self.find_task(task)?.key;
        self.read(|view| {
            TaskReport::of(view, &self.services.registry, &store::load_key(view, key)?)
        })
    }

    /// Starts a task that is ready, and returns its workers once their agents run. Only a fan has
    /// several.
    pub fn start_task(&self, task: &str, options: &StartOptions) -> Result<Vec<WorkerSummary>> {
        commands::start_ready(
            self.as_coordinator()?,
            &self.caller,
            self.find_task(task)?,
            options,
        )
    }

    /// Returns as soon as a task of the current run can start, or none ever will unaided.
    pub fn wait_for_task(&self, timeout: Option<Duration>) -> Result<Next> {
        match self.current_run()? {
            Some(run) => schedule::wait_for_task(&self.services, &run.name, timeout),
            None => Ok(Next::AllDone),
        }
    }

    /// Takes a failed or cancelled task back to ready. Its next attempt is told `feedback`, and starts with the
    /// latest of the user's branch and setup. A task that waits for its agent's limit or login tries again at once.
    pub fn retry_task(&self, task: &str, feedback: Option<&Text>) -> Result<TaskSummary> {
        self.change_task(task, |services, task| {
            commands::retry_tasks(services, vec![task], feedback)
        })
    }

    /// As [`Self::retry_task`] for all of `tasks` or none, and with `failed` for each failed task of the current run too.
    pub fn retry_tasks(
        &self,
        tasks: &[String],
        failed: bool,
        feedback: Option<&Text>,
    ) -> Result<Vec<TaskSummary>> {
        let services = self.as_coordinator()?;
        let mut tasks = tasks
            .iter()
            .map(|it| self.find_task(it))
            .collect::<Result<Vec<_>>>()?;
        if failed {
            let mut all =
                self.caller
                    .run_tasks(services, store::Scope::Plan, &[TaskState::Failed])?;
            all.retain(|it| tasks.iter().all(|named| named.key != it.key));
            tasks.extend(all);
        }
        commands::retry_tasks(services, tasks.clone(), feedback)?;
        tasks.iter().map(|it| self.summary(it.key)).collect()
    }

    /// Takes the merged work of `tasks` out of its branch again, if the result passes the project's gates. They are
    /// then cancelled, and their worktrees in the trash. There is a result for each branch.
    pub fn revert_tasks(&self, tasks: &[String], options: &RevertOptions) -> Result<Vec<Reverted>> {
        let services = self.as_coordinator()?;
        let tasks = tasks
            .iter()
            .map(|it| self.find_task(it))
            .collect::<Result<_>>()?;
        commands::revert_tasks(services, tasks, options)
    }

    /// Cancels a task that has not ended, and stops its worker. Its files stay.
    pub fn cancel_task(&self, task: &str) -> Result<TaskSummary> {
        self.change_task(task, commands::cancel_task)
    }

    /// Declares a task done whatever its gates say, and records why. A worker is stopped first.
    pub fn accept_task(&self, task: &str, reason: &Text) -> Result<TaskSummary> {
        self.change_task(task, |services, task| {
            control::accept(services, task, reason)
        })
    }

    /// Runs a task's gates again, without the agent, and returns once they have decided or wait
    /// for somebody.
    pub fn verify_task(&self, task: &str) -> Result<TaskReport> {
        let task = commands::verify_task(self.as_coordinator()?, self.find_task(task)?)?;
        self.read(|view| TaskReport::of(view, &self.services.registry, &task))
    }

    /// Checks a file's gates against the caller's folder, with no task. Nobody is asked, so a human
    /// gate is pending.
    pub fn check_gates(&self, file: &Path) -> Result<GateCheck> {
        commands::check_gates(&self.services, &self.caller, file)
    }

    fn change_task(
        &self,
        task: &str,
        change: impl FnOnce(&Services, Task) -> Result<()>,
    ) -> Result<TaskSummary> {
        let (services, task) = (self.as_coordinator()?, self.find_task(task)?);
        let key = task.key;
        change(services, task).and_then(|()| self.summary(key))
    }

    fn summary(&self, key: SubjectId) -> Result<TaskSummary> {
        self.read(|view| TaskSummary::of(view, key))
    }
}
