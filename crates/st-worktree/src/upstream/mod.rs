//! A worker's branch against the user's, which may have been rewritten since the worker started.
//!
//! To git, a commit that the user has dropped or amended is the worker's, since only the worker still has it. So
//! diffs and merges use a *stand-in* for the user's branch: a commit with its files, and with all that it used to
//! hold as parents. No stand-in ever lands, nor what it stands for: the worker's own commits are replayed.

mod former;
mod replay;
mod undone;

use std::time::SystemTime;

use self::former::Former;
pub use self::undone::Undone;
use crate::git::Git;
use crate::merge_base::merge_base_of;
use crate::{CommitId, Result, Worktree};

/// Where a worker's branch came from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Origin {
    /// The user's commit at the time.
    pub start: CommitId,
    /// When that was.
    pub since: SystemTime,
    /// The user's branch, whose reflog tells what it has held since.
    pub branch: Option<String>,
    /// The worktree's first commit, if that adds the work of others to `start`.
    pub base: Option<CommitId>,
    /// A commit of the worker's that has been merged.
    pub merged: Option<CommitId>,
}

impl Origin {
    /// A worktree that was started from the user's commit `start`, at `since`.
    pub fn new(start: CommitId, since: SystemTime) -> Self {
        Self {
            start,
            since,
            branch: None,
            base: None,
            merged: None,
        }
    }
}

/// The user's branch, as one worker's commit relates to it.
#[derive(Clone, Debug)]
pub struct Upstream {
    git: Git,
    tip: CommitId,
    /// `tip` itself, unless the branch was rewritten.
    stand_in: CommitId,
    /// Whether the worker has commits that the branch no longer has.
    is_in_work: bool,
    /// Those of them that lie on top of its own, and so cannot be parents of the stand-in. Oldest first.
    interleaved: Vec<CommitId>,
}

impl Worktree {
    /// How `work`, or else its `HEAD`, relates to the user's commit `tip`. Without an `origin`, the branch is taken
    /// never to have been rewritten.
    pub fn upstream(
        &self,
        tip: CommitId,
        origin: Option<&Origin>,
        work: Option<&CommitId>,
    ) -> Result<Upstream> {
        let git = self.checkout().repository();
        let origin = origin.filter(|_| !self.checkout().is_shadow());
        let former = origin.map(|origin| Former::find(self, origin, &tip, work));
        let former = former.transpose()?.unwrap_or_default();
        let stand_in = if former.tips.is_empty() {
            tip.clone()
        } else {
            let parents = Vec::from_iter([&tip].into_iter().chain(&former.tips));
            let message = "The branch as it is now, after it was rewritten";
            git.private_commit(&git.tree_of(&tip)?, &parents, message)?
        };
        Ok(Upstream {
            git,
            tip,
            stand_in,
            is_in_work: former.is_in_work,
            interleaved: former.interleaved,
        })
    }
}

impl Upstream {
    /// The user's commit.
    pub fn tip(&self) -> &CommitId {
        &self.tip
    }

    /// A commit with the files of [`tip`](Self::tip), whose history also holds what the branch used to.
    pub fn stand_in(&self) -> &CommitId {
        &self.stand_in
    }

    /// What `worktree` has taken from the branch.
    pub fn taken_by(&self, worktree: &Worktree) -> Result<CommitId> {
        self.with_interleaved(worktree.fork_point(&self.stand_in)?)
    }

    /// What to give [`Worktree::diff`], so that it shows nothing of the branch, nor of the worktree's `base`.
    pub fn baseline(&self, worktree: &Worktree, base: &CommitId) -> Result<CommitId> {
        let (git, branch) = (&self.git, &self.stand_in);
        let both = if git.contains(branch, base)? {
            branch.clone()
        } else if git.contains(base, branch)? {
            base.clone()
        } else {
            let mut parents = vec![&self.tip, branch, base];
            parents.dedup();
            git.private_commit(&git.tree_of(branch)?, &parents, "Given")?
        };
        if self.interleaved.is_empty() {
            return Ok(both);
        }
        // With no history in common, a diff counts from the commit itself.
        let given = self.with_interleaved(worktree.fork_point(&both)?)?;
        git.private_commit(&git.tree_of(&given)?, &[], "Given")
    }

    /// What another worktree needs in order to start with `work`: the commit to count as the user's, and the one
    /// to combine with it. Both keep their history, so that it is known when either of the two is merged.
    pub fn for_dependent(&self, work: &CommitId) -> Result<(CommitId, CommitId)> {
        Ok(if !self.is_in_work {
            (self.tip.clone(), work.clone())
        } else if self.git.contains(&self.stand_in, work)? {
            (self.tip.clone(), self.tip.clone())
        } else if self.git.merge_tree(&self.stand_in, work).ok() == Some(self.merged_tree(work)?) {
            (self.stand_in.clone(), work.clone())
        } else {
            // Git's own merge would bring back a dropped commit, or conflict again.
            (
                self.tip.clone(),
                self.squashed(work, "A dependency's work")?,
            )
        })
    }

    /// The commit from which `work` counts as the worker's.
    fn fork_of(&self, work: &CommitId) -> Result<CommitId> {
        let fork = merge_base_of(&self.git, &self.stand_in, &[work.as_str()])?;
        self.with_interleaved(fork)
    }

    fn with_interleaved(&self, fork: CommitId) -> Result<CommitId> {
        self.interleaved.iter().try_fold(fork, |fork, commit| {
            match self.git.pick(commit, &self.git.tree_of(&fork)?)? {
                Some(tree) => self.git.private_commit(&tree, &[&fork], "Given"),
                // It builds on the worker's own change, and so is shown and audited as part of that.
                None => Ok(fork),
            }
        })
    }
}
