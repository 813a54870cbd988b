//! Registering a worktree without `git worktree add`, which reads the entry of every other worktree twice. With
//! hundreds of them, that is most of what a new one costs.
//!
//! An entry is the few files that `gitrepository-layout` describes. Where git would write more, or refuse, it is
//! left to git.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::PrivateGit;
use crate::error::Context;
use crate::git::Git;
use crate::refs::branch_ref;
use crate::{CommitId, Result, disk, fail_point, os};

/// With one of these, git copies settings to a new worktree or chooses its modes.
const NEED_GIT: [&str; 3] = [
    "core.sharedrepository",
    "core.sparsecheckout",
    "extensions.worktreeconfig",
];

/// A worktree that is yet to be registered. No other may have its branch checked out.
pub(crate) struct NewWorktree<'a> {
    pub(crate) path: &'a Path,
    pub(crate) branch: Option<&'a str>,
    pub(crate) start: &'a CommitId,
    /// Why it is locked.
    pub(crate) reason: &'a str,
}

impl PrivateGit {
    /// Makes this private git with the worktree in it, and gives that one's git folder. `None` if nothing was
    /// done, because git has to. The caller holds the lock on the list of worktrees.
    pub(crate) fn make_with(&self, user: &Git, new: &NewWorktree<'_>) -> Result<Option<PathBuf>> {
        let is_ordinary = cfg!(unix)
            && NEED_GIT.iter().all(|key| user.lacks_setting(key))
            && user
                .reader()
                .is_some_and(|it| it.tree_of(new.start).is_some());
        let Some(name) = self.free_name(new.path).filter(|_| is_ordinary) else {
            return Ok(None);
        };
        if fs::create_dir(new.path).is_err() {
            return Ok(None);
        }
        self.make(user, new.branch.zip(Some(new.start)))?;

        // The entry appears whole, and from then on shows whose the folder is.
        let (draft, git_dir) = (
            self.dir.join("st-entry"),
            self.dir.join("worktrees").join(&name),
        );
        for folder in ["logs", "refs"] {
            fs::create_dir_all(draft.join(folder)).at("write in", &self.dir)?;
        }
        for (file, line) in new.files() {
            fs::write(draft.join(file), [&*line, b"\n"].concat()).at("write in", &draft)?;
        }
        fail_point("the entry is a draft");
        fs::rename(&draft, &git_dir).at("move", &draft)?;
        let listed = self.shared.join("worktrees").join(name);
        disk::make_parent(&listed)?;
        self.link_up(new.path, &git_dir, &listed)?;
        Ok(Some(git_dir))
    }

    /// The folder's name, with a number if that is taken. `None` if git would change the name, or if the path is
    /// still registered under one of these.
    fn free_name(&self, path: &Path) -> Option<String> {
        let is_plain = |it: char| it.is_ascii_alphanumeric() || matches!(it, '-' | '_');
        let name = path.file_name()?.to_str()?;
        name.chars().all(is_plain).then_some(())?;
        let numbered = (1..u32::MAX).map(|number| format!("{name}{number}"));
        for name in [name.to_owned()].into_iter().chain(numbered) {
            let entry = self.shared.join("worktrees").join(&name);
            if !disk::present(&entry) {
                return Some(name);
            }
            let back = gix_discover::path::from_plain_file_relative_to_file(&entry.join("gitdir"));
            if disk::resolve(back?.ok()?.parent()?).ok()? == path {
                return None;
            }
        }
        None
    }
}

impl NewWorktree<'_> {
    /// The files of its entry, each with its one line.
    fn files(&self) -> [(&'static str, Vec<u8>); 5] {
        let Self { start, reason, .. } = *self;
        let head = self.branch.map_or_else(
            || start.to_string(),
            |it| format!("ref: {}", branch_ref(it)),
        );
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs();
        let nothing = "0".repeat(start.as_str().len());
        [
            ("locked", reason.into()),
            ("gitdir", os::bytes_of(&self.path.join(".git")).into()),
            ("commondir", "../..".into()),
            ("HEAD", head.into()),
            (
                "logs/HEAD",
                format!("{nothing} {start} st <st@localhost> {now} +0000").into(),
            ),
        ]
    }
}
