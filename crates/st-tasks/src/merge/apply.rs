//! The last two steps: judging the result of a merge, and moving the user's checkout to it.

use st_worktree::{Checkout, CommitId, MergeLock, MergeStyle, PreparedMerge};
use tracing::debug;

use super::Merged;
use super::commit::{Audited, Gates};
use super::destination::{name_of, require_own_branch};
use super::error::{MergeError, explain_git};
use super::foresee::require_foreseen;
use super::gates::{Candidate, Judge, Lane, require_commands};
use super::history::History;
use super::record::record_all;
use crate::model::{CommitStyle, Error, Result, Target, Task, path_strings};
use crate::services::Services;
use crate::store::Store;
use crate::sys::{Intent, IntentGuard, off_thread};

/// A merge whose result passed the commands, or whose gates were waived, which has been recorded.
pub(super) struct Judged<'lock>(PreparedMerge<'lock>);

/// A merge after which the checkout has the work.
pub(super) struct Applied {
    pub into: String,
    /// `None` if the checkout had the work already.
    pub moved: Option<Move>,
}

pub(super) struct Move {
    pub from: CommitId,
    pub to: CommitId,
    /// The files that changed in the checkout.
    pub files: Vec<String>,
}

impl<'lock> Judged<'lock> {
    pub(super) async fn new(
        services: &Services,
        (checkout, merge): (&Checkout, PreparedMerge<'lock>),
        judges: &[Judge<'_>],
        lane: Lane,
        into: &str,
    ) -> Result<Self> {
        let (onto, commit, tree) = (merge.onto(), merge.commit(), merge.tree());
        let candidate = Candidate {
            checkout,
            onto,
            commit,
            tree,
            into,
        };
        require_commands(services, judges, candidate, lane).await?;
        Ok(Self(merge))
    }

    pub(super) fn apply(self, into: &str) -> st_worktree::Result<Applied> {
        let moved = Move {
            from: self.0.onto().clone(),
            to: self.0.commit().clone(),
            files: path_strings(self.0.files()),
        };
        self.0.apply()?;
        Ok(Applied {
            into: into.to_owned(),
            moved: Some(moved),
        })
    }
}

/// Audited work that goes into one checkout whole or not at all: a task's by hand, or a mission's.
pub(crate) struct Merge<'t> {
    /// Dependencies first. It is never empty.
    parts: Vec<Audited<'t>>,
    /// For a merge commit of several tasks.
    subject: Option<String>,
    /// Tasks with no work of their own, whose commands must pass on the result too.
    judges: Vec<&'t Task>,
    /// Stage the change for the user to commit.
    pub squash: bool,
    pub style: Option<CommitStyle>,
    /// The fingerprint of the change that a person has looked at.
    pub seen: Option<String>,
}

impl<'t> Merge<'t> {
    pub(crate) fn of_task(part: Audited<'t>) -> Self {
        Self {
            parts: vec![part],
            subject: None,
            judges: Vec::new(),
            squash: false,
            style: None,
            seen: None,
        }
    }

    /// `None` if there is nothing to merge.
    pub(crate) fn of_all(
        parts: Vec<Audited<'t>>,
        judges: Vec<&'t Task>,
        subject: String,
    ) -> Option<Self> {
        (!parts.is_empty()).then_some(Self {
            parts,
            subject: Some(subject),
            judges,
            squash: false,
            style: None,
            seen: None,
        })
    }

    fn last(&self) -> &Audited<'t> {
        &self.parts[self.parts.len() - 1]
    }

    /// Merges, and says what that did for each part. With a `target`, only while the checkout is on it.
    pub(crate) async fn run(
        mut self,
        services: &Services,
        target: Option<&Target>,
    ) -> Result<Vec<Merged>, MergeError> {
        let checkout = self.last().checkout()?;
        // A folder without git has nowhere to stage a change.
        self.squash &= !checkout.is_shadow();
        let merge = async {
            let parts = Vec::from_iter(&self.parts);
            let _intent = intend_merge(services, &parts)?;
            let applied = loop {
                let lock = lock_checkout(&services.store, self.last().task(), checkout).await?;
                match self
                    .judge_and_apply(services, checkout, &lock, target)
                    .await
                {
                    // The user committed while the gates ran, so there is another result.
                    Err(Error::Git(st_worktree::Error::Moved)) => {
                        debug!("the checkout moved; merging again")
                    }
                    applied => break applied?,
                }
            };
            record_all(&services.store, &parts, &applied, self.squash)
        };
        merge.await.map_err(|error| MergeError::at(checkout, error))
    }

    async fn judge_and_apply(
        &self,
        services: &Services,
        checkout: &Checkout,
        lock: &MergeLock,
        target: Option<&Target>,
    ) -> Result<Applied> {
        let last = self.last();
        let style = if self.squash {
            MergeStyle::Squash
        } else {
            MergeStyle::Commit
        };
        (self.parts.iter()).try_for_each(|it| require_own_branch(it.task(), target))?;
        checkout.refresh(true, &drop)?;
        let (into, head) = (name_of(checkout)?, checkout.head()?);
        let history = History::of(services, &self.parts, self.style, style)?;
        let (commit, tips) = history.whole(&head, self.subject.as_deref(), &into)?;
        let explain = |error| explain_git(error, last.task(), &into);
        let prepared = lock.prepare(
            &commit,
            &history.merge_message(self.subject.as_deref()),
            style,
        );
        // The user may just have dropped a commit that the work holds.
        if !checkout.is_shadow() && checkout.head()? != head {
            return Err(st_worktree::Error::Moved.into());
        }
        let Some(prepared) = prepared.map_err(explain)? else {
            return match &last.work().uncommitted[..] {
                [] => Ok(Applied { into, moved: None }),
                files => Err(Error::OnlyUncommitted {
                    id: last.task().id.clone(),
                    files: files.to_vec(),
                }),
            };
        };
        if let Some(seen) = &self.seen {
            require_foreseen(
                last.task(),
                checkout,
                (prepared.onto(), prepared.tree()),
                &into,
                seen,
            )?;
        }
        let prepared = with_modes(prepared, &self.parts)?;

        // Only the tips judge. A later part was built on the others, and may rightly have changed what their
        // commands check.
        let mut judges = Vec::new();
        for tip in tips.iter().rev() {
            judges.extend(tip.judge(services)?);
            if tip.gates() == Gates::Waived {
                let news = "its gates were waived for a merge, with --no-gates".to_owned();
                services.store.add_news(tip.task(), news)?;
            }
        }
        judges.splice(..0, self.judges.iter().copied().map(Judge::plain));
        let judged = Judged::new(
            services,
            (checkout, prepared),
            &judges,
            Lane::of(last.task())?,
            &into,
        )
        .await?;
        judged.apply(&into).map_err(explain)
    }
}

pub(super) fn intend_merge(services: &Services, parts: &[&Audited<'_>]) -> Result<IntentGuard> {
    let part = |it: &&Audited<'_>| {
        let work = it.work();
        (
            it.task().id.clone(),
            work.head.clone(),
            path_strings(&work.uncommitted),
        )
    };
    Intent::Merge(parts.iter().map(part).collect()).note(&services.home)
}

pub(super) fn with_modes<'l, 'p, 't: 'p>(
    merge: PreparedMerge<'l>,
    parts: impl IntoIterator<Item = &'p Audited<'t>>,
) -> Result<PreparedMerge<'l>> {
    (parts.into_iter()).try_fold(merge, |merge, part| {
        Ok(merge.with_modes_of(&part.task().require_tree()?.worktree))
    })
}

pub(super) async fn lock_checkout(
    store: &Store,
    task: &Task,
    checkout: &Checkout,
) -> Result<MergeLock> {
    if let Some(lock) = checkout.try_lock_for_merge()? {
        return Ok(lock);
    }
    store.set_checking(task.key, Some("its turn to merge".to_owned()))?;
    let checkout = checkout.clone();
    let lock = off_thread(move || checkout.lock_for_merge()).await?;
    store.set_checking(task.key, None)?;
    Ok(lock)
}
