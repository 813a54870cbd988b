//! A change as a person looks at it. It is named by its git tree, so what they then decide can be held
//! to exactly what they saw.

use st_worktree::{Change, Checkout, CommitId, TreeId};

use crate::model::{Error, Id, Result, Task};
use crate::services::Services;
use crate::sys::read_file_up_to;
use crate::workspace;
use std::path::Path;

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

pub(crate) fn repository(task: &Task) -> Result<&Checkout> {
    task.worker()?;
    (task.checkout()).ok_or_else(|| Error::NoWorktree(task.id.clone()))
}

pub(crate) fn review(services: &Services, task: Task) -> Result<Review> {
    if task.has_fanned_out() {
        return Err(Error::IsAFan(task.id));
    }
    services.executor(&task).fetch_work()?;
    let checkout = repository(&task)?;
    let (base, tree, merged) = match &task.worker()?.combined {
        Some(combined) => (combined.start.clone(), combined.tree.clone(), false),
        None if let Some(merged) = workspace::MergedWork::of(&services.home, &task)?
            .filter(|it| it.is_in_repository()) =>
        {
            (merged.base.clone(), checkout.tree_of(merged.head)?, true)
        }
        None => {
            let own = task.require_tree()?;
            let (base, work) = (
                own.worktree.fork_point(&workspace::baseline(own)?)?,
                own.work()?,
            );
            (base, work.tree, false)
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

/// The text of a file in the task's folder, or in the work that it judges. `None` if there is no such file.
pub(crate) fn read_work_file(task: &Task, path: &Path) -> Result<Option<String>> {
    const LARGEST: usize = 1 << 20;
    let worker = task.worker()?;
    let Some(combined) = &worker.combined else {
        let file = worker.dir.join(path);
        return file
            .is_file()
            .then(|| read_file_up_to(&file, LARGEST))
            .transpose();
    };
    let inner = task.dir_in(Path::new(""), &combined.checkout)?.join(path);
    let mut texts = combined
        .checkout
        .files(&combined.tree)?
        .read(&[&inner], LARGEST as u64)?;
    Ok(texts
        .remove(&inner)
        .map(|it| String::from_utf8_lossy(&it).into_owned()))
}
