//! Where a gate runs. A command runs beside the worker unless it names a `host`; all else runs here.
//! Work that is not on that machine yet is sent to a *bench*, a post that lasts for one verification.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use st_gates::{Gate, Outcome, Stage};
use st_graph::SubjectId;
use st_worktree::{Checkout, CommitId, Parcel, Scratch, TreeId};

use super::wire::{Job, Replica, Request, Terms};
use super::{Errand, LOCAL, Remote, digest};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::machine::Progress;
use crate::name::Id;
use crate::project::Project;
use crate::task::{Spec, Task};
use crate::text::headline;
use crate::verify::{Work, require_set_up};
use crate::watch::off_thread;

/// How often a job may be called off by a request that came late.
const TRIES: usize = 3;
/// A bench that a crash left is removed after this long.
const ABANDONED: Duration = Duration::from_secs(2 * 24 * 60 * 60);

impl Project {
    /// The name of the machine that a gate of this task runs on.
    pub(crate) fn host_of(&self, task: &Task, gate: &dyn Gate) -> Result<String> {
        let beside = task.remote().filter(|_| gate.stage() == Stage::Command);
        let host = gate.host(&self.variables(task, &task.spec.dir)?);
        Ok(host
            .or(beside.map(|it| it.machine.name.clone()))
            .unwrap_or_else(|| LOCAL.to_owned()))
    }

    /// Whether one of `gates` is a command that runs on this machine, and so needs the setup here.
    pub(crate) fn runs_commands_here(
        &self,
        task: &Task,
        gates: &[std::sync::Arc<dyn Gate>],
    ) -> Result<bool> {
        let commands = gates.iter().filter(|gate| gate.stage() == Stage::Command);
        let hosts = commands
            .map(|gate| self.host_of(task, &**gate))
            .collect::<Result<Vec<_>>>()?;
        Ok(hosts.iter().any(|host| host == LOCAL))
    }

    fn job(
        &self,
        remote: &Remote,
        replica: &Replica,
        gate: Option<&dyn Gate>,
        work: Option<&TreeId>,
    ) -> Result<Job> {
        let gate = gate.map(Gate::definition);
        Ok(Job {
            name: digest((replica.progress.attempt, replica.attempt.round, work, &gate)),
            replica: replica.clone(),
            host: remote.machine.name.clone(),
            gate,
            base: None,
            models: Config::user(&self.environment.config_file)?.models,
        })
    }

    /// The job goes on there while the connection is down, and is joined again.
    async fn run_job(&self, key: Option<SubjectId>, remote: &Remote, job: Job) -> Result<Outcome> {
        let request = Request::Run(Box::new(job));
        for _ in 0..TRIES {
            let follow = async || {
                let talk = self.link(&remote.machine)?.talk(&remote.post, &request)?;
                let (_line, project, post) = (talk.hang_up(), self.share(), remote.post.clone());
                off_thread(move || talk.answer(|talk, word| project.hear(key, &post, talk, word)))
                    .await
            };
            if let Some(outcome) = self.persist(key, follow).await? {
                return Ok(outcome);
            }
        }
        Err(self
            .link(&remote.machine)?
            .failed("the process that runs the gate keeps ending"))
    }

    async fn run_setup(
        &self,
        key: Option<SubjectId>,
        remote: &Remote,
        replica: &Replica,
    ) -> Result<()> {
        let Some(command) = &replica.spec.setup else {
            return Ok(());
        };
        let job = self.job(remote, replica, None, None)?;
        require_set_up(command, self.run_job(key, remote, job).await?)
    }

    pub(super) async fn set_up_post(&self, task: &Task, remote: &Remote) -> Result<()> {
        let command = headline(task.spec.setup.as_deref().unwrap_or_default());
        self.set_checking(task.key, Some(format!("setup: {command}")))?;
        let replica = self.store.read(|view| Replica::of(view, task))?;
        self.run_setup(Some(task.key), remote, &replica).await?;
        self.set_checking(task.key, None)
    }
}

/// The benches of one verification. They are removed when it is dropped.
pub(crate) struct Benches<'p> {
    project: &'p Project,
    key: Option<SubjectId>,
    replica: Replica,
    /// For each machine, the post and whether it has been set up.
    posts: HashMap<String, (Remote, bool)>,
}

impl Drop for Benches<'_> {
    fn drop(&mut self) {
        for (remote, _) in self.posts.values() {
            // It has been on record since the bench was planned.
            let _ = self.project.dispatch(&Errand::remove(remote, None));
        }
    }
}

impl<'p> Benches<'p> {
    /// For gates that belong to no task.
    pub(crate) fn alone(project: &'p Project, id: Id, spec: Spec) -> Self {
        let mut replica = Replica {
            id,
            spec,
            progress: Progress::NEW,
            attempt: Default::default(),
            agent: None,
            seat: None,
            in_window: false,
            life: Default::default(),
            text: String::new(),
            mission: None,
            terms: Terms::default(),
        };
        replica.attempt.round = fastrand::u32(..);
        Self {
            project,
            key: None,
            replica,
            posts: HashMap::new(),
        }
    }

    /// Checks the work in `dir` on `host`. Unless it is a `tree`, it is taken as it is now.
    pub(crate) async fn check(
        &mut self,
        gate: &dyn Gate,
        host: &str,
        dir: &Path,
        tree: Option<&TreeId>,
        base: Option<CommitId>,
    ) -> Result<Outcome> {
        let project = self.project;
        if !self.posts.contains_key(host) {
            self.furnish(host, dir, tree).await?;
        }
        let (remote, is_set_up) = self.posts.get_mut(host).ok_or(Error::Removed)?;
        if gate.stage() == Stage::Command && !std::mem::replace(is_set_up, true) {
            project.run_setup(self.key, remote, &self.replica).await?;
        }
        let job = project.job(remote, &self.replica, Some(gate), tree)?;
        let mut outcome = project
            .run_job(self.key, remote, Job { base, ..job })
            .await?;
        outcome.evidence = outcome.evidence.with("host", host);
        Ok(outcome)
    }

    async fn furnish(&mut self, host: &str, dir: &Path, tree: Option<&TreeId>) -> Result<()> {
        let (project, spec) = (self.project, &self.replica.spec);
        let machine = Config::user(&project.environment.config_file)?
            .fleet
            .machine(host)?;
        let (checkout, found) = (project.checkout_of(spec)?, Checkout::discover(dir)?);
        let _ground = found
            .is_none()
            .then(|| project.ground_in(checkout.clone(), spec))
            .transpose()?;
        let around = found.as_ref().unwrap_or(&checkout);
        let parcel = match tree {
            Some(tree) => Parcel::new(around.head()?, tree.clone()),
            None => around.parcel()?,
        };
        let round = (self.replica.progress.attempt, self.replica.attempt.round);
        let fresh = Remote::new(machine.ok_or(Error::Removed)?);
        // A new supervisor finds the bench of the one before under this name.
        let known = Remote {
            post: digest((project.coordinator()?, self.key, round, &parcel.files, host)),
            ..fresh.clone()
        };
        let remote = project.store.write(|change| {
            let remote = if Errand::remove(&known, None).is_due(change)? {
                fresh
            } else {
                known
            };
            Errand::remove(&remote, None)
                .record(change, ABANDONED)
                .map(|_| remote)
        })?;
        self.posts.insert(host.to_owned(), (remote.clone(), false));
        let (label, inner): (Id, PathBuf) = (
            format!("gates/{}", remote.post).parse()?,
            dir.strip_prefix(around.root())
                .unwrap_or("".as_ref())
                .into(),
        );
        let furnish = async || {
            let mut order =
                project.furnishing(&checkout, label.clone(), inner.clone(), parcel.head.clone())?;
            order.parcel = Some((parcel.clone(), checkout.seal(&parcel)?));
            order.warm.clone_from(&spec.warm);
            project
                .link(&remote.machine)?
                .furnish(&remote.post, &checkout, order)
        };
        project.persist(self.key, furnish).await.map(drop)
    }
}

/// The places in which one verification runs a task's gates.
pub(crate) struct Venues<'p> {
    project: &'p Project,
    task: &'p Task,
    work: Work<'p>,
    benches: Option<Benches<'p>>,
    /// For a remote worker's commands that run here. Its copy has had no setup, and is to get no litter.
    scratch: Option<(Scratch, PathBuf)>,
}

impl<'p> Venues<'p> {
    pub(crate) fn new(project: &'p Project, task: &'p Task, work: Work<'p>) -> Self {
        Self {
            project,
            task,
            work,
            benches: None,
            scratch: None,
        }
    }

    pub(crate) async fn check(&mut self, gate: &dyn Gate) -> Result<Outcome> {
        let (project, task, mut work) = (self.project, self.task, self.work);
        let (host, own) = (
            project.host_of(task, gate)?,
            task.remote().filter(|_| !work.merged),
        );
        if host == LOCAL {
            if own.is_some() && gate.stage() == Stage::Command {
                work.dir = self.scratch().await?;
            }
            return Ok(gate
                .check(&project.context_for(task, work, gate.stage())?)
                .await);
        }
        let replica = project.store.read(|view| Replica::of(view, task))?;
        let base = (gate.stage() == Stage::Model)
            .then(|| crate::verify::base_of(task))
            .transpose()?
            .flatten();
        if let Some(remote) = own.filter(|remote| remote.machine.name == host) {
            let job = project.job(remote, &replica, Some(gate), work.tree)?;
            let mut outcome = project
                .run_job(Some(task.key), remote, Job { base, ..job })
                .await?;
            outcome.evidence = outcome.evidence.with("host", host);
            return Ok(outcome);
        }
        let benches = self.benches.get_or_insert_with(|| Benches {
            project,
            key: Some(task.key),
            replica,
            posts: HashMap::new(),
        });
        benches.check(gate, &host, work.dir, work.tree, base).await
    }

    async fn scratch(&mut self) -> Result<&Path> {
        let (project, task) = (self.project, self.task);
        let made = match self.scratch.take() {
            Some(made) => made,
            None => {
                let own = task.require_tree()?;
                let (checkout, mut parcel) = (own.worktree.checkout(), own.worktree.parcel()?);
                parcel.files = self.work.tree.cloned().unwrap_or(parcel.files);
                let scratch =
                    checkout.scratch(project.home.scratch(task.key), &checkout.seal(&parcel)?)?;
                let dir = task.dir_in(scratch.path(), checkout)?;
                project.set_up(task, scratch.path(), &dir).await?;
                (scratch, dir)
            }
        };
        Ok(&self.scratch.insert(made).1)
    }
}
