//! What is left to do once a task has ended. Its supervisor does this, or the command that finds it killed.

use st_graph::SubjectId;

use super::Moment;
use crate::error::Result;
use crate::machine::Stage;
use crate::owns::Bounds;
use crate::project::Project;
use crate::remote::Errand;
use crate::task::{Presence, Task, Tree};

impl Project {
    /// A window stays open after a verdict, for the user to read and to go on in.
    pub(crate) fn wind_up(
        &self,
        task: &Task,
        stop_agent: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let Some(worker) = &task.worker else {
            return Ok(());
        };
        Bounds::withdraw_claim(&self.home, task);
        let merged = task.stage() == Stage::Done && worker.merge_into.is_some();
        if merged || !matches!(task.stage(), Stage::Done | Stage::Failed) {
            stop_agent()?;
        }
        if worker.life.starting {
            self.undo_start(task)?;
            self.store.update(task.key, |now, _| {
                match Moment::of(now) == Moment::of(task) {
                    true => forget_start(now),
                    false => Ok(()),
                }
            })?;
        }
        Ok(())
    }

    /// Tells of what needs a person now. A start that came to nothing, a step's scratch worktree or a cleaned
    /// one may have been a shadow's last use.
    pub(crate) fn leave(&self, key: SubjectId) -> Result<()> {
        let task = self.store.task(key)?;
        self.announce(task.id.run())?;
        let surveyed = task.worker.as_ref().is_some_and(|it| it.survey.is_some());
        if (surveyed || (task.spec.worktree && task.tree().is_none()))
            && let Ok(checkout) = self.checkout_of(&task.spec)
        {
            self.retire(&checkout);
        }
        Ok(())
    }

    pub(super) fn undo_start(&self, task: &Task) -> Result<()> {
        let Some(tree) = planned(task) else {
            return Ok(());
        };
        if let Some(remote) = task.remote() {
            // An agent may have begun there before the connection dropped.
            let salvage = (task.worker()?.life.launch > 0)
                .then(|| self.salvage(task))
                .transpose()?;
            self.dispatch(&Errand::remove(remote, salvage.flatten()))?;
        }
        Ok(tree.worktree.undo_create(&tree.base)?)
    }
}

/// The worktree that this start is to make.
pub(super) fn planned(task: &Task) -> Option<&Tree> {
    let tree = task.worker.as_ref()?.tree.as_ref()?;
    (tree.presence == Presence::Planned).then_some(tree)
}

pub(super) fn forget_start(task: &mut Task) -> Result<()> {
    let worker = task.worker_mut()?;
    worker.life.starting = false;
    worker
        .tree
        .take_if(|tree| tree.presence == Presence::Planned);
    Ok(())
}
