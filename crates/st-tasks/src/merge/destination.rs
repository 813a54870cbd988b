//! Which branch a task's work goes to. It is never another than its own because the user has switched.

use st_worktree::Checkout;

use crate::model::{Error, Result, THE_FOLDER, Target, Task};

/// What to call the place that a merge into `checkout` goes to.
pub(super) fn name_of(checkout: &Checkout) -> Result<String> {
    if checkout.is_shadow() {
        return Ok(THE_FOLDER.to_owned());
    }
    let detached = || checkout.head().map(|it| it.short().to_owned());
    Ok(checkout.branch()?.map_or_else(detached, Ok)?)
}

/// Refuses unless the task's checkout is on the branch that it started from, or else on `target`.
pub(crate) fn require_own_branch(task: &Task, target: Option<&Target>) -> Result<()> {
    let tree = task.worker()?.tree.as_ref();
    let tree = tree.ok_or_else(|| Error::NoWorktree(task.id.clone()))?;
    let checkout = tree.worktree.checkout();
    if checkout.is_shadow() || checkout.is_fixed() {
        return Ok(());
    }
    let wanted = match (&tree.from_branch, target) {
        (Some(own), _) => Some(own),
        (None, Some(target)) => target.branch.as_ref(),
        (None, None) => return Ok(()),
    };
    let (id, now) = (task.id.clone(), checkout.branch()?);
    match (wanted, now) {
        (wanted, now) if wanted == now.as_ref() => Ok(()),
        (Some(gone), Some(now)) if checkout.tip(gone)?.is_none() => Err(Error::BranchGone {
            id,
            branch: gone.as_str().into(),
            now: now.into(),
        }),
        (wanted, _) => Err(Error::LeftBranch {
            id,
            branch: wanted.map_or("--detach", |it| it).to_owned(),
        }),
    }
}
