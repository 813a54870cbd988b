//! Throwaway worktrees, for running checks on a commit that no branch has yet.

use std::path::{Path, PathBuf};

use crate::registry::{self, Entry, Purpose, Registry};
use crate::{Checkout, CommitId, Error, Result, Spares, create, disk};

/// A detached worktree that is removed, with whatever is in it, when dropped.
#[derive(Debug)]
pub struct Scratch {
    checkout: Checkout,
    path: PathBuf,
    spares: Option<Spares>,
}

impl Checkout {
    /// Checks out `commit` at `path`, with the `.worktreeinclude` files.
    ///
    /// A scratch worktree left there by a crash is replaced. Anything else is
    /// [`Error::PathExists`].
    pub fn scratch(&self, path: impl AsRef<Path>, commit: &CommitId) -> Result<Scratch> {
        self.scratch_with(path, commit, None)
    }

    /// As [`scratch`](Self::scratch), but reuses one of `spares` if there is one.
    pub fn scratch_with(
        &self,
        path: impl AsRef<Path>,
        commit: &CommitId,
        spares: Option<&Spares>,
    ) -> Result<Scratch> {
        let path = disk::resolve(path.as_ref())?;
        self.drop_scratch(&path)?;
        if disk::present(&path) {
            return Err(Error::PathExists { path });
        }
        let scratch = Scratch {
            checkout: self.clone(),
            path,
            spares: None,
        };
        let added = Registry::lock(self)?.add(&scratch.path, None, commit, Purpose::Scratch);
        let entry = added?;
        create::populate(self, &entry, spares, &drop)?;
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
            None => registry::remove_leftovers(self, &path),
        }
    }
}

impl Scratch {
    /// Its folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Puts back the tracked files that have been changed. Other files stay.
    pub fn restore_files(&self) -> Result<()> {
        let missing = || Error::Missing {
            path: self.path.clone(),
        };
        let entry = self.entry().ok_or_else(missing)?;
        let git = entry.git();
        (git.call("read-tree")
            .args(["--reset", "-u", entry.start.as_str()]))
        .run()
    }

    /// Has it become one of `spares` when it is dropped.
    pub fn keep_among(&mut self, spares: Spares) {
        self.spares = Some(spares);
    }

    fn entry(&self) -> Option<Entry> {
        Entry::find(&self.checkout, &self.path, Purpose::Scratch)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Some((spares, entry)) = self
            .spares
            .as_ref()
            .and_then(|it| Some((it, self.entry()?)))
        {
            spares.recycle(&self.checkout, &entry);
        }
        // What cannot be removed now is replaced by the next one at this path.
        let _ = self.checkout.drop_scratch(&self.path);
    }
}
