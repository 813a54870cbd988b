//! Running gates and setups on another machine. A worker's own gates run in its remote home. Other work is
//! sent to a temporary one, which lasts for one verification.

use st_gates::{Gate, Stage, async_trait};
use st_graph::SubjectId;
use st_worktree::{Checkout, TreeId, WorktreeState};

use super::connection::Connection;
use super::contact::retry_until_reached;
use super::kubernetes::has_job;
use super::notes::take_response;
use super::pending::PendingRequest;
use super::pods::{self, TemporaryPod};
use super::transfer::{coordinator_name, preparation};
use super::wire::{Job, Ownership, Replica, Request};
use crate::model::{Activity, Attempt, Error, Id, Machine, Progress, Remote, Result, Task};
use crate::services::{Borrow, Caution, GateExecutor, GateOwner, GateRun, Services, Work};
use crate::sys::Digest;
use crate::sys::off_thread;
use crate::{agent, workspace};

/// How often a job is sent. A delayed earlier request can cancel it on the other machine.
const TRIES: usize = 3;

/// When this many pods have died under one verification, it goes to a person.
const MOST_LOST_PODS: u32 = 5;

fn job(
    services: &Services,
    remote: &Remote,
    replica: &Replica,
    gate: Option<String>,
    work: Option<&TreeId>,
) -> Result<Job> {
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
            let call = Connection::to(services, remote)?.call(&remote.remote_home, &request)?;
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
    Err(Connection::to(services, remote)?.failed("the process that runs the gate keeps ending"))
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
    temporary: Option<TemporaryHome<'a>>,
    /// The names of the jobs so far. A gate that is run again needs another, or it would get its last outcome.
    jobs: Vec<String>,
    /// The definitions of the commands that have run in the temporary home. A later one may need their files.
    commands: Vec<String>,
    lost_pods: u32,
}

struct TemporaryHome<'a> {
    services: &'a Services,
    remote: Remote,
    replica: Replica,
    is_set_up: bool,
    /// Unless it lies in the worker's pod, or in none.
    _pod: Option<TemporaryPod<'a>>,
}

impl Drop for TemporaryHome<'_> {
    fn drop(&mut self) {
        let (services, remote) = (self.services, &self.remote);
        if !remote.machine.has_pods() {
            // If this fails, the removal that `plan_home` recorded takes place later.
            let _ = PendingRequest::remove(remote, None).send(services);
        } else if let Some(connection) = Connection::to(services, remote)
            .ok()
            .filter(|it| !it.was_down())
        {
            // If this fails, it goes with its pod.
            let _ = connection.ask::<()>(&remote.remote_home, &Request::Remove);
        }
    }
}

#[async_trait(?Send)]
impl GateExecutor for RemoteGates<'_> {
    async fn check(&mut self, gate: &dyn Gate, caution: Caution) -> Result<GateRun> {
        let mut was_out_of_memory = false;
        loop {
            let error = match self.check_once(gate, caution).await {
                // The supervisor sees to the worker's own home.
                Err(error) if error.is_pod_lost() && self.temporary.take().is_some() => error,
                run => return run,
            };
            let is_out_of_memory = matches!(
                error,
                Error::PodLost {
                    is_out_of_memory: true,
                    ..
                }
            );
            self.lost_pods += 1;
            if self.lost_pods >= MOST_LOST_PODS || (is_out_of_memory && was_out_of_memory) {
                return Err(Error::PodRefused {
                    machine: self.host.clone(),
                    why: format!(
                        "the gate {:?} cannot finish, since {error} again",
                        gate.name()
                    ),
                });
            }
            was_out_of_memory = is_out_of_memory;
            let line = format!("the gate {:?} runs again, since {error}", gate.name());
            match self.task() {
                Some(task) => self.services.store.add_news(task, line)?,
                None => self.services.show_progress(&line),
            }
        }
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
            commands: Vec::new(),
            lost_pods: 0,
        }
    }

    /// The worker's home, if that is on this host.
    fn own(&self) -> Option<&'a Remote> {
        self.task()?
            .remote()
            .filter(|own| own.machine.name == self.host)
    }

    async fn check_once(&mut self, gate: &dyn Gate, caution: Caution) -> Result<GateRun> {
        let judged = self.task().filter(|_| gate.stage() == Stage::Model);
        let base = judged.map(workspace::judged_from).transpose()?.flatten();
        let own = self
            .own()
            .filter(|it| !it.lacks_pod() && self.work.fresh.is_none());
        let (remote, replica) = match own {
            Some(own) => (own.clone(), self.replica()?),
            None => self.temporary_home(gate.stage() == Stage::Command).await?,
        };
        let definition = gate.definition();
        let job = self.next_job(&remote, &replica, &definition)?;
        let key = self.task().map(|task| task.key);
        let mut run = run_job(
            self.services,
            key,
            &remote,
            Job {
                base,
                caution,
                ..job
            },
        )
        .await?;
        if gate.stage() == Stage::Command && !self.commands.contains(&definition) {
            self.commands.push(definition);
        }
        run.outcome.evidence = run.outcome.evidence.with("host", &*self.host);
        Ok(run)
    }

    fn next_job(&mut self, remote: &Remote, replica: &Replica, definition: &str) -> Result<Job> {
        let borrow = self
            .work
            .fresh
            .map(|it| it.borrow)
            .filter(|it| *it != Borrow::Nothing);
        let mut job = Job {
            lender: self.own().and_then(|it| it.dir.clone()).zip(borrow),
            ..job(
                self.services,
                remote,
                replica,
                Some(definition.to_owned()),
                self.work.tree,
            )?
        };
        while self.jobs.contains(&job.name) {
            job.name = Digest::default().text(&job.name).finish();
        }
        self.jobs.push(job.name.clone());
        Ok(job)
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

    /// For a command, it is set up first. In place of one whose pod has died, it runs the earlier commands again.
    async fn temporary_home(&mut self, is_for_command: bool) -> Result<(Remote, Replica)> {
        if self.temporary.is_none() {
            self.send_work().await?;
        }
        let (services, key) = (self.services, self.task().map(|task| task.key));
        let home = self.temporary.as_mut().ok_or(Error::Removed)?;
        let (remote, replica) = (home.remote.clone(), home.replica.clone());
        if is_for_command && !std::mem::replace(&mut home.is_set_up, true) {
            run_remote_setup(services, key, &remote, &replica).await?;
            for definition in self.commands.clone() {
                let job = self.next_job(&remote, &replica, &definition)?;
                run_job(services, key, &remote, job).await?;
            }
        }
        Ok((remote, replica))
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
        let machine = services.user_settings()?.machines.machine(&self.host)?;
        let machine = self
            .own()
            .map(|it| it.machine.updated(machine.clone()))
            .or(machine);
        let (remote, pod) = match machine.ok_or(Error::Removed)? {
            machine if machine.has_pods() => self.plan_in_pod(machine)?,
            machine => (self.plan_home(machine, &replica, &state.files)?, None),
        };
        let (key, task) = (
            self.task().map(|task| task.key),
            format!("{}-gates", replica.id),
        );
        let has_own_pod = pod.is_some();
        self.temporary = Some(TemporaryHome {
            services,
            remote: remote.clone(),
            replica,
            is_set_up: false,
            _pod: pod,
        });

        let label: Id = format!("gates/{}", remote.remote_home).parse()?;
        let inner = dir.strip_prefix(around.root()).unwrap_or("".as_ref());
        let prepare = async || {
            if has_own_pod {
                pods::provide(services, key, &task, &remote).await?;
            }
            let mut request = preparation(
                &services.store,
                &checkout,
                label.clone(),
                inner.into(),
                state.head.clone(),
            )?;
            request.pod = remote.machine.has_pods().then(Default::default);
            request.state = Some((state.clone(), checkout.commit_state(&state)?));
            Connection::to(services, &remote)?.prepare(&remote.remote_home, &checkout, request)
        };
        retry_until_reached(services, key, prepare).await.map(drop)
    }

    /// A verification takes no second pod while it has one. Under a quota, it could wait for that for ever.
    fn plan_in_pod(&self, machine: Machine) -> Result<(Remote, Option<TemporaryPod<'a>>)> {
        let inside = |outer: &Remote| Remote {
            shared_pod: Some(outer.pod().to_owned()),
            ..Remote::new(outer.machine.clone())
        };
        let is_there = |own: &&Remote| !own.lacks_pod() && has_job(&self.services.home, own.pod());
        if let Some(own) = self.own().filter(is_there).filter(|_| self.lost_pods == 0) {
            return Ok((inside(own), None));
        }
        // The checkouts for comparison have the same folder as the work that they are compared with.
        let name = Digest::default()
            .u32(std::process::id())
            .u32(self.lost_pods)
            .text(&self.host)
            .path(self.work.dir);
        let pod = TemporaryPod::plan(self.services, machine, name.finish())?;
        Ok((inside(&pod.remote), Some(pod)))
    }

    /// Names the temporary home, and records that it is to be removed in case this process is killed.
    fn plan_home(&self, machine: Machine, replica: &Replica, files: &TreeId) -> Result<Remote> {
        let (store, fresh) = (&self.services.store, Remote::new(machine));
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
            PendingRequest::remove(&remote, None).record_for_later(change)?;
            Ok(remote)
        })
    }
}
