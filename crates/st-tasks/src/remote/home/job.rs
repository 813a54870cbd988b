//! A gate or a setup, in a detached process, so that it goes on without a connection. A remote home
//! runs one at a time, and keeps its outcome for whoever asks again.

use st_gates::{Outcome, Stage, Verdict};
use st_worktree::Checkout;

use super::RemoteHome;
use super::serve::Coordinator;
use crate::model::{Error, Result, Task};
use crate::remote::wire::Job;
use crate::services::GateRun;
use crate::sys::{FileLock, Topic, load_json, save_json};
use crate::{agent, verify};

impl RemoteHome {
    fn current_job(&self) -> Result<Option<String>> {
        Ok(self.get("job")?.flatten())
    }

    fn outcome_of(&self, job: &Job) -> Result<Option<GateRun>> {
        let known = self.get::<(String, GateRun)>("outcome")?;
        Ok(known
            .filter(|(name, _)| *name == job.name)
            .map(|(_, outcome)| outcome))
    }

    /// Whether the worker here has gates and has not passed the latest. Nothing more of its fate is known here.
    pub(super) fn has_failed(&self) -> Result<bool> {
        let task = self.services.store.read(|view| self.replica(view))?;
        Ok(match self.get::<(String, GateRun)>("outcome")? {
            Some((_, run)) => run.outcome.verdict != Verdict::Pass,
            None => task.is_some_and(|it| !it.spec.gates.is_empty()),
        })
    }

    /// Cancels the running job, and returns the lock that the next one has to hold.
    fn clear_job(&self) -> Result<FileLock> {
        self.set("job", &None::<String>)?;
        let held = FileLock::take(&self.home().lock_named("job"))?;
        if let Some(task) = self.services.store.read(|view| self.replica(view))? {
            agent::end_gates(&self.services.home, task.key);
        }
        Ok(held)
    }

    pub(super) fn end_job(&self) -> Result<()> {
        self.current_job()?
            .map_or(Ok(()), |_| self.clear_job().map(drop))
    }

    pub(super) fn run(
        &self,
        job: &Job,
        coordinator: &mut Coordinator<'_>,
    ) -> Result<Option<GateRun>> {
        let (lock, _presence) = (self.home().lock_named("job"), self.show_presence()?);
        let launches = self.lock_launches()?;
        let is_running =
            FileLock::is_held(&lock)? && self.current_job()?.as_ref() == Some(&job.name);
        if !is_running && self.outcome_of(job)?.is_none() {
            let held = self.clear_job()?;
            save_json(&self.home().job(), job)?;
            self.set("job", &job.name)?;
            self.detach(&["work"], held)?;
        }
        drop(launches);
        let is_over =
            || Ok(!FileLock::is_held(&lock)? || self.current_job()?.as_ref() != Some(&job.name));
        self.stream(coordinator, &lock, &[], is_over, |_, is_over| Ok(is_over))?;
        self.outcome_of(job)
    }

    /// The body of a job's detached process.
    pub(super) fn work(&self) -> Result<()> {
        let job: Job = load_json(&self.home().job())?.ok_or(Error::NoPost)?;
        let listener = self.services.store.notifier.listen(Topic::Everything)?;
        let cancelled = async {
            while self.current_job()?.as_ref() == Some(&job.name) {
                listener.notified().await;
            }
            Ok(())
        };
        let check = async { self.check(&job, &self.install(job.replica.clone())?).await };
        self.services.block_on(None, async {
            tokio::select! {
                cancelled = cancelled => cancelled,
                outcome = check => {
                    let outcome = outcome.unwrap_or_else(|why| Outcome::fail(format!("could not run: {why}")).into());
                    self.set("outcome", &(&job.name, outcome))
                }
            }
        })
    }

    async fn check(&self, job: &Job, task: &Task) -> Result<GateRun> {
        let services = &self.services;
        agent::write_worker_files(services, task)?;
        let gates = services.gates_of(&task.spec)?;
        let Some(gate) = gates
            .iter()
            .find(|gate| Some(gate.definition()) == job.gate)
        else {
            let command = task
                .spec
                .setup
                .as_deref()
                .filter(|_| job.gate.is_none())
                .ok_or(Error::Removed)?;
            let context =
                agent::task_context(services, task, task.require_tree()?.worktree.path())?;
            return Ok(agent::run_setup(command, &context).await.into());
        };
        let mut context =
            agent::task_context(services, task, &task.worker()?.dir)?.with_host(&job.host);
        if gate.stage() == Stage::Model {
            context = agent::with_models(services, context, job.models.clone())?
                .with_service(agent::judge_brief(services, task, job.base.as_ref())?);
        }
        if gate.stage() != Stage::Command {
            return Ok(gate.check(&context).await.into());
        }
        let worktree = &task.require_tree()?.worktree;
        if let Some((dir, borrow)) = &job.lender
            && let Some(lender) = Checkout::discover(dir).ok().flatten()
        {
            let files = worktree.checkout().files(&worktree.state()?.index)?;
            verify::borrow_from(task, lender.root(), worktree.path(), &files, *borrow)?;
        }
        verify::run_watched(
            services,
            task,
            (worktree.path(), None),
            &**gate,
            context,
            job.caution,
        )
        .await
    }
}
