//! Keeping a worktree's own branch the same in its private git and in the user's repository.

use std::fs;
use std::path::Path;

use super::PrivateGit;
use crate::git::Git;
use crate::refs::branch_ref;
use crate::{CommitId, Result, Worktree, disk};

/// The full name of the worktree's branch, for the hooks.
const NAME: &str = "st-branch";
/// Where both sides last agreed, which shows who has moved the branch since.
const PUBLISHED: &str = "st-published";
/// A commit that the user's side was given in place of that one, with what the worker has not committed.
const SHOWN: &str = "st-shown";

impl PrivateGit {
    pub(super) fn start_branch(&self, branch: &str, start: &CommitId) -> Result<()> {
        let name = format!("{}\n", branch_ref(branch));
        disk::replace(&self.dir.join(NAME), name.as_bytes())?;
        self.note_published(start)
    }

    fn note_published(&self, tip: &CommitId) -> Result<()> {
        disk::replace(&self.dir.join(PUBLISHED), format!("{tip}\n").as_bytes())
    }
}

impl Worktree {
    /// Points the branch in the user's repository at `commit`, such as one from [`record`](Self::record), until the
    /// worker next moves it. Nothing changes in the worktree. `None` takes that back.
    pub fn show_on_branch(&self, commit: Option<&CommitId>) -> Result<()> {
        let Some(private) = self.private() else {
            return Ok(());
        };
        self.publish_branch()?;
        let _lock = private.lock()?;
        let (agreed, shown) = (
            read_id(&private.dir.join(PUBLISHED)),
            private.dir.join(SHOWN),
        );
        let (user, tip) = (
            self.checkout().repository(),
            self.checkout().tip(self.branch())?,
        );
        let is_ours = tip.is_some() && (tip == agreed || tip == read_id(&shown));
        let Some(new) = commit
            .or(agreed.as_ref())
            .filter(|it| is_ours && Some(*it) != tip.as_ref())
        else {
            return Ok(());
        };
        let (name, why) = (branch_ref(self.branch()), "st: show the result");
        // By way of the agreed commit, so that after a kill the branch is never taken to have been moved by the user.
        if let Some(agreed) = agreed.as_ref().filter(|it| Some(*it) != tip.as_ref()) {
            user.swap_ref(&name, agreed, tip.as_ref(), why)?;
        }
        if Some(new) == agreed.as_ref() {
            return disk::remove(&shown);
        }
        disk::replace(&shown, format!("{new}\n").as_bytes())?;
        user.swap_ref(&name, new, agreed.as_ref(), why)
    }

    /// The branch in the user's repository, apart from what [`show_on_branch`](Self::show_on_branch) has put there.
    pub(crate) fn own_tip(&self) -> Result<Option<CommitId>> {
        let tip = self.checkout().tip(self.branch())?;
        Ok(match self.private() {
            Some(private) if tip.is_some() && tip == read_id(&private.dir.join(SHOWN)) => {
                read_id(&private.dir.join(PUBLISHED))
            }
            _ => tip,
        })
    }

    /// Moves the branch in the user's repository to where the worker has put it, or the other way round if only
    /// they have moved it. A hook does this at once, unless `core.hooksPath` keeps it from running.
    pub(crate) fn publish_branch(&self) -> Result<()> {
        let Some(private) = self.private() else {
            return Ok(());
        };
        let _lock = private.lock()?;
        let (user, own) = (self.checkout().repository(), private.git());
        let name = branch_ref(self.branch());
        // A ref's own file saves a process.
        let tip = |git: &Git, dir: &Path| match read_id(&dir.join(&name)) {
            Some(id) => Ok(Some(id)),
            None => git.tip(self.branch()),
        };
        let agreed = read_id(&private.dir.join(PUBLISHED));
        let users = tip(&user, &private.shared)?;
        // A branch that the worker has deleted or renamed stays where it was.
        let Some(workers) = tip(&own, &private.dir)? else {
            return Ok(());
        };
        let (git, old, new) = match &users {
            Some(users) if *users == workers && agreed.as_ref() == Some(users) => return Ok(()),
            Some(users) if *users == workers => return private.note_published(users),
            _ if agreed.as_ref() != Some(&workers) => (&user, users.as_ref(), &workers),
            Some(users) if read_id(&private.dir.join(SHOWN)).as_ref() == Some(users) => {
                return Ok(());
            }
            Some(users) => (&own, Some(&workers), users),
            None => return Ok(()),
        };
        match git.swap_ref(&name, new, old, "st: follow the worktree") {
            Ok(()) => private.note_published(new),
            // The hook was faster.
            Err(_) if git.tip(self.branch())?.as_ref() != old => Ok(()),
            Err(error) => Err(error),
        }
    }
}

fn read_id(file: &Path) -> Option<CommitId> {
    fs::read_to_string(file).ok()?.trim_end().parse().ok()
}
