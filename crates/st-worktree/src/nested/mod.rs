//! Submodules and other repositories inside a worktree, whose work no tree of the project can hold.

mod saved;
mod submodules;

use std::path::{Path, PathBuf};

pub(crate) use self::saved::SavedRepositories;
pub(crate) use self::submodules::{check_out_submodules, follow_merge, move_submodules};
use crate::git::Git;
use crate::index::PrivateIndex;
use crate::registry::Entry;
use crate::{Checkout, CommitId, Error, Result, disk};

/// Which commits of a submodule count as work that would be left out.
#[derive(Clone, Copy)]
pub(crate) enum Depth<'a> {
    /// Its `HEAD`, which is part of the worker's result, unless this checkout's submodule can take it.
    CheckedOut(&'a Checkout),
    /// Its branches and its stash too, which go when the worktree does, unless one of these commits of the
    /// project pins them.
    Everything(&'a [CommitId]),
}

impl Entry {
    pub(crate) fn require_no_nested_work(
        &self,
        index: &PrivateIndex<'_>,
        depth: Depth<'_>,
    ) -> Result<()> {
        let paths = self.nested_work(index, depth)?;
        if paths.is_empty() {
            Ok(())
        } else {
            Err(Error::NestedWork { paths })
        }
    }

    /// The repositories within the worktree that hold something found nowhere else.
    pub(crate) fn nested_work(
        &self,
        index: &PrivateIndex<'_>,
        depth: Depth<'_>,
    ) -> Result<Vec<PathBuf>> {
        let mut found = self.nested_folders(index, depth)?;
        if let (Depth::Everything(safe), true) = (depth, found.is_empty()) {
            found = self.stored_submodule_work(safe)?;
        }
        Ok(found)
    }

    /// Those of them that have a folder, sorted.
    fn nested_folders(&self, index: &PrivateIndex<'_>, depth: Depth<'_>) -> Result<Vec<PathBuf>> {
        let mut found = index.nested_repositories()?;
        if disk::is_folder(&self.path.join(".git")) {
            found.push(".git".into());
        }
        for path in &index.submodules {
            let folder = self.path.join(path);
            if !disk::is_folder(&folder) {
                continue;
            }
            let holds_work = match (Checkout::open(&folder)?, depth) {
                (Some(inner), _) if !inner.uncommitted()?.is_empty() => true,
                (Some(inner), Depth::CheckedOut(user)) => {
                    let users = user.root().join(path);
                    !submodules::hand_over(&self.explicit_git(), path, &inner, &users)?
                        && self.has_own_commits(&inner.git(), path, &[], &[])?
                }
                (Some(inner), Depth::Everything(safe)) => {
                    self.has_own_commits(&inner.git(), path, &ALL_REFS, safe)?
                }
                // Git overlooks files in a submodule that was never initialised.
                (None, _) => !disk::children(&self.path, path)?.is_empty(),
            };
            if holds_work {
                found.push(path.clone());
            }
        }
        found.sort();
        Ok(found)
    }

    /// Submodules with commits of their own, judged by their repositories alone. Those lie in the
    /// worktree's git folder and outlive `git submodule deinit` and a deleted folder.
    pub(crate) fn stored_submodule_work(&self, safe: &[CommitId]) -> Result<Vec<PathBuf>> {
        let modules = self.git_dir.join("modules");
        let mut found = Vec::new();
        let mut pending = vec![PathBuf::new()];
        while let Some(name) = pending.pop() {
            let dir = modules.join(&name);
            if dir.join("HEAD").is_file() {
                if self.has_own_commits(&Git::explicit(&dir, &dir), &name, &ALL_REFS, safe)? {
                    found.push(name);
                }
            } else if disk::is_folder(&dir) {
                pending.extend(disk::children(&modules, &name)?);
            }
        }
        Ok(found)
    }

    fn has_own_commits(
        &self,
        inner: &Git,
        path: &Path,
        refs: &[&str],
        safe: &[CommitId],
    ) -> Result<bool> {
        // A commit that the project pinned was fetched, even if no remote branch leads to it.
        let pins = safe.iter().chain([&self.start]);
        let pins = pins.map(|commit| self.explicit_git().pinned(commit.as_str(), path));
        let pins = pins.collect::<Result<Vec<_>>>()?;
        let call = inner.call("rev-list");
        let call = call
            .args(["--max-count=1", "--ignore-missing", "HEAD"])
            .args(refs);
        let call = call.args(["--not", "--remotes"]);
        let call = call.args(pins.iter().flatten().map(CommitId::as_str));
        Ok(!call.arg("--").bytes()?.is_empty())
    }
}

const ALL_REFS: [&str; 2] = ["--branches", "--glob=refs/stas[h]"];

impl Git {
    /// The commit that `revision` has for the submodule at `path`. `:0` stands for the index.
    fn pinned(&self, revision: &str, path: &Path) -> Result<Option<CommitId>> {
        let mut name = std::ffi::OsString::from(format!("{revision}:"));
        name.push(path);
        let call = self.call("rev-parse").args(["--quiet", "--verify"]);
        call.arg(name)
            .optional()?
            .map(CommitId::try_from)
            .transpose()
    }
}
