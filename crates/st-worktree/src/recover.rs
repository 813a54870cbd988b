//! Putting right what a process left when it was killed.

use crate::registry::Registry;
use crate::snapshot::COMMITTING;
use crate::{Checkout, Result, Worktree, apply, disk};

impl Checkout {
    /// Finishes a merge that had reached the files when its process was killed, or else takes it back.
    /// Any other state is left as it is. The next merge would do this too.
    pub fn recover(&self) -> Result<()> {
        if !apply::is_under_way(&self.git()) {
            return Ok(());
        } else if self.is_shadow() {
            let _turn = self.wake()?;
            apply::recover(&self.git())?;
            return self.settle_modes();
        }
        // Whoever has the turn has begun with this.
        self.try_merge_turn()?
            .map_or(Ok(()), |_turn| apply::recover(&self.git()))
    }

    /// Waits for the git commands that a killed process left at work on the repository.
    pub(crate) fn await_orphans(&self) -> Result<()> {
        if self.common_dir().exists() {
            drop(Registry::lock(self)?);
            self.repository().await_writers();
        }
        Ok(())
    }
}

impl Worktree {
    /// Call this before taking over from a process that was killed while it used the worktree. It waits
    /// for that one's git commands, and finishes its commit or its merge.
    pub fn recover(&self) -> Result<()> {
        self.checkout().await_orphans()?;
        if let Some(entry) = self.entry() {
            let (git, draft) = (entry.salvage(), entry.git_dir.join(COMMITTING));
            git.await_writers();
            if draft.exists() && entry.is_linked() {
                git.set_index("HEAD")?;
            }
            disk::remove(&draft)?;
        }
        self.checkout().recover()
    }
}
