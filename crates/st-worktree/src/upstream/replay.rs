//! Carrying a worker's own commits over to a branch that was rewritten, or whose history is to be one line.

use tracing::debug;

use super::Upstream;
use crate::git::Git;
use crate::{CommitId, Error, MergeStyle, Result, TreeId};

/// Names the worker's commit that a replay ended with, so that a later merge does not bring that again.
pub(super) const TRAILER: &str = "Replayed-from";
/// More commits than this become one, since each takes several processes.
const MOST_REPLAYED: usize = 200;

impl Upstream {
    /// The commit to merge for `work`: that itself, unless it holds commits that the user has dropped or rewritten.
    /// Then it is the user's commit with only the worker's own on top, or with one that has this `message` if they
    /// do not apply one by one. Fails with [`Error::Conflict`] or [`Error::CommitRefused`].
    pub fn carry_over(
        &self,
        work: &CommitId,
        message: &str,
        style: MergeStyle,
    ) -> Result<CommitId> {
        if !self.is_in_work {
            return Ok(work.clone());
        } else if style == MergeStyle::Squash {
            return self.squashed(work, message);
        }
        self.replay(work, message, true, |message| Ok(message.to_owned()))
    }

    /// One commit on top of the user's, with all that `work` adds. `message` passes their `commit-msg` hook. Fails as
    /// [`carry_over`](Self::carry_over) does.
    pub fn squash(&self, work: &CommitId, message: &str) -> Result<CommitId> {
        self.replay(work, message, false, |message| self.git.approved(message))
    }

    /// As [`squash`](Self::squash), but with each of the worker's own commits, if they apply one by one. Those that
    /// lack the first of the `trailers` get them.
    pub fn rebase(&self, work: &CommitId, message: &str, trailers: &str) -> Result<CommitId> {
        let first = trailers.lines().next();
        self.replay(work, message, true, |message| {
            if first.is_none_or(|first| message.lines().any(|line| line == first)) {
                self.git.approved(message)
            } else {
                self.git.approved(&append(message, trailers))
            }
        })
    }

    fn replay(
        &self,
        work: &CommitId,
        message: &str,
        one_by_one: bool,
        reword: impl Fn(&str) -> Result<String>,
    ) -> Result<CommitId> {
        let (git, tree) = (&self.git, self.merged_tree(work)?);
        debug!(%work, tip = %self.tip, "replaying onto the branch");
        if tree == git.tree_of(&self.tip)? {
            return Ok(self.tip.clone());
        }
        let picks = if one_by_one {
            self.picks(work)?
        } else {
            Vec::new()
        };
        if picks.last().is_none_or(|(_, last)| *last != tree) {
            return git.user_commit(&tree, &[&self.tip], &with_trailer(&reword(message)?, work));
        }
        let mut head = self.tip.clone();
        for (number, (commit, tree)) in picks.iter().enumerate() {
            let format = "--format=%an%x00%ae%x00%ad%x00%B";
            let call = git
                .call("rev-list")
                .args(["-1", "--no-commit-header", format]);
            let text = call
                .args(["--date=raw", "--encoding=UTF-8", commit.as_str()])
                .text()?;
            let mut fields = text.splitn(4, '\0');
            let [name, email, date, message] = [(); 4].map(|()| fields.next().unwrap_or_default());
            let message = if number + 1 == picks.len() {
                with_trailer(&reword(message)?, work)
            } else {
                reword(message)?
            };
            head = git.user_commit_by(Some([name, email, date]), tree, &[&head], &message)?;
        }
        Ok(head)
    }

    pub(super) fn squashed(&self, work: &CommitId, message: &str) -> Result<CommitId> {
        let tree = self.merged_tree(work)?;
        if tree == self.git.tree_of(&self.tip)? {
            return Ok(self.tip.clone());
        }
        (self.git).private_commit(&tree, &[&self.tip], &with_trailer(message, work))
    }

    pub(super) fn merged_tree(&self, work: &CommitId) -> Result<TreeId> {
        let git = &self.git;
        let (ours, theirs) = (git.tree_of(&self.tip)?, git.tree_of(work)?);
        git.merge_from(&self.fork_of(work)?, &ours, &theirs)
    }

    /// Each own commit that changes something, with the files after it. Empty if one does not apply.
    fn picks(&self, work: &CommitId) -> Result<Vec<(CommitId, TreeId)>> {
        let (git, range) = (&self.git, format!("{}..{work}", self.stand_in));
        let options = ["--topo-order", "--reverse", "--no-merges", &range];
        let listing = git.call("rev-list").args(options).text()?;
        if listing.lines().count() > MOST_REPLAYED {
            return Ok(Vec::new());
        }
        let (mut picks, mut tree) = (Vec::new(), git.tree_of(&self.tip)?);
        for commit in listing.lines() {
            let commit = commit.parse()?;
            if self.interleaved.contains(&commit) {
                continue;
            }
            match git.pick(&commit, &tree)? {
                None => return Ok(Vec::new()),
                Some(next) if next == tree => {}
                Some(next) => {
                    tree = next.clone();
                    picks.push((commit, next));
                }
            }
        }
        Ok(picks)
    }
}

impl Git {
    /// The files after the change of `commit` is made to `onto`, unless that conflicts.
    pub(super) fn pick(&self, commit: &CommitId, onto: &TreeId) -> Result<Option<TreeId>> {
        let Some(parent) = self.resolve(&format!("{commit}^"))? else {
            return Ok(None);
        };
        match self.merge_tree(&self.private_commit(onto, &[&parent], "Trial")?, commit) {
            Err(Error::Conflict { .. }) => Ok(None),
            tree => tree.map(Some),
        }
    }

    /// `merge-tree --merge-base` would do this, but only from git 2.40 on.
    pub(super) fn merge_from(
        &self,
        base: &CommitId,
        ours: &TreeId,
        theirs: &TreeId,
    ) -> Result<TreeId> {
        let side = |tree| self.private_commit(tree, &[base], "Trial");
        self.merge_tree(&side(ours)?, &side(theirs)?)
    }
}

fn with_trailer(message: &str, work: &CommitId) -> String {
    append(message, &format!("{TRAILER}: {work}"))
}

fn append(message: &str, trailers: &str) -> String {
    let message = message.trim_end();
    let is_trailer = |line: &str| {
        line.split_once(": ")
            .is_some_and(|(key, _)| !key.contains(' '))
    };
    let last = message.rsplit_once("\n\n").map(|(_, last)| last);
    // Git reads trailers from the last paragraph only.
    let gap = match last {
        Some(last) if last.lines().all(is_trailer) => "\n",
        _ => "\n\n",
    };
    format!("{message}{gap}{trailers}")
}
