//! Leading a batch: making it, testing it, and merging what passes.

use st_graph::SubjectId;
use st_worktree::{CommitId, Snapshot, fail_point};
use tracing::debug;

use super::Place;
use super::line::{Entry, Line, Verdict};
use crate::merge::batch::{Batch, Culprit};
use crate::merge::commit::Committed;
use crate::model::{Error, Result, Task, TaskState};

impl Place<'_> {
    /// Says whether its own task has been merged. If not, that waits for another turn.
    pub(super) async fn lead(&mut self, others: Vec<Entry>) -> Result<bool> {
        let (services, own) = (self.services, self.entry.clone());
        if !is_waiting(&services.store.task(own.key)?) {
            return Err(Error::Outdated(own.id));
        }
        let tasks = others.iter().map(|it| services.store.find_task(&it.id));
        let tasks = tasks.collect::<Result<Vec<_>>>()?;
        let line = self.file.read();
        let ahead = line.ahead_of(&own).last();
        let Some(mut batch) = self.begin(ahead.map(|it| (it.members[0], it.tip.clone())))? else {
            return Ok(false);
        };
        for (entry, task) in others.iter().zip(&tasks) {
            let work = Snapshot {
                head: entry.head.clone(),
                tree: entry.tree.clone(),
                uncommitted: Vec::new(),
            };
            if let Some(task) = task
                .as_ref()
                .filter(|it| is_waiting(it) && entry.sources.is_empty())
                && let Ok(part) = Committed::as_it_is(task, work).audit(services)
            {
                batch.try_add(part);
            }
        }
        if ahead.is_none() && (batch.len() > 1 || !batch.has_passed()?) {
            batch.keep_clear_of_the_user()?;
        }
        let members = Vec::from_iter(
            batch
                .keys()
                .into_iter()
                .filter_map(|key| line.entry(key).cloned()),
        );
        self.publish(&batch, Some(batch.tip().clone()))?;
        fail_point("a batch is made");

        let tested = tokio::select! {
            biased;
            tested = batch.test() => tested,
            outdated = self.until(&batch, &members, |_| false) => return outdated.map(|_| false),
        };
        if tested.is_err() {
            self.publish(&batch, None)?;
        }
        if !self
            .until(&batch, &members, |line| {
                line.ahead_of(&own).next().is_none()
            })
            .await?
        {
            return Ok(false);
        }
        let culprit = match tested {
            Ok(()) => None,
            Err(error) => {
                let jobs = self.slots(&self.file.read())?.spare;
                tokio::select! {
                    biased;
                    culprit = batch.bisect(error, jobs) => Some(culprit?),
                    outdated = self.until(&batch, &members, |_| false) => return outdated.map(|_| false),
                }
            }
        };
        self.conclude(&batch, &members, culprit).await
    }

    /// A batch of its own work, on top of that of `ahead`'s leader if there is one.
    fn begin<'t>(&self, ahead: Option<(SubjectId, Option<CommitId>)>) -> Result<Option<Batch<'t>>>
    where
        Self: 't,
    {
        let on = |base| Batch::new(self.services, self.part.clone(), Some(self.target), base);
        let Some((leader, tip)) = ahead else {
            return on(None).map(Some);
        };
        if let Some(Ok(batch)) = tip.map(|tip| on(Some(tip))) {
            return Ok(Some(batch));
        }
        // Trouble with the branch as it is need not wait. Trouble with that batch is none if the batch fails.
        on(None)?;
        self.file.update(|line| {
            let is_there = line.claim_mut(leader).is_some();
            if let Some(entry) = line.entry_mut(self.entry.key) {
                entry.behind = is_there.then_some(leader);
            }
            None
        })
    }

    fn publish(&self, batch: &Batch<'_>, tip: Option<CommitId>) -> Result<()> {
        self.file.update(|line| {
            if let Some(claim) = line.claim_mut(self.entry.key) {
                (claim.members, claim.tip) = (batch.keys(), tip);
            }
        })
    }

    /// Waits until `reached` holds, or gives `false` as soon as the batch can no longer be merged as it is.
    async fn until(
        &mut self,
        batch: &Batch<'_>,
        members: &[Entry],
        reached: impl Fn(&Line) -> bool,
    ) -> Result<bool> {
        loop {
            let line = self.file.read();
            let has_base = match line.ahead_of(&self.entry).last() {
                Some(ahead) => ahead.tip.as_ref() == Some(batch.base()),
                None => batch.is_on_the_branch()?,
            };
            if !has_base || !are_all_in(&line, members) {
                debug!("a batch is out of date");
                return Ok(false);
            } else if reached(&line) {
                return Ok(true);
            }
            self.changed(&line).await?;
        }
    }

    /// Merges what lies before the `culprit`, and tells each member. Those after it are free for the next batch.
    async fn conclude(
        &self,
        batch: &Batch<'_>,
        members: &[Entry],
        culprit: Option<Culprit>,
    ) -> Result<bool> {
        let store = &self.services.store;
        let count = culprit.as_ref().map_or(batch.len(), |it| it.at);
        // A task that was cancelled must not be merged once that command has returned, for which its
        // supervisor has to leave the queue.
        let last_look = || {
            let lock = self.file.lock()?;
            let mut is_current = are_all_in(&self.file.read(), &members[..count]);
            for at in 0..count {
                let (seen, now) = (batch.task(at), store.task(batch.task(at).key)?);
                is_current &= now.position() == seen.position() && is_waiting(&now);
            }
            Ok(is_current.then_some(lock))
        };
        if count > 0 && batch.land(count, last_look).await?.is_none() {
            return Ok(false);
        }
        let mut verdicts = Vec::from_iter(members[..count].iter().map(|it| (it, Verdict::Merged)));
        if let Some(culprit) = culprit {
            match culprit.blame(store, batch.task(count))? {
                error if count == 0 => return Err(error),
                Error::MergedResultFailed {
                    branch,
                    why,
                    evidence,
                    ..
                } => {
                    verdicts.push((
                        &members[count],
                        Verdict::Failed {
                            branch,
                            why,
                            evidence,
                        },
                    ));
                }
                // Such as a gate that cannot run. It meets that again when it leads.
                _ => {}
            }
        }
        self.file.update(|line| {
            for (member, verdict) in verdicts {
                if let Some(entry) = line
                    .entry_mut(member.key)
                    .filter(|it| it.head == member.head)
                {
                    entry.verdict = Some(verdict);
                }
            }
            line.release(self.entry.key);
            true
        })
    }
}

fn is_waiting(task: &Task) -> bool {
    task.state() == TaskState::Verifying && task.failure().is_none()
}

fn are_all_in(line: &Line, members: &[Entry]) -> bool {
    (members.iter()).all(|member| {
        line.entry(member.key)
            .is_some_and(|it| it.head == member.head)
    })
}
