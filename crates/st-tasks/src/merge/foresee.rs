//! What a merge would do to the user's branch, so that a person can be shown that and the merge be held to it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use st_worktree::{Checkout, CommitId, FileVersions, MergeStyle, Snapshot, TreeId};

use super::error::explain_git;
use crate::model::{Error, Result, THE_FOLDER, Task, Tree};
use crate::sys::Digest;

/// The branch that the tree's work goes to, as [`Merged::into`](super::Merged::into) will name it.
pub(crate) fn destination_of(tree: &Tree) -> Result<String> {
    let checkout = tree.worktree.checkout();
    match tree.branch_to_merge_into()? {
        _ if checkout.is_shadow() => Ok(THE_FOLDER.to_owned()),
        Some(branch) => Ok(branch),
        None => super::destination::name_of(checkout),
    }
}

/// The files that the branch at `tip` would have with all of `work`. It touches no file and no ref.
pub(crate) fn foresee(task: &Task, work: &Snapshot, tip: &CommitId) -> Result<TreeId> {
    let tree = task.require_tree()?;
    let (checkout, trial, into) = (
        tree.worktree.checkout(),
        tree.worktree.record(work, "Trial")?,
        destination_of(tree)?,
    );
    let upstream = tree.against(tip.clone(), Some(&trial))?;
    let carried = upstream.carry_over(&trial, "Trial", MergeStyle::Squash);
    let merged = carried.and_then(|it| checkout.combine(tip, &[it], "Trial"));
    Ok(checkout.tree_of(&merged.map_err(|error| explain_git(error, task, &into))?)?)
}

/// Names a change to a branch. Commits there that touch none of its files leave it the same.
pub(crate) fn fingerprint(into: &str, files: &BTreeMap<PathBuf, FileVersions>) -> String {
    let add = |digest: Digest, (path, it): (&PathBuf, &FileVersions)| {
        digest
            .path(path)
            .optional(it.before.as_deref(), Digest::text)
            .optional(it.after.as_deref(), Digest::text)
    };
    files
        .iter()
        .fold(Digest::default().text(into), add)
        .finish()
}

/// Refuses a merge from `onto` to `result` that is not the one with the fingerprint `seen`.
pub(super) fn require_foreseen(
    task: &Task,
    checkout: &Checkout,
    (onto, result): (&CommitId, &TreeId),
    into: &str,
    seen: &str,
) -> Result<()> {
    if fingerprint(into, &checkout.file_versions(onto, result)?) == seen {
        return Ok(());
    }
    Err(Error::NotAsSeen(
        task.id.clone(),
        "the branch has moved, and would get another change",
    ))
}
