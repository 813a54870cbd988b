//! The user's own working tree: finding it, and questions about its history.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use gix_discover::repository::Kind;
use serde::{Deserialize, Serialize};

use crate::error::Context;
use crate::git::{self, Git};
use crate::private::PrivateGit;
use crate::{CommitId, Error, Result, TreeId, disk};

/// One working tree of the user's: the main one, a linked one, a submodule's, or a folder without git.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    pub(crate) root: PathBuf,
    pub(crate) git_dir: PathBuf,
    pub(crate) common_dir: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shadow: Option<crate::shadow::Shadow>,
    /// The branch that it stands for, whatever is checked out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) fixed_branch: Option<String>,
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
        let common_dir = git::common_dir_of(&git_dir).at("read", &git_dir)?;
        let git_dir = git_dir.canonicalize().at("open", &git_dir)?;
        let common_dir = PrivateGit::holding(&git_dir).map_or(common_dir, |it| it.shared);
        Ok(Some(Self {
            root: root.into(),
            git_dir,
            common_dir: common_dir.canonicalize().at("open", &common_dir)?,
            shadow: None,
            fixed_branch: None,
        }))
    }

    /// Links its worktrees to the repository again, once that has been moved.
    pub fn relink(&self) -> Result<()> {
        let _lock = crate::registry::Registry::lock(self)?;
        // Git exits with 1 if a worktree was deleted by hand, but still repairs the others.
        self.repository()
            .call("worktree")
            .arg("repair")
            .yes_or_no()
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
        if self.is_shadow() {
            Git::explicit(&self.root, &self.git_dir)
        } else {
            Git::at(&self.root, &self.git_dir)
        }
    }

    /// Git for commands that need no files. It works even after a linked working tree is deleted.
    pub(crate) fn repository(&self) -> Git {
        let is_private = PrivateGit::holding(&self.git_dir).is_some();
        if !self.is_shadow() && !is_private && self.root.join(".git").exists() {
            self.git()
        } else {
            Git::explicit(self.repository_dir(), self.repository_dir())
        }
    }

    /// The commit that is checked out, or [`Error::NoCommit`]. See also [`fixed_to`](Self::fixed_to).
    pub fn head(&self) -> Result<CommitId> {
        if let Some(branch) = &self.fixed_branch {
            let gone = || Error::NoBranch {
                branch: branch.clone(),
            };
            self.tip(branch)?.ok_or_else(gone)
        } else if self.is_shadow() {
            self.repository().head()
        } else {
            self.git().head()
        }
    }

    /// The short name of the branch that is checked out, unless `HEAD` is detached or this is a
    /// shadow.
    pub fn branch(&self) -> Result<Option<String>> {
        if self.is_shadow() || self.fixed_branch.is_some() {
            Ok(self.fixed_branch.clone())
        } else {
            self.git().branch()
        }
    }

    /// Whether git has an author and a committer to commit as. A shadow always has.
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

    /// Whether one of `descendants` [contains](Self::contains) `ancestor`.
    pub fn any_contains(&self, descendants: &[&CommitId], ancestor: &CommitId) -> Result<bool> {
        let git = self.repository();
        if let Some(answer) = (git.reader()).and_then(|it| it.any_contains(descendants, ancestor)) {
            return Ok(answer);
        }
        let others = String::from_iter(descendants.iter().map(|it| format!("^{it}\n")));
        let call = git.call("rev-list").args(["--max-count=1", "--stdin"]);
        Ok(call
            .input(format!("{ancestor}\n{others}"))
            .bytes()?
            .is_empty())
    }

    /// The files of a commit.
    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        self.repository().tree_of(commit)
    }

    /// The paths that differ between two trees. A moved file appears under its old and its new
    /// path.
    pub fn changed(&self, from: &TreeId, to: &TreeId) -> Result<Vec<PathBuf>> {
        self.repository().changed(from, to)
    }

    /// The top folders of this working tree and of the repository's others.
    pub fn working_trees(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.common_dir.join("worktrees"));
        // Most lie side by side, so the way to them is resolved once.
        let mut resolved = HashMap::new();
        let linked = entries.into_iter().flatten().flatten().filter_map(|entry| {
            let link =
                String::from_utf8(disk::read_short(&entry.path().join("gitdir")).ok()?).ok()?;
            let dot_git = entry.path().join(link.trim_end());
            let root = dot_git.parent()?;
            let (Some(above), Some(name), true) =
                (root.parent(), root.file_name(), disk::is_folder(root))
            else {
                return root.canonicalize().ok();
            };
            let above =
                (resolved.entry(above.to_owned())).or_insert_with(|| above.canonicalize().ok());
            Some(above.as_ref()?.join(name))
        });
        let all = linked.chain([self.main_root().into(), self.root.clone()]);
        BTreeSet::from_iter(all).into_iter().collect()
    }

    /// The top folder of the working tree that holds the repository, or else of this one.
    pub fn main_root(&self) -> &Path {
        let holder = self.common_dir.parent();
        (holder.filter(|_| self.common_dir.ends_with(".git"))).unwrap_or(&self.root)
    }

    /// The ignore files that lie outside the working tree, highest precedence first.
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
        if self.is_shadow() {
            Ok(Vec::new())
        } else {
            self.git().uncommitted()
        }
    }

    /// A commit that holds `base` and all of `others`, made without touching a file or branch.
    ///
    /// If one of them already contains the rest, that is the result. Fails with
    /// [`Error::Conflict`].
    pub fn combine(&self, base: &CommitId, others: &[CommitId], message: &str) -> Result<CommitId> {
        let git = self.repository();
        let mut all: Vec<_> = std::iter::once(base).chain(others).collect();
        if let [other] = others {
            if git.contains(base, other)? {
                return Ok(base.clone());
            } else if git.contains(other, base)? {
                return Ok(other.clone());
            }
        } else if !others.is_empty() {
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

    /// Points `refs/st/<name>` at a commit, so that `git gc` keeps it.
    pub fn keep(&self, name: &str, commit: &CommitId) -> Result<()> {
        self.repository()
            .set_ref(&format!("refs/st/{name}"), commit)
    }

    /// Deletes `refs/st/<prefix>` and the refs below it. `run/a` does not cover `run/ab`.
    pub fn forget(&self, prefix: &str) -> Result<()> {
        let name = prefix.trim_end_matches('/');
        if name.is_empty() {
            // An empty prefix would delete the trash too.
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
        let commands: String = refs
            .iter()
            .map(|(name, _)| format!("delete {name}\n"))
            .collect();
        git.call("update-ref").arg("--stdin").input(commands).run()
    }
}
