//! The record of removed worktrees. The files lie in each one's repository; this says where, and until
//! when. An item outlives its run.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use st_graph::{Change, SubjectId, View};

use crate::clean::CleanOptions;
use crate::error::{Error, Result};
use crate::intent::Intent;
use crate::machine::{Progress, Stage};
use crate::name::Id;
use crate::project::Project;
use crate::remote::Remote;
use crate::runs::{Run, RunRecord};
use crate::store::{self, Scope};
use crate::task::{Attempt, Presence, Remarks, Spec, Task, Worker};
use crate::trees::TreeSummary;
use crate::{fan, news};

/// A removed worktree that can be restored.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trashed {
    /// The worktree as it was.
    #[serde(flatten)]
    pub tree: TreeSummary,
    /// What its worker said about the work.
    pub summary: Option<String>,
    /// When it was removed, in RFC 3339.
    pub removed: String,
    /// When it may be deleted for good, in RFC 3339.
    pub expires: String,
}

/// Part of the format on disk. The subject's state is the time at which it expires.
#[derive(Debug, Serialize, Deserialize)]
struct Item {
    id: Id,
    run: RunRecord,
    spec: Spec,
    progress: Progress,
    attempt: Attempt,
    worker: Worker,
    removed: SystemTime,
}

impl Item {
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

/// Times in this form sort as text.
pub(crate) fn stamp(at: SystemTime) -> String {
    humantime::format_rfc3339_seconds(at).to_string()
}

/// Notes that the task's worktree has gone to the trash for `period`.
pub(crate) fn record(change: &Change<'_>, task: &Task, period: Duration) -> Result<()> {
    let item = Item {
        id: task.id.clone(),
        run: Run::named(change, task.id.run())?.record,
        spec: task.spec.clone(),
        progress: task.progress,
        attempt: task.attempt.clone(),
        worker: task.worker()?.clone(),
        removed: SystemTime::now(),
    };
    let name = format!("trash/{}/{}", task.id, change.log_position()?);
    let key = change.create(&name, &stamp(item.removed + period), &[])?;
    change.set_field(key, "item", &item)?;
    store::set_text(change, key, &store::text(change, task.key)?)
}

impl Project {
    /// What can be restored, of any project, oldest first.
    pub fn trash(&self) -> Result<Vec<Trashed>> {
        self.empty_trash()?;
        self.store.read(|view| {
            let mut latest = BTreeMap::new();
            let mut subjects = view.list("trash/")?;
            subjects.sort_by_key(|subject| subject.id);
            for subject in subjects {
                let item = Item::load(view, subject.id)?;
                latest.insert(item.id.to_string(), (subject, item));
            }
            let mut all = Vec::new();
            for (subject, item) in latest.into_values() {
                if store::load_id(view, &item.id)?.is_some_and(|task| task.tree().is_some()) {
                    continue;
                }
                let (removed, mut task) = (stamp(item.removed), item.into_task(subject.id));
                let tree = task.tree_mut()?.clone();
                let trashed = Trashed {
                    tree: TreeSummary::of(&task, &tree),
                    summary: task.attempt.summary().map(String::from),
                    removed,
                    expires: subject.state,
                };
                all.push((subject.id, trashed));
            }
            all.sort_by_key(|(key, _)| *key);
            Ok(all.into_iter().map(|(_, trashed)| trashed).collect())
        })
    }

    /// Brings a worktree back from the trash, with its uncommitted changes. If its run has been
    /// removed, the run and the worker come back too.
    pub fn restore(&self, worker: &str) -> Result<TreeSummary> {
        self.coordinator_only()?;
        let key = match self.resolve_worker(worker) {
            Err(unknown @ Error::Unknown { .. }) => match worker.parse() {
                Ok(id) => self
                    .store
                    .write(|change| revive(change, &id))?
                    .ok_or(unknown)?,
                Err(_) => return Err(unknown),
            },
            task => task?.key,
        };
        let restore = self.at_rest(key, "restore", async |task| {
            // One that was deleted by hand goes by way of the trash, which saves what git still has of it.
            if task
                .tree()
                .is_some_and(|tree| !tree.worktree.path().exists())
            {
                let options = CleanOptions {
                    force: true,
                    keep_branch: false,
                };
                self.remove_tree(&task, &options)?;
            }
            self.bring_back(&task, false)
        });
        self.block_on(None, restore)
    }

    /// If it does so `again`, a worktree that is there already is its own doing.
    pub(crate) fn bring_back(&self, task: &Task, again: bool) -> Result<TreeSummary> {
        let tree = task.worker()?.tree.as_ref();
        let worktree = &tree
            .ok_or_else(|| Error::NoWorktree(task.id.clone()))?
            .worktree;
        let _intent = Intent::Restore(task.id.clone()).note(&self.home)?;
        if again {
            worktree.recover()?;
        }
        if !(again && worktree.exists()) {
            let restored = worktree.restore(&task.id.to_string());
            self.retire(worktree.checkout());
            restored?;
        }
        self.store.update(task.key, |task, change| {
            task.tree_mut()?.presence = Presence::Made;
            // Its old post is removed, or is about to be.
            let remote = &mut task.worker_mut()?.remote;
            *remote = remote.take().map(|old| Remote::new(old.machine));
            news::tell(change, task, "its worktree was restored".to_owned())?;
            Ok(TreeSummary::of(task, task.require_tree()?))
        })
    }

    /// Deletes the items whose time is up. One whose repository cannot be changed now is tried again
    /// the next time.
    pub(crate) fn empty_trash(&self) -> Result<()> {
        if self.caller.is_some() {
            return Ok(());
        }
        let now = stamp(SystemTime::now());
        let expired = self.store.read(|view| {
            let due = view.list("trash/")?.into_iter().filter(|it| it.state < now);
            due.map(|it| Ok((it.id, Item::load(view, it.id)?)))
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
                self.retire(checkout);
            }
            self.store.write(|change| match change.get(key)? {
                Some(_) => Ok(change.remove(key)?),
                None => Ok(()),
            })?;
        }
        Ok(())
    }
}

/// Makes a worker of the latest item with this id, stopped and outside any plan.
fn revive(change: &Change<'_>, id: &Id) -> Result<Option<SubjectId>> {
    let items = change.list(&format!("trash/{id}/"))?;
    let Some(latest) = items.iter().map(|subject| subject.id).max() else {
        return Ok(None);
    };
    let mut item = Item::load(change, latest)?;
    Run::reopen(change, id.run(), item.run.clone())?;
    fan::require_free(change, id)?;
    (item.spec.step, item.spec.member, item.worker.merge_into) = (None, None, None);
    item.progress.stage = Stage::Cancelled;
    let key = store::insert(change, id.clone(), Scope::All, &[], item.spec.clone())?.key;
    store::save(change, &item.into_task(key))?;
    store::set_text(change, key, &store::text(change, latest)?)?;
    Ok(Some(key))
}
