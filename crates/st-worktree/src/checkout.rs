//! The user's own working tree: finding it, and questions about its history.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gix_discover::repository::Kind;
use serde::{Deserialize, Serialize};

use crate::error::Doing;
use crate::git::Git;
use crate::{CommitId, Error, Result, TreeId};

/// One working tree of the user's: the main one, a linked one, a submodule's, or a folder without git.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    pub(crate) root: PathBuf,
    pub(crate) git_dir: PathBuf,
    pub(crate) common_dir: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shadow: Option<crate::shadow::Shadow>,
}

impl Checkout {
    /// Finds the working tree that holds `dir`, without starting a process.
    ///
    /// There is none outside a repository or inside a bare one. The search stops below
    /// `GIT_CEILING_DIRECTORIES`, and a `.git` file that leads nowhere is [`Error::Unlinked`].
    pub fn discover(dir: impl AsRef<Path>) -> Result<Option<Self>> {
        let start = dir.as_ref().canonicalize().at("open", dir.as_ref())?;
        let ceilings = std::env::var_os("GIT_CEILING_DIRECTORIES").unwrap_or_default();
        let ceilings: Vec<_> = std::env::split_paths(&ceilings)
            .filter_map(|dir| dir.canonicalize().ok())
            .collect();
        // `gix_discover::upwards` would step over a broken `.git` file into the repository above.
        for dir in start.ancestors() {
            if dir != start && ceilings.iter().any(|ceiling| ceiling == dir) {
                break;
            }
            if let Some(checkout) = Self::open(dir)? {
                return Ok(Some(checkout));
            }
            if !dir.ends_with(".git")
                && dir.join("HEAD").is_file()
                && gix_discover::is_git(dir).is_ok()
            {
                break;
            }
        }
        Ok(None)
    }

    /// The working tree whose top is exactly `root`.
    pub(crate) fn open(root: &Path) -> Result<Option<Self>> {
        let dot_git = root.join(".git");
        if !dot_git.exists() {
            return Ok(None);
        }
        let git_dir = match gix_discover::is_git(&dot_git) {
            Ok(
                Kind::WorkTree {
                    linked_git_dir: Some(git_dir),
                }
                | Kind::Submodule { git_dir },
            ) => git_dir,
            Ok(_) => dot_git,
            Err(_) if dot_git.is_dir() => return Ok(None),
            Err(_) => return Err(Error::Unlinked { path: root.into() }),
        };
        let common = gix_discover::path::from_plain_file(&git_dir.join("commondir"));
        let common_dir = git_dir.join(common.transpose().at("read", &git_dir)?.unwrap_or_default());
        Ok(Some(Self {
            root: root.into(),
            git_dir: git_dir.canonicalize().at("open", &git_dir)?,
            common_dir: common_dir.canonicalize().at("open", &common_dir)?,
            shadow: None,
        }))
    }

    /// Links its worktrees to the repository again, once that has been moved.
    pub fn relink(&self) -> Result<()> {
        let _turn = crate::registry::Registry::lock(self)?;
        // It says no for a worktree that was deleted by hand, and mends the others all the same.
        self.repository()
            .call("worktree")
            .arg("repair")
            .answer()
            .map(drop)
    }

    /// The top folder of its files.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder that all working trees of the repository share, which identifies the project.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// The folder with this working tree's own `HEAD` and index.
    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    pub(crate) fn git(&self) -> Git {
        match self.is_shadow() {
            true => Git::explicit(&self.root, &self.git_dir),
            false => Git::at(&self.root, &self.git_dir),
        }
    }

    /// For work on the repository as a whole, which outlives a linked working tree.
    pub(crate) fn repository(&self) -> Git {
        if !self.is_shadow() && self.root.join(".git").exists() {
            self.git()
        } else {
            Git::explicit(self.resting_place(), self.resting_place())
        }
    }

    /// The commit that is checked out, or [`Error::NoCommit`].
    pub fn head(&self) -> Result<CommitId> {
        match self.is_shadow() {
            true => self.repository().head(),
            false => self.git().head(),
        }
    }

    /// The short name of the branch that is checked out, unless `HEAD` is detached or this is a
    /// shadow.
    pub fn branch(&self) -> Result<Option<String>> {
        match self.is_shadow() {
            true => Ok(None),
            false => self.git().branch(),
        }
    }

    /// Whether git knows whose name to commit in. A shadow has one of its own.
    pub fn has_identity(&self) -> bool {
        let knows = |who| !self.git().call("var").arg(who).refuses();
        self.is_shadow() || (knows("GIT_AUTHOR_IDENT") && knows("GIT_COMMITTER_IDENT"))
    }

    /// The commit that a branch points at, if there is such a branch.
    pub fn tip(&self, branch: &str) -> Result<Option<CommitId>> {
        self.repository().tip(branch)
    }

    /// Whether `ancestor` is `descendant` or in its history.
    pub fn contains(&self, descendant: &CommitId, ancestor: &CommitId) -> Result<bool> {
        self.repository().contains(descendant, ancestor)
    }

    /// The files of a commit.
    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        self.repository().tree_of(commit)
    }

    /// The paths that differ between two trees. A file that was moved has both of its own.
    pub fn changed(&self, from: &TreeId, to: &TreeId) -> Result<Vec<PathBuf>> {
        self.repository().changed(from, to)
    }

    /// The top folders of this working tree and of the repository's others.
    pub fn working_trees(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.common_dir.join("worktrees"));
        let linked = entries.into_iter().flatten().flatten().filter_map(|entry| {
            let link = std::fs::read_to_string(entry.path().join("gitdir")).ok()?;
            entry
                .path()
                .join(link.trim_end())
                .parent()?
                .canonicalize()
                .ok()
        });
        let main = self
            .common_dir
            .parent()
            .filter(|_| self.common_dir.ends_with(".git"));
        let all = linked
            .chain(main.map(Into::into))
            .chain([self.root.clone()]);
        BTreeSet::from_iter(all).into_iter().collect()
    }

    /// The ignore files that lie outside the working tree, strongest first.
    pub(crate) fn exclude_files(&self) -> Vec<PathBuf> {
        let git = self.repository();
        let named = git.call("config").args(["--path", "core.excludesFile"]);
        let usual = || {
            let config = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
            Some(
                config
                    .or(Some(std::env::home_dir()?.join(".config")))?
                    .join("git/ignore"),
            )
        };
        let users = named
            .optional()
            .ok()
            .flatten()
            .map(PathBuf::from)
            .or_else(usual);
        [self.common_dir.join("info/exclude")]
            .into_iter()
            .chain(users)
            .collect()
    }

    /// The staged, unstaged and untracked files, sorted and relative to the root. A shadow has none.
    pub fn uncommitted(&self) -> Result<Vec<PathBuf>> {
        match self.is_shadow() {
            true => Ok(Vec::new()),
            false => self.git().uncommitted(),
        }
    }

    /// A commit that holds `base` and all of `others`, made without touching a file or branch.
    ///
    /// It is one of those given if that holds the rest. Fails with [`Error::Conflict`].
    pub fn combine(&self, base: &CommitId, others: &[CommitId], message: &str) -> Result<CommitId> {
        let git = self.repository();
        let mut all: Vec<_> = std::iter::once(base).chain(others).collect();
        if !others.is_empty() {
            // Two commits may conflict although a third has already merged them.
            let ids = all.iter().map(|id| id.as_str());
            let listing = git
                .call("merge-base")
                .arg("--independent")
                .args(ids)
                .text()?;
            let mut needed: BTreeSet<_> = listing.lines().collect();
            all.retain(|id| needed.remove(id.as_str()));
        }
        let mut all = all.into_iter();
        let first = all.next().unwrap_or(base).clone();
        all.try_fold(first, |ours, theirs| {
            git.private_commit(&git.merge_tree(&ours, theirs)?, &[&ours, theirs], message)
        })
    }

    /// Points `refs/st/<name>` at a commit, so that `git gc` spares it.
    pub fn keep(&self, name: &str, commit: &CommitId) -> Result<()> {
        self.repository()
            .call("update-ref")
            .arg(format!("refs/st/{name}"))
            .arg(commit.as_str())
            .run()
    }

    /// Deletes `refs/st/<prefix>` and the refs below it. `run/a` does not cover `run/ab`.
    pub fn forget(&self, prefix: &str) -> Result<()> {
        let name = prefix.trim_end_matches('/');
        if name.is_empty() {
            // That would take the trash with it.
            return Err(Error::Invalid {
                what: "prefix of kept commits",
                text: prefix.into(),
            });
        }
        let git = self.repository();
        let refs = git.refs(&format!("refs/st/{name}"))?;
        if refs.is_empty() {
            return Ok(());
        }
        let orders: String = refs
            .iter()
            .map(|(name, _)| format!("delete {name}\n"))
            .collect();
        git.call("update-ref").arg("--stdin").input(orders).run()
    }
}
