//! Git's list of linked worktrees, and the marker that identifies the ones we made.
//!
//! A worktree is registered as locked, with the marker as the reason, so it can be recognised from
//! the start. Once it is complete, the lock file is renamed to `st-made`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::error::Context;
use crate::git::Git;
use crate::private::{NewWorktree, PrivateGit};
use crate::refs::branch_ref;
use crate::{Checkout, CommitId, Error, Result, disk, fail_point};

const MARKER: &str = "st-made";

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
    pub(crate) is_complete: bool,
}

impl Entry {
    pub(crate) fn find(checkout: &Checkout, path: &Path, purpose: Purpose) -> Option<Self> {
        let all = checkout.common_dir().join("worktrees");
        let ours =
            |git_dir: PathBuf| Self::read(git_dir, purpose).filter(|entry| entry.path == path);
        let among = |all: &Path| {
            let mut entries = fs::read_dir(all).ok()?.flatten().map(|it| it.path());
            entries.find_map(|dir| disk::is_folder(&dir).then(|| ours(dir)).flatten())
        };
        // The others are for a worktree without a private git.
        among(&PrivateGit::of(checkout, path).dir.join("worktrees"))
            .or_else(|| ours(linked_git_dir(path).filter(|it| it.parent() == Some(&all))?))
            .or_else(|| among(&all))
    }

    fn read(git_dir: PathBuf, purpose: Purpose) -> Option<Self> {
        let marker = |name| {
            let text = fs::read_to_string(git_dir.join(name)).ok()?;
            text.trim_end()
                .strip_prefix(purpose.label())?
                .parse::<CommitId>()
                .ok()
        };
        let (start, is_complete) = match marker(MARKER) {
            Some(start) => (start, true),
            None => (marker("locked")?, false),
        };
        let dot_git =
            gix_discover::path::from_plain_file_relative_to_file(&git_dir.join("gitdir"))?.ok()?;
        let path = disk::resolve(dot_git.parent()?).ok()?;
        Some(Self {
            path,
            git_dir,
            start,
            is_complete,
        })
    }

    /// Whether the folder is there and its `.git` leads here.
    pub(crate) fn is_linked(&self) -> bool {
        disk::is_folder(&self.path) && linked_git_dir(&self.path).as_ref() == Some(&self.git_dir)
    }

    /// Whether another worktree of the repository is being made just now.
    pub(crate) fn is_another_being_created(&self, checkout: &Checkout) -> bool {
        let all = fs::read_dir(checkout.common_dir().join("worktrees"));
        let others = all.into_iter().flatten().flatten().map(|it| it.path());
        let mut others = others.filter(|other| {
            other.file_name() != self.git_dir.file_name() && !other.join(MARKER).exists()
        });
        others.any(|other| Self::read(other, Purpose::Work).is_some())
    }

    /// Git as a user would run it in the folder.
    pub(crate) fn git(&self) -> Git {
        Git::at(&self.path, &self.git_dir).with_users_settings()
    }

    /// Git that can read `HEAD` and the index whatever happened to the folder, and the files if
    /// they are still there.
    pub(crate) fn explicit_git(&self) -> Git {
        let root = if disk::is_folder(&self.path) {
            &self.path
        } else {
            &self.git_dir
        };
        Git::explicit(root, &self.git_dir).with_users_settings()
    }

    pub(crate) fn finish(&self) -> Result<()> {
        fail_point("the worktree is whole");
        fs::rename(self.git_dir.join("locked"), self.git_dir.join(MARKER)).at("mark", &self.git_dir)
    }

    /// Removes the folder and the registration. The folder is renamed first, so that a half-deleted
    /// one is never mistaken for work.
    pub(crate) fn discard(&self, checkout: &Checkout) -> Result<()> {
        self.explicit_git().wait_for_writers();
        let removing = removing(&self.path);
        if disk::present(&self.path) {
            disk::remove(&removing)?;
            fs::rename(&self.path, &removing).at("remove", &self.path)?;
        }
        fail_point("the folder has left");
        let plain = Some(&*self.git_dir).filter(|it| PrivateGit::holding(it).is_none());
        Registry::lock(checkout)?.remove(&self.path, plain)?;
        disk::remove(&removing)
    }
}

/// Clears what a crash can leave at a path with no registration: an empty folder, a private git, or a
/// removal that was under way.
pub(crate) fn remove_leftovers(checkout: &Checkout, path: &Path) -> Result<()> {
    if PrivateGit::of(checkout, path).folder().exists() {
        Registry::lock(checkout)?.remove(path, None)?;
    }
    let _ = fs::remove_dir(path);
    disk::remove(&removing(path))
}

fn removing(path: &Path) -> PathBuf {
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

/// The lock on the list. Git fails when it reads an entry that another git is writing, so
/// registering is serialised. Checking out the files is not.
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

    /// Registers a worktree with no files yet, on a branch that has just been made or on none.
    pub(crate) fn add(
        &self,
        path: &Path,
        branch: Option<&str>,
        start: &CommitId,
        purpose: Purpose,
    ) -> Result<Entry> {
        disk::make_parent(path)?;
        self.remove(path, None)?;
        let new = NewWorktree {
            path,
            branch,
            start,
            reason: &format!("{}{start}", purpose.label()),
        };
        let private = PrivateGit::of(self.checkout, path);
        match private.make_with(&self.checkout.repository(), &new)? {
            Some(git_dir) => Ok(Entry {
                path: path.into(),
                git_dir,
                start: start.clone(),
                is_complete: false,
            }),
            None => self.add_by_git(path, branch, start, purpose),
        }
    }

    /// As [`add`](Self::add), for any branch. Git refuses one that is checked out elsewhere, and copies the
    /// checkout's sparse patterns.
    pub(crate) fn add_by_git(
        &self,
        path: &Path,
        branch: Option<&str>,
        start: &CommitId,
        purpose: Purpose,
    ) -> Result<Entry> {
        disk::make_parent(path)?;
        let (user, private) = (
            self.checkout.repository(),
            PrivateGit::of(self.checkout, path),
        );
        self.remove(path, None)?;
        let add = user
            .call("worktree")
            .args(["add", "--quiet", "--no-checkout", "--lock", "--reason"])
            .arg(format!("{}{start}", purpose.label()))
            .args(branch.is_none().then_some("--detach"))
            .arg("--")
            .arg(path)
            .arg(branch.unwrap_or(start.as_str()))
            .holding(&self.lock)?;
        // A private git needs links, which Windows grants to few.
        let make_private = || cfg!(unix).then(|| private.make(&user, branch.zip(Some(start))));
        let (added, made) = std::thread::scope(|scope| {
            let added = scope.spawn(|| add.run());
            let made = make_private();
            (added.join(), made)
        });
        added.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        let mut entry = Entry::find(self.checkout, path, purpose)
            .ok_or_else(|| Error::Unlinked { path: path.into() })?;
        if made.transpose()?.is_some() {
            entry.git_dir = private.take_in(path, &entry.git_dir)?;
        }
        Ok(entry)
    }

    /// Removes the private git of the worktree at `path`, and its git folder if that is a `plain` one. Each is
    /// renamed first, to a place where git does not look.
    fn remove(&self, path: &Path, plain: Option<&Path>) -> Result<()> {
        let old = self.checkout.common_dir().join("st/removing");
        disk::remove(&old)?;
        if let Some(git_dir) = plain.filter(|it| disk::present(it)) {
            fs::rename(git_dir, &old).at("remove", git_dir)?;
            disk::remove(&old)?;
        }
        PrivateGit::of(self.checkout, path).remove(&self.checkout.repository(), &old)?;
        fail_point("the entry has left");
        disk::remove(&old)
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
