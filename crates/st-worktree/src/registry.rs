//! Git's list of linked worktrees, and the mark by which we know our own.
//!
//! A worktree is registered as locked, with the mark as the reason, so it is recognisable from
//! its first instant. Once it is whole, the lock file is renamed and stays as the mark.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::error::Doing;
use crate::git::Git;
use crate::refs::branch_ref;
use crate::{Checkout, CommitId, Error, Result, disk, fail_point};

const MARK: &str = "st-made";

/// What a worktree is for. A scratch one is removed without saving anything.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Work,
    Scratch,
}

impl Purpose {
    fn label(self) -> &'static str {
        match self {
            Self::Work => "st worktree from ",
            Self::Scratch => "st scratch from ",
        }
    }
}

/// A worktree that we made, as git has it registered. Its folder may be gone.
pub(crate) struct Entry {
    pub(crate) path: PathBuf,
    pub(crate) git_dir: PathBuf,
    pub(crate) start: CommitId,
    pub(crate) whole: bool,
}

impl Entry {
    pub(crate) fn find(checkout: &Checkout, path: &Path, purpose: Purpose) -> Option<Self> {
        let all = checkout.common_dir().join("worktrees");
        let ours =
            |git_dir: PathBuf| Self::read(git_dir, purpose).filter(|entry| entry.path == path);
        linked_git_dir(path)
            .filter(|git_dir| git_dir.parent() == Some(&all))
            .and_then(ours)
            .or_else(|| {
                fs::read_dir(&all)
                    .ok()?
                    .flatten()
                    .find_map(|entry| ours(entry.path()))
            })
    }

    fn read(git_dir: PathBuf, purpose: Purpose) -> Option<Self> {
        let mark = |name| {
            let text = fs::read_to_string(git_dir.join(name)).ok()?;
            text.trim_end()
                .strip_prefix(purpose.label())?
                .parse::<CommitId>()
                .ok()
        };
        let (start, whole) = match mark(MARK) {
            Some(start) => (start, true),
            None => (mark("locked")?, false),
        };
        let dot_git =
            gix_discover::path::from_plain_file_relative_to_file(&git_dir.join("gitdir"))?.ok()?;
        let path = disk::resolve(dot_git.parent()?).ok()?;
        Some(Self {
            path,
            git_dir,
            start,
            whole,
        })
    }

    /// Whether the folder is there and its `.git` leads here.
    pub(crate) fn is_linked(&self) -> bool {
        disk::is_folder(&self.path) && linked_git_dir(&self.path).as_ref() == Some(&self.git_dir)
    }

    /// Whether another worktree of the repository is being made just now.
    pub(crate) fn has_company(&self) -> bool {
        let all = self.git_dir.parent().and_then(|all| fs::read_dir(all).ok());
        let others = all.into_iter().flatten().flatten().map(|it| it.path());
        let mut others =
            others.filter(|other| *other != self.git_dir && !other.join(MARK).exists());
        others.any(|other| Self::read(other, Purpose::Work).is_some())
    }

    /// Git as a user would run it in the folder.
    pub(crate) fn git(&self) -> Git {
        Git::at(&self.path, &self.git_dir)
    }

    /// Git that can read `HEAD` and the index whatever happened to the folder, and the files if
    /// they are still there.
    pub(crate) fn salvage(&self) -> Git {
        let root = if disk::is_folder(&self.path) {
            &self.path
        } else {
            &self.git_dir
        };
        Git::explicit(root, &self.git_dir)
    }

    pub(crate) fn finish(&self) -> Result<()> {
        fail_point("the worktree is whole");
        fs::rename(self.git_dir.join("locked"), self.git_dir.join(MARK)).at("mark", &self.git_dir)
    }

    /// Takes away the folder and the registration. The folder first leaves its place in one
    /// step, so that a half-deleted one is never mistaken for work.
    pub(crate) fn discard(&self, checkout: &Checkout) -> Result<()> {
        self.salvage().await_writers();
        let doomed = doomed(&self.path);
        if disk::present(&self.path) {
            disk::remove(&doomed)?;
            fs::rename(&self.path, &doomed).at("remove", &self.path)?;
        }
        fail_point("the folder has left");
        // In one step too. What is left of it lies where git does not look.
        let (registry, old) = (
            Registry::lock(checkout)?,
            checkout.common_dir().join("st/removing"),
        );
        disk::remove(&old)?;
        if disk::present(&self.git_dir) {
            fs::rename(&self.git_dir, &old).at("remove", &self.git_dir)?;
        }
        fail_point("the entry has left");
        disk::remove(&old)?;
        drop(registry);
        disk::remove(&doomed)
    }
}

/// Clears what a crash can leave at a path with no registration: an empty folder, or a removal
/// that was under way.
pub(crate) fn sweep(path: &Path) -> Result<()> {
    let _ = fs::remove_dir(path);
    disk::remove(&doomed(path))
}

fn doomed(path: &Path) -> PathBuf {
    let mut name = OsString::from(".st-removing-");
    name.push(disk::key(&[&crate::os::bytes_of(path)]));
    path.with_file_name(name)
}

fn linked_git_dir(path: &Path) -> Option<PathBuf> {
    gix_discover::path::from_gitdir_file(&path.join(".git"))
        .ok()?
        .canonicalize()
        .ok()
}

/// The right to change the list. Git fails when it reads an entry that another git is writing,
/// so this brief step takes turns while checking out the files does not.
pub(crate) struct Registry<'a> {
    checkout: &'a Checkout,
    lock: File,
}

impl<'a> Registry<'a> {
    pub(crate) fn lock(checkout: &'a Checkout) -> Result<Self> {
        let path = checkout.common_dir().join("st/worktrees.lock");
        let file = disk::lock_file(&path)?;
        file.lock().at("lock", &path)?;
        Ok(Self {
            checkout,
            lock: file,
        })
    }

    /// Registers a worktree with no files yet. Git copies the checkout's sparse patterns to it.
    pub(crate) fn add(
        &self,
        path: &Path,
        branch: Option<&str>,
        start: &CommitId,
        purpose: Purpose,
    ) -> Result<Entry> {
        disk::make_parent(path)?;
        self.checkout
            .repository()
            .call("worktree")
            .args(["add", "--quiet", "--no-checkout", "--lock", "--reason"])
            .arg(format!("{}{start}", purpose.label()))
            .args(branch.is_none().then_some("--detach"))
            .arg("--")
            .arg(path)
            .arg(branch.unwrap_or(start.as_str()))
            .holding(&self.lock)?
            .run()?;
        Entry::find(self.checkout, path, purpose)
            .ok_or_else(|| Error::Unlinked { path: path.into() })
    }

    /// Deletes a branch that is at `tip`, unless some working tree has it checked out.
    pub(crate) fn delete_branch(&self, branch: &str, tip: &CommitId) -> Result<()> {
        if self.is_checked_out(branch)? {
            return Ok(());
        }
        let git = self.checkout.repository();
        git.call("update-ref")
            .args(["--no-deref", "-d", &branch_ref(branch), tip.as_str()])
            .run()
    }

    pub(crate) fn is_checked_out(&self, branch: &str) -> Result<bool> {
        let git = self.checkout.repository();
        let holder = git
            .call("for-each-ref")
            .args(["--format=%(worktreepath)", &branch_ref(branch)]);
        Ok(!holder.text()?.is_empty())
    }
}
