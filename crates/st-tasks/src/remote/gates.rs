//! Running gates and setups on another machine. A worker's own gates run in its remote home. Other work is
//! sent to a temporary one, which lasts for one verification.

use std::time::Duration;

use st_gates::{Gate, Stage, async_trait};
use st_graph::SubjectId;
use st_worktree::{Checkout, TreeId, WorktreeState};

use super::connection::Connection;
use super::contact::retry_until_reached;
use super::copy::{coordinator_name, preparation};
use super::notes::take_response;
use super::pending::PendingRequest;
use super::wire::{Job, Ownership, Replica, Request};
use crate::model::{Activity, Attempt, Error, Id, Progress, Remote, Result, Task};
use crate::services::{Borrow, Caution, GateExecutor, GateOwner, GateRun, Services, Work};
use crate::sys::Digest;
use crate::sys::off_thread;
use crate::{agent, workspace};

/// How often a job is sent. A delayed earlier request can cancel it on the other machine.
const TRIES: usize = 3;

/// A temporary home that a crash left is removed after this long.
const ABANDONED: Duration = Duration::from_secs(2 * 24 * 60 * 60);

fn job(
    services: &Services,
    remote: &Remote,
    replica: &Replica,
    gate: Option<&dyn Gate>,
    work: Option<&TreeId>,
) -> Result<Job> {
    let gate = gate.map(Gate::definition);
    Ok(Job {
        name: Digest::default()
            .u32(replica.progress.attempt)
            .u32(replica.attempt.round)
            .optional(work.map(TreeId::as_str), Digest::text)
            .optional(
                gate.as_deref().or(replica.spec.setup.as_deref()),
                Digest::text,
            )
            .finish(),
        replica: replica.clone(),
        host: remote.machine.name.clone(),
        gate,
        base: None,
        caution: Caution::Never,
        lender: None,
        models: services.user_settings()?.models,
    })
}

/// The job goes on there while the connection is down, and is joined again.
async fn run_job(
    services: &Services,
    key: Option<SubjectId>,
    remote: &Remote,
    job: Job,
) -> Result<GateRun> {
    let request = Request::Run(Box::new(job));
    for _ in 0..TRIES {
        let follow = async || {
            let call =
                Connection::to(services, &remote.machine)?.call(&remote.remote_home, &request)?;
            let (_hang_up, services, remote_home) =
                (call.hang_up(), services.clone(), remote.remote_home.clone());
            off_thread(move || {
                call.answer(|call, response| {
                    take_response(&services, key, &remote_home, call, response)
                })
            })
            .await
        };
        if let Some(outcome) = retry_until_reached(services, key, follow).await? {
            return Ok(outcome);
        }
    }
    Err(Connection::to(services, &remote.machine)?
        .failed("the process that runs the gate keeps ending"))
}

pub(super) async fn run_remote_setup(
    services: &Services,
    key: Option<SubjectId>,
    remote: &Remote,
    replica: &Replica,
) -> Result<()> {
    let Some(command) = &replica.spec.setup else {
        return Ok(());
    };
    let setup = job(services, remote, replica, None, None)?;
    agent::require_set_up(
        command,
        run_job(services, key, remote, setup).await?.outcome,
    )
}

pub(super) struct RemoteGates<'a> {
    services: &'a Services,
    host: String,
    owner: GateOwner<'a>,
    work: Work<'a>,
    temporary: Option<TemporaryHome>,
    /// The names of the jobs so far. A gate that is run again needs another, or it would get its last outcome.
    jobs: Vec<String>,
}

struct TemporaryHome {
    remote: Remote,
    replica: Replica,
    is_set_up: bool,
}

impl Drop for RemoteGates<'_> {
    fn drop(&mut self) {
        if let Some(home) = &self.temporary {
            // If this fails, the removal that `plan_home` recorded takes place later.
            let _ = PendingRequest::remove(&home.remote, None).send(self.services);
        }
    }
}

#[async_trait(?Send)]
impl GateExecutor for RemoteGates<'_> {
    async fn check(&mut self, gate: &dyn Gate, caution: Caution) -> Result<GateRun> {
        let (services, task, tree) = (self.services, self.task(), self.work.tree);
        let key = task.map(|task| task.key);
        let judged = task.filter(|_| gate.stage() == Stage::Model);
        let base = judged.map(workspace::judged_from).transpose()?.flatten();
        let own = task
            .and_then(Task::remote)
            .filter(|own| own.machine.name == self.host);
        let borrow = self.work.fresh.map(|it| it.borrow);
        let (remote, replica) = match own.filter(|_| borrow.is_none()) {
            Some(own) => (own.clone(), self.replica()?),
            None => {
                let home = self.temporary_home().await?;
                if gate.stage() == Stage::Command && !std::mem::replace(&mut home.is_set_up, true) {
                    run_remote_setup(services, key, &home.remote, &home.replica).await?;
                }
                (home.remote.clone(), home.replica.clone())
            }
        };
        let mut request = Job {
            base,
            caution,
            lender: own
                .and_then(|it| it.dir.clone())
                .zip(borrow.filter(|it| *it != Borrow::Nothing)),
            ..job(services, &remote, &replica, Some(gate), tree)?
        };
        while self.jobs.contains(&request.name) {
            request.name = Digest::default().text(&request.name).finish();
        }
        self.jobs.push(request.name.clone());
        let mut run = run_job(services, key, &remote, request).await?;
        run.outcome.evidence = run.outcome.evidence.with("host", &*self.host);
        Ok(run)
    }
}

impl<'a> RemoteGates<'a> {
    pub(super) fn new(
        services: &'a Services,
        host: &str,
        owner: GateOwner<'a>,
        work: Work<'a>,
    ) -> Self {
        Self {
            services,
            host: host.to_owned(),
            owner,
            work,
            temporary: None,
            jobs: Vec::new(),
        }
    }

    fn task(&self) -> Option<&'a Task> {
        match self.owner {
            GateOwner::Task(task) => Some(task),
            GateOwner::File { .. } => None,
        }
    }

    fn replica(&self) -> Result<Replica> {
        match self.owner {
            GateOwner::Task(task) => self.services.store.read(|view| Replica::of(view, task)),
            GateOwner::File { id, spec, .. } => Ok(Replica {
                id: id.clone(),
                spec: spec.clone(),
                progress: Progress::NEW,
                // Makes the job names unique, so that no outcome of an earlier check is reused.
                attempt: Attempt {
                    round: fastrand::u32(..),
                    ..Attempt::default()
                },
                agent: None,
                seat: None,
                in_window: false,
                activity: Activity::default(),
                text: String::new(),
                mission: None,
                ownership: Ownership::default(),
            }),
        }
    }

    async fn temporary_home(&mut self) -> Result<&mut TemporaryHome> {
        if self.temporary.is_none() {
            self.send_work().await?;
        }
        self.temporary.as_mut().ok_or(Error::Removed)
    }

    /// Makes the temporary home, with no warm folder of an earlier worker's. Work that is not a tree is taken as it is now.
    async fn send_work(&mut self) -> Result<()> {
        let (services, replica, dir) = (self.services, self.replica()?, self.work.dir);
        let (checkout, found) = (
            workspace::checkout_of(&services.home, &replica.spec)?,
            Checkout::discover(dir)?,
        );
        let _shadow = found
            .is_none()
            .then(|| workspace::pin_shadow(services, checkout.clone(), &replica.spec))
            .transpose()?;
        let around = found.as_ref().unwrap_or(&checkout);
        let state = match (self.work.tree, self.work.fresh) {
            (Some(tree), Some(fresh)) => WorktreeState::new(fresh.head.clone(), tree.clone()),
            (Some(tree), None) => WorktreeState::new(around.head()?, tree.clone()),
            (None, _) => around.state()?,
        };
        let remote = self.plan_home(&replica, &state.files)?;
        self.temporary = Some(TemporaryHome {
            remote: remote.clone(),
            replica,
            is_set_up: false,
        });

        let label: Id = format!("gates/{}", remote.remote_home).parse()?;
        let inner = dir.strip_prefix(around.root()).unwrap_or("".as_ref());
        let prepare = async || {
            let mut request = preparation(
                &services.store,
                &checkout,
                label.clone(),
                inner.into(),
                state.head.clone(),
            )?;
            request.state = Some((state.clone(), checkout.commit_state(&state)?));
            Connection::to(services, &remote.machine)?.prepare(
                &remote.remote_home,
                &checkout,
                request,
            )
        };
        retry_until_reached(services, self.task().map(|task| task.key), prepare)
            .await
            .map(drop)
    }

    /// Names the temporary home, and records that it is to be removed in case this process is killed.
    fn plan_home(&self, replica: &Replica, files: &TreeId) -> Result<Remote> {
        let (store, machine) = (
            &self.services.store,
            self.services
                .user_settings()?
                .machines
                .machine(&self.host)?,
        );
        let fresh = Remote::new(machine.ok_or(Error::Removed)?);
        // A new supervisor finds the home of the one before under this name.
        let key = self
            .task()
            .and_then(|task| task.key.to_string().parse().ok());
        let name = Digest::default()
            .text(&coordinator_name(store)?)
            .optional(key, Digest::u64)
            .u32(replica.progress.attempt)
            .u32(replica.attempt.round)
            .text(files.as_str())
            .text(&self.host);
        let known = Remote {
            remote_home: name.finish(),
            ..fresh.clone()
        };
        store.write(|change| {
            let is_being_removed = PendingRequest::remove(&known, None).is_due(change)?;
            let remote = if is_being_removed { fresh } else { known };
            PendingRequest::remove(&remote, None).record_after(change, ABANDONED)?;
            Ok(remote)
        })
    }
}
