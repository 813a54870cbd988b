//! The right to move the user's checkout, which only passing gates or a recorded waiver give.

use st_gates::Stage;
use st_worktree::{Checkout, PreparedMerge, Snapshot, TreeId};

use crate::error::{Error, Result};
use crate::intent::Intent;
use crate::news;
use crate::project::Project;
use crate::task::Task;
use crate::verify::{Judged, Work};

/// A merge whose result passed the gates, or whose gates were waived on the record.
pub(crate) struct Cleared<'turn>(PreparedMerge<'turn>);

impl Cleared<'_> {
    pub(crate) fn apply(self) -> st_worktree::Result<()> {
        self.0.apply()
    }
}

impl Project {
    pub(crate) fn waive<'t>(&self, task: &Task, merge: PreparedMerge<'t>) -> Result<Cleared<'t>> {
        let told = "its gates were waived for a merge, with --no-gates".to_owned();
        self.store.write(|change| news::tell(change, task, told))?;
        Ok(Cleared(merge))
    }

    /// Refuses work that is out of bounds, or other than that which the facts, the models and the people passed. Their
    /// verdicts survive a clean merge, and are not asked for again.
    pub(crate) fn require_vouched(&self, task: &Task, work: &Snapshot) -> Result<()> {
        let checkout = task.require_tree()?.worktree.checkout();
        self.audit(task, &checkout.tree_of(&work.head)?)?;
        let unvouched = |tree: &TreeId| {
            let open = self.open_gates(task, Some(tree))?;
            Ok::<_, Error>(open.iter().any(|gate| gate.stage() != Stage::Command))
        };
        if !unvouched(&checkout.tree_of(&work.head)?)? {
            return Ok(());
        }
        Err(match unvouched(&work.tree)? {
            true => Error::Outdated(task.id.clone()),
            false => Error::JudgedWhole {
                id: task.id.clone(),
                files: work.uncommitted.clone(),
            },
        })
    }

    /// Runs the commands of `tasks` on the result of the merge, unless that very tree has passed them.
    pub(crate) async fn clear<'t>(
        &self,
        tasks: &[&Task],
        checkout: &Checkout,
        merge: PreparedMerge<'t>,
        into: &str,
    ) -> Result<Cleared<'t>> {
        for task in tasks {
            let open = self.open_gates(task, Some(merge.tree()))?;
            if open.iter().all(|gate| gate.stage() != Stage::Command) {
                continue;
            }
            let _intent = Intent::Judge(task.id.clone()).note(&self.home)?;
            let scratch = checkout.scratch(self.home.scratch(task.key), merge.commit())?;
            let dir = task.dir_in(scratch.path(), checkout)?;
            if self.runs_commands_here(task, &open)? {
                self.set_up(task, scratch.path(), &dir).await?;
            } else {
                crate::home::make_private(&dir)?;
            }
            let result = Work {
                dir: &dir,
                tree: Some(merge.tree()),
                merged: true,
            };
            let held = match self.judge(task, result).await? {
                Judged::Passed => continue,
                Judged::Failed(failed) => *failed,
                Judged::Pending(mut pending) => pending.judgements.remove(0),
            };
            return Err(Error::MergedResultFailed {
                id: task.id.clone(),
                branch: into.to_owned(),
                why: held.failure().reason,
                evidence: held.outcome.evidence.to_string(),
            });
        }
        Ok(Cleared(merge))
    }
}
