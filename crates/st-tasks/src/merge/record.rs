//! Recording that a task's work was merged, also after a kill between the merge and its record.

use std::collections::HashSet;
use std::time::SystemTime;

use st_worktree::{CommitId, Snapshot};
use tracing::debug;

use super::Merged;
use super::apply::Applied;
use super::commit::Audited;
use super::destination::name_of;
use crate::model::{Delivery, MergedAs, MergedChange, Result, Task, path_strings};
use crate::store::{Store, news};
use crate::workspace;

/// Says what the merge did for each part.
pub(super) fn record_all(
    store: &Store,
    parts: &[&Audited<'_>],
    applied: &Applied,
    is_squashed: bool,
) -> Result<Vec<Merged>> {
    let ids = Vec::from_iter(parts.iter().map(|it| it.task().id.to_string()));
    debug!(tasks = ?ids, into = applied.into, changed = applied.moved.is_some(), "merged");
    let changed = HashSet::<_>::from_iter(applied.moved.iter().flat_map(|it| &it.files));
    let mut all = Vec::new();
    for part in parts {
        let (task, work, checkout) = (part.task(), part.work(), part.checkout()?);
        let files = match &applied.moved {
            Some(moved) if parts.len() == 1 => moved.files.clone(),
            Some(_) => {
                let (before, after) = (
                    checkout.tree_of(part.start())?,
                    checkout.tree_of(&work.head)?,
                );
                let mut own = path_strings(&checkout.changed(&before, &after)?);
                own.retain(|it| changed.contains(it));
                own
            }
            None => Vec::new(),
        };
        let merged = Merged {
            id: task.id.clone(),
            into: applied.into.clone(),
            merged: applied.moved.is_some(),
            files,
            uncommitted: path_strings(&work.uncommitted),
        };
        record_merge(store, task, (part.start(), work), &merged, is_squashed)?;
        all.push(merged);
    }
    let (task, checkout) = (parts[0].task(), parts[0].checkout()?);
    if let (Some(moved), Some(branch), false) = (&applied.moved, checkout.branch()?, is_squashed) {
        let branch = checkout.fixed_to(&branch)?;
        store.write(|change| {
            workspace::watch_branch(change, task.id.run(), branch, (&moved.from, &moved.to))
        })?;
    }
    Ok(all)
}

fn record_merge(
    store: &Store,
    task: &Task,
    (start, work): (&CommitId, &Snapshot),
    merged: &Merged,
    is_squashed: bool,
) -> Result<()> {
    let checkout = task.require_tree()?.worktree.checkout();
    let merged_tree = checkout.tree_of(&work.head)?;
    let result = task.require_tree()?.result.as_ref();
    let whole = work.uncommitted.is_empty() || result.is_some_and(|it| it.tree == merged_tree);
    checkout.keep(&workspace::merged_ref(task), &work.head)?;
    if whole && result.is_none_or(|it| it.commit != work.head) {
        checkout.keep(&workspace::result_ref(task), &work.head)?;
    }
    store.update(task.key, |task, change| {
        let tree = task.tree_mut()?;
        tree.merged = Some(work.head.clone());
        note_change(&mut tree.delivery, start, &work.head);
        if let Some(result) = tree.result.as_mut().filter(|_| whole) {
            result.commit = work.head.clone();
            result.tree = merged_tree;
            result.merged_as = match (is_squashed, merged.merged) {
                (true, true) => Some(MergedAs::Squashed(merged.files.clone())),
                (_, true) => Some(MergedAs::Merged),
                (_, false) => result.merged_as.take().or(Some(MergedAs::Merged)),
            };
        }
        if merged.merged {
            news::add(change, task, format!("merged into {}", merged.into))
        } else {
            Ok(())
        }
    })
}

fn note_change(delivery: &mut Delivery, start: &CommitId, head: &CommitId) {
    (delivery.resolving, delivery.free_turns) = (None, 0);
    delivery.broke.clear();
    let merges = &mut delivery.merges;
    if start != head && merges.iter().all(|it| it.head != *head) {
        // From the same start, it holds the change before.
        merges.retain(|it| it.start != *start);
        merges.push(MergedChange {
            start: start.clone(),
            head: head.clone(),
            at: SystemTime::now(),
        });
    }
}

pub(crate) fn record_if_merged(
    store: &Store,
    task: &Task,
    head: &CommitId,
    uncommitted: &[String],
) -> Result<()> {
    let tree = task.worker.as_ref().and_then(|it| it.tree.as_ref());
    // Its supervisor may have recorded that since, and cleaned it.
    if let Some(tree) = tree.filter(|it| it.merged.as_ref() == Some(head)) {
        return Ok(tree.worktree.checkout().recover()?);
    }
    let tree = task.require_tree()?;
    let checkout = tree.worktree.checkout();
    checkout.recover()?;
    let upstream = tree.against(checkout.head()?, Some(head))?;
    if !checkout.contains(upstream.stand_in(), head)? {
        return Ok(());
    }
    let merged = Merged {
        id: task.id.clone(),
        into: name_of(checkout)?,
        merged: true,
        files: Vec::new(),
        uncommitted: Vec::new(),
    };
    let work = Snapshot {
        head: head.clone(),
        tree: checkout.tree_of(head)?,
        uncommitted: uncommitted.iter().map(Into::into).collect(),
    };
    let start = tree.result.as_ref().and_then(|it| it.start.as_ref());
    record_merge(
        store,
        task,
        (start.unwrap_or(&tree.base), &work),
        &merged,
        false,
    )?;
    let line = "its merge was cut short, and has been finished".to_owned();
    store.add_news(task, line)
}
