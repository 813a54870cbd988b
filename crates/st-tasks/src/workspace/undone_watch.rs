//! Noticing that the user has undone merged work. A run remembers where it last saw each branch that it merged
//! into, so a look costs next to nothing unless that has lost commits or got a revert.

use serde::{Deserialize, Serialize};
use st_graph::{Change, View};
use st_worktree::{Checkout, CommitId};

use super::undone::find_undone;
use crate::model::{Id, Name, Result, TaskState, bring_back};
use crate::store::{self, Run, Scope, Store};

const FIELD: &str = "merged-into";

/// Part of the format on disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct WatchedBranch {
    /// Fixed to the branch.
    checkout: Checkout,
    /// Where the branch was at the last look or merge. `None` if it had moved in between.
    seen: Option<CommitId>,
    /// Each with the command that brings its work back.
    undone: Vec<(Id, String)>,
}

fn watched(view: &View<'_>, run: &Run) -> Result<Vec<WatchedBranch>> {
    Ok(view.field(run.key, FIELD)?.unwrap_or_default())
}

/// Call it when a merge has moved the branch that `checkout` is fixed to.
pub(crate) fn watch_branch(
    change: &Change<'_>,
    run: &Name,
    checkout: Checkout,
    (from, to): (&CommitId, &CommitId),
) -> Result<()> {
    let run = Run::named(change, run)?;
    let mut all = watched(change, &run)?;
    match all.iter_mut().find(|it| it.checkout == checkout) {
        Some(known) if known.seen.as_ref() == Some(to) => return Ok(()),
        Some(known) => {
            let is_in_step = known.seen.as_ref() == Some(from) && known.undone.is_empty();
            known.seen = is_in_step.then(|| to.clone());
        }
        None => all.push(WatchedBranch {
            checkout,
            seen: Some(to.clone()),
            undone: Vec::new(),
        }),
    }
    Ok(change.set_field(run.key, FIELD, &all)?)
}

/// Looks at the branches that the run has merged into.
pub(crate) fn notice_undone(store: &Store, run: &Run) -> Result<()> {
    let before = store.read(|view| watched(view, run))?;
    let mut now = before.clone();
    for branch in &mut now {
        // A branch or a repository that is gone leaves nothing to ask about.
        let Ok(tip) = branch.checkout.head() else {
            branch.undone.clear();
            continue;
        };
        let keeps = |seen| branch.checkout.only_adds(seen, &tip).unwrap_or(false);
        match &branch.seen {
            Some(seen) if *seen == tip || (branch.undone.is_empty() && keeps(seen)) => {}
            _ => branch.undone = find_all(store, &run.name, &branch.checkout, &tip)?,
        }
        branch.seen = Some(tip);
    }
    if now == before {
        return Ok(());
    }
    store.write(|change| {
        // A merge in between has left newer word.
        if change.get(run.key)?.is_some() && watched(change, run)? == before {
            change.set_field(run.key, FIELD, &now)?;
        }
        Ok(())
    })
}

fn find_all(
    store: &Store,
    run: &Name,
    checkout: &Checkout,
    tip: &CommitId,
) -> Result<Vec<(Id, String)>> {
    let (branch, mut all) = (checkout.branch()?, Vec::new());
    for task in store.read(|view| store::tasks(view, Scope::All, Some(run), &[TaskState::Done]))? {
        let tree = task.worker.as_ref().and_then(|it| it.tree.as_ref());
        if tree.map(|it| it.branch_to_merge_into()).transpose()?.flatten() == branch
            // Git may have collected the commits of work that was dropped long ago.
            && let Ok(Some(undone)) = find_undone(&task, Some((checkout, tip)))
        {
            let revert = undone.revert.as_ref().map(CommitId::short);
            all.push((
                task.id.clone(),
                bring_back(&task.id, revert, task.tree().is_none()),
            ));
        }
    }
    Ok(all)
}

/// The tasks that count as done although their work was undone, each with the command that brings that back.
pub(crate) fn undone_tasks(view: &View<'_>, run: &Run) -> Result<Vec<(Id, String)>> {
    let mut open = Vec::new();
    for (id, hint) in watched(view, run)?.into_iter().flat_map(|it| it.undone) {
        let task = store::load_id(view, &id)?.filter(|it| it.state() == TaskState::Done);
        open.extend(task.filter(|it| it.has_merged_work()).map(|_| (id, hint)));
    }
    Ok(open)
}
