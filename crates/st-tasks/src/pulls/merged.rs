//! What has become of the pull requests on the forge: merged, closed, pushed to, or in conflict with their base.

use st_forge::{PullRequest, State};
use st_worktree::{Checkout, CommitId};

use super::destination::Destination;
use super::part::Part;
use super::pass::{Deliverer, Pass};
use super::publish::foreign_push;
use crate::model::{MergedOnForge, PullError, PullRecord, PullState, Push, Result};
use crate::store::pulls;
use crate::workspace;

impl Deliverer<'_> {
    pub(super) async fn look_at_pulls(&self, parts: &[Part], pass: &mut Pass) -> Result<()> {
        for owner in parts.iter().map(Some).chain([None]) {
            let looked = self.look_at(owner, parts).await;
            self.unless_blocked(owner, looked, pass)?;
        }
        Ok(())
    }

    async fn look_at(&self, owner: Option<&Part>, parts: &[Part]) -> Result<()> {
        let record = self.record(owner)?;
        let known = record
            .pull
            .as_ref()
            .filter(|it| it.state != PullState::Merged);
        let (Some(known), Some(branch), Some(pushed)) = (known, &record.branch, record.pushed())
        else {
            return Ok(());
        };
        let held = Vec::from_iter(
            parts
                .iter()
                .filter(|it| pushed.parts.iter().any(|part| part.task == *it.name())),
        );
        let Some(&last) = held.last() else {
            return Ok(());
        };
        let destination = self.destination(last).await?;
        if branch.repository != destination.repository.to_string() {
            // Its number would name a stranger's pull request there.
            let line = format!(
                "the remote is no longer {}, so {} is left as it is",
                branch.repository, known.url
            );
            return self.edit(owner, Some(line), |it| (it.branch, it.pull) = (None, None));
        }
        let now = destination.forge.pull_request(known.number).await?;
        let state = match now.state {
            State::Merged => return self.take_merge(owner, &held, &destination, &record, &now),
            State::Open => PullState::Open,
            _ => PullState::Closed,
        };
        self.edit(owner, None, |it| {
            (it.pull.iter_mut()).for_each(|it| (it.state, it.base) = (state, now.base.clone()));
        })?;
        if state == PullState::Closed {
            return Ok(());
        }
        // At once, and not only when it has passed again: a merge into its parent's old branch would lead nowhere.
        let is_spent = |it: &Part| {
            let parent = self.record(Some(it));
            parent.is_ok_and(|it| {
                it.pull_in(PullState::Merged).is_some()
                    && it.branch.is_some_and(|it| it.name == now.base)
            })
        };
        if parts
            .iter()
            .filter(|it| {
                it.record
                    .branch
                    .as_ref()
                    .is_some_and(|it| it.name == now.base)
            })
            .any(is_spent)
        {
            self.retarget(owner, &destination, known, &destination.base)
                .await?;
        }
        if now.head != pushed.head.as_str() && last.is_done() {
            self.require_no_foreign_push(&held, &destination, &record)?;
        }
        if self.mends && now.may_conflict && now.base == destination.base {
            let (checkout, tip) = (&destination.checkout, destination.base_tip()?);
            if !checkout
                .merge_with_markers(&tip, &pushed.head)?
                .1
                .is_empty()
            {
                (self.conflicting.borrow_mut()).extend(held.iter().map(|it| it.name().clone()));
            }
        }
        Ok(())
    }

    fn require_no_foreign_push(
        &self,
        held: &[&Part],
        destination: &Destination,
        record: &PullRecord,
    ) -> Result<()> {
        let (Some(branch), Some(last)) = (&record.branch, held.last()) else {
            return Ok(());
        };
        // The forge may only lag behind a push of ours.
        let mut ours = [&branch.pushed, &branch.pushing].into_iter().flatten();
        let theirs = destination
            .fetch(&branch.name)?
            .filter(|tip| ours.all(|it| it.head != *tip));
        let result = last.worker.tree().and_then(|it| it.result.as_ref());
        match (theirs, result) {
            (None, _) => Ok(()),
            (Some(theirs), Some(result))
                if destination.checkout.contains(&result.commit, &theirs)? =>
            {
                // The task has taken that in, so it may be replaced like a push of its own.
                let (owner, tree) = (
                    (held.len() == 1 && last.record.branch.is_some()).then_some(*last),
                    destination.checkout.tree_of(&theirs)?,
                );
                let pushing = record.pushed().map(|it| Push {
                    head: theirs,
                    tree,
                    ..it.clone()
                });
                self.edit(owner, None, |it| {
                    it.branch
                        .iter_mut()
                        .for_each(|it| it.pushing.clone_from(&pushing))
                })
            }
            // Newer work is committed first, as the merge in the hint needs, and then refused at its push.
            (Some(_), Some(result))
                if held.len() == 1 && record.pushed().is_some_and(|it| it.tree != result.tree) =>
            {
                Ok(())
            }
            (Some(theirs), _) => Err(foreign_push(last, &branch.name, &theirs)),
        }
    }

    fn take_merge(
        &self,
        owner: Option<&Part>,
        held: &[&Part],
        destination: &Destination,
        record: &PullRecord,
        now: &PullRequest,
    ) -> Result<()> {
        // The branches may have been read before the merge.
        destination.forget();
        let (checkout, tip) = (&destination.checkout, destination.base_tip()?);
        let sent = record
            .branch
            .iter()
            .flat_map(|it| [&it.pushing, &it.pushed])
            .flatten();
        let Some(pushed) = sent
            .into_iter()
            .find(|it| it.head.as_str() == now.head)
            .or(record.pushed())
        else {
            return Ok(());
        };
        let named = now
            .merge_commit
            .as_ref()
            .and_then(|it| it.parse::<CommitId>().ok());
        let commit = match named {
            Some(commit) if checkout.has(&commit)? && checkout.contains(&tip, &commit)? => {
                Some(commit)
            }
            _ => has_work(checkout, &tip, &pushed.head)?.then_some(tip),
        };
        let Some(commit) = commit else {
            if owner.is_none_or(|it| Some(it.name()) == self.asked.as_ref())
                && self.may_reopen.replace(false)
            {
                return self.edit(owner, None, |it| it.pull = None);
            }
            let why = format!(
                "{} was merged into {}, and {} does not have its work",
                now.url,
                now.base,
                destination.label()
            );
            let again = held.last().map(|it| it.again()).unwrap_or_default();
            return Err(PullError::new(why).hint(format!(
                "merge that branch too, or for a new pull request: {again}"
            )));
        };
        // A push may have come just too late for the merge. What it added is then left for another pull request.
        let theirs = now
            .head
            .parse::<CommitId>()
            .ok()
            .filter(|it| *it != pushed.head);
        let earlier = match &theirs {
            Some(head) if checkout.has(head)? && !checkout.contains(head, &pushed.head)? => {
                Some(head)
            }
            _ => None,
        };
        let was_added_to = theirs.is_some() && earlier.is_none();
        let is_all = was_added_to || has_work(checkout, &commit, &pushed.head)?;
        let line = format!("merged into {} with {}", destination.label(), now.url);
        let line = if is_all {
            line
        } else {
            format!("{line}, but without its latest push")
        };
        for part in held {
            let sent = pushed.parts.iter().find(|it| it.task == *part.name());
            let head = if is_all {
                sent.map(|it| &it.head)
            } else {
                earlier.filter(|_| owner.is_some())
            };
            if let Some(head) = head.cloned() {
                let commit = commit.clone();
                self.mark_merged(part, &MergedOnForge { head, commit }, false)?;
            }
            if owner.is_none() {
                self.services.store.add_news(&part.task, line.clone())?;
            }
        }
        let line = owner.map(|_| line);
        self.edit(owner, line, |it| {
            (it.pull.iter_mut())
                .for_each(|it| (it.state, it.base) = (PullState::Merged, now.base.clone()));
            (it.obstacle, it.unmended) = (None, None);
        })
    }

    /// Records that the forge has the part's work as of `merged`. That is all of it if the files are the same, or if
    /// the caller `knows` so.
    pub(super) fn mark_merged(
        &self,
        part: &Part,
        merged: &MergedOnForge,
        knows: bool,
    ) -> Result<()> {
        let task = self.services.store.task(part.worker.key)?;
        let (Some(tree), Some(checkout)) = (&task.worker()?.tree, task.checkout()) else {
            return Ok(());
        };
        let files = checkout.tree_of(&merged.head)?;
        let whole = tree.result.as_ref().filter(|it| knows || it.tree == files);
        let head = whole.map_or(&merged.head, |it| {
            if it.commit == merged.commit {
                &it.head
            } else {
                &it.commit
            }
        });
        checkout.keep(&workspace::merged_ref(&task), head)?;
        let is_beneath = match (&tree.result, whole) {
            (_, Some(_)) => checkout
                .keep(&workspace::result_ref(&task), &merged.commit)
                .map(|()| true)?,
            (Some(newer), None) => checkout.contains(&newer.commit, head)?,
            (None, None) => false,
        };
        self.services.store.update(task.key, |task, change| {
            let now = task.tree_mut()?;
            now.merged = Some(head.clone());
            if is_beneath {
                // Whatever its worker adds from here on is for another pull request.
                now.base = head.clone();
            }
            if let Some(result) = now
                .result
                .as_mut()
                .filter(|it| whole.is_some_and(|whole| whole.tree == it.tree))
            {
                // Dependents start from the forge's commit, which the user's branch has once they pull.
                (result.head, result.commit, result.built_on) =
                    (head.clone(), merged.commit.clone(), false);
                task.remarks.merged_on_forge = Some(result.tree.clone());
            }
            pulls::edit(change, &self.run, Some(part.name()), |it| {
                (it.merged, it.rounds, it.obstacle) = (Some(merged.clone()), 0, None);
                it.after.clear();
            })
        })
    }
}

/// Whether `commit` has the changes of `head`, in whatever style they were merged.
fn has_work(checkout: &Checkout, commit: &CommitId, head: &CommitId) -> Result<bool> {
    let (files, conflicts) = checkout.merge_with_markers(commit, head)?;
    Ok(conflicts.is_empty() && files == checkout.tree_of(commit)?)
}
