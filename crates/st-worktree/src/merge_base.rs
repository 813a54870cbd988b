//! What a worker's commit has of another: the commit from which its own change is counted.

use std::path::PathBuf;

use crate::error::Context;
use crate::git::Git;
use crate::{CommitId, Result, TreeId};

pub(crate) fn merge_base(git: &Git, against: &CommitId) -> Result<CommitId> {
    merge_base_at(git, against, git.resolve("HEAD")?)
}

pub(crate) fn merge_base_at(
    git: &Git,
    against: &CommitId,
    head: Option<CommitId>,
) -> Result<CommitId> {
    let Some(head) = head else {
        return Ok(against.clone());
    };
    // In mid-merge the files already hold the other side, which is not the worker's doing.
    let merging = git.git_dir.join("MERGE_HEAD").exists();
    let heads = [head.as_str()]
        .into_iter()
        .chain(merging.then_some("MERGE_HEAD"));
    merge_base_of(git, against, &Vec::from_iter(heads))
}

/// What `heads` have of `against`, or else that itself.
///
/// Several merge bases are merged, as a merge would. Where they conflict, the one in the first parent of `against`
/// counts, which is the user's side. Markers there would make any resolution of the worker's conflict again.
pub(crate) fn merge_base_of(git: &Git, against: &CommitId, heads: &[&str]) -> Result<CommitId> {
    if let [head] = heads
        && let Some(base) = git.reader().and_then(|it| it.merge_base(against, head))
    {
        return Ok(base.unwrap_or_else(|| against.clone()));
    }
    let call = git.call("merge-base").args(["--all", against.as_str()]);
    let listing = call.args(heads).optional()?.unwrap_or_default();
    let mut bases = listing
        .lines()
        .map(str::parse)
        .collect::<Result<Vec<CommitId>>>()?;
    if bases.len() > 1
        && let Some(users) = git.resolve(&format!("{against}^"))?
    {
        bases.sort_by_cached_key(|base| !git.contains(&users, base).unwrap_or(false));
    }
    let mut bases = bases.into_iter();
    let first = bases.next().unwrap_or_else(|| against.clone());
    bases.try_fold(first, |ours, theirs| {
        let tree = match git.merge_with_markers(&ours, &theirs)? {
            (tree, None) => tree,
            (tree, Some(paths)) => with_paths_of(git, &tree, &ours, &paths)?,
        };
        git.private_commit(&tree, &[&ours, &theirs], "Merge base")
    })
}

/// `tree`, with these paths as `commit` has them.
fn with_paths_of(git: &Git, tree: &TreeId, commit: &CommitId, paths: &[PathBuf]) -> Result<TreeId> {
    if paths.is_empty() {
        return Ok(tree.clone());
    }
    let dir = tempfile::tempdir().context("create a temporary folder")?;
    let call = |name| {
        git.call(name)
            .env("GIT_INDEX_FILE", dir.path().join("index"))
    };
    call("read-tree").arg(tree.as_str()).run()?;
    call("update-index")
        .arg("--force-remove")
        .input_paths(paths)
        .run()?;
    let listing = git.call("ls-tree").env("GIT_LITERAL_PATHSPECS", "1");
    let entries = listing
        .args(["-r", "-z", commit.as_str(), "--"])
        .args(paths)
        .bytes()?;
    call("update-index")
        .args(["-z", "--index-info"])
        .input(entries)
        .run()?;
    call("write-tree").id()
}
