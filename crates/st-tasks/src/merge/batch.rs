//! The work of several tasks on top of each other, of which the branch takes as much as passes.

use st_graph::SubjectId;
use st_worktree::{Checkout, CommitId, MergeStyle, TreeId};
use tracing::debug;

use super::Merged;
use super::apply::{Applied, Judged, intend_merge, lock_checkout, with_modes};
use super::commit::Audited;
use super::destination::{name_of, require_own_branch};
use super::error::explain_git;
use super::gates::{Candidate, Judge, Lane, has_passed, require_commands};
use super::history::History;
use super::record::record_all;
use crate::model::{Error, Id, LOCAL, Result, Target, Task, listed};
use crate::services::Services;
use crate::store::{self, Store, fans};
use crate::sys::LANES;
use crate::verify;

pub(super) struct Batch<'t> {
    services: &'t Services,
    checkout: &'t Checkout,
    target: Option<&'t Target>,
    into: String,
    /// Where the branch is, or will be once the batch before this one has been merged.
    base: CommitId,
    links: Vec<Link<'t>>,
}

/// One task's work, on top of the links before it.
struct Link<'t> {
    part: Audited<'t>,
    commit: CommitId,
    tree: TreeId,
    /// The tasks whose commands have to pass on this link and on each later one.
    judges: Vec<Task>,
    compares: bool,
}

/// The first task with which a batch no longer passes.
pub(super) struct Culprit {
    /// How many links pass without it.
    pub at: usize,
    error: Error,
    /// The other task whose command it made fail.
    broke: Option<Id>,
}

impl Culprit {
    /// Has the task that it broke judge the next merge of `task` too, which would otherwise pass alone.
    pub(super) fn blame(self, store: &Store, task: &Task) -> Result<Error> {
        if let Some(id) = self.broke {
            store.update(task.key, |task, _| {
                let broke = &mut task.tree_mut()?.delivery.broke;
                broke.extend((!broke.contains(&id)).then_some(id));
                Ok(())
            })?;
        }
        Ok(self.error)
    }
}

/// What tasks must have in common to be tested in one checkout.
pub(super) fn kind_of(task: &Task) -> Result<String> {
    let tree = task.require_tree()?;
    let place = (
        tree.worktree.checkout().git_dir(),
        tree.branch_to_merge_into()?,
    );
    Ok(format!(
        "{:?}",
        (
            place,
            task.id.run(),
            &task.spec.setup,
            task.spec.checks.fresh
        )
    ))
}

impl<'t> Batch<'t> {
    /// Without a `base`, it goes on top of the branch. Any error is `first`'s own.
    pub(super) fn new(
        services: &'t Services,
        first: Audited<'t>,
        target: Option<&'t Target>,
        base: Option<CommitId>,
    ) -> Result<Self> {
        require_own_branch(first.task(), target)?;
        let checkout = first.checkout()?;
        if base.is_none() {
            checkout.recover()?;
            checkout.refresh(true, &drop)?;
        }
        let mut batch = Self {
            services,
            checkout,
            target,
            into: name_of(checkout)?,
            base: base.map_or_else(|| checkout.head(), Ok)?,
            links: Vec::new(),
        };
        let link = batch.link(first)?;
        batch.links.push(link);
        Ok(batch)
    }

    /// Adds the work, if it goes on top without trouble. If not, it has to lead a later batch, where that
    /// trouble is its own, or gone.
    pub(super) fn try_add(&mut self, part: Audited<'t>) {
        let id = &part.task().id;
        match self.link(part) {
            // A comparison would take the work of the others for its own.
            Ok(link) if link.compares || self.links[0].compares => {}
            Ok(link) => self.links.push(link),
            Err(error) => debug!(task = %id, %error, "left out of a batch"),
        }
    }

    fn link(&self, part: Audited<'t>) -> Result<Link<'t>> {
        let (services, onto) = (self.services, self.tip());
        let history = History::of(
            services,
            std::slice::from_ref(&part),
            None,
            MergeStyle::Commit,
        )?;
        let (commit, _) = history.whole(onto, None, &self.into)?;
        let is_new = commit != *onto
            || (*onto != self.base && !self.checkout.contains(&self.base, &part.work().head)?);
        let own = part.judge(services)?.filter(|_| is_new);
        let mut judges = Vec::new();
        for id in own
            .iter()
            .flat_map(|it| it.task.tree())
            .flat_map(|it| &it.delivery.broke)
        {
            judges.extend(
                services
                    .store
                    .find_task(id)?
                    .filter(Task::has_merged_work)
                    .map(Task::into_judge),
            );
        }
        if is_new {
            judges.extend(self.carried_by(&part)?);
        }
        judges.extend(own.map(|it| it.task.clone()));
        Ok(Link {
            tree: self.checkout.tree_of(&commit)?,
            commit,
            judges,
            compares: own.is_some_and(|it| it.compares),
            part,
        })
    }

    /// The unmerged tasks whose work is part of `part`'s, as when their own merge has failed. It must not land
    /// without their commands.
    fn carried_by(&self, part: &Audited<'_>) -> Result<Vec<Task>> {
        let (mut carried, mut open) = (Vec::<Task>::new(), vec![part.task().clone()]);
        while let Some(task) = open.pop() {
            let below = self.services.store.read(|view| {
                let mut below = Vec::new();
                for needed in store::dependencies(view, task.key)? {
                    below.extend(fans::workers(view, &needed)?);
                }
                for id in task.tree().iter().flat_map(|it| &it.delivery.companions) {
                    below.extend(store::load_id(view, id)?);
                }
                Ok(below)
            })?;
            for other in below
                .into_iter()
                .filter(|it| it.awaits_merge() && it.key != part.task().key)
            {
                let (tree, is_known) = (
                    other.require_tree()?,
                    carried.iter().any(|it| it.key == other.key),
                );
                if let Some(result) = tree.result.as_ref().filter(|_| !is_known)
                    && tree.worktree.checkout().common_dir() == self.checkout.common_dir()
                    && self.checkout.contains(&part.work().head, &result.commit)?
                    && !self.checkout.contains(&self.base, &result.commit)?
                {
                    open.push(other.clone());
                    carried.push(other);
                }
            }
        }
        carried.retain(|it| it.remarks.accepted.is_none());
        Ok(carried)
    }

    pub(super) fn base(&self) -> &CommitId {
        &self.base
    }

    pub(super) fn tip(&self) -> &CommitId {
        self.links.last().map_or(&self.base, |it| &it.commit)
    }

    pub(super) fn len(&self) -> usize {
        self.links.len()
    }

    pub(super) fn task(&self, at: usize) -> &'t Task {
        self.links[at].part.task()
    }

    pub(super) fn keys(&self) -> Vec<SubjectId> {
        self.links.iter().map(|it| it.part.task().key).collect()
    }

    /// Whether the branch is where the batch begins. A folder's snapshot moves with each edit, and its merge is
    /// judged again if that matters.
    pub(super) fn is_on_the_branch(&self) -> Result<bool> {
        Ok(self.checkout.is_shadow() || self.checkout.head()? == self.base)
    }

    fn judges(&self, count: usize) -> Vec<Judge<'_>> {
        let links = self.links[..count].iter();
        let all = links.flat_map(|link| {
            let compares = move |task: &Task| link.compares && task.key == link.part.task().key;
            link.judges.iter().map(move |task| Judge {
                task,
                compares: compares(task),
            })
        });
        all.collect()
    }

    /// Whether no command is left to run on the whole.
    pub(super) fn has_passed(&self) -> Result<bool> {
        let tree = &self.links[self.len() - 1].tree;
        let mut judges = self.judges(self.len()).into_iter();
        judges.try_fold(true, |all, it| {
            Ok(all && has_passed(self.services, it.task, tree)?)
        })
    }

    fn lane(&self, count: usize, number: usize) -> Result<Lane> {
        Ok(Lane {
            owner: self.task(0).key,
            number,
            ..Lane::of(self.task(count - 1))?
        })
    }

    /// Runs the commands of the first `count` tasks on their work together.
    async fn test_in(&self, count: usize, lane: usize) -> Result<()> {
        let Link { commit, tree, .. } = &self.links[count - 1];
        let (checkout, onto, into) = (self.checkout, &self.base, &*self.into);
        debug!(count, of = self.len(), "testing a batch");
        let candidate = Candidate {
            checkout,
            onto,
            commit,
            tree,
            into,
        };
        require_commands(
            self.services,
            &self.judges(count),
            candidate,
            self.lane(count, lane)?,
        )
        .await
    }

    pub(super) async fn test(&self) -> Result<()> {
        self.test_in(self.len(), 0).await
    }

    /// Finds whose work made the whole fail with `error`, by testing up to `jobs` beginnings of it at a time.
    pub(super) async fn bisect(&self, mut error: Error, jobs: usize) -> Result<Culprit> {
        let width = if self.uses_other_machines()? {
            1
        } else {
            jobs.clamp(1, LANES)
        };
        let (mut passes, mut fails) = (0, self.len());
        while fails - passes > 1 && !matches!(error, Error::Graph(_)) {
            let counts = spread(passes, fails, width);
            let test = async |lane: usize| match counts.get(lane) {
                Some(&count) => Some((count, self.test_in(count, lane).await)),
                None => None,
            };
            let results: [_; LANES] =
                Box::pin(async { tokio::join!(test(0), test(1), test(2), test(3)) })
                    .await
                    .into();
            // A later task may mend what an earlier one broke, so the longest that passes counts.
            for (count, result) in results.into_iter().flatten().rev() {
                match result {
                    Ok(()) => {
                        passes = count;
                        break;
                    }
                    Err(failure) => (fails, error) = (count, failure),
                }
            }
        }
        let culprit = self.task(passes).id.clone();
        Ok(match error {
            Error::Graph(_) => return Err(error),
            Error::MergedResultFailed {
                id,
                branch,
                why,
                evidence,
            } if id != culprit => Culprit {
                at: passes,
                error: Error::MergedResultFailed {
                    why: format!("{}'s {why}", id.name()),
                    id: culprit,
                    branch,
                    evidence,
                },
                broke: Some(id),
            },
            error => Culprit {
                at: passes,
                error,
                broke: None,
            },
        })
    }

    /// A worker's home there runs one command at a time.
    fn uses_other_machines(&self) -> Result<bool> {
        for Judge { task, .. } in self.judges(self.len()) {
            for gate in self.services.gates_of(&task.spec)? {
                if verify::host_of(self.services, task, &*gate)? != LOCAL {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Finds out before any gate runs whether the user's own changes are in the way. They are the trouble of the
    /// first link that touches them, so the batch ends before that one.
    pub(super) fn keep_clear_of_the_user(&mut self) -> Result<()> {
        let Some(lock) = self.checkout.try_lock_for_merge()? else {
            return Ok(());
        };
        let mut files = match lock.prepare(self.tip(), "Trial", MergeStyle::Commit) {
            Err(st_worktree::Error::InTheWay { files }) => files,
            // Whatever else is wrong will show when it is merged.
            _ => return Ok(()),
        };
        let mut count = self.len();
        while count > 1 {
            count -= 1;
            match lock.prepare(&self.links[count - 1].commit, "Trial", MergeStyle::Commit) {
                Err(st_worktree::Error::InTheWay { files: fewer }) => files = fewer,
                _ => {
                    self.links.truncate(count);
                    return Ok(());
                }
            }
        }
        Err(Error::InTheWay {
            id: self.task(0).id.clone(),
            files,
        })
    }

    /// Moves the branch to the first `count` links. `last_look` is called just before, and what it gives is held
    /// meanwhile. `None` means that the batch is out of date, and has to be made again.
    pub(super) async fn land<G>(
        &self,
        count: usize,
        last_look: impl FnOnce() -> Result<Option<G>>,
    ) -> Result<Option<Vec<Merged>>> {
        let (services, checkout, first) = (self.services, self.checkout, self.task(0));
        let parts = Vec::from_iter(self.links[..count].iter().map(|it| &it.part));
        let _intent = intend_merge(services, &parts)?;
        let lock = lock_checkout(&services.store, first, checkout).await?;
        require_own_branch(first, self.target)?;
        let names = listed(&Vec::from_iter(parts.iter().map(|it| it.task().id.name())));
        let land = async {
            let prepared = lock.prepare(
                &self.links[count - 1].commit,
                &format!("Merge {names}"),
                MergeStyle::Commit,
            );
            if !self.is_on_the_branch()? || name_of(checkout)? != self.into {
                return Ok(None);
            }
            let Some(prepared) = prepared? else {
                let into = self.into.clone();
                return Ok(Some(Applied { into, moved: None }));
            };
            let merge = (checkout, with_modes(prepared, parts.iter().copied())?);
            let judged = Judged::new(
                services,
                merge,
                &self.judges(count),
                self.lane(count, 0)?,
                &self.into,
            )
            .await?;
            let Some(_held) = last_look()? else {
                return Ok(None);
            };
            Ok::<_, Error>(Some(judged.apply(&self.into)?))
        };
        match land.await {
            Ok(Some(applied)) => record_all(&services.store, &parts, &applied, false).map(Some),
            Ok(None) | Err(Error::Git(st_worktree::Error::Moved)) => Ok(None),
            // The user's files have changed since it was made. The next batch tells whose trouble that is.
            Err(
                Error::Git(
                    st_worktree::Error::InTheWay { .. } | st_worktree::Error::Conflict { .. },
                )
                | Error::MergedResultFailed { .. },
            ) if count > 1 => Ok(None),
            Err(Error::Git(error)) => Err(explain_git(error, first, &self.into)),
            Err(error) => Err(error),
        }
    }
}

/// Up to `most` numbers between `low` and `high`, evenly apart and in order.
fn spread(low: usize, high: usize, most: usize) -> Vec<usize> {
    let count = most.min(high - low - 1);
    (1..=count)
        .map(|it| low + (high - low) * it / (count + 1))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tests_of_a_bisection_lie_evenly_between_what_is_known() {
        assert_eq!(spread(0, 16, 1), [8]);
        assert_eq!(spread(0, 15, 4), [3, 6, 9, 12]);
        assert_eq!(spread(3, 6, 4), [4, 5]);
        assert_eq!(spread(4, 6, 1), [5]);
    }
}
