//! The process that sees one task through. It only ever does what the task's stored stage calls
//! for, so a new supervisor carries on from wherever a killed one stopped.

mod adopted;
mod agentless;
mod git_sync;
mod launch;
mod listen;
mod pause;
mod pending;
mod pods;
mod reminder;
mod verdict;
mod work;

use std::future::Future;
use std::ops::ControlFlow;
use std::time::SystemTime;

use st_graph::{Change, SubjectId, View};
use tracing::debug;

use self::agentless::StepFolder;
use self::git_sync::keep_git_in_sync;
use self::listen::AgentListener;
use crate::model::{Failure, Id, Result, Stage, Task, TaskKind};
use crate::services::{self, ProcessKind, Services};
use crate::sys::{FileLock, FileWatch, Listener, Topic};
use crate::{control, fan, merge, mission, schedule, store};

/// Runs a task's agent, gates and retries until the task ends. The standard input is the task's lock.
pub(crate) fn supervise_task(mut services: Services, id: &Id) -> Result<()> {
    services::leave_session();
    let lock = FileLock::inherited()?;
    let _span = tracing::debug_span!("supervisor", task = %id).entered();
    services.process = ProcessKind::Supervisor;
    let Some(subject) = services.store.read(|view| store::find(view, id))? else {
        return Ok(());
    };
    services.store.notifier.own = Some(subject.id);
    let listener = services.store.notifier.listen(Topic::Task(subject.id))?;
    let supervised = Supervised {
        services: &services,
        key: subject.id,
        listener,
    };
    let supervisor = Supervisor {
        supervised,
        agent: None,
        scratch: None,
        files: FileWatch::default(),
    };
    let deadline = async {
        if mission::enforce_deadline(&services, id.run()).await? {
            mission::finish_in_background(&services, id.run())?;
        }
        std::future::pending().await
    };
    let intent = control::take_over(&services, subject.id)?;
    let ended = services.block_on(None, async {
        tokio::select! {
            biased;
            failed = deadline => failed,
            ended = supervisor.run() => ended,
        }
    });
    if let Err(error) = ended.and_then(|()| control::finish_supervision(&services, subject.id)) {
        intent.keep();
        return Err(error);
    }
    drop((intent, lock));
    control::ensure_supervisor(&services, subject.id)
}

struct Supervisor<'p> {
    supervised: Supervised<'p>,
    agent: Option<AgentListener>,
    scratch: Option<StepFolder>,
    files: FileWatch,
}

impl Supervisor<'_> {
    async fn run(mut self) -> Result<()> {
        let task = self.supervised.task()?;
        match task.spec.kind() {
            TaskKind::Fan(_) => {
                return Box::pin(fan::supervise_fan(self.supervised.services, task.key)).await;
            }
            TaskKind::FanMember => control::ensure_fan_supervisor(self.supervised.services, &task)?,
            TaskKind::Agent | TaskKind::Agentless | TaskKind::Loop => {}
        }
        merge::leave_queue(self.supervised.services, &task)?;
        self.pick_up(&task)?;
        loop {
            let task = self.supervised.task()?;
            match self.step(&task).await {
                Ok(ControlFlow::Continue(())) => {}
                Ok(ControlFlow::Break(())) => return Ok(()),
                Err(error) if error.is_about_a_pod() => self.recover(&task, &error)?,
                Err(error) => return Err(error),
            }
        }
    }

    /// Does what the task calls for now, and breaks once it has ended.
    async fn step(&mut self, task: &Task) -> Result<ControlFlow<()>> {
        let services = self.supervised.services;
        let backoff = task.attempt.not_before.filter(|_| task.state().is_active());
        let adopted = task.worker.as_ref().and_then(|it| it.adopted.clone());
        if let Some(reason) = &task.remarks.accepting {
            self.stop_agent(task)?;
            control::accept_stopped(services, task, reason)?;
        } else if let Some(pause) = task.pause() {
            Box::pin(self.sit_out(task, pause)).await?;
        } else if let Some(left) =
            backoff.and_then(|end| end.duration_since(SystemTime::now()).ok())
        {
            let wait = tokio::time::sleep(left);
            self.supervised.unless_moved_on(task, wait).await?;
        } else if let (Stage::Due | Stage::Working, Some(adopted)) = (task.stage(), adopted) {
            self.follow_adopted(task, adopted).await?;
        } else {
            debug!(stage = ?task.stage(), attempt = task.progress.attempt, "next step");
            match task.stage() {
                // These futures are large. Boxed, they take no memory while the agent works.
                Stage::Preparing => Box::pin(self.prepare(task)).await?,
                Stage::Due | Stage::Working if task.is_looping() => {
                    self.release_pod(task)?;
                    let rounds = Box::pin(schedule::drive_rounds(services, task));
                    (self.supervised.unless_moved_on(task, rounds).await?).transpose()?;
                }
                Stage::Due => Box::pin(self.launch(task)).await?,
                Stage::Working => tokio::select! {
                    biased;
                    followed = self.follow_agent(task) => followed?,
                    never = keep_git_in_sync(task) => match never {},
                },
                Stage::Verifying => Box::pin(self.verify(task)).await?,
                _ => {
                    control::clean_up_after(services, task, || self.stop_agent(task))?;
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// The supervisor's access to its task's record, which commands may change at any time.
struct Supervised<'p> {
    services: &'p Services,
    key: SubjectId,
    listener: Listener,
}

impl Supervised<'_> {
    fn task(&self) -> Result<Task> {
        self.services.store.task(self.key)
    }

    /// Makes a change that follows from `seen`, unless a command has moved the task on since.
    fn advance(
        &self,
        seen: &Task,
        edit: impl FnOnce(&mut Task, &Change<'_>) -> Result<()>,
    ) -> Result<()> {
        self.services.store.update(self.key, |task, change| {
            if task.position() == seen.position() {
                edit(task, change)
            } else {
                Ok(())
            }
        })
    }

    /// Drops the oldest messages, which the agent has taken.
    fn forget_messages(&self, count: usize) -> Result<()> {
        self.services.store.update(self.key, |task, _| {
            let activity = &mut task.worker_mut()?.activity;
            activity
                .messages
                .drain(..count.min(activity.messages.len()));
            activity.messages_taken += count as u32;
            activity.needs = None;
            Ok(())
        })
    }

    /// Sleeps until `reached` holds after some change of the graph, or the task moves on from `seen`.
    async fn until(
        &self,
        seen: &Task,
        mut reached: impl FnMut(&View<'_>, &Task) -> Result<bool>,
    ) -> Result<()> {
        let store = &self.services.store;
        let listener = store.notifier.listen(Topic::Everything)?;
        while !store.read(|view| {
            let now = store::load_key(view, self.key)?;
            Ok(now.position() != seen.position() || reached(view, &now)?)
        })? {
            listener.notified().await;
        }
        Ok(())
    }

    /// Adds what the attempt has left, if a next one could be compared with it. A script may wait for
    /// something outside its files, and so may a step with no agent.
    fn with_files(&self, failure: Failure) -> Result<Failure> {
        let task = self.task()?;
        let (worker, progress) = (task.worker()?, task.progress);
        let is_compared = progress.attempt < progress.last_attempt
            && !failure.vanished
            && worker.agent.is_some()
            && !worker.runs_script();
        if !is_compared
            || !self
                .services
                .executor(&task)
                .is_collected()
                .unwrap_or(false)
        {
            return Ok(failure);
        }
        Ok(Failure {
            files: crate::workspace::files_digest(&task),
            ..failure
        })
    }

    fn fail(&self, seen: &Task, failure: Failure) -> Result<()> {
        let failure = self.with_files(failure)?;
        self.advance(seen, |task, change| {
            store::fail_attempt(change, task, failure)
        })
    }

    /// Does `work`, but drops it as soon as a command moves the task on from `seen`.
    async fn unless_moved_on<T>(
        &self,
        seen: &Task,
        work: impl Future<Output = T>,
    ) -> Result<Option<T>> {
        let moved_on = async {
            while self.task()?.position() == seen.position() {
                self.listener.notified().await;
            }
            Ok(None)
        };
        tokio::select! {
            biased;
            moved_on = moved_on => moved_on,
            value = work => Ok(Some(value)),
        }
    }
}
