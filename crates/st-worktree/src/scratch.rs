//! Throwaway worktrees, for running checks on a commit that no branch has yet.

use std::path::{Path, PathBuf};

use crate::registry::{self, Entry, Purpose, Registry};
use crate::{Checkout, CommitId, Error, Result, create, disk};

/// A detached worktree that is removed, with whatever is in it, when dropped.
#[derive(Debug)]
pub struct Scratch {
    checkout: Checkout,
    path: PathBuf,
}

impl Checkout {
    /// Checks out `commit` at `path`, with the `.worktreeinclude` files.
    ///
    /// A scratch worktree left there by a crash is replaced. Anything else is
    /// [`Error::PathExists`].
    pub fn scratch(&self, path: impl AsRef<Path>, commit: &CommitId) -> Result<Scratch> {
        let path = disk::resolve(path.as_ref())?;
        self.drop_scratch(&path)?;
        if disk::present(&path) {
            return Err(Error::PathExists { path });
        }
        let entry = Registry::lock(self)?.add(&path, None, commit, Purpose::Scratch)?;
        let scratch = Scratch {
            checkout: self.clone(),
            path,
        };
        create::populate(self, &entry, None, &drop)?;
        entry.finish()?;
        Ok(scratch)
    }

    /// Removes a scratch worktree that a crash left at `path`. Any other files there stay.
    pub fn drop_scratch(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = disk::resolve(path.as_ref())?;
        if self.common_dir().exists() {
            // A git that a crash left may still be registering it.
            drop(Registry::lock(self)?);
        }
        match Entry::find(self, &path, Purpose::Scratch) {
            Some(entry) => entry.discard(self),
            None => registry::sweep(&path),
        }
    }
}

impl Scratch {
    /// Its folder.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // What cannot be removed now is replaced by the next one at this path.
        let _ = self.checkout.drop_scratch(&self.path);
    }
}
