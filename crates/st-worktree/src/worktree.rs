//! A worker's folder and branch: describing one, and finding it again.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::fixed_branch::require_valid;
use crate::registry::{Entry, Purpose};
use crate::{Checkout, Error, Result, disk, os};

/// A folder and a branch for one worker. The value only names them: they may not exist yet, or
/// any more.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worktree {
    pub(crate) checkout: Checkout,
    path: PathBuf,
    branch: String,
}

impl Checkout {
    /// Describes a worktree without making it, so that the intent can be recorded first.
    ///
    /// Fails with [`Error::BranchExists`] or [`Error::PathExists`].
    pub fn worktree(&self, path: impl AsRef<Path>, branch: &str) -> Result<Worktree> {
        require_valid(branch)?;
        let worktree = Worktree {
            checkout: self.clone(),
            path: disk::resolve(path.as_ref())?,
            branch: branch.into(),
        };
        worktree.require_free(None)?;
        Ok(worktree)
    }
}

impl Worktree {
    /// Its folder, with links resolved.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The short name of its branch.
    pub fn branch(&self) -> &str {
        &self.branch
    }

    /// The checkout that it was made from.
    pub fn checkout(&self) -> &Checkout {
        &self.checkout
    }

    /// Whether it has been made in full, is still there, and is still linked to the repository.
    pub fn exists(&self) -> bool {
        self.open().is_ok()
    }

    /// The folder with its own `HEAD` and index, inside the repository's common folder.
    pub fn git_dir(&self) -> Result<PathBuf> {
        Ok(self.open()?.git_dir)
    }

    pub(crate) fn entry(&self) -> Option<Entry> {
        Entry::find(&self.checkout, &self.path, Purpose::Work)
    }

    pub(crate) fn open(&self) -> Result<Entry> {
        let path = self.path.clone();
        match self.entry() {
            Some(entry) if !entry.is_complete => Err(Error::Missing { path }),
            Some(entry) if entry.is_linked() => Ok(entry),
            _ if disk::is_folder(&path) => Err(Error::Unlinked { path }),
            _ => Err(Error::Missing { path }),
        }
    }

    /// Fails if the path or the branch exists, unless the branch is at `allowed`. Returns whether
    /// the branch exists.
    pub(crate) fn require_free(&self, allowed: Option<&crate::CommitId>) -> Result<bool> {
        let tip = self.checkout.tip(&self.branch)?;
        if tip.is_some() && tip.as_ref() != allowed {
            return Err(Error::BranchExists {
                branch: self.branch.clone(),
            });
        }
        if disk::present(&self.path) {
            return Err(Error::PathExists {
                path: self.path.clone(),
            });
        }
        Ok(tip.is_some())
    }

    /// A file that exists from before the branch is made until after it is deleted. Without it,
    /// a branch of this name is the user's. It outlives `git worktree prune`.
    pub(crate) fn branch_marker(&self) -> PathBuf {
        let key = disk::key(&[&os::bytes_of(&self.path), self.branch.as_bytes()]);
        self.checkout.common_dir().join("st/branches").join(key)
    }
}
