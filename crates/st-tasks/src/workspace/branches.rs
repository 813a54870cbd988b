//! Fixing where a run's work starts and where it is merged.

use std::path::Path;

use st_worktree::{Checkout, CommitId};

use crate::model::{Branches, Error, Result, Task, Tree};
use crate::store::Store;

/// Where a run's work starts and where it goes. With either, each of its workers gets a worktree.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BranchOptions {
    /// A branch, a tag or a commit. The default is the latest of the branch that the work is merged into.
    pub base: Option<String>,
    /// The branch to merge into, which is made if there is none. The default is the one that is checked out.
    pub into: Option<String>,
}

/// Options that have been checked. Nothing has been made yet.
#[derive(Default)]
pub(crate) struct BranchPlan {
    pub branches: Branches,
    /// Where the branch to merge into is to be made.
    missing: Option<(Checkout, CommitId)>,
}

impl BranchPlan {
    pub(crate) fn new(root: &Path, options: &BranchOptions) -> Result<Self> {
        if options.base.is_none() && options.into.is_none() {
            return Ok(Self::default());
        }
        let checkout = Checkout::discover(root)?.ok_or_else(no_branches)?;
        let find = |name: &String| {
            let unknown =
                || Error::unusable(&format!("the base {name:?}"), "git knows no such commit");
            checkout.find_commit(name)?.ok_or_else(unknown)
        };
        let base = options.base.as_ref().map(find).transpose()?;
        let Some(into) = options.into.clone() else {
            let branches = Branches { base, into: None };
            return Ok(Self {
                branches,
                missing: None,
            });
        };
        let (tip, missing) = match tip_of(&checkout, &into)? {
            Some(tip) => (tip, false),
            None => (base.clone().map_or_else(|| checkout.head(), Ok)?, true),
        };
        Ok(Self {
            branches: Branches {
                // On a branch that begins there, later tasks are better off with what has been merged.
                base: base.filter(|base| *base != tip),
                into: Some(into),
            },
            missing: missing.then_some((checkout, tip)),
        })
    }

    pub(crate) fn make_branch(&self) -> Result<()> {
        match (&self.missing, &self.branches.into) {
            (Some((checkout, start)), Some(branch)) => Ok(checkout.create_branch(branch, start)?),
            _ => Ok(()),
        }
    }
}

fn no_branches() -> Error {
    Error::unusable("--base or --into", "a folder without git has no branches")
}

/// Refuses a name that is no branch to merge into.
fn tip_of(checkout: &Checkout, branch: &str) -> Result<Option<CommitId>> {
    let refuse = |why| Error::unusable(&format!("the branch {branch:?}"), why);
    if checkout.is_shadow() {
        return Err(no_branches());
    } else if checkout.fixed_to(branch).is_err() {
        return Err(refuse("git takes no such name"));
    } else if branch == "st" || branch.starts_with("st/") {
        return Err(refuse("the names under st/ are those of workers"));
    }
    let tip = checkout.tip(branch)?;
    if tip.is_none() && checkout.find_commit(branch)?.is_some() {
        return Err(refuse(
            "that names a tag, a commit or a remote's branch; pass it as --base",
        ));
    }
    Ok(tip)
}

impl Tree {
    /// The one that it was made on, unless another has been named. `None` for a folder or a detached `HEAD`.
    pub(crate) fn branch_to_merge_into(&self) -> Result<Option<String>> {
        match self.worktree.checkout() {
            fixed if fixed.is_fixed() => Ok(fixed.branch()?),
            _ => Ok(self.from_branch.clone()),
        }
    }

    pub(crate) fn tip_to_merge_into(&self) -> Result<CommitId> {
        let checkout = self.worktree.checkout();
        let tip = self.branch_to_merge_into()?.map(|it| checkout.tip(&it));
        Ok(tip
            .transpose()?
            .flatten()
            .map_or_else(|| checkout.head(), Ok)?)
    }
}

/// Has the task's worktree be merged into `branch` from now on. A new one starts where the work did.
pub(crate) fn merge_into(store: &Store, task: &Task, branch: &str) -> Result<()> {
    let tree = task.require_tree()?;
    let checkout = tree.worktree.checkout();
    if tip_of(checkout, branch)?.is_none() {
        checkout.create_branch(branch, tree.upstream()?.tip())?;
    }
    store.update(task.key, |task, _| {
        let tree = task.tree_mut()?;
        tree.worktree = tree.worktree.fixed_to(branch)?;
        Ok(())
    })
}

/// Moves the branch that a seat's `checkout` names forward to the result of its step.
pub(crate) fn show_on_seats_branch(store: &Store, task: &Task) -> Result<()> {
    let branch = task.spec.step.as_ref().and_then(|it| it.branch.as_deref());
    let is_result = task.spec.round.is_none() && (task.spec.member.is_none() || task.is_picked());
    let Some((branch, tree)) = branch.filter(|_| is_result).zip(task.tree()) else {
        return Ok(());
    };
    let Some(result) = &tree.result else {
        return Ok(());
    };
    if tree
        .worktree
        .checkout()
        .advance_branch(branch, &result.commit)?
    {
        return Ok(());
    }
    store.add_news(
        task,
        format!("warning: {branch} is checked out or has other commits, so it was left as it is"),
    )
}
