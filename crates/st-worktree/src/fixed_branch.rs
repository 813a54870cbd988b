//! A checkout that stands for one branch, whichever working tree has that checked out, or none.

use std::fs;

use crate::private::PrivateGit;
use crate::refs::branch_ref;
use crate::{Checkout, CommitId, Error, Result, Worktree};

pub(crate) fn require_valid(branch: &str) -> Result<()> {
    let valid = gix_validate::reference::name(branch_ref(branch).as_str().into()).is_ok();
    if !valid || branch.starts_with('-') || matches!(branch, "HEAD" | "@") {
        return Err(Error::Invalid {
            what: "branch name",
            text: branch.into(),
        });
    }
    Ok(())
}

impl Checkout {
    /// This checkout, with `branch` for its [`head`](Self::head) and its [`branch`](Self::branch). A merge into
    /// that moves the branch, and changes files only in a working tree that has it checked out.
    pub fn fixed_to(&self, branch: &str) -> Result<Self> {
        require_valid(branch)?;
        Ok(Self {
            fixed_branch: Some(branch.to_owned()),
            ..self.clone()
        })
    }

    /// Whether it comes from [`fixed_to`](Self::fixed_to).
    pub fn is_fixed(&self) -> bool {
        self.fixed_branch.is_some()
    }

    /// The working tree whose files a merge changes: this one, or the one that has the fixed branch.
    pub fn working_tree(&self) -> Result<Option<Self>> {
        let Some(branch) = &self.fixed_branch else {
            return Ok(Some(self.clone()));
        };
        for root in self.working_trees() {
            // A worker's worktree has only a copy of the branch.
            if let Ok(Some(tree)) = Self::open(&root)
                && PrivateGit::holding(&tree.git_dir).is_none()
                && tree.has_checked_out(branch)?
            {
                return Ok(Some(tree));
            }
        }
        Ok(None)
    }

    /// A rebase counts too, which detaches `HEAD` and moves the branch at its end.
    fn has_checked_out(&self, branch: &str) -> Result<bool> {
        let is_rebased = |folder: &str| {
            let name = fs::read_to_string(self.git_dir.join(folder).join("head-name"));
            name.is_ok_and(|name| name.trim_end() == branch_ref(branch))
        };
        Ok(is_rebased("rebase-merge")
            || is_rebased("rebase-apply")
            || self.git().branch()?.as_deref() == Some(branch))
    }

    /// The commit that a branch, a tag or any other revision of git's names.
    pub fn find_commit(&self, revision: &str) -> Result<Option<CommitId>> {
        if revision.starts_with('-') {
            return Ok(None);
        }
        self.repository().resolve(&format!("{revision}^{{commit}}"))
    }

    /// Makes a branch at `start`, and leaves `HEAD` alone. It fails if there is one of that name.
    pub fn create_branch(&self, branch: &str, start: &CommitId) -> Result<()> {
        require_valid(branch)?;
        (self.repository()).swap_ref(&branch_ref(branch), start, None, "st: create")
    }

    /// Makes a branch at `commit`, or moves it forward to there. It says `false`, and does nothing, for one that has
    /// other commits or is checked out.
    pub fn advance_branch(&self, branch: &str, commit: &CommitId) -> Result<bool> {
        let Some(tip) = self.tip(branch)? else {
            return self.create_branch(branch, commit).map(|()| true);
        };
        if !self.contains(commit, &tip)? || self.fixed_to(branch)?.working_tree()?.is_some() {
            return Ok(tip == *commit);
        }
        self.move_branch(branch, &tip, commit, "st: advance")
            .map(|()| true)
    }

    pub(crate) fn move_branch(
        &self,
        branch: &str,
        from: &CommitId,
        to: &CommitId,
        why: &str,
    ) -> Result<()> {
        let (git, name) = (self.repository(), branch_ref(branch));
        // As the user, so that their `reference-transaction` hook can refuse it.
        let call = git.call_as_user("update-ref").untranslated();
        match (call.args(["-m", why, &name, to.as_str(), from.as_str()])).run() {
            Err(_) if git.tip(branch)?.as_ref() != Some(from) => Err(Error::Moved),
            moved => moved,
        }
    }
}

impl Worktree {
    /// This worktree, as if it had been made from its checkout [fixed to](Checkout::fixed_to) `branch`.
    pub fn fixed_to(&self, branch: &str) -> Result<Self> {
        let mut fixed = self.clone();
        fixed.checkout = self.checkout.fixed_to(branch)?;
        Ok(fixed)
    }
}
