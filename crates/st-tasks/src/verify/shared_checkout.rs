//! One checkout of a merge's result, in which the commands of all its tasks run.

use std::path::{Path, PathBuf};

use st_worktree::{Checkout, CommitId, Scratch, Spares, TreeId};

use super::folder::borrow_from;
use crate::agent;
use crate::model::{Result, Task};
use crate::services::{Borrow, Services};
use crate::sys::make_private;

/// It comes from a spare, and becomes one when it is dropped.
pub(crate) struct SharedCheckout {
    worktree: Scratch,
    /// `None` if nothing may carry over, as under `--fresh-gates`.
    spares: Option<Spares>,
    /// What it was made for. A task with another needs a new one.
    setup: Option<String>,
}

impl SharedCheckout {
    /// `may_outdate_output` says that old build output could hide a fault of the commit.
    pub(crate) async fn new(
        services: &Services,
        task: &Task,
        (checkout, commit): (&Checkout, &CommitId),
        path: PathBuf,
        may_outdate_output: bool,
    ) -> Result<Self> {
        let mut spares = Spares::new(services.home.merge_spares());
        spares.most = services
            .user_settings()?
            .spares
            .map_or(spares.most, |it| it.min(spares.most));
        // Only a setup brings the dependencies of another commit up to date.
        if task.spec.setup.is_some() && !may_outdate_output {
            spares.warm.clone_from(&task.spec.warm);
        }
        let spares = (!task.spec.checks.fresh).then_some(spares);
        let mut worktree = checkout.scratch_with(path, commit, spares.as_ref())?;
        if let Some(mut cold) = spares.clone() {
            cold.warm.clear();
            worktree.keep_among(cold);
        }
        let dir = task.dir_in(worktree.path(), checkout)?;
        agent::set_up_worktree(services, task, worktree.path(), &dir).await?;
        Ok(Self {
            worktree,
            spares,
            setup: task.spec.setup.clone(),
        })
    }

    pub(crate) fn suits(&self, task: &Task) -> bool {
        self.setup == task.spec.setup && self.spares.is_none() == task.spec.checks.fresh
    }

    pub(crate) fn root(&self) -> &Path {
        self.worktree.path()
    }

    /// Gives it the task's folder, and what it lacks of the dependencies in the task's worktree.
    pub(crate) fn admit(&self, task: &Task, checkout: &Checkout, tree: &TreeId) -> Result<()> {
        make_private(&task.dir_in(self.root(), checkout)?)?;
        match task.tree().filter(|_| self.spares.is_some()) {
            Some(own) => borrow_from(
                task,
                own.worktree.path(),
                self.root(),
                &checkout.files(tree)?,
                Borrow::Dependencies,
            ),
            None => Ok(()),
        }
    }

    /// Takes back what the commands so far have changed of the commit's files.
    pub(crate) fn restore_files(&self) -> Result<()> {
        Ok(self.worktree.restore_files()?)
    }

    /// Lets its `warm` folders carry over. What was built by a run that failed must not help the next one pass.
    pub(crate) fn passed(mut self) {
        if let Some(spares) = self.spares.take() {
            self.worktree.keep_among(spares);
        }
    }
}
