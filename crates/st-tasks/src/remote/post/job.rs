//! A gate or a setup, in a detached process, so that it goes on without a connection. A post runs one
//! at a time, and keeps its outcome for whoever asks again.

use std::sync::Arc;

use st_gates::{Outcome, Stage};
use tokio::sync::Notify;

use super::Post;
use super::serve::Caller;
use crate::bell::Topic;
use crate::error::{Error, Result};
use crate::home::{load_json, save_json};
use crate::lease::Lease;
use crate::remote::wire::Job;
use crate::task::Task;
use crate::{gates, verify};

impl Post {
    fn current_job(&self) -> Result<Option<String>> {
        Ok(self.get("job")?.flatten())
    }

    fn outcome_of(&self, job: &Job) -> Result<Option<Outcome>> {
        let known = self.get::<(String, Outcome)>("outcome")?;
        Ok(known
            .filter(|(name, _)| *name == job.name)
            .map(|(_, outcome)| outcome))
    }

    /// Calls off the job that runs, and gives the right to start the next.
    fn clear_job(&self) -> Result<Lease> {
        self.set("job", &None::<String>)?;
        let lease = Lease::take(&self.home().lock_named("job"))?;
        if let Some(task) = self.project.store.read(|view| self.replica(view))? {
            self.project.sweep(task.key);
        }
        Ok(lease)
    }

    pub(super) fn end_job(&self) -> Result<()> {
        self.current_job()?
            .map_or(Ok(()), |_| self.clear_job().map(drop))
    }

    pub(super) fn run(&self, job: &Job, caller: &mut Caller<'_>) -> Result<Option<Outcome>> {
        let (lock, _presence) = (self.home().lock_named("job"), self.show_presence()?);
        let turn = Lease::take(&self.home().lock_named("launch"))?;
        let is_running = Lease::is_held(&lock)? && self.current_job()?.as_ref() == Some(&job.name);
        if !is_running && self.outcome_of(job)?.is_none() {
            let lease = self.clear_job()?;
            save_json(&self.home().job(), job)?;
            self.set("job", &job.name)?;
            self.detach(&["work"], lease)?;
        }
        drop(turn);
        let is_over =
            || Ok(!Lease::is_held(&lock)? || self.current_job()?.as_ref() != Some(&job.name));
        self.stream(caller, &lock, &[], is_over, |_, is_over| Ok(is_over))?;
        self.outcome_of(job)
    }

    /// The whole task of a job's process.
    pub(super) fn work(&self) -> Result<()> {
        let job: Job = load_json(&self.home().job())?.ok_or(Error::NoPost)?;
        let wake = Arc::new(Notify::new());
        let _listener = self
            .project
            .store
            .bells
            .listen(Topic::Everything, wake.clone())?;
        let called_off = async {
            while self.current_job()?.as_ref() == Some(&job.name) {
                wake.notified().await;
            }
            Ok(())
        };
        let check = async { self.check(&job, &self.install(job.replica.clone())?).await };
        self.project.block_on(None, async {
            tokio::select! {
                called_off = called_off => called_off,
                outcome = check => {
                    let outcome = outcome.unwrap_or_else(|why| Outcome::fail(format!("could not run: {why}")));
                    self.set("outcome", &(&job.name, outcome))
                }
            }
        })
    }

    async fn check(&self, job: &Job, task: &Task) -> Result<Outcome> {
        let project = &self.project;
        project.write_worker_files(task)?;
        let gates = gates::of(&task.spec)?;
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
            let context = project.context(task, task.require_tree()?.worktree.path())?;
            return Ok(verify::run_setup(command, &context).await);
        };
        let mut context = project
            .context(task, &task.worker()?.dir)?
            .with_host(&job.host);
        if gate.stage() == Stage::Model {
            context = project
                .with_models(context, job.models.clone())?
                .with_service(project.brief(task, job.base.as_ref())?);
        }
        Ok(gate.check(&context).await)
    }
}
