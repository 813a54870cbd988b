//! Recovering from a process that was killed.

use crate::registry::Registry;
use crate::snapshot::COMMITTING;
use crate::{Checkout, Result, Worktree, apply, disk};

impl Checkout {
    /// Finishes a merge that had reached the files when its process was killed, or else takes it back.
    /// Any other state is left as it is. The next merge would do this too.
    pub fn recover(&self) -> Result<()> {
        if self.fixed_branch.is_some() {
            return self.working_tree()?.map_or(Ok(()), |it| it.recover());
        } else if !apply::is_under_way(&self.git()) {
            return Ok(());
        } else if self.is_shadow() {
            let _lock = self.lock_shadow()?;
            apply::recover(&self.git())?;
            return self.apply_pending_modes();
        }
        // If another process holds the merge lock, it has run the recovery already.
        self.try_lock_for_merge()?
            .map_or(Ok(()), |_lock| apply::recover(&self.git()))
    }

    /// Waits for git commands on the repository that a killed process left running.
    pub(crate) fn wait_for_orphaned_git(&self) -> Result<()> {
        if self.common_dir().exists() {
            drop(Registry::lock(self)?);
            self.repository().wait_for_writers();
        }
        Ok(())
    }
}

impl Worktree {
    /// Call this before taking over from a process that was killed while it used the worktree. It waits
    /// for that one's git commands, and finishes its commit or its merge.
    pub fn recover(&self) -> Result<()> {
        self.checkout().wait_for_orphaned_git()?;
        if let Some(entry) = self.entry() {
            let (git, draft) = (entry.explicit_git(), entry.git_dir.join(COMMITTING));
            git.wait_for_writers();
            if draft.exists() && entry.is_linked() {
                git.set_index("HEAD")?;
            }
            disk::remove(&draft)?;
        }
        self.checkout().recover()
    }
}
