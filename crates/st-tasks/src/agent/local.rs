//! The executor for a worker on this machine.

use std::path::PathBuf;

use st_agents::{Pane, Running};
use st_gates::async_trait;
use st_worktree::TreeId;

use super::gate_context::set_up_worktree;
use super::launch::prepare_launch;
use super::prompt::dependency_reports;
use super::reader::ask_reader;
use crate::model::{Error, Resolving, Result, Stage, Task, Tree, headline};
use crate::services::{Answer, Executor, OnEvent, Question, Rejoined, RunningAgent, Services};
use crate::{ownership, store};

pub(crate) struct LocalExecutor<'a> {
    pub services: &'a Services,
    pub task: &'a Task,
}

impl LocalExecutor<'_> {
    fn launch_folder(&self) -> Result<PathBuf> {
        let launch = self.task.worker()?.activity.launch;
        Ok(self.services.home.logs(&self.task.id).launch(launch))
    }

    /// `files` gives what the worktree holds beforehand.
    async fn run_setup(&self, tree: &Tree, files: impl FnOnce() -> Result<TreeId>) -> Result<()> {
        let (services, task) = (self.services, self.task);
        let mut before = None;
        if let Some(setup) = &task.spec.setup {
            before = Some(files()?);
            services
                .store
                .set_checking(task.key, Some(format!("setup: {}", headline(setup))))?;
        }
        set_up_worktree(services, task, tree.worktree.path(), &task.worker()?.dir).await?;
        before.map_or(Ok(()), |before| {
            ownership::note_generated(&services.store, task, &before)
        })
    }

    /// The worker's pane, while that is still its own.
    fn pane(&self) -> Option<&Pane> {
        self.task
            .activity()?
            .pane
            .as_ref()
            .filter(|pane| pane.is_ours())
    }
}

#[async_trait(?Send)]
impl Executor for LocalExecutor<'_> {
    async fn set_up(&self) -> Result<()> {
        let Some(tree) = self.task.planned_tree() else {
            return Ok(());
        };
        self.run_setup(tree, || Ok(tree.worktree.checkout().tree_of(&tree.base)?))
            .await
    }

    async fn set_up_again(&self) -> Result<()> {
        let tree = self.task.require_tree()?;
        self.run_setup(tree, || Ok(tree.worktree.snapshot()?.tree))
            .await
    }

    async fn begin_merge(&self, resolving: &Resolving) -> Result<()> {
        let worktree = &self.task.require_tree()?.worktree;
        Ok(worktree.begin_merge(&resolving.theirs, &resolving.label)?)
    }

    async fn finish_merge(&self) -> Result<Vec<PathBuf>> {
        Ok(self.task.require_tree()?.worktree.finish_merge()?)
    }

    fn launch(&self, on_event: OnEvent) -> Result<Option<Box<dyn RunningAgent>>> {
        let (services, task) = (self.services, self.task);
        let deps = services
            .store
            .read(|view| store::reporting_to(view, task))?;
        let launch = prepare_launch(services, task, dependency_reports(&deps))?;
        let running = launch.start(&task.worker()?.host, task.id.name().as_str(), on_event)?;
        Ok(Some(Box::new(running)))
    }

    fn rejoin(&self, on_event: OnEvent) -> Result<Rejoined> {
        let (worker, dir) = (self.task.worker()?, self.launch_folder()?);
        let is_working = self.task.stage() == Stage::Working;
        if is_working && !worker.activity.resume && !dir.exists() {
            return Ok(Rejoined::NeverLaunched);
        }
        // A script's exit status counts only for the verification that it started, so a script is
        // rejoined only while the task is working.
        if (worker.has_sessions() || is_working)
            && let Some(running) = Running::rejoin(&dir, on_event)?
        {
            return Ok(Rejoined::Running(Box::new(running)));
        }
        if worker.activity.pane.is_none() {
            self.stop_agent()?;
        }
        Ok(Rejoined::Gone)
    }

    fn stop_agent(&self) -> Result<()> {
        Ok(st_agents::end_launch(&self.launch_folder()?)?)
    }

    fn screen(&self) -> Option<String> {
        self.pane()?.capture().ok()
    }

    fn attach(&self) -> Result<()> {
        let pane = self
            .pane()
            .ok_or_else(|| Error::NoWindow(self.task.id.clone()))?;
        Ok(pane.attach()?)
    }

    fn ask(&self, question: &Question<'_>) -> Result<Answer> {
        ask_reader(self.services, self.task, question)
    }
}

impl RunningAgent for Running {
    fn pane(&self) -> Option<&Pane> {
        Running::pane(self)
    }

    fn send(&self, _task: &Task, texts: &[String], _queued: bool) -> Result<bool> {
        Ok(Running::send(self, &texts.join("\n\n")).is_ok())
    }

    fn stop(self: Box<Self>, _task: &Task) -> Result<()> {
        Running::stop(*self);
        Ok(())
    }
}
