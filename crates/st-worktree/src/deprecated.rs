//! Earlier names of public items, which forward to the current ones.

use std::path::{Path, PathBuf};

use crate::{
    Checkout, CommitId, IgnoredFolders, MergeLock, MirrorSettings, Result, Worktree, WorktreeState,
};

/// The earlier name of [`WorktreeState`].
#[deprecated(note = "renamed to `WorktreeState`")]
pub type Parcel = WorktreeState;

/// The earlier name of [`MirrorSettings`].
#[deprecated(note = "renamed to `MirrorSettings`")]
pub type Habits = MirrorSettings;

/// The earlier name of [`MergeLock`].
#[deprecated(note = "renamed to `MergeLock`")]
pub type MergeTurn = MergeLock;

impl Checkout {
    /// The earlier name of [`Self::state`].
    #[deprecated(note = "renamed to `state`")]
    pub fn parcel(&self) -> Result<WorktreeState> {
        self.state()
    }

    /// The earlier name of [`Self::commit_state`].
    #[deprecated(note = "renamed to `commit_state`")]
    pub fn seal(&self, state: &WorktreeState) -> Result<CommitId> {
        self.commit_state(state)
    }

    /// The earlier name of [`Self::mirror_settings`].
    #[deprecated(note = "renamed to `mirror_settings`")]
    pub fn habits(&self) -> Result<MirrorSettings> {
        self.mirror_settings()
    }

    /// The earlier name of [`Self::mirror`].
    #[deprecated(note = "renamed to `mirror`")]
    pub fn twin(dir: impl AsRef<Path>, settings: &MirrorSettings) -> Result<Self> {
        Self::mirror(dir, settings)
    }

    /// The earlier name of [`Self::mirror_branch`].
    #[deprecated(note = "renamed to `mirror_branch`")]
    pub fn echo_branch(&self, branch: &str, commit: &CommitId) -> Result<()> {
        self.mirror_branch(branch, commit)
    }

    /// The earlier name of [`Self::lock_for_merge`].
    #[deprecated(note = "renamed to `lock_for_merge`")]
    pub fn merge_turn(&self) -> Result<MergeLock> {
        self.lock_for_merge()
    }

    /// The earlier name of [`Self::try_lock_for_merge`].
    #[deprecated(note = "renamed to `try_lock_for_merge`")]
    pub fn try_merge_turn(&self) -> Result<Option<MergeLock>> {
        self.try_lock_for_merge()
    }

    /// The earlier name of [`Self::remove_unused_shadow`].
    #[deprecated(note = "renamed to `remove_unused_shadow`")]
    pub fn retire(&self, is_needed: impl FnOnce() -> bool) -> Result<()> {
        self.remove_unused_shadow(is_needed)
    }

    /// The earlier name of [`Self::shadow_moves_from`].
    #[deprecated(note = "renamed to `shadow_moves_from`")]
    pub fn places_if_at(&self, old: &Path) -> Vec<(PathBuf, PathBuf)> {
        self.shadow_moves_from(old)
    }
}

impl Worktree {
    /// The earlier name of [`Self::state`].
    #[deprecated(note = "renamed to `state`")]
    pub fn parcel(&self) -> Result<WorktreeState> {
        self.state()
    }

    /// The earlier name of [`Self::set_state`].
    #[deprecated(note = "renamed to `set_state`")]
    pub fn unpack(&self, state: &WorktreeState) -> Result<()> {
        self.set_state(state)
    }
}

impl IgnoredFolders {
    /// The earlier name of [`Self::contains`].
    #[deprecated(note = "renamed to `contains`")]
    pub fn hold(&mut self, path: &Path, is_folder: bool) -> bool {
        self.contains(path, is_folder)
    }
}
