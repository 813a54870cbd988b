//! A worktree's private git: a repository of its own over the user's objects.
//!
//! It lies in `st/private/<key>/.git` of the user's git folder, and holds copies of their refs, settings and hooks, so
//! no git command in the worktree reaches the originals. The worktree's `HEAD` and index lie in it too. A link to
//! them among the user's `worktrees/` lists the worktree there, and keeps `git gc` from pruning what it uses.

mod branch;
mod environment;
mod hooks;
mod own_work;
mod refs;
mod register;
mod settings;

use std::fs;
use std::path::{Path, PathBuf};

pub(crate) use self::environment::USERS_GLOBAL;
pub use self::environment::use_own_git_config;
pub(crate) use self::own_work::OwnWork;
pub(crate) use self::register::NewWorktree;
use crate::error::Context;
use crate::git::Git;
use crate::{Checkout, CommitId, Result, Worktree, disk, fail_point, os};

const ALL: &str = "st/private";
/// From a private git up to the user's git folder. Links are relative, so that the repository can be moved.
const UP: &str = "../../../..";

/// Names the private git of one worktree, which may not exist.
#[derive(Clone, Debug)]
pub(crate) struct PrivateGit {
    pub(crate) dir: PathBuf,
    /// The user's git folder.
    pub(crate) shared: PathBuf,
}

impl PrivateGit {
    pub(crate) fn of(checkout: &Checkout, worktree: &Path) -> Self {
        let shared = checkout.common_dir().to_owned();
        let dir = shared.join(ALL).join(disk::key(&[&os::bytes_of(worktree)]));
        Self {
            dir: dir.join(".git"),
            shared,
        }
    }

    /// The private git that a worktree's git folder lies in, if any.
    pub(crate) fn holding(git_dir: &Path) -> Option<Self> {
        let dir = git_dir.ancestors().nth(2)?;
        let shared = dir.ancestors().nth(4)?;
        (dir.ancestors().nth(2)? == shared.join(ALL)).then(|| Self {
            dir: dir.into(),
            shared: shared.into(),
        })
    }

    pub(crate) fn exists(&self) -> bool {
        self.dir.join(refs::SEEN).exists()
    }

    /// Makes it, as yet without a worktree. `own` is that one's branch and where it starts.
    pub(crate) fn make(&self, user: &Git, own: Option<(&str, &CommitId)>) -> Result<()> {
        fs::create_dir_all(self.dir.join("worktrees")).at("create", &self.dir)?;
        fs::create_dir_all(self.shared.join("lfs")).at("create", &self.shared)?;
        for name in ["objects", "lfs"] {
            os::symlink(&Path::new(UP).join(name), &self.dir.join(name))
                .at("write in", &self.dir)?;
        }
        self.copy_settings()?;
        self.copy_hooks()?;
        self.copy_refs(user, own)
    }

    /// Moves the git folder of the worktree at `path` in here, and gives its new place.
    pub(crate) fn take_in(&self, path: &Path, git_dir: &Path) -> Result<PathBuf> {
        let name = git_dir.file_name().unwrap_or_default();
        let moved = self.dir.join("worktrees").join(name);
        // Git may have written a relative path, which would not survive the move.
        let back = [&*os::bytes_of(&path.join(".git")), b"\n"].concat();
        disk::replace(&git_dir.join("gitdir"), &back)?;
        fs::rename(git_dir, &moved).at("move", git_dir)?;
        self.link_up(path, &moved, git_dir)?;
        Ok(moved)
    }

    /// Lists `git_dir`, which lies in here, among the user's worktrees, and makes the folder at `path` lead to it.
    fn link_up(&self, path: &Path, git_dir: &Path, listed: &Path) -> Result<()> {
        fail_point("the entry is private and not listed");
        let name = git_dir.file_name().unwrap_or_default();
        os::symlink(&self.link_target().join(name), listed).at("create", listed)?;
        // Git would follow the link, but agents' CLIs and their sandboxes refuse one.
        let link = [b"gitdir: ", &*os::bytes_of(git_dir), b"\n"].concat();
        disk::replace(&path.join(".git"), &link)
    }

    fn link_target(&self) -> PathBuf {
        Path::new("..")
            .join(ALL)
            .join(self.key())
            .join(".git/worktrees")
    }

    /// The folder that agents' CLIs take for the worktree's main checkout.
    pub(crate) fn folder(&self) -> &Path {
        self.dir.parent().unwrap_or(&self.dir)
    }

    fn key(&self) -> &str {
        let name = self.folder().file_name().and_then(|name| name.to_str());
        name.unwrap_or_default()
    }

    /// Takes its worktree off the user's list, and moves it to `removing`. The caller holds that list's lock.
    pub(crate) fn remove(&self, user: &Git, removing: &Path) -> Result<()> {
        if !self.folder().exists() {
            return Ok(());
        }
        let listed = fs::read_dir(self.shared.join("worktrees"));
        for link in listed.into_iter().flatten().flatten().map(|it| it.path()) {
            if fs::read_link(&link).is_ok_and(|target| target.starts_with(self.link_target())) {
                disk::remove(&link)?;
            }
        }
        self.release_own_work(user)?;
        fs::rename(self.folder(), removing).at("remove", &self.dir)
    }

    /// Git on its refs alone.
    fn git(&self) -> Git {
        Git::explicit(&self.dir, &self.dir)
    }

    fn is_reftable(&self) -> bool {
        self.shared.join("reftable").is_dir()
    }

    fn lock(&self) -> Result<crate::Pin> {
        crate::Pin::exclusive(&self.dir.join("st-sync.lock"))
    }
}

impl Worktree {
    /// Its private git, unless it was made without one, or is gone.
    pub(crate) fn private(&self) -> Option<PrivateGit> {
        Some(PrivateGit::of(self.checkout(), self.path())).filter(PrivateGit::exists)
    }

    /// The folder that holds its private git, beside those of the repository's other worktrees. One that the
    /// first release made has none, and shares the user's.
    pub fn private_repository(&self) -> Option<PathBuf> {
        self.private().map(|private| private.folder().into())
    }

    /// Shows its branch in the user's repository, and brings its copies of their refs and settings up to date.
    ///
    /// What the worker has changed stays, except the user's current branch. This starts no process if nothing is
    /// new. Call it whenever one of the [`sync_triggers`](Self::sync_triggers) changes.
    pub fn sync(&self) -> Result<()> {
        let Some(private) = self.private() else {
            return Ok(());
        };
        self.publish_branch()?;
        let _lock = private.lock()?;
        private.copy_settings()?;
        private.follow_refs(self)
    }

    /// The files whose change calls for a [`sync`](Self::sync). They may be others after one.
    pub fn sync_triggers(&self) -> Vec<PathBuf> {
        (self.private()).map_or(Vec::new(), |private| private.triggers(self))
    }
}
