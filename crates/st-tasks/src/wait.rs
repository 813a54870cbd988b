//! Waiting for a task that can start, or for workers to end.

use std::ops::ControlFlow;
use std::time::Duration;

use st_graph::{SubjectId, View};

use crate::error::{Error, Result};
use crate::machine::TaskState;
use crate::name::Name;
use crate::project::Project;
use crate::report::{TaskSummary, WorkerSummary};
use crate::store::{self, Scope};
use crate::task::Task;
use crate::vigil::Reach;
use crate::watch::Watch;

/// What a coordinator can do next.
#[derive(Debug)]
#[non_exhaustive]
pub enum Next {
    /// This task can start.
    Start(Name),
    /// Every task is done.
    AllDone,
    /// Nothing runs, and these failed or cancelled tasks hold back the rest.
    HeldBack(Vec<TaskSummary>),
    /// Nothing runs, and no task can start until the caller mends these.
    Blocked(Vec<Error>),
}

impl Project {
    /// Returns as soon as a task of the current run can start, or none ever will unaided.
    pub fn wait_for_task(&self, timeout: Option<Duration>) -> Result<Next> {
        let Some(run) = self.store.read(|view| self.current_run(view))? else {
            return Ok(Next::AllDone);
        };
        self.block_on(timeout, async {
            let mut watch = Watch::new(self)?;
            loop {
                let vigil = self.keep_vigil(&run.name, Reach::Everything).await?;
                let (ready, mut active, lost) = self.store.read(|view| {
                    let list = |states| store::list(view, Scope::Plan, Some(&run.name), states);
                    Ok((
                        list(&[TaskState::Ready])?,
                        store::tasks(view, Scope::Plan, Some(&run.name), &TaskState::ACTIVE)?,
                        lost(view, &run.name)?,
                    ))
                })?;
                let picks = active.extract_if(.., |task| task.awaits_pick());
                let mut blocked = Vec::from_iter(picks.map(|fan| Error::NotPicked(fan.id)));
                for subject in ready {
                    let task = self.store.task(subject.id)?;
                    if self.store.read(|view| task.free_seat(view)).is_err() {
                        continue;
                    }
                    match self.site(&task, None) {
                        Err(
                            error @ (Error::DependencyNotMerged { .. }
                            | Error::DependencyNotCommitted { .. }
                            | Error::DependencyConflict { .. }),
                        ) => blocked.push(error),
                        // Any other obstacle is for the start to explain.
                        _ => return Ok(Next::Start(task.id.name().clone())),
                    }
                }
                let idle = active.is_empty() && vigil.awaited.is_empty();
                match (idle, blocked.is_empty(), lost.is_empty()) {
                    (false, ..) => {
                        watch
                            .changed_or_cued(active.iter().map(|task| task.key), &vigil.cues)
                            .await?
                    }
                    (true, false, _) => return Ok(Next::Blocked(blocked)),
                    (true, true, false) => return Ok(Next::HeldBack(lost)),
                    (true, true, true) => return Ok(Next::AllDone),
                }
            }
        })
    }

    /// Calls `look` now, and again whenever something on record may have changed, until it breaks off.
    pub fn watch<T>(&self, mut look: impl FnMut() -> ControlFlow<T>) -> Result<T> {
        self.block_on(None, async {
            let mut watch = Watch::new(self)?;
            loop {
                if let ControlFlow::Break(value) = look() {
                    return Ok(value);
                }
                let active = self.run_tasks(Scope::All, &TaskState::ACTIVE)?;
                let supervised = active.iter().filter(|task| !task.awaits_pick());
                watch.changed(supervised.map(|task| task.key)).await?;
            }
        })
    }

    /// Returns once each of `workers` has passed, failed or gone. A fan stands for its workers.
    pub fn wait_for_workers(
        &self,
        workers: &[String],
        timeout: Option<Duration>,
    ) -> Result<Vec<WorkerSummary>> {
        let mut keys = Vec::new();
        for worker in workers {
            let task = self.resolve(worker, "worker")?;
            task.worker()?;
            let workers = self.store.read(|view| crate::fan::workers(view, &task))?;
            keys.extend(workers.iter().map(|task| task.key));
        }
        let tasks = self.block_on(timeout, self.until_none_is_active(&keys))?;
        tasks.iter().map(WorkerSummary::of).collect()
    }

    /// The tasks, at a moment when none of them is running or verifying.
    pub(crate) async fn until_none_is_active(&self, keys: &[SubjectId]) -> Result<Vec<Task>> {
        let mut watch = Watch::new(self)?;
        loop {
            let tasks = self.store.read(|view| {
                let tasks = keys.iter().map(|&key| store::load_key(view, key));
                tasks.collect::<Result<Vec<_>>>()
            })?;
            let active = tasks.iter().filter(|task| task.state().is_active());
            let active = Vec::from_iter(active.map(|task| task.key));
            if active.is_empty() {
                return Ok(tasks);
            }
            watch.changed(active).await?;
        }
    }
}

/// The run's failed and cancelled tasks, without the steps that were only skipped.
pub(crate) fn lost(view: &View<'_>, run: &Name) -> Result<Vec<TaskSummary>> {
    let states = [TaskState::Failed, TaskState::Cancelled];
    let mut lost = Vec::new();
    for subject in store::list(view, Scope::Plan, Some(run), &states)? {
        if crate::order::is_lost(view, &subject)? {
            lost.push(TaskSummary::at(view, &subject)?);
        }
    }
    Ok(lost)
}
