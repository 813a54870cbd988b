//! Looking at workers' changes, merging or picking them, and cleaning up.

use std::io::Write;
use std::path::PathBuf;

use st_worktree::{Change, CommitId, DiffFormat, Spares, Tally, TreeId};

use super::Project;
use crate::commands::{self, Resolve};
use crate::control::{self, CleanOptions};
use crate::fan::{self, PickOptions, Picked};
use crate::merge::{MergeOptions, Merged};
use crate::model::{Result, TaskState};
use crate::store::{self, Scope};
use crate::views::{self, FanWorker, Review, Trashed, TreeSummary, WorkerChange};
use crate::workspace;

impl Project {
    /// Every worktree under this `ST_HOME`, of any project.
    pub fn trees(&self) -> Result<Vec<TreeSummary>> {
        let tasks = self.read(|view| store::tasks(view, Scope::All, None, &TaskState::ALL))?;
        tasks
            .iter()
            .filter(|task| task.tree().is_some())
            .map(TreeSummary::of)
            .collect()
    }

    /// Writes everything that a worker changed: committed, staged, unstaged and untracked. Once all of it is merged,
    /// that is what was merged, also after its worktree is cleaned. A fan stands for the worker that was picked.
    pub fn diff(&self, worker: &str, format: DiffFormat, out: &mut dyn Write) -> Result<()> {
        WorkerChange::of(&self.services, &self.find_worker_or_picked(worker)?)?.write(format, out)
    }

    /// The files of [`Project::diff`], with the lines added and removed.
    pub fn changes(&self, worker: &str) -> Result<Vec<Change>> {
        WorkerChange::of(&self.services, &self.find_worker_or_picked(worker)?)?.files()
    }

    /// The size of what a worker has changed and not merged. It is quicker than a [`Review`].
    pub fn tally(&self, worker: &str) -> Result<Tally> {
        let task = self.find_worker(worker)?;
        self.services.executor(&task).fetch_work()?;
        let tree = task.require_tree()?;
        Ok(tree.worktree.tally(&workspace::baseline(tree)?, false)?)
    }

    /// A task's change as it is now. Work in a shared folder has none of its own.
    pub fn review(&self, task: &str) -> Result<Review> {
        views::review(&self.services, self.find_task(task)?)
    }

    /// Writes the patch for `paths` of a [`Review`], whatever the worker has done since.
    pub fn patch(
        &self,
        task: &str,
        base: &CommitId,
        tree: &TreeId,
        paths: &[PathBuf],
        out: &mut dyn Write,
    ) -> Result<()> {
        Ok(views::repository(&self.find_task(task)?)?.patch(base, tree, paths, out)?)
    }

    /// Has a worker, all of a fan, or with `None` each unmerged worktree of the current run be merged into `branch`
    /// from now on. That is made if there is none, and need not be checked out.
    pub fn merge_into(&self, worker: Option<&str>, branch: &str) -> Result<()> {
        let services = self.as_coordinator()?;
        let tasks = match worker {
            Some(worker) => vec![self.find_worker_or_fan(worker)?],
            None => {
                let all = self
                    .caller
                    .run_tasks(services, Scope::All, &TaskState::ALL)?;
                Vec::from_iter(
                    all.into_iter()
                        .filter(|it| !it.spec.is_fan() && !it.has_only_merged_work()),
                )
            }
        };
        commands::merge_into(services, &tasks, branch)
    }

    /// Begins a merge in a worker's worktree of what its work does not go together with, and has its agent resolve
    /// that. A script cannot, so there it is left to the caller, who then verifies the task.
    pub fn resolve(&self, worker: &str) -> Result<Resolve> {
        commands::resolve(self.as_coordinator()?, self.find_worker_or_fan(worker)?)
    }

    /// Merges a worker's branch into the branch that it was started from. For one of a fan, that
    /// is a pick which leaves the others.
    pub fn merge_worker(&self, worker: &str, options: &MergeOptions) -> Result<Merged> {
        let (services, task) = (self.as_coordinator()?, self.find_worker(worker)?);
        let run = task.id.run().clone();
        commands::recycle_after(
            services,
            &run,
            commands::merge_worker(services, task, options),
        )
    }

    /// The workers of a fan, which one of them may stand for. The default is the current run's newest.
    pub fn fan(&self, fan: Option<&str>) -> Result<Vec<FanWorker>> {
        let fan = match fan {
            Some(fan) => fan::fan_of(&self.services.store, self.find_worker_or_fan(fan)?)?,
            None => fan::newest_fan(self.caller.run_tasks(
                &self.services,
                Scope::All,
                &TaskState::ALL,
            )?)?,
        };
        views::compare_workers(&self.services, &fan)
    }

    /// Merges one of a fan's workers, and removes the others. If it cannot be merged, nothing is
    /// removed.
    pub fn pick(&self, worker: &str, options: &PickOptions) -> Result<Picked> {
        let services = self.as_coordinator()?;
        let fan = fan::fan_of(&services.store, self.find_worker_or_fan(worker)?)?;
        let picked = if options.best || options.score.is_some() || options.judge.is_some() {
            let (member, why) =
                services.block_on(None, fan::await_best(services, &fan, options))?;
            fan::pick(services, member, Some(why), options)
        } else {
            fan::pick(services, self.find_worker(worker)?, None, options)
        };
        commands::recycle_after(services, fan.id.run(), picked)
    }

    /// Removes the window, worktree and branch of a worker, or of each worker of a fan, unless that
    /// would lose work.
    pub fn clean(&self, worker: &str, options: &CleanOptions) -> Result<Vec<TreeSummary>> {
        let cleaned = commands::clean(
            self.as_coordinator()?,
            self.find_worker_or_fan(worker)?,
            options,
        )?;
        cleaned.iter().map(TreeSummary::of).collect()
    }

    /// Cleans each worktree of the current run whose work is merged, and leaves the others.
    pub fn clean_merged(&self, options: &CleanOptions) -> Result<Vec<TreeSummary>> {
        let cleaned = commands::clean_merged(self.as_coordinator()?, &self.caller, options)?;
        cleaned.iter().map(TreeSummary::of).collect()
    }

    /// Deletes the spare worktrees of every project, and says how many there were.
    pub fn drop_spares(&self) -> Result<usize> {
        let home = &self.as_coordinator()?.home;
        Ok(Spares::new(home.spares()).clear()? + Spares::new(home.merge_spares()).clear()?)
    }

    /// What can be restored, of any project, oldest first.
    pub fn trash(&self) -> Result<Vec<Trashed>> {
        control::empty_trash(&self.services)?;
        self.read(control::restorable)?
            .into_iter()
            .map(Trashed::of)
            .collect()
    }

    /// Brings a worktree back from the trash, with its uncommitted changes. If its run has been
    /// removed, the run and the worker come back too. [`Trashed::item`] names an earlier item of an id.
    pub fn restore(&self, worker: &str) -> Result<TreeSummary> {
        TreeSummary::of(&commands::restore(
            self.as_coordinator()?,
            &self.caller,
            worker,
        )?)
    }

    fn find_worker_or_picked(&self, worker: &str) -> Result<crate::model::Task> {
        let task = self.find_worker_or_fan(worker)?;
        self.find_worker(
            &self
                .read(|view| store::fans::picked_or_self(view, task))?
                .id
                .to_string(),
        )
    }
}
