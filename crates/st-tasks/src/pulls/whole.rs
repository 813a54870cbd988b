//! One pull request for a whole run: its tasks' commits are joined, and the result has to pass their commands.

use st_worktree::{CommitId, TreeId};

use super::destination::Destination;
use super::part::Part;
use super::pass::{Deliverer, Pass};
use super::prepare::Ready;
use super::publish::{Proposed, pushed_parts};
use crate::model::{Error, Failure, Id, PullError, Result, Role, TaskState};
use crate::store::{self, Scope};
use crate::{control, merge};

impl Deliverer<'_> {
    /// `None` if there is nothing to push, or tasks have first to be fitted to each other.
    pub(super) async fn join<'p>(
        &self,
        parts: Vec<Ready<'p>>,
        pass: &mut Pass,
    ) -> Result<Option<Proposed<'p>>> {
        let Some(first) = parts.first() else {
            return Ok(None);
        };
        let destination = self.destination(first.part).await?;
        for other in &parts {
            if !std::rc::Rc::ptr_eq(&destination, &self.destination(other.part).await?) {
                let why = format!(
                    "{} and {} are for different repositories or branches, so one pull request cannot hold both",
                    first.part.name(),
                    other.part.name()
                );
                return Err(
                    PullError::new(why).hint(format!("st task run --pr --run {}", self.run))
                );
            }
        }
        let record = self.record(None)?;
        let known = record
            .pushed()
            .filter(|it| it.parts == pushed_parts(&parts));
        let head = match known {
            Some(pushed) => Some(pushed.head.clone()),
            None => self.combine(&parts, &destination, pass).await?,
        };
        let tree = head
            .as_ref()
            .map(|it| destination.checkout.tree_of(it))
            .transpose()?;
        Ok(head.zip(tree).map(|(head, tree)| Proposed {
            owner: None,
            parts,
            head,
            tree,
        }))
    }

    async fn combine(
        &self,
        parts: &[Ready<'_>],
        destination: &Destination,
        pass: &mut Pass,
    ) -> Result<Option<CommitId>> {
        let checkout = &destination.checkout;
        // A dependent may rightly have changed what its dependency's commands check. A task that was only put on top
        // of another may not.
        let depends = |child: &Ready<'_>, parent: &Ready<'_>| {
            child.part.parents.contains(parent.part.name())
                && !child.part.record.after.contains(parent.part.name())
        };
        let leaves = Vec::from_iter(
            parts
                .iter()
                .filter(|it| !parts.iter().any(|other| depends(other, it))),
        );
        let mut head = leaves[0].footing.head.clone();
        for (at, leaf) in leaves.iter().enumerate().skip(1) {
            let message = format!("Merge {}", leaf.part.name());
            head = match checkout.combine(&head, std::slice::from_ref(&leaf.footing.head), &message)
            {
                Err(conflict @ st_worktree::Error::Conflict { .. }) => {
                    let is_new = self.put_after(leaf.part, &leaves[..at], pass)?;
                    return is_new.then_some(None).ok_or(conflict.into());
                }
                joined => joined?,
            };
        }

        let steps = (self.services.store)
            .read(|view| store::tasks(view, Scope::Plan, Some(&self.run), &[TaskState::Done]))?;
        let judges = steps
            .iter()
            .filter(|it| it.role() == Role::Whole && it.remarks.accepted.is_none());
        let own = leaves
            .iter()
            .filter(|it| !it.part.worker.is_accepted_at(&it.footing.tree));
        let tasks = Vec::from_iter(judges.chain(own.map(|it| &it.part.worker)));
        let Some(holder) = tasks.last() else {
            return Ok(Some(head));
        };
        let onto = checkout.fork_point(&head, &destination.base_tip()?)?;
        let judge = async |_| {
            merge::require_commands_on(self.services, &tasks, checkout, (&onto, &head)).await
        };
        match control::while_idle(self.services, holder.key, "push", judge).await {
            Err(Error::MergedResultFailed {
                id, why, evidence, ..
            }) => {
                let (last, others) = (leaves[leaves.len() - 1].part, &leaves[..leaves.len() - 1]);
                if !self.put_after(last, others, pass)? {
                    let failure = Failure::new(why).with_detail(evidence);
                    self.mend_combination(last, &id, &checkout.tree_of(&head)?, &failure)?;
                }
                Ok(None)
            }
            judged => judged.map(|()| Some(head)),
        }
    }

    /// Has `part` build on `others` from now on, so that its worker sees their work. Says whether that is new.
    fn put_after(&self, part: &Part, others: &[&Ready<'_>], pass: &mut Pass) -> Result<bool> {
        let names = others.iter().map(|it| it.part.name());
        let new = Vec::from_iter(names.filter(|it| !part.parents.contains(it)).cloned());
        if new.is_empty() {
            return Ok(false);
        }
        let line = format!(
            "does not go together with {} as it is",
            crate::model::listed(&new)
        );
        self.edit(Some(part), Some(line), |it| it.after.extend(new))?;
        pass.is_stale = true;
        Ok(true)
    }

    fn mend_combination(
        &self,
        part: &Part,
        judge: &Id,
        tree: &TreeId,
        failure: &Failure,
    ) -> Result<()> {
        let why = format!(
            "with all of the run's work, a gate of {} fails",
            judge.name()
        );
        let key = format!("whole {tree}");
        if part.record.handled.contains(&key) {
            let why = format!(
                "{why}, and {} did not mend that: {}",
                part.name(),
                failure.reason
            );
            return Err(PullError::new(why).hint(format!("st task show {judge}")));
        }
        self.require_round(part, &why)?;
        let request = format!(
            "Your folder now holds the other tasks' work too, and {why}. Make it pass, and commit.\n\n{failure}"
        );
        self.services
            .store
            .update(part.worker.key, |task, change| {
                store::pulls::edit(change, &self.run, Some(part.name()), |it| {
                    it.handled.insert(key)
                })?;
                self.send_back(change, part, task, &why, &request)
            })?;
        self.wake(part.worker.key)
    }
}
