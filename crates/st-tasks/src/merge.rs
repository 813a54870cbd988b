//! Merging a worker's change. The merge is computed off to the side and checked there, and the
//! user's checkout moves only for one that is cleared.

use serde::Serialize;
use st_worktree::{Checkout, CommitId, MergeStyle, Snapshot, TreeId};

use crate::error::{Error, Result, THE_FOLDER, lossy};
use crate::intent::{Intent, Noted};
use crate::machine::TaskState;
use crate::name::Id;
use crate::news;
use crate::project::Project;
use crate::store::Scope;
use crate::task::{Landing, Target, Task, Tree};
use crate::verify::{commit_message, result_ref};
use crate::watch::off_thread;

/// How to merge.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MergeOptions {
    /// Commit what the worker left uncommitted first.
    pub commit: bool,
    /// Stage one change for the user to commit.
    pub squash: bool,
    /// Merge whatever the gates say. This is recorded.
    pub no_gates: bool,
    /// Merge only if the worker's files are still this [`Review::tree`](crate::Review::tree). A
    /// conflict then leaves its worktree as it is.
    pub tree: Option<TreeId>,
}

/// What a merge did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Merged {
    /// The worker.
    pub id: Id,
    /// The branch that was merged into, the commit of a detached `HEAD`, or `the folder` without git.
    pub into: String,
    /// False if the checkout had the work already.
    pub merged: bool,
    /// The files that changed in the checkout.
    pub files: Vec<String>,
    /// The worker's files that were left out, because they are not committed.
    pub uncommitted: Vec<String>,
}

impl Project {
    /// Merges a worker's branch into the checkout that it was started from. For one of a fan, that
    /// is a pick which leaves the others.
    pub fn merge_worker(&self, worker: &str, options: &MergeOptions) -> Result<Merged> {
        self.coordinator_only()?;
        let task = self.resolve_worker(worker)?;
        match task.spec.member {
            Some(_) => self.merge_member(task, options),
            None => self.merge_alone(task, options),
        }
    }

    pub(crate) fn merge_alone(&self, task: Task, options: &MergeOptions) -> Result<Merged> {
        let key = task.key;
        task.require_tree()?;
        let merge = async |task: Task| {
            if task.state() != TaskState::Done && !options.no_gates {
                return Err(Error::NotPassed {
                    state: task.state(),
                    id: task.id,
                });
            }
            self.refresh(&task)?;
            let work = task.require_tree()?.work()?;
            if let Some(seen) = &options.tree {
                require_seen(&task, &work, seen)?;
                try_out(&task, &work)?;
            }
            self.merge(&task, work, options, None).await
        };
        let merged = match task.state().is_active() && options.no_gates {
            true => self.block_on(None, merge(task)),
            false => self.block_on(None, self.at_rest(key, "merge", merge)),
        };
        self.set_checking(key, None)?;
        merged
    }

    /// Commits and merges the worktree of each task in the run that is done, in the plan's order.
    /// It stops at the first that cannot be merged. A mission is merged whole or not at all, and only
    /// once it has passed.
    pub fn merge_run(&self, mut on_merged: impl FnMut(Merged)) -> Result<()> {
        self.coordinator_only()?;
        if let Some(run) = self.store.read(|view| self.current_run(view))?
            && self
                .store
                .read(|view| crate::mission::record(view, &run.name))?
                .is_some()
        {
            let merged = self.block_on(None, self.merge_mission(&run.name, None))?;
            merged.into_iter().for_each(on_merged);
            return self
                .store
                .write(|change| crate::runs::Run::settle(change, &run.name));
        }
        let done = self.run_tasks(Scope::Plan, &[TaskState::Done])?;
        let options = MergeOptions {
            commit: true,
            ..MergeOptions::default()
        };
        for task in done {
            let task = self.store.read(|view| crate::fan::stand_in(view, task))?;
            if awaits_merge(&task) {
                on_merged(self.merge_worker(&task.id.to_string(), &options)?);
            }
        }
        Ok(())
    }

    /// Merges `work`. With a `target`, only while the checkout is on it.
    pub(crate) async fn merge(
        &self,
        task: &Task,
        mut work: Snapshot,
        options: &MergeOptions,
        target: Option<&Target>,
    ) -> Result<Merged> {
        let tree = task.require_tree()?;
        let checkout = tree.worktree.checkout();
        if options.commit {
            work = commit(task, tree, work)?;
        }
        let judges = match options.no_gates || is_accepted(task, &work) {
            true => Vec::new(),
            false => vec![task],
        };
        if !judges.is_empty() {
            self.require_vouched(task, &work)?;
        }
        // A folder without git has nowhere to stage a change.
        let options = &MergeOptions {
            squash: options.squash && !checkout.is_shadow(),
            ..options.clone()
        };
        let style = if options.squash {
            MergeStyle::Squash
        } else {
            MergeStyle::Commit
        };
        let message = format!(
            "Merge {}",
            commit_message(task).trim_start_matches("Finish ")
        );
        let _intent = self.intend_merge([(task, &work)])?;
        self.set_checking(task.key, Some("its turn to merge".to_owned()))?;
        let turn = off_thread({
            let checkout = checkout.clone();
            move || checkout.merge_turn()
        });
        let turn = turn.await?;
        loop {
            let into = destination(checkout, task, target)?;
            let in_our_words = |error| in_our_words(error, task, &into);
            let files = match turn
                .prepare(&work.head, &message, style)
                .map_err(in_our_words)?
            {
                None if !work.uncommitted.is_empty() => {
                    let (id, files) = (task.id.clone(), work.uncommitted);
                    return Err(Error::OnlyUncommitted { id, files });
                }
                None => None,
                Some(prepared) => {
                    let (files, prepared) = (
                        lossy(prepared.files()),
                        prepared.with_modes_of(&tree.worktree),
                    );
                    let cleared = match options.no_gates {
                        true => self.waive(task, prepared)?,
                        false => self.clear(&judges, checkout, prepared, &into).await?,
                    };
                    match cleared.apply() {
                        // The user committed while the gates ran, so there is another result.
                        Err(st_worktree::Error::Moved) => continue,
                        applied => applied.map_err(in_our_words)?,
                    }
                    Some(files)
                }
            };
            let merged = Merged {
                id: task.id.clone(),
                into,
                merged: files.is_some(),
                files: files.unwrap_or_default(),
                uncommitted: lossy(&work.uncommitted),
            };
            self.record_merge(task, &work, &merged, options)?;
            return Ok(merged);
        }
    }

    pub(crate) fn intend_merge<'a>(
        &self,
        parts: impl IntoIterator<Item = (&'a Task, &'a Snapshot)>,
    ) -> Result<Noted> {
        let part = |(task, work): (&Task, &Snapshot)| {
            (task.id.clone(), work.head.clone(), lossy(&work.uncommitted))
        };
        Intent::Merge(parts.into_iter().map(part).collect()).note(&self.home)
    }

    pub(crate) fn record_merge(
        &self,
        task: &Task,
        work: &Snapshot,
        merged: &Merged,
        how: &MergeOptions,
    ) -> Result<()> {
        let checkout = task.require_tree()?.worktree.checkout();
        let merged_tree = checkout.tree_of(&work.head)?;
        let result = task.require_tree()?.result.as_ref();
        let whole = work.uncommitted.is_empty() || result.is_some_and(|it| it.tree == merged_tree);
        checkout.keep(&merged_ref(task), &work.head)?;
        if whole {
            checkout.keep(&result_ref(task), &work.head)?;
        }
        self.store.update(task.key, |task, change| {
            let tree = task.tree_mut()?;
            tree.merged = Some(work.head.clone());
            if let Some(result) = tree.result.as_mut().filter(|_| whole) {
                result.commit = work.head.clone();
                result.tree = merged_tree;
                result.landed = match (how.squash, merged.merged) {
                    (true, true) => Some(Landing::Squashed(merged.files.clone())),
                    (_, true) => Some(Landing::Merged),
                    (_, false) => result.landed.take().or(Some(Landing::Merged)),
                };
            }
            match merged.merged {
                true => news::tell(change, task, format!("merged into {}", merged.into)),
                false => Ok(()),
            }
        })
    }
}

pub(crate) fn require_seen(task: &Task, work: &Snapshot, seen: &TreeId) -> Result<()> {
    match work.tree == *seen {
        true => Ok(()),
        false => Err(Error::ChangedSince(task.id.clone())),
    }
}

/// Fails as a merge of all of `work` would for a conflict, without committing in the worktree.
pub(crate) fn try_out(task: &Task, work: &Snapshot) -> Result<()> {
    let worktree = &task.require_tree()?.worktree;
    let (trial, into) = (
        worktree.record(work, "Trial")?,
        destination(worktree.checkout(), task, None)?,
    );
    let turn = worktree.checkout().merge_turn()?;
    let tried = turn.prepare(&trial, "Trial", MergeStyle::Squash);
    tried
        .map(drop)
        .map_err(|error| in_our_words(error, task, &into))
}

/// What to call the place that a merge goes to. With a `target`, the checkout must be on that.
pub(crate) fn destination(
    checkout: &Checkout,
    task: &Task,
    target: Option<&Target>,
) -> Result<String> {
    if checkout.is_shadow() {
        return Ok(THE_FOLDER.to_owned());
    }
    let branch = checkout.branch()?;
    if let Some(target) = target.filter(|target| target.branch != branch) {
        return Err(Error::LeftBranch {
            id: task.id.clone(),
            branch: target.branch.as_deref().unwrap_or("--detach").to_owned(),
        });
    }
    Ok(branch.map_or_else(|| checkout.head().map(|it| it.short().to_owned()), Ok)?)
}

pub(crate) fn in_our_words(error: st_worktree::Error, task: &Task, branch: &str) -> Error {
    let (id, branch) = (task.id.clone(), branch.to_owned());
    match error {
        st_worktree::Error::Conflict { files } => Error::Conflict { id, branch, files },
        st_worktree::Error::InTheWay { files } => Error::InTheWay { id, files },
        error => error.into(),
    }
}

/// The name under `refs/st/` that keeps a squashed commit known to git.
pub(crate) fn merged_ref(task: &Task) -> String {
    format!("merged/{}", task.id)
}

/// Whether the task has a result in a worktree that the checkout has not had yet.
pub(crate) fn awaits_merge(task: &Task) -> bool {
    let result = task.tree().and_then(|tree| tree.result.as_ref());
    result.is_some_and(|result| result.landed.is_none())
}

/// Whether `task accept` vouched for exactly this work.
pub(crate) fn is_accepted(task: &Task, work: &Snapshot) -> bool {
    let result = task.tree().and_then(|tree| tree.result.as_ref());
    task.remarks.accepted.is_some() && result.is_some_and(|result| result.tree == work.tree)
}

/// Commits what is uncommitted in `work` on the worker's branch.
pub(crate) fn commit(task: &Task, tree: &Tree, mut work: Snapshot) -> Result<Snapshot> {
    let worktree = &tree.worktree;
    // A dependent has this commit in its history. A twin of it would conflict with that later.
    if let Some(result) = tree.result.as_ref().filter(|result| result.built_on)
        && result.commit != work.head
        && worktree.adopt(&result.commit)?
    {
        work = tree.work()?;
    }
    if work.uncommitted.is_empty() {
        return Ok(work);
    }
    let message = commit_message(task);
    let committed = |mut work: Snapshot, head: CommitId| {
        work.head = head;
        work.uncommitted.clear();
        work
    };
    match worktree.commit(&work, &message) {
        Err(refused @ st_worktree::Error::CommitRefused { .. }) => {
            // A hook that formats files refuses once. The gates then see the formatted tree.
            let formatted = tree.work()?;
            if formatted.tree == work.tree {
                return Err(refused.into());
            }
            let head = worktree.commit(&formatted, &message)?;
            Ok(committed(formatted, head))
        }
        head => Ok(committed(work, head?)),
    }
}
