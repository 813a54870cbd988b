//! Taking merged work out of the user's branch again, and telling whether they have done that themselves.

use std::path::PathBuf;

use super::Upstream;
use crate::git::Git;
use crate::{Checkout, CommitId, Error, Result, TreeId};

/// How many of the files that lack the work are searched for a revert.
const MOST_SEARCHED: usize = 200;

/// Merged work that the branch no longer has.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Undone {
    /// The files that lack it.
    pub files: Vec<PathBuf>,
    /// The commit of `git revert` that took it out. `None` if its commits were dropped.
    pub revert: Option<CommitId>,
}

impl Checkout {
    /// Whether `to` has all the commits of `from`, and no revert among its others.
    pub fn only_adds(&self, from: &CommitId, to: &CommitId) -> Result<bool> {
        let git = self.repository();
        Ok(git.contains(to, from)? && git.last_revert(from, to, &[])?.is_none())
    }

    /// A commit on top of `onto` that takes back each of `changes`, which go from one commit to another. It is
    /// `onto` itself if that lacks them already. Fails with [`Error::Conflict`] or [`Error::CommitRefused`].
    pub fn revert_commit(
        &self,
        onto: &CommitId,
        changes: &[(CommitId, CommitId)],
        message: &str,
    ) -> Result<CommitId> {
        let git = self.repository();
        let before = git.tree_of(onto)?;
        let after = changes
            .iter()
            .try_fold(before.clone(), |tree, (from, to)| {
                git.merge_from(to, &tree, &git.tree_of(from)?)
            })?;
        if after == before {
            return Ok(onto.clone());
        }
        self.commit_as_user(&after, &[onto], message)
    }
}

impl Upstream {
    /// Whether the change from `base` to `work`, which was merged, has been dropped or reverted. Work that was
    /// amended, rebased, squashed or edited afterwards is not undone.
    pub fn undone(&self, base: &CommitId, work: &CommitId) -> Result<Option<Undone>> {
        let git = &self.git;
        if !git.contains(&self.stand_in, work)? {
            let files = self.lacking(self.merged_tree(work))?;
            if !files.is_empty() {
                let revert = None;
                return Ok(Some(Undone { files, revert }));
            }
        }
        if git.last_revert(base, &self.tip, &[])?.is_none() {
            return Ok(None);
        }
        // The files decide, since the work may have landed under other ids, and a revert may be reverted.
        let (ours, theirs) = (git.tree_of(&self.tip)?, git.tree_of(work)?);
        let files = self.lacking(git.merge_from(base, &ours, &theirs))?;
        if files.is_empty() {
            return Ok(None);
        }
        let revert = git.last_revert(base, &self.tip, &files)?;
        Ok(revert.is_some().then_some(Undone { files, revert }))
    }

    /// The files that merging the work once more would change. A conflict means that they were edited since.
    fn lacking(&self, merged: Result<TreeId>) -> Result<Vec<PathBuf>> {
        match merged {
            Err(Error::Conflict { .. }) => Ok(Vec::new()),
            merged => self.git.changed(&self.tip, &merged?),
        }
    }
}

impl Git {
    /// The newest revert from `base` to `tip` that touches one of `files`, or any file if there are none.
    fn last_revert(
        &self,
        base: &CommitId,
        tip: &CommitId,
        files: &[PathBuf],
    ) -> Result<Option<CommitId>> {
        let range = format!("{base}..{tip}");
        let call = self.call("rev-list").env("GIT_LITERAL_PATHSPECS", "1");
        let call = call.args(["-1", "--grep=^This reverts commit ", &range, "--"]);
        let found = call.args(files.iter().take(MOST_SEARCHED)).text()?;
        found.lines().next().map(str::parse).transpose()
    }
}
