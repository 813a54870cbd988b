//! The process that sees one task through. It only ever does what the task's stored stage calls
//! for, so a new supervisor carries on from wherever a killed one stopped.

mod adopted;
mod agentless;
mod attend;
mod launch;
mod lead;
mod park;
mod verdict;
mod wind_up;

use std::sync::Arc;
use std::time::SystemTime;

use st_graph::{Change, SubjectId};
use tokio::sync::Notify;

use self::attend::Live;
use crate::bell::Topic;
use crate::error::Result;
use crate::lease::Lease;
use crate::machine::{Progress, Stage};
use crate::name::Id;
use crate::project::{Environment, Project};
use crate::store;
use crate::task::{Failure, Task};
use crate::watch::FileWatch;

/// Runs a task's agent, gates and retries until the task ends.
///
/// This is the whole job of a process that was started with [`crate::SUPERVISOR_COMMAND`]. It
/// leaves the terminal's session, and its standard input is the lock on the task.
pub fn supervise(environment: Environment, id: &Id) -> Result<()> {
    // It fails only for the leader of a session, which is detached already.
    let _ = nix::unistd::setsid();
    let lease = Lease::inherited()?;
    let mut project = Project::open_idle(environment)?;
    project.is_supervisor = true;
    let Some(subject) = project.store.read(|view| store::find(view, id))? else {
        return Ok(());
    };
    project.store.bells.own = Some(subject.id);
    let wake = Arc::new(Notify::new());
    let listener = project
        .store
        .bells
        .listen(Topic::Task(subject.id), wake.clone())?;
    let desk = Desk {
        project: &project,
        key: subject.id,
        wake,
    };
    let supervisor = Supervisor {
        desk,
        agent: None,
        bench: None,
        files: FileWatch::default(),
    };
    let keep_time = async {
        if project.enforce_deadline(id.run()).await? {
            project.finish_in_background(id.run())?;
        }
        std::future::pending().await
    };
    let shift = project.take_over(subject.id)?;
    let ended = project.block_on(None, async {
        tokio::select! {
            biased;
            failed = keep_time => failed,
            ended = supervisor.run() => ended,
        }
    });
    if let Err(error) = ended.and_then(|()| project.leave(subject.id)) {
        shift.keep();
        return Err(error);
    }
    drop((shift, listener, lease));
    project.ensure_supervisor(subject.id)
}

struct Supervisor<'p> {
    desk: Desk<'p>,
    agent: Option<Live>,
    bench: Option<agentless::Bench>,
    files: FileWatch,
}

impl Supervisor<'_> {
    async fn run(mut self) -> Result<()> {
        let task = self.desk.task()?;
        if task.spec.fan.is_some() {
            return lead::lead(&self.desk).await;
        }
        self.desk.project.ensure_lead(&task)?;
        self.pick_up(&task)?;
        loop {
            let task = self.desk.task()?;
            let pause = task.attempt.not_before.filter(|_| task.state().is_active());
            if let Some(left) = pause.and_then(|end| end.duration_since(SystemTime::now()).ok()) {
                (self.desk.unless_overtaken(&task, tokio::time::sleep(left))).await?;
                continue;
            }
            let adopted = task.worker.as_ref().and_then(|it| it.adopted.clone());
            if let (Stage::Due | Stage::Working, Some(adopted)) = (task.stage(), adopted) {
                self.accompany(&task, adopted).await?;
                continue;
            }
            match task.stage() {
                Stage::Preparing => self.prepare(&task).await?,
                Stage::Due => self.launch(&task).await?,
                Stage::Working => self.attend(&task).await?,
                Stage::Verifying => self.verify(&task).await?,
                _ => return self.desk.project.wind_up(&task, || self.stop_agent(&task)),
            }
        }
    }
}

/// Identifies a stretch of a task's life. What was found out in one does not count in another.
#[derive(PartialEq)]
struct Moment(Progress, u32);

impl Moment {
    fn of(task: &Task) -> Self {
        Self(task.progress, task.attempt.round)
    }
}

/// The supervisor's access to its task's record, which commands may change at any time.
struct Desk<'p> {
    project: &'p Project,
    key: SubjectId,
    wake: Arc<Notify>,
}

impl Desk<'_> {
    fn task(&self) -> Result<Task> {
        self.project.store.task(self.key)
    }

    /// Makes a change that follows from `seen`, unless a command has moved the task on since.
    fn advance(
        &self,
        seen: &Task,
        edit: impl FnOnce(&mut Task, &Change<'_>) -> Result<()>,
    ) -> Result<()> {
        self.project.store.update(self.key, |task, change| {
            match Moment::of(task) == Moment::of(seen) {
                true => edit(task, change),
                false => Ok(()),
            }
        })
    }

    /// Drops the oldest messages, which the agent has taken.
    fn forget_messages(&self, count: usize) -> Result<()> {
        self.project.store.update(self.key, |task, _| {
            let life = &mut task.worker_mut()?.life;
            life.messages.drain(..count.min(life.messages.len()));
            life.handed += count as u32;
            life.needs = None;
            Ok(())
        })
    }

    fn fail(&self, seen: &Task, failure: Failure) -> Result<()> {
        self.advance(seen, |task, change| {
            store::fail_attempt(change, task, failure)
        })
    }

    /// Does `work`, but drops it as soon as a command moves the task on from `seen`.
    async fn unless_overtaken<T>(
        &self,
        seen: &Task,
        work: impl Future<Output = T>,
    ) -> Result<Option<T>> {
        let overtaken = async {
            while Moment::of(&self.task()?) == Moment::of(seen) {
                self.wake.notified().await;
            }
            Ok(None)
        };
        tokio::select! {
            biased;
            overtaken = overtaken => overtaken,
            value = work => Ok(Some(value)),
        }
    }
}
