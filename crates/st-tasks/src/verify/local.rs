//! Running gates on this machine.

use std::path::{Path, PathBuf};

use st_gates::{Gate, Stage, async_trait};
use st_worktree::{Checkout, CommitId, Scratch, WorktreeState};

use super::folder::{borrow_from, run_watched};
use crate::agent;
use crate::model::{Error, Result, Task};
use crate::services::{Borrow, Caution, GateExecutor, GateOwner, GateRun, Services, Work};
use crate::sys::{make_private, trial_beside};

/// A worktree that exists only for gates to run in. It is removed when this is dropped.
pub(crate) struct ScratchFolder {
    /// The task's folder in it.
    pub dir: PathBuf,
    worktree: Scratch,
}

impl ScratchFolder {
    /// Checks out `commit` at `path`. If it `needs_setup`, the project's setup runs in it.
    pub(crate) async fn new(
        services: &Services,
        task: &Task,
        (checkout, commit): (&Checkout, &CommitId),
        path: &Path,
        needs_setup: bool,
    ) -> Result<Self> {
        let worktree = checkout.scratch(path, commit)?;
        let dir = task.dir_in(worktree.path(), checkout)?;
        if needs_setup {
            agent::set_up_worktree(services, task, worktree.path(), &dir).await?;
        } else {
            make_private(&dir)?;
        }
        Ok(Self { dir, worktree })
    }
}

pub(crate) struct LocalGates<'a> {
    services: &'a Services,
    owner: GateOwner<'a>,
    work: Work<'a>,
    scratch: Option<ScratchFolder>,
    /// The task's folder in the checkout that commands run in, once there is one.
    dir: Option<PathBuf>,
}

impl<'a> LocalGates<'a> {
    pub(crate) fn new(services: &'a Services, owner: GateOwner<'a>, work: Work<'a>) -> Self {
        Self {
            services,
            owner,
            work,
            scratch: None,
            dir: None,
        }
    }

    /// Checks the work out, unless commands are to run in its folder.
    async fn check_out(&mut self, task: &Task) -> Result<Option<PathBuf>> {
        let (Some(fresh), Some(tree)) = (self.work.fresh, self.work.tree) else {
            return Ok(None);
        };
        let checkout = self
            .work
            .checkout
            .or(task.checkout())
            .ok_or_else(|| Error::NoWorktree(task.id.clone()))?;
        let [_, for_work, for_trial] = self.services.home.scratches(task.key);
        let path = match (self.work.checked_out, fresh.is_trial) {
            (Some(root), false) => return task.dir_in(root, checkout).map(Some),
            (Some(root), true) => trial_beside(root),
            (None, false) => for_work,
            (None, true) => for_trial,
        };
        let commit =
            checkout.commit_state(&WorktreeState::new(fresh.head.clone(), tree.clone()))?;
        let scratch =
            ScratchFolder::new(self.services, task, (checkout, &commit), &path, true).await?;
        if let Some(own) = task.tree().filter(|_| fresh.borrow != Borrow::Nothing) {
            let (lender, files) = (own.worktree.path(), checkout.files(tree)?);
            borrow_from(task, lender, scratch.worktree.path(), &files, fresh.borrow)?;
        }
        Ok(Some(self.scratch.insert(scratch).dir.clone()))
    }
}

#[async_trait(?Send)]
impl GateExecutor for LocalGates<'_> {
    async fn check(&mut self, gate: &dyn Gate, caution: Caution) -> Result<GateRun> {
        let (services, mut work) = (self.services, self.work);
        let task = match self.owner {
            GateOwner::File { context, .. } => return Ok(gate.check(context).await.into()),
            GateOwner::Task(task) => task,
        };
        let is_command = gate.stage() == Stage::Command;
        if is_command && self.dir.is_none() {
            self.dir = self.check_out(task).await?;
        }
        work.dir = self
            .dir
            .as_deref()
            .filter(|_| is_command)
            .unwrap_or(work.dir);
        let context = agent::gate_context(services, task, work, gate.stage())?;
        let Some(checkout) = task
            .checkout()
            .filter(|_| is_command && work.tree.is_some())
        else {
            return Ok(gate.check(&context).await.into());
        };
        let depth = task.dir_in("".as_ref(), checkout)?.components().count();
        let root = work.dir.ancestors().nth(depth).unwrap_or(work.dir);
        run_watched(services, task, (root, work.tree), gate, context, caution).await
    }
}
