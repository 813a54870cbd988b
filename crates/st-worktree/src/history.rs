//! Reading and writing commits and trees. Nothing here touches a file, an index or a ref.

use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::Context;
use crate::git::{self, Call, Git};
use crate::{CommitId, Error, Result, TreeId, os};

impl Git {
    pub(crate) fn resolve(&self, revision: &str) -> Result<Option<CommitId>> {
        if revision == "HEAD" {
            if let Some((_, commit)) = self.loose_head() {
                return Ok(Some(commit));
            } else if let Some(head) = self.reader().and_then(|it| it.head()) {
                return Ok(head);
            }
        }
        let call = self
            .call("rev-parse")
            .args(["--quiet", "--verify", revision]);
        call.optional()?.map(CommitId::try_from).transpose()
    }

    pub(crate) fn head(&self) -> Result<CommitId> {
        self.resolve("HEAD")?.ok_or(Error::NoCommit)
    }

    pub(crate) fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        if let Some(tree) = self.reader().and_then(|it| it.tree_of(commit)) {
            return Ok(tree);
        }
        self.call("rev-parse")
            .arg("--verify")
            .arg(format!("{commit}^{{tree}}"))
            .id()
    }

    pub(crate) fn contains(&self, descendant: &CommitId, ancestor: &CommitId) -> Result<bool> {
        if descendant == ancestor {
            return Ok(true);
        } else if let Some(answer) =
            (self.reader()).and_then(|it| it.contains(descendant, ancestor))
        {
            return Ok(answer);
        }
        let call =
            self.call("merge-base")
                .args(["--is-ancestor", ancestor.as_str(), descendant.as_str()]);
        Ok(call.yes_or_no()?.0)
    }

    /// A recursive `diff-tree`, which as plumbing reads none of the user's display settings.
    pub(crate) fn diff_tree(&self) -> Call<'_> {
        self.call("diff-tree").args([
            "-r",
            "--no-ext-diff",
            "--no-color",
            "--ignore-submodules=none",
        ])
    }

    pub(crate) fn changed(&self, from: impl ToString, to: &TreeId) -> Result<Vec<PathBuf>> {
        let from = from.to_string();
        if let Some(all) = (self.reader()).and_then(|it| it.differences(&from, to.as_str())) {
            return Ok(all.into_iter().map(|it| it.path).collect());
        }
        self.diff_tree()
            .args(["-z", "--name-only", &from, to.as_str()])
            .paths()
    }

    pub(crate) fn merge_tree(&self, ours: &CommitId, theirs: &CommitId) -> Result<TreeId> {
        /// Git has the option from 2.40 on.
        static TAKES_BASE: AtomicBool = AtomicBool::new(true);
        // Git would walk both histories again, which makes a long row of merges take quadratic time.
        let base = (self.reader())
            .filter(|_| TAKES_BASE.load(Ordering::Relaxed))
            .and_then(|it| it.merge_base(ours, theirs.as_str())?);
        let merged = match base {
            Some(base) if base == *ours => return self.tree_of(theirs),
            Some(base) if base == *theirs => return self.tree_of(ours),
            Some(base) => self.run_merge(Some(&base), ours, theirs).or_else(|_| {
                let merged = self.run_merge(None, ours, theirs);
                merged.inspect(|_| TAKES_BASE.store(false, Ordering::Relaxed))
            }),
            None => self.run_merge(None, ours, theirs),
        };
        match merged? {
            (tree, None) => Ok(tree),
            (_, Some(files)) => Err(Error::Conflict { files }),
        }
    }

    /// The merged files, and the paths in conflict if there is one.
    pub(crate) fn merge_with_markers(
        &self,
        ours: &CommitId,
        theirs: &CommitId,
    ) -> Result<(TreeId, Option<Vec<PathBuf>>)> {
        self.run_merge(None, ours, theirs)
    }

    fn run_merge(
        &self,
        base: Option<&CommitId>,
        ours: &CommitId,
        theirs: &CommitId,
    ) -> Result<(TreeId, Option<Vec<PathBuf>>)> {
        let (clean, output) = self
            .call("merge-tree")
            .args(base.map(|base| format!("--merge-base={base}")))
            .args([
                "--write-tree",
                "-z",
                "--name-only",
                "--no-messages",
                ours.as_str(),
                theirs.as_str(),
            ])
            .yes_or_no()?;
        let mut fields = git::fields(&output);
        let tree = git::text(fields.next().unwrap_or_default()).parse()?;
        Ok((tree, (!clean).then(|| fields.map(os::path_from).collect())))
    }

    fn commit_tree(&self, tree: &TreeId, parents: &[&CommitId], message: &str) -> Call<'_> {
        let parents = parents.iter().flat_map(|parent| ["-p", parent.as_str()]);
        self.call("commit-tree")
            .arg(tree.as_str())
            .args(parents)
            .input(format!("{}\n", message.trim_end()))
    }

    /// A commit that needs neither a signer nor an identity.
    pub(crate) fn private_commit(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &str,
    ) -> Result<CommitId> {
        let call = || {
            self.commit_tree(tree, parents, message)
                .arg("--no-gpg-sign")
        };
        call().id().or_else(|_| {
            call()
                .env("GIT_AUTHOR_NAME", "st")
                .env("GIT_AUTHOR_EMAIL", "st@localhost")
                .env("GIT_COMMITTER_NAME", "st")
                .env("GIT_COMMITTER_EMAIL", "st@localhost")
                .id()
        })
    }

    /// `message` as the user's `commit-msg` hook leaves it, or [`Error::CommitRefused`].
    pub(crate) fn approved(&self, message: &str) -> Result<String> {
        if self.lacks_hook("commit-msg") {
            return Ok(format!("{}\n", message.trim_end()));
        }
        let mut draft = tempfile::NamedTempFile::new().context("write a commit's message")?;
        writeln!(draft, "{}", message.trim_end()).at("write", draft.path())?;
        let hook = self
            .call_as_user("hook")
            .args(["run", "--ignore-missing", "commit-msg", "--"]);
        if let Some(output) = hook.arg(draft.path()).failure_output()? {
            return Err(Error::CommitRefused { output });
        }
        std::fs::read_to_string(draft.path()).at("read", draft.path())
    }

    fn signs_commits(&self) -> Result<bool> {
        if self.lacks_setting("commit.gpgsign") {
            return Ok(false);
        }
        let call = self.call("config").args(["--type=bool", "commit.gpgSign"]);
        Ok(call.optional()?.as_deref() == Some("true"))
    }

    /// A commit in the user's name, signed if they sign their commits.
    pub(crate) fn user_commit(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &str,
    ) -> Result<CommitId> {
        self.user_commit_by(None, tree, parents, message)
    }

    /// As [`Self::user_commit`], with the name, address and time of another `author`.
    pub(crate) fn user_commit_by(
        &self,
        author: Option<[&str; 3]>,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &str,
    ) -> Result<CommitId> {
        let sign = self.signs_commits()?.then_some("-S");
        let names = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"];
        let call = self.commit_tree(tree, parents, message).args(sign);
        (names.into_iter().zip(author.into_iter().flatten()))
            .fold(call, |call, (name, value)| call.env(name, value))
            .id()
            .map_err(|error| match error {
                Error::Git { stderr, .. } => Error::CommitRefused { output: stderr },
                other => other,
            })
    }
}
