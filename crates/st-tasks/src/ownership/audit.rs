//! The third layer: comparing a worktree's changes with what its worker owns. It needs only git.

use std::collections::BTreeSet;
use std::path::PathBuf;

use st_owns::Matcher;
use st_worktree::{Checkout, CommitId, TreeId};

use super::refusals::{Layer, command_to_allow, record_refusals};
use crate::model::{Error, GeneratedFiles, Result, Task, Tree, command_line, path_strings};
use crate::store::Store;
use crate::sys::relative;

fn changed(checkout: &Checkout, from: &TreeId, to: &TreeId) -> Result<BTreeSet<String>> {
    let files = checkout.changed(from, to)?.into_iter();
    Ok(files
        .map(|file| file.to_string_lossy().into_owned())
        .collect())
}

/// Refuses `work` if it has changes outside what the task owns.
pub(crate) fn audit(store: &Store, task: &Task, work: &TreeId) -> Result<()> {
    let Some(tree) = task.tree().filter(|_| !task.spec.owns.is_empty()) else {
        return Ok(());
    };
    let (dir, root) = (&task.worker()?.dir, tree.worktree.path());
    let owned = Matcher::new(dir, &task.spec.owns);
    let files = own_changes(tree, work)?
        .into_iter()
        .map(|file| root.join(file));
    let files = Vec::from_iter(files.filter(|file| !owned.matches(file)));
    if files.is_empty() {
        return Ok(());
    }
    let recorded = &files[..files.len().min(100)];
    store.write(|change| record_refusals(change, task, recorded, Layer::Audit))?;
    let files: Vec<PathBuf> = files.iter().map(|file| relative(file, dir)).collect();
    let named = path_strings(&files[..recorded.len()]);
    Err(Error::OutOfBounds {
        id: task.id.clone(),
        allow: command_line(&command_to_allow(
            &task.id,
            &task.spec.owns,
            named.iter().map(String::as_str),
        )),
        files,
    })
}

/// Records the files that the setup changed since the worktree held `before`, so that
/// the audit does not blame the worker for them.
pub(crate) fn note_generated(store: &Store, task: &Task, before: &TreeId) -> Result<()> {
    let tree = task.worker()?.tree.as_ref();
    let Some(tree) = tree.filter(|_| !task.spec.owns.is_empty()) else {
        return Ok(());
    };
    // If the setup has broken the worktree, the next verification reports that.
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
    if let Some(earlier) = &tree.generated {
        files.extend(untouched(earlier, checkout, before)?);
    }
    store.update(task.key, |task, _| {
        task.tree_mut()?.generated = Some(GeneratedFiles {
            tree: now.tree,
            files,
        });
        Ok(())
    })
}

/// The files that differ from all that the worker was given: its start, and what it has merged from
/// the user's branch since.
fn own_changes(tree: &Tree, work: &TreeId) -> Result<BTreeSet<String>> {
    let (worktree, checkout) = (&tree.worktree, tree.worktree.checkout());
    let branch = tree.upstream()?;
    let upstream = branch.taken_by(worktree)?;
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
        // What the user has dropped from the start is not the worker's to keep.
        if let Some(start) = tree.abandoned_start(&branch)? {
            let kept = checkout.tree_of(&worktree.fork_point(start)?)?;
            files.extend(changed(checkout, &kept, &checkout.tree_of(start)?)?);
        }
        files = &files & &beyond(&fork)?;
    }
    if let Some(generated) = &tree.generated {
        files = &files - &untouched(generated, checkout, work)?;
    }
    Ok(files)
}

/// Those of the generated files that are in `tree` as they were left.
fn untouched(
    generated: &GeneratedFiles,
    checkout: &Checkout,
    tree: &TreeId,
) -> Result<BTreeSet<String>> {
    Ok(&generated.files - &changed(checkout, &generated.tree, tree)?)
}
