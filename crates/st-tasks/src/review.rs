//! A change as a person looks at it. It is named by its git tree, so what they then decide can be held
//! to exactly what they saw.

use std::io::Write;
use std::path::PathBuf;

use st_worktree::{Change, Checkout, CommitId, Tally, TreeId};

use crate::error::{Error, Result};
use crate::name::Id;
use crate::project::Project;
use crate::task::Task;
use crate::trees::baseline;

/// What a worker has changed, or what an agentless step judges, at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Review {
    /// The task.
    pub id: Id,
    /// The commit that the change is counted from.
    pub base: CommitId,
    /// All its files, committed or not.
    pub tree: TreeId,
    /// Those that differ from `base`.
    pub files: Vec<Change>,
    /// Whether this very tree has been merged.
    pub merged: bool,
}

fn repository(task: &Task) -> Result<&Checkout> {
    task.worker()?;
    (task.checkout()).ok_or_else(|| Error::NoWorktree(task.id.clone()))
}

impl Project {
    /// A task's change as it is now. Work in a shared folder has none of its own.
    pub fn review(&self, task: &str) -> Result<Review> {
        let task = self.resolve(task, "task")?;
        if task.has_fanned_out() {
            return Err(Error::IsAFan(task.id));
        }
        self.refresh(&task)?;
        let checkout = repository(&task)?;
        let (base, tree, merged) = match &task.worker()?.survey {
            Some(survey) => (survey.start.clone(), survey.tree.clone(), false),
            None => {
                let own = task.require_tree()?;
                let (base, work) = (own.worktree.fork_point(&baseline(own)?)?, own.work()?);
                let merged = own.merged.as_ref() == Some(&work.head) && work.uncommitted.is_empty();
                // Once it is merged, its merge base is its own last commit.
                let base = if merged && base == work.head {
                    own.base.clone()
                } else {
                    base
                };
                (base, work.tree, merged)
            }
        };
        Ok(Review {
            files: checkout.changes(&base, &tree)?,
            id: task.id.clone(),
            base,
            tree,
            merged,
        })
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
        Ok(repository(&self.resolve(task, "task")?)?.patch(base, tree, paths, out)?)
    }

    /// The size of what a worker has changed and not merged. It is quicker than a [`Review`].
    pub fn tally(&self, worker: &str) -> Result<Tally> {
        let task = self.resolve_worker(worker)?;
        self.refresh(&task)?;
        let tree = task.require_tree()?;
        Ok(tree.worktree.tally(&baseline(tree)?, false)?)
    }
}
