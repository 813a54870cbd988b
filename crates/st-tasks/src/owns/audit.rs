//! The third layer: comparing a worktree's changes with what its worker owns. It needs only git.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use st_worktree::{Checkout, CommitId, TreeId};

use super::refusals::{self, Layer, command_to_allow};
use super::{Territory, relative};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::task::{Task, Tree};
use crate::text::pasted;

/// What the setup and the gates have written in a worktree, which is not the worker's doing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Litter {
    /// The worktree just after them.
    tree: TreeId,
    files: BTreeSet<String>,
}

impl Litter {
    /// Those of its files that are in `tree` as they were left.
    fn untouched(&self, checkout: &Checkout, tree: &TreeId) -> Result<BTreeSet<String>> {
        Ok(&self.files - &changed(checkout, &self.tree, tree)?)
    }
}

fn changed(checkout: &Checkout, from: &TreeId, to: &TreeId) -> Result<BTreeSet<String>> {
    let files = checkout.changed(from, to)?.into_iter();
    Ok(files
        .map(|file| file.to_string_lossy().into_owned())
        .collect())
}

impl Project {
    /// Refuses `work` if it has changes outside what the task owns.
    pub(crate) fn audit(&self, task: &Task, work: &TreeId) -> Result<()> {
        let Some(tree) = task.tree().filter(|_| !task.spec.owns.is_empty()) else {
            return Ok(());
        };
        let (dir, root) = (&task.worker()?.dir, tree.worktree.path());
        let territory = Territory::new(dir, &task.spec.owns);
        let files = own_changes(tree, work)?
            .into_iter()
            .map(|file| root.join(file));
        let files = Vec::from_iter(files.filter(|file| !territory.holds(file)));
        if files.is_empty() {
            return Ok(());
        }
        let recorded = &files[..files.len().min(100)];
        (self.store).write(|change| refusals::record(change, task, recorded, Layer::Audit))?;
        let files: Vec<PathBuf> = files.iter().map(|file| relative(file, dir)).collect();
        let named = crate::error::lossy(&files[..recorded.len()]);
        Err(Error::OutOfBounds {
            id: task.id.clone(),
            allow: pasted(&command_to_allow(task, named.iter().map(String::as_str))),
            files,
        })
    }

    /// Notes that whatever has changed in the worktree since it held `before` was not the worker.
    pub(crate) fn note_litter(&self, task: &Task, before: &TreeId) -> Result<()> {
        let tree = task.worker()?.tree.as_ref();
        let Some(tree) = tree.filter(|_| !task.spec.owns.is_empty()) else {
            return Ok(());
        };
        // A worktree that a gate has broken is for the next verification to explain.
        let Some(now) = tree
            .worktree
            .snapshot()
            .ok()
            .filter(|now| now.tree != *before)
        else {
            return Ok(());
        };
        let checkout = tree.worktree.checkout();
        let mut files = changed(checkout, before, &now.tree)?;
        if let Some(earlier) = &tree.litter {
            files.extend(earlier.untouched(checkout, before)?);
        }
        self.store.update(task.key, |task, _| {
            task.tree_mut()?.litter = Some(Litter {
                tree: now.tree,
                files,
            });
            Ok(())
        })
    }
}

/// The files that differ from all that the worker was given: its start, and what it has merged from
/// the user's branch since.
fn own_changes(tree: &Tree, work: &TreeId) -> Result<BTreeSet<String>> {
    let (worktree, checkout) = (&tree.worktree, tree.worktree.checkout());
    let upstream = worktree.fork_point(&tree.upstream()?)?;
    let since = |commit: &CommitId| changed(checkout, &checkout.tree_of(commit)?, work);
    let beyond = |start: &CommitId| match checkout.combine(
        start,
        std::slice::from_ref(&upstream),
        "Given",
    ) {
        Ok(both) => since(&both),
        Err(st_worktree::Error::Conflict { .. }) => Ok(&since(start)? & &since(&upstream)?),
        Err(error) => Err(error.into()),
    };
    let mut files = beyond(&tree.base)?;
    // After a rebase or a reset, it may have all of its start's files or only some.
    let fork = worktree.fork_point(&tree.base)?;
    if fork != tree.base {
        files = &files & &beyond(&fork)?;
    }
    if let Some(litter) = &tree.litter {
        files = &files - &litter.untouched(checkout, work)?;
    }
    Ok(files)
}
