//! Work that the user has taken out of their branch after it was merged. A dependent must neither bring it back
//! nor go without it, unasked.

use st_worktree::{Checkout, CommitId, Undone};

use super::MergedWork;
use crate::model::{Error, MergedAs, Result, Role, Task};

/// Refuses `task` if the work of one of its `sources` is undone at `start`, or else in its checkout.
pub(super) fn require_not_undone(
    task: &Task,
    sources: &[Task],
    start: Option<(&Checkout, &CommitId)>,
) -> Result<()> {
    // A finally-step cleans up, whatever became of the earlier work.
    if task.role() == Role::Finally {
        return Ok(());
    }
    for needed in sources {
        if let Some(undone) = find_undone(needed, start)? {
            return Err(Error::DependencyUndone {
                id: task.id.clone(),
                needed: needed.id.clone(),
                is_cleaned: needed.tree().is_none(),
                revert: undone.revert.map(|it| it.short().into()),
                files: undone.files.into(),
            });
        }
    }
    Ok(())
}

pub(crate) fn find_undone(
    needed: &Task,
    start: Option<(&Checkout, &CommitId)>,
) -> Result<Option<Undone>> {
    let tree = needed.worker.as_ref().and_then(|it| it.tree.as_ref());
    let (Some(tree), Some(merged)) = (tree, MergedWork::in_repository(needed)) else {
        return Ok(None);
    };
    let checkout = merged.checkout;
    let merged_as = tree.result.as_ref().and_then(|it| it.merged_as.as_ref());
    if checkout.is_shadow() || !matches!(merged_as, Some(MergedAs::Merged)) {
        return Ok(None);
    }
    let undone_at = |tip: CommitId| {
        let upstream = tree.against(tip, Some(merged.head))?;
        Ok::<_, Error>(upstream.undone(merged.base, merged.head)?)
    };
    let tip = match start {
        Some((theirs, _)) if theirs.common_dir() != checkout.common_dir() => return Ok(None),
        Some((_, tip)) => tip.clone(),
        None => checkout.head()?,
    };
    let Some(undone) = undone_at(tip.clone())? else {
        return Ok(None);
    };
    if undone.revert.is_some() {
        return Ok(Some(undone));
    }
    let is_at_hand = if start.is_some() {
        // The user is only on another branch than the one that has it.
        let own = tree.branch_to_merge_into()?.map(|it| checkout.tip(&it));
        let own = own.transpose()?.flatten().filter(|own| *own != tip);
        own.map(undone_at)
            .transpose()?
            .is_some_and(|it| it.is_none())
    } else {
        // `git reset` without `--hard` leaves it in the folder.
        let uncommitted = checkout.uncommitted()?;
        undone.files.iter().all(|file| uncommitted.contains(file))
    };
    Ok((!is_at_hand).then_some(undone))
}
