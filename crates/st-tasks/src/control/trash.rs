//! The record of removed worktrees. The files lie in each one's repository; this says where, and until
//! when. An item outlives its run.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use st_graph::{Change, SubjectId, View};
use st_worktree::{CommitId, WorktreeState};

use crate::model::{
    Attempt, Error, Id, Name, Progress, Remarks, Remote, Result, Spec, Stage, Task, TreeState,
    Worker, timestamp,
};
use crate::services::Services;
use crate::store::{self, Run, RunRecord, Scope, fans, news};
use crate::sys::Intent;
use crate::workspace;

/// Part of the format on disk. The subject's state is the time at which it expires.
#[derive(Debug, Serialize, Deserialize)]
struct TrashItem {
    id: Id,
    run: RunRecord,
    spec: Spec,
    progress: Progress,
    attempt: Attempt,
    worker: Worker,
    removed: SystemTime,
    /// If the repository no longer has the item: the commit of the user's that was all it held.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    only_commit: Option<CommitId>,
}

impl TrashItem {
    /// The items with this id, latest first.
    fn all_of(view: &View<'_>, id: &Id) -> Result<Vec<SubjectId>> {
        let mut keys = Vec::from_iter(view.list(&format!("trash/{id}/"))?.iter().map(|it| it.id));
        keys.sort_by(|a, b| b.cmp(a));
        Ok(keys)
    }

    fn load(view: &View<'_>, key: SubjectId) -> Result<Self> {
        view.field(key, "item")?
            .ok_or_else(|| Error::Damaged("an item in the trash".into()))
    }

    fn into_task(self, key: SubjectId) -> Task {
        Task {
            key,
            id: self.id,
            planned: false,
            spec: self.spec,
            progress: self.progress,
            attempt: self.attempt,
            worker: Some(self.worker),
            remarks: Remarks::default(),
        }
    }
}

/// Notes that the task's worktree has gone to the trash for `period`.
pub(super) fn record_in_trash(change: &Change<'_>, task: &Task, period: Duration) -> Result<()> {
    let item = TrashItem {
        id: task.id.clone(),
        run: Run::named(change, task.id.run())?.record,
        spec: task.spec.clone(),
        progress: task.progress,
        attempt: task.attempt.clone(),
        worker: task.worker()?.clone(),
        removed: SystemTime::now(),
        only_commit: None,
    };
    let name = format!("trash/{}/{}", task.id, change.log_position()?);
    let key = change.create(&name, &timestamp(item.removed + period), &[])?;
    change.set_field(key, "item", &item)?;
    store::set_text(change, key, &store::text(change, task.key)?)
}

/// Brings a task's worktree back from the trash, as it was `back` removals before the latest. `is_repair` is set
/// when this finishes a restore that was killed, which may have made the worktree already.
pub(crate) fn restore_tree(
    services: &Services,
    task: &Task,
    back: usize,
    is_repair: bool,
) -> Result<Task> {
    let tree = task.worker()?.tree.as_ref();
    let worktree = &tree
        .ok_or_else(|| Error::NoWorktree(task.id.clone()))?
        .worktree;
    let item = services.store.read(|view| {
        let keys = TrashItem::all_of(view, &task.id)?;
        keys.get(back)
            .map(|key| TrashItem::load(view, *key))
            .transpose()
    })?;
    let (name, checkout) = (task.id.to_string(), worktree.checkout());
    if back > 0 && item.is_none() {
        let name = format!("{name}~{back}");
        return Err(st_worktree::Error::NotInTrash { name }.into());
    }
    let intent = match back {
        0 => Intent::Restore(task.id.clone()),
        _ => Intent::RestoreEarlier(task.id.clone(), back),
    };
    let _intent = intent.note(&services.home)?;
    if is_repair {
        worktree.recover()?;
    }
    let earlier = item.as_ref().filter(|_| back > 0);
    if !(is_repair && worktree.exists()) {
        if let Some((item, commit)) = item
            .as_ref()
            .and_then(|it| Some((it, it.only_commit.clone()?)))
        {
            let files = checkout.tree_of(&commit)?;
            let just_before = item.removed - Duration::from_nanos(1);
            checkout.put_in_trash(&name, &WorktreeState::new(commit, files), just_before)?;
        }
        let restored = worktree.restore_as_of(&name, earlier.map(|it| it.removed));
        workspace::remove_unused_shadow(&services.store, checkout);
        restored?;
    }
    services.store.update(task.key, |task, change| {
        let tree = task.tree_mut()?;
        (tree.presence, tree.delivery.is_recycled) = (TreeState::Made, false);
        // The id may have been started again since, from another commit.
        if let Some(then) = earlier.and_then(|it| it.worker.tree.clone()) {
            (tree.base, tree.from_branch) = (then.base, then.from_branch);
            (tree.started, tree.merged, tree.generated) =
                (then.started, then.merged, then.generated);
        }
        // Its old home on that machine is removed, or is about to be.
        let remote = &mut task.worker_mut()?.remote;
        *remote = remote.take().map(|old| Remote::new(old.machine));
        news::add(change, task, "its worktree was restored".to_owned())?;
        Ok(task.clone())
    })
}

/// Deletes the items whose time is up. One whose repository cannot be changed now is tried again
/// the next time.
pub(crate) fn empty_trash(services: &Services) -> Result<()> {
    if services.is_in_worker() {
        return Ok(());
    }
    let now = timestamp(SystemTime::now());
    let expired = services.store.read(|view| {
        let due = view.list("trash/")?.into_iter().filter(|it| it.state < now);
        due.map(|it| Ok((it.id, TrashItem::load(view, it.id)?)))
            .collect::<Result<Vec<_>>>()
    });
    for (key, item) in expired? {
        if let Some(tree) = &item.worker.tree {
            let checkout = tree.worktree.checkout();
            let name = item.id.to_string();
            if checkout
                .expire(&name, SystemTime::UNIX_EPOCH, item.removed)
                .is_err()
            {
                continue;
            }
            workspace::remove_unused_shadow(&services.store, checkout);
        }
        services.store.write(|change| match change.get(key)? {
            Some(_) => Ok(change.purge(key)?),
            None => Ok(()),
        })?;
    }
    Ok(())
}

/// Deletes the refs of the run's items that hold nothing but a commit of the user's. They can still be restored.
pub(crate) fn compact_trash(services: &Services, run: &Name) -> Result<()> {
    let items = services.store.read(|view| {
        let subjects = view.list(&format!("trash/{run}/"))?.into_iter();
        let items = subjects.map(|it| Ok((it.id, TrashItem::load(view, it.id)?)));
        items.collect::<Result<Vec<_>>>()
    })?;
    for (key, mut item) in items {
        let Some(tree) = item
            .worker
            .tree
            .clone()
            .filter(|_| item.only_commit.is_none())
        else {
            continue;
        };
        let (checkout, name) = (tree.worktree.checkout(), item.id.to_string());
        // Without its items a shadow would be deleted, and any repository may be long gone.
        if !checkout.is_shadow()
            && let Ok(Some((commit, at))) = checkout.redundant_in_trash(&name, item.removed)
        {
            item.only_commit = Some(commit);
            services
                .store
                .write(|change| Ok(change.set_field(key, "item", &item)?))?;
            checkout.expire(&name, at, item.removed)?;
        }
    }
    Ok(())
}

/// Erases what was written to and by the run's workers from their items. Their files can still be restored.
pub(crate) fn erase_texts_in_trash(change: &Change<'_>, run: &Name) -> Result<()> {
    let mut subjects = change.list(&format!("trash/{run}/"))?;
    // The order of the keys tells which item is the latest.
    subjects.sort_by_key(|subject| subject.id);
    for subject in subjects {
        let mut item = TrashItem::load(change, subject.id)?;
        (item.spec.step, item.attempt) = (None, Attempt::default());
        (item.spec.rounds, item.spec.round) = (None, None);
        item.worker.activity.messages.clear();
        change.purge(subject.id)?;
        let key = change.create(&subject.name, &subject.state, &[])?;
        change.set_field(key, "item", &item)?;
        store::set_text(change, key, "# The task was removed with its run.\n")?;
    }
    Ok(())
}

/// Makes a worker of the latest item with this id, stopped and outside any plan.
pub(crate) fn revive_from_trash(change: &Change<'_>, id: &Id) -> Result<Option<SubjectId>> {
    let Some(&latest) = TrashItem::all_of(change, id)?.first() else {
        return Ok(None);
    };
    let mut item = TrashItem::load(change, latest)?;
    Run::reopen(change, id.run(), item.run.clone())?;
    fans::require_free(change, id)?;
    (item.spec.step, item.spec.member, item.worker.merge_into) = (None, None, None);
    (item.spec.rounds, item.spec.round, item.spec.seed) = (None, None, None);
    item.progress.stage = Stage::Cancelled;
    let key = store::insert(change, id.clone(), Scope::All, &[], item.spec.clone())?.key;
    store::save(change, &item.into_task(key))?;
    store::set_text(change, key, &store::text(change, latest)?)?;
    Ok(Some(key))
}

/// A worker whose worktree can be restored.
pub(crate) struct Restorable {
    pub task: Task,
    pub removed: SystemTime,
    /// How many later items have this id.
    pub back: usize,
    /// In RFC 3339.
    pub expires: String,
}

/// The items of each worker that has no worktree now, oldest first.
pub(crate) fn restorable(view: &View<'_>) -> Result<Vec<Restorable>> {
    let (mut all, mut later) = (Vec::new(), BTreeMap::new());
    let mut subjects = view.list("trash/")?;
    subjects.sort_by_key(|subject| subject.id);
    for subject in subjects.into_iter().rev() {
        let item = TrashItem::load(view, subject.id)?;
        let back = *later
            .entry(item.id.clone())
            .and_modify(|it| *it += 1)
            .or_insert(0);
        if store::load_id(view, &item.id)?.is_none_or(|task| task.tree().is_none()) {
            all.push(Restorable {
                removed: item.removed,
                back,
                task: item.into_task(subject.id),
                expires: subject.state,
            });
        }
    }
    all.reverse();
    Ok(all)
}
