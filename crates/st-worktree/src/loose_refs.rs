//! Reading a branch that has a file of its own, as one that is being worked on does. That answers the most frequent
//! questions with any hash and any history. All else gives `None`: packed refs, reftables, aliases and damage.

use std::fs;

use crate::CommitId;
use crate::git::Git;
use crate::refs::branch_ref;

impl Git {
    /// The branch that is checked out, and its commit.
    pub(crate) fn loose_head(&self) -> Option<(String, CommitId)> {
        let head = fs::read_to_string(self.git_dir.join("HEAD")).ok()?;
        let branch = head.strip_prefix("ref: refs/heads/")?.strip_suffix('\n')?;
        Some((branch.to_owned(), self.loose_tip(branch)?))
    }

    pub(crate) fn loose_tip(&self, branch: &str) -> Option<CommitId> {
        let name = branch_ref(branch);
        gix_validate::reference::name(name.as_str().into()).ok()?;
        let text = fs::read_to_string(self.common_dir()?.join(name)).ok()?;
        text.strip_suffix('\n')?.parse().ok()
    }
}
