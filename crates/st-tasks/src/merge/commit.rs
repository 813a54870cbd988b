//! The first two steps, which are about one task's work: committing it, and auditing the commit.

use st_gates::Stage;
use st_worktree::{Checkout, CommitId, Snapshot, TreeId};

use super::gates::{Judge, has_passed};
use crate::model::{Error, Result, Task, Tree};
use crate::services::Services;
use crate::workspace::{self, Message};
use crate::{ownership, verify};

/// A task's work, whose `head` is the commit to merge.
#[derive(Clone)]
pub(crate) struct Committed<'t> {
    task: &'t Task,
    work: Snapshot,
}

impl<'t> Committed<'t> {
    /// Only what the worker has committed itself.
    pub(crate) fn as_it_is(task: &'t Task, work: Snapshot) -> Self {
        Self { task, work }
    }

    /// Commits the rest on the worker's branch. The user's hooks may rewrite files on the way.
    pub(crate) fn with_everything(
        task: &'t Task,
        work: Snapshot,
        message: &Message,
    ) -> Result<Self> {
        let work = commit(task.require_tree()?, work, &message.of_work())?;
        Ok(Self { task, work })
    }

    /// The worktree's files, with whatever the hooks made of them.
    pub(crate) fn files(&self) -> &TreeId {
        &self.work.tree
    }

    /// Refuses a commit that is out of bounds, or other than what the facts, the models and the
    /// people passed. Those gates do not run again on the result of the merge; only commands do.
    pub(crate) fn audit(self, services: &Services) -> Result<Audited<'t>> {
        let Self { task, work } = self;
        if task.is_accepted_at(&work.tree) {
            return Audited::new(task, work, Gates::Accepted);
        }
        let committed = task
            .require_tree()?
            .worktree
            .checkout()
            .tree_of(&work.head)?;
        ownership::audit(&services.store, task, &committed)?;
        let tree = task.require_tree()?;
        if tree.result.as_ref().is_none_or(|it| it.tree != committed) {
            let start = workspace::given(tree)?;
            verify::require_no_markers(task, tree.worktree.checkout(), &start, &committed)?;
        }
        let has_passed = |tree: &TreeId| {
            let open = verify::open_gates(services, task, Some(tree))?;
            Ok::<_, Error>(open.iter().all(|gate| gate.stage() == Stage::Command))
        };
        if has_passed(&committed)? {
            Audited::new(task, work, Gates::Required)
        } else if has_passed(&work.tree)? {
            Err(Error::JudgedWhole {
                id: task.id.clone(),
                files: work.uncommitted,
            })
        } else {
            Err(Error::Outdated(task.id.clone()))
        }
    }

    /// For `--no-gates`. The merge puts this on the task's record.
    pub(crate) fn waive_gates(self) -> Result<Audited<'t>> {
        Audited::new(self.task, self.work, Gates::Waived)
    }
}

/// A commit that may be merged, if the commands pass on the result.
#[derive(Clone)]
pub(crate) struct Audited<'t> {
    task: &'t Task,
    work: Snapshot,
    /// What its own change is counted from, which the merge will hide.
    start: CommitId,
    gates: Gates,
}

/// Whether a task's commands have to pass on the result of its merge.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gates {
    Required,
    /// `task accept` was given for exactly this work.
    Accepted,
    Waived,
}

impl<'t> Audited<'t> {
    fn new(task: &'t Task, work: Snapshot, gates: Gates) -> Result<Self> {
        let tree = task.require_tree()?;
        let passed = tree.result.as_ref().filter(|it| it.tree == work.tree);
        let start = match passed.and_then(|it| it.start.clone()) {
            Some(start) => start,
            None => workspace::judged_from(task)?.unwrap_or_else(|| tree.base.clone()),
        };
        Ok(Self {
            task,
            work,
            start,
            gates,
        })
    }

    pub(super) fn checkout(&self) -> Result<&'t Checkout> {
        Ok(self.task.require_tree()?.worktree.checkout())
    }

    pub(super) fn start(&self) -> &CommitId {
        &self.start
    }

    /// Its task, if the commands of that have to pass on the result.
    pub(super) fn judge(&self, services: &Services) -> Result<Option<Judge<'t>>> {
        if self.gates != Gates::Required {
            return Ok(None);
        }
        let committed = self.checkout()?.tree_of(&self.work.head)?;
        let compares = !has_passed(services, self.task, &committed)?;
        Ok(Some(Judge {
            task: self.task,
            compares,
        }))
    }

    pub(crate) fn task(&self) -> &'t Task {
        self.task
    }

    pub(crate) fn work(&self) -> &Snapshot {
        &self.work
    }

    pub(super) fn gates(&self) -> Gates {
        self.gates
    }

    pub(crate) fn message(&self, services: &Services) -> Result<Message> {
        let message = Message::of(services, self.task)?;
        Ok(match self.gates {
            Gates::Required => message,
            Gates::Accepted | Gates::Waived => message.without_gates(),
        })
    }
}

/// Commits what is uncommitted in `work` on the worker's branch.
fn commit(tree: &Tree, mut work: Snapshot, message: &str) -> Result<Snapshot> {
    let worktree = &tree.worktree;
    // A dependent has this commit in its history. A second commit of the same files would conflict with that later.
    if let Some(result) = tree.result.as_ref().filter(|result| result.built_on)
        && result.commit != work.head
        && worktree.adopt(&result.commit)?
    {
        work = tree.work()?;
    }
    if work.uncommitted.is_empty() {
        return Ok(work);
    }
    let committed = |mut work: Snapshot, head: CommitId| {
        work.head = head;
        work.uncommitted.clear();
        work
    };
    match worktree.commit(&work, message) {
        Err(refused @ st_worktree::Error::CommitRefused { .. }) => {
            // A hook that formats files refuses once. The gates then see the formatted tree.
            let formatted = tree.work()?;
            if formatted.tree == work.tree {
                return Err(refused.into());
            }
            let head = worktree.commit(&formatted, message)?;
            Ok(committed(formatted, head))
        }
        head => Ok(committed(work, head?)),
    }
}
