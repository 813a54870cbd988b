//! From a task that has passed to a commit that may be pushed: one with the very files that passed, and with nothing
//! beneath its own work but what it builds on.

use std::path::PathBuf;

use st_worktree::{CommitId, TreeId};

use super::destination::Destination;
use super::part::Part;
use super::pass::Deliverer;
use crate::merge::Committed;
use crate::model::{Error, MergedOnForge, Name, PullError, PullState, Result, Task, TaskState};
use crate::store::pulls;
use crate::workspace::{self, Message};
use crate::{control, verify};

/// Work that a task builds on, in the repository with this git folder.
#[derive(Clone, PartialEq)]
pub(super) struct Layer(pub PathBuf, pub Source);

#[derive(Clone, PartialEq)]
pub(super) enum Source {
    /// It is in a pull request, or is about to be.
    Open(Name, CommitId),
    Merged(MergedOnForge),
    /// It is in the user's own branch, by a merge here or from the shared folder.
    Here,
}

#[derive(Clone)]
pub(super) enum Prepared {
    Ready(Footing),
    /// It has nothing for a pull request. Its dependents build on these.
    Nothing(Vec<Layer>),
    /// It has not passed, or is being verified again.
    NotYet,
}

/// A commit that may be pushed, and what it stands on.
#[derive(Clone)]
pub(super) struct Footing {
    pub repository: PathBuf,
    pub head: CommitId,
    pub tree: TreeId,
    /// The open work directly beneath it.
    pub parents: Vec<Name>,
    /// Whether that is one task's, and nothing else lies beneath it. Its pull request then goes into that task's branch.
    pub is_stacked: bool,
}

pub(super) struct Ready<'p> {
    pub part: &'p Part,
    pub footing: Footing,
}

impl<'p> Ready<'p> {
    pub(super) fn new(part: &'p Part, footing: Footing) -> Self {
        Self { part, footing }
    }

    pub(super) fn layer(&self) -> Layer {
        let source = Source::Open(self.part.name().clone(), self.footing.head.clone());
        Layer(self.footing.repository.clone(), source)
    }
}

impl Deliverer<'_> {
    /// What the part gives its dependents, if its latest work has been merged on the forge.
    pub(super) fn if_merged(&self, part: &Part) -> Option<Prepared> {
        let merged = part.record.merged.clone();
        let merged = merged.filter(|_| part.is_done() && part.worker.is_merged_on_forge())?;
        let repository = part.worker.checkout()?.common_dir().to_owned();
        Some(Prepared::Nothing(vec![Layer(
            repository,
            Source::Merged(merged),
        )]))
    }

    /// `layers` are what its parents give it.
    pub(super) async fn prepare(&self, part: &Part, mut layers: Vec<Layer>) -> Result<Prepared> {
        let (services, worker) = (self.services, &part.worker);
        if let Some(merged) = self.if_merged(part) {
            return Ok(merged);
        } else if worker.state() == TaskState::Failed
            && part.record.moved_in == Some(worker.progress.attempt)
        {
            return self.mend_after_move(part).map(|()| Prepared::NotYet);
        }
        let awaits_checks = part.awaits_own_checks(services)?;
        // Its pull request may have been merged before CI was through.
        if !part.is_done() && (!awaits_checks || worker.is_merged_on_forge()) {
            return Ok(Prepared::NotYet);
        }
        let tree = worker.worker()?.tree.as_ref();
        let Some((tree, result)) = (tree.and_then(|it| Some((it, it.result.as_ref()?))))
            .filter(|(_, result)| result.merged_as.is_none())
        else {
            return here(part, layers);
        };
        let repository = tree.worktree.checkout().common_dir();
        layers.retain(|it| it.0 == repository);
        let own = part.record.merged.clone();
        layers.extend(own.map(|it| Layer(repository.to_owned(), Source::Merged(it))));

        let conflicts = self.conflicting.borrow_mut().remove(part.name());
        if let Some((commit, on, known)) = self.prepared.borrow().get(&worker.key)
            && (commit, on) == (&result.commit, &layers)
            && !conflicts
        {
            return Ok(known.clone());
        }
        let destination = self.destination(part).await?;
        (worker.spec.branches.base.iter()).try_for_each(|it| destination.require_start(it))?;
        let name = worker.id.name().clone();
        self.edit(Some(part), None, |it| {
            it.worker = Some(name);
            it.moved_in.take_if(|_| part.is_done());
        })?;
        let prepared = if worker.tree().is_none() {
            // Its branch on the remote is all that is left of it.
            let pushed = part.record.pushed().filter(|it| it.tree == result.tree);
            let head = pushed
                .ok_or_else(|| Error::Cleaned(worker.id.clone()))?
                .head
                .clone();
            let base = self.base_for(&destination, &layers, &head, conflicts)?;
            if !base.bears(&destination, &head, &tree.base)? {
                return Err(Error::Cleaned(worker.id.clone()));
            }
            Prepared::Ready(base.under(&destination, head)?)
        } else if awaits_checks {
            // Its supervisor holds the lock, and sleeps until the push.
            return self.prepare_for_checks(part, &destination, &layers);
        } else {
            let prepare =
                async |task: Task| self.prepare_idle(part, task, &destination, &layers, conflicts);
            control::while_idle(services, worker.key, "push", prepare).await?
        };
        let now = services.store.task(worker.key)?;
        let result = now
            .worker()?
            .tree
            .as_ref()
            .and_then(|it| it.result.as_ref());
        if let Some(result) = result.filter(|_| !matches!(prepared, Prepared::NotYet)) {
            let known = (result.commit.clone(), layers, prepared.clone());
            self.prepared.borrow_mut().insert(worker.key, known);
        }
        Ok(prepared)
    }

    fn prepare_idle(
        &self,
        part: &Part,
        task: Task,
        destination: &Destination,
        layers: &[Layer],
        conflicts: bool,
    ) -> Result<Prepared> {
        if task.position() != part.worker.position() {
            return Err(task.refuse("push"));
        }
        if !self.finish_move(part, &task)? {
            return Ok(Prepared::NotYet);
        }
        let task = self.services.store.task(task.key)?;
        self.services.executor(&task).fetch_work()?;
        let Some(head) = self.commit(part, &task, true)? else {
            return Ok(Prepared::NotYet);
        };
        let task = self.services.store.task(task.key)?;
        let (checkout, given) = (
            &destination.checkout,
            workspace::given(task.require_tree()?)?,
        );
        if checkout.tree_of(&given)? == checkout.tree_of(&head)? {
            return self.nothing_new(part, layers);
        }
        let base = self.base_for(destination, layers, &head, conflicts)?;
        if base.bears(destination, &head, &given)? {
            return Ok(Prepared::Ready(base.under(destination, head)?));
        }
        let Some((moved, is_empty)) =
            self.move_onto(part, &task, destination, &base, &head, given)?
        else {
            return Ok(Prepared::NotYet);
        };
        if is_empty {
            return self.nothing_new(part, layers);
        }
        Ok(Prepared::Ready(base.under(destination, moved)?))
    }

    /// A task that is being verified cannot be moved, so that waits until it is done.
    fn prepare_for_checks(
        &self,
        part: &Part,
        destination: &Destination,
        layers: &[Layer],
    ) -> Result<Prepared> {
        let (tree, checkout) = (part.worker.require_tree()?, &destination.checkout);
        let pushed = (part.record.pushed()).filter(|it| {
            tree.result
                .as_ref()
                .is_some_and(|result| result.commit == it.head)
        });
        let head = match pushed {
            Some(pushed) => pushed.head.clone(),
            None => {
                let (start, tip) = (
                    tree.started.as_ref().map(|it| &it.from),
                    destination.base_tip()?,
                );
                let mut users = destination.unpushed()?;
                let given = checkout.commits_beyond(&workspace::given(tree)?, &[&tip])?;
                users.retain(|it| given.contains(it));
                let dropped = start
                    .map(|it| checkout.commits_beyond(it, &[&tip]))
                    .transpose()?;
                match users.len().max(dropped.map_or(0, |it| it.len())) {
                    0 => {}
                    commits => return Err(destination.refuse_unpushed(commits)),
                }
                match self.commit(part, &part.worker, false)? {
                    Some(head) => head,
                    None => return Ok(Prepared::NotYet),
                }
            }
        };
        let base = self.base_for(destination, layers, &head, false)?;
        Ok(Prepared::Ready(base.under(destination, head)?))
    }

    /// Commits the work that passed. `None` if the user's hook changed it, and it is verified again.
    fn commit(&self, part: &Part, task: &Task, is_done: bool) -> Result<Option<CommitId>> {
        let (services, tree) = (self.services, task.require_tree()?);
        let (work, checkout) = (tree.work()?, tree.worktree.checkout());
        let changed = || {
            let why = format!(
                "the work has changed since {} passed its gates; nothing was pushed",
                part.name()
            );
            PullError::new(why).hint(part.verify_again())
        };
        let passed =
            (tree.result.as_ref().filter(|it| it.tree == work.tree)).ok_or_else(changed)?;
        // A merge reuses the commit that dependents started from, which no hook or signer has seen. Here they are
        // moved onto the real one instead.
        let mut unshared = task.clone();
        (unshared.tree_mut()?.result.iter_mut()).for_each(|it| it.built_on = false);
        let committed = Committed::with_everything(&unshared, work, &Message::of(services, task)?)?;
        if *committed.files() != passed.tree {
            self.verify_again(task, "a commit hook changed the work")?;
            return Ok(None);
        }
        if is_done {
            committed.audit(services)?;
            let is_accepted = task.is_accepted_at(&passed.tree);
            if !is_accepted && !verify::open_gates(services, task, Some(&passed.tree))?.is_empty() {
                return Err(changed());
            }
        }
        let head = tree.work()?.head;
        if checkout.tree_of(&head)? != passed.tree {
            return Err(changed());
        } else if head != passed.commit {
            self.set_result(task, &head)?;
        }
        Ok(Some(head))
    }

    /// Has later dependents start from `head`, which holds the same files as the task's result.
    pub(super) fn set_result(&self, task: &Task, head: &CommitId) -> Result<()> {
        let checkout = task.require_tree()?.worktree.checkout();
        checkout.keep(&workspace::result_ref(task), head)?;
        self.services.store.update(task.key, |now, _| {
            if now.position() != task.position() {
                return Err(now.refuse("push"));
            }
            if let Some(result) = &mut now.tree_mut()?.result {
                (result.commit, result.head, result.built_on) = (head.clone(), head.clone(), false);
            }
            Ok(())
        })
    }

    /// For a task that adds nothing to what it builds on.
    fn nothing_new(&self, part: &Part, layers: &[Layer]) -> Result<Prepared> {
        if let Some(open) = part.record.pull_in(PullState::Open) {
            let why = format!(
                "{} no longer changes anything, so {} can be closed",
                part.name(),
                open.url
            );
            return Err(PullError::new(why).into());
        } else if let Some(merged) = &part.record.merged {
            self.mark_merged(part, merged, true)?;
        } else {
            let line = "has no change for a pull request";
            self.services.store.update(part.task.key, |task, change| {
                let is_new = |it: &mut crate::model::PullRecord| it.handled.insert(line.to_owned());
                if pulls::edit(change, &self.run, Some(part.name()), is_new)? {
                    crate::store::news::add(change, task, line.to_owned())?;
                }
                Ok(())
            })?;
        }
        Ok(Prepared::Nothing(layers.to_vec()))
    }
}

/// For a task whose work went into the user's own branch or folder.
fn here(part: &Part, mut layers: Vec<Layer>) -> Result<Prepared> {
    let found = match part.worker.checkout() {
        Some(own) => Some(own.clone()),
        None => st_worktree::Checkout::discover(&part.task.spec.dir)
            .ok()
            .flatten(),
    };
    layers.extend(found.map(|it| Layer(it.common_dir().to_owned(), Source::Here)));
    Ok(Prepared::Nothing(layers))
}
