//! What a worker was given, by the user's branch and by its dependencies. Its own change is counted from that.

use st_worktree::{CommitId, Origin, Upstream};

use crate::model::{Result, Task, Tree};

impl Tree {
    /// The branch that it was started from, as it is now.
    pub(crate) fn upstream(&self) -> Result<Upstream> {
        let checkout = self.worktree.checkout();
        let tip = (self.from_branch.as_deref()).map(|branch| checkout.tip(branch));
        let tip = tip.transpose()?.flatten();
        self.against(tip.map_or_else(|| checkout.head(), Ok)?, None)
    }

    /// How `work`, or else the worktree's `HEAD`, relates to the user's commit `tip`.
    pub(crate) fn against(&self, tip: CommitId, work: Option<&CommitId>) -> Result<Upstream> {
        let origin = self.started.as_ref().map(|started| {
            let mut origin = Origin::new(started.from.clone(), started.at);
            origin.branch.clone_from(&self.from_branch);
            origin.merged.clone_from(&self.merged);
            origin.base = Some(self.base.clone());
            origin
        });
        Ok(self.worktree.upstream(tip, origin.as_ref(), work)?)
    }

    /// The user's commit that it started from, if neither their branch nor its own has that any more.
    pub(crate) fn abandoned_start(&self, upstream: &Upstream) -> Result<Option<&CommitId>> {
        let is_rewritten = upstream.stand_in() != upstream.tip();
        let Some(start) = self
            .started
            .as_ref()
            .map(|it| &it.from)
            .filter(|_| is_rewritten)
        else {
            return Ok(None);
        };
        let is_kept = self.worktree.checkout().contains(upstream.tip(), start)?
            || self.worktree.fork_point(start)? == *start;
        Ok((!is_kept).then_some(start))
    }
}

/// What a worker's change is counted from: its start, and whatever it has merged from the user's
/// branch since. Its dependencies' work is no part of it.
pub(crate) fn baseline(tree: &Tree) -> Result<CommitId> {
    Ok(tree.upstream()?.baseline(&tree.worktree, &tree.base)?)
}

/// The commit that a judge counts the task's change from.
pub(crate) fn judged_from(task: &Task) -> Result<Option<CommitId>> {
    Ok(match task.tree() {
        Some(tree) => Some(tree.worktree.fork_point(&baseline(tree)?)?),
        None => task.worker()?.combined.as_ref().map(|it| it.start.clone()),
    })
}

/// All that a worker was given: its start, and what it has merged from the user's branch since. Unlike
/// [`judged_from`], it stays the same if the worker resets its branch to an older commit.
pub(crate) fn given(tree: &Tree) -> Result<CommitId> {
    let (upstream, worktree) = (tree.upstream()?, &tree.worktree);
    let taken = upstream.taken_by(worktree)?;
    if taken == tree.base {
        return Ok(taken);
    }
    let base = match tree.abandoned_start(&upstream)? {
        Some(_) => worktree.fork_point(&tree.base)?,
        None => tree.base.clone(),
    };
    match (worktree.checkout()).combine(&base, std::slice::from_ref(&taken), "Given") {
        Err(st_worktree::Error::Conflict { .. }) => Ok(taken),
        both => Ok(both?),
    }
}

/// What the rounds of the loop with this worktree were given: its start, and what `commit` has of the user's branch.
pub(crate) fn given_to_round(tree: &Tree, commit: &CommitId) -> Result<CommitId> {
    let checkout = tree.worktree.checkout();
    let taken = checkout.fork_point(commit, tree.upstream()?.stand_in())?;
    match checkout.combine(&tree.base, std::slice::from_ref(&taken), "Given") {
        Err(st_worktree::Error::Conflict { .. }) => Ok(taken),
        both => Ok(both?),
    }
}
