//! The only code that merges into the user's branch, whether for a task, a fan's pick or a mission.
//!
//! Each step is a type that only the step before can make, so none can be left out:
//!
//! 1. [`Committed`]: the work is a commit on the worker's branch, and the user's hooks have run on it.
//! 2. [`Audited`]: that very commit is within the worker's bounds, and facts, models and people passed it.
//! 3. `Judged`: the merge is computed without touching the checkout, and the commands pass on its
//!    result.
//! 4. `Applied`: the user's checkout has moved, which is then recorded.
//!
//! A [`Merge`] takes all of its work or none. A `Batch` takes as much as passes, for the queue and for `run merge`.

mod apply;
mod batch;
mod by_hand;
mod commit;
mod destination;
mod elsewhere;
mod error;
mod foresee;
mod gates;
mod history;
mod queue;
mod record;
mod resolve;
mod revert;
mod targets;

use serde::Serialize;
use st_worktree::{MergeStyle, Snapshot, TreeId};

pub(crate) use self::apply::Merge;
pub(crate) use self::by_hand::merge_all;
pub(crate) use self::commit::Committed;
use self::destination::name_of;
pub(crate) use self::destination::require_own_branch;
pub(crate) use self::elsewhere::require_commands_on;
pub(crate) use self::error::MergeError;
use self::error::explain_git;
pub(crate) use self::foresee::{destination_of, fingerprint, foresee};
pub use self::queue::QueuedMerge;
pub(crate) use self::queue::{leave_queue, merge_in_turn, queued_merges};
pub(crate) use self::record::record_if_merged;
pub(crate) use self::resolve::{Resolution, has_free_turn, offer_free_turn};
pub use self::revert::{RevertOptions, Reverted};
pub(crate) use self::revert::{record_if_reverted, revert};
pub(crate) use self::targets::MergeTargets;
use crate::control;
use crate::model::{CommitStyle, Error, Id, Result, Task, TaskState};
use crate::services::Services;
use crate::workspace::Message;

/// How to merge.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MergeOptions {
    /// Commit what the worker left uncommitted first.
    pub commit: bool,
    /// Stage one change for the user to commit.
    pub squash: bool,
    /// How the work enters the history, in place of the run's or the config's. It does not apply with `squash`.
    pub style: Option<CommitStyle>,
    /// Merge whatever the gates say. This is recorded.
    pub no_gates: bool,
    /// Run the commands on the result in a fresh checkout, also if they have passed it elsewhere.
    pub fresh_gates: bool,
    /// Merge only if the worker's files are still this [`Review::tree`](crate::Review::tree). A
    /// conflict then leaves its worktree as it is.
    pub tree: Option<TreeId>,
    /// Merge only if the branch gets exactly the change with this [`Preview::fingerprint`](crate::Preview::fingerprint).
    pub fingerprint: Option<String>,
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

/// Merges the work of one task, for a command.
pub(crate) fn merge_task(
    services: &Services,
    task: Task,
    options: &MergeOptions,
) -> Result<Merged> {
    let key = task.key;
    task.require_tree()?;
    let merge = async |mut task: Task| {
        task.spec.checks.fresh |= options.fresh_gates;
        if !options.no_gates {
            require_passed(&task)?;
        }
        require_own_branch(&task, None)?;
        services.executor(&task).fetch_work()?;
        let work = task.require_tree()?.work()?;
        if let Some(seen) = &options.tree {
            require_seen(&task, &work, seen)?;
            require_no_conflict(&task, &work)?;
        }
        let committed = if options.commit {
            let message = Message::of(services, &task)?;
            let message = if options.no_gates {
                message.without_gates()
            } else {
                message
            };
            Committed::with_everything(&task, work, &message)?
        } else {
            Committed::as_it_is(&task, work)
        };
        if options
            .tree
            .as_ref()
            .is_some_and(|seen| seen != committed.files())
        {
            return Err(Error::NotAsSeen(
                task.id.clone(),
                "a commit hook has changed the files",
            ));
        }
        let audited = if options.no_gates {
            committed.waive_gates()?
        } else {
            committed.audit(services)?
        };
        let mut merge = Merge::of_task(audited);
        (merge.squash, merge.style) = (options.squash, options.style);
        merge.seen.clone_from(&options.fingerprint);
        let merged = merge.run(services, None).await;
        if !task.state().is_active() {
            services.store.set_checking(key, None)?;
        }
        Ok(merged?.remove(0))
    };
    if task.state().is_active() && options.no_gates {
        services.block_on(None, merge(task))
    } else {
        services.block_on(None, control::while_idle(services, key, "merge", merge))
    }
}

pub(crate) fn require_passed(task: &Task) -> Result<()> {
    match task.state() {
        TaskState::Done => Ok(()),
        state => Err(Error::NotPassed {
            id: task.id.clone(),
            state,
        }),
    }
}

pub(crate) fn require_seen(task: &Task, work: &Snapshot, seen: &TreeId) -> Result<()> {
    if work.tree == *seen {
        Ok(())
    } else {
        Err(Error::ChangedSince(task.id.clone()))
    }
}

/// Fails as a merge of all of `work` would for a conflict, without committing in the worktree.
pub(crate) fn require_no_conflict(task: &Task, work: &Snapshot) -> Result<()> {
    let tree = task.require_tree()?;
    let worktree = &tree.worktree;
    require_own_branch(task, None)?;
    let (trial, into) = (
        worktree.record(work, "Trial")?,
        name_of(worktree.checkout())?,
    );
    let lock = worktree.checkout().lock_for_merge()?;
    let upstream = tree.against(worktree.checkout().head()?, Some(&trial))?;
    let checkout = worktree.checkout();
    let tried = upstream
        .carry_over(&trial, "Trial", MergeStyle::Squash)
        .and_then(|trial| match checkout.working_tree()? {
            Some(_) => lock.prepare(&trial, "Trial", MergeStyle::Squash).map(drop),
            None => checkout
                .combine(upstream.tip(), &[trial], "Trial")
                .map(drop),
        });
    tried.map_err(|error| explain_git(error, task, &into))
}
