//! Reading and writing commits and trees. Nothing here touches a file, an index or a ref.

use std::path::PathBuf;

use crate::git::{self, Call, Git};
use crate::{CommitId, Error, Result, TreeId, os};

impl Git {
    pub(crate) fn resolve(&self, revision: &str) -> Result<Option<CommitId>> {
        let call = self
            .call("rev-parse")
            .args(["--quiet", "--verify", revision]);
        call.optional()?.map(CommitId::try_from).transpose()
    }

    pub(crate) fn head(&self) -> Result<CommitId> {
        self.resolve("HEAD")?.ok_or(Error::NoCommit)
    }

    pub(crate) fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        self.call("rev-parse")
            .arg("--verify")
            .arg(format!("{commit}^{{tree}}"))
            .id()
    }

    pub(crate) fn contains(&self, descendant: &CommitId, ancestor: &CommitId) -> Result<bool> {
        if descendant == ancestor {
            return Ok(true);
        }
        let call =
            self.call("merge-base")
                .args(["--is-ancestor", ancestor.as_str(), descendant.as_str()]);
        Ok(call.answer()?.0)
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
        self.diff_tree()
            .args(["-z", "--name-only", &from.to_string(), to.as_str()])
            .paths()
    }

    pub(crate) fn merge_tree(&self, ours: &CommitId, theirs: &CommitId) -> Result<TreeId> {
        let (clean, output) = self
            .call("merge-tree")
            .args([
                "--write-tree",
                "-z",
                "--name-only",
                "--no-messages",
                ours.as_str(),
                theirs.as_str(),
            ])
            .answer()?;
        let mut fields = git::fields(&output);
        let tree = git::text(fields.next().unwrap_or_default()).parse()?;
        if clean {
            Ok(tree)
        } else {
            Err(Error::Conflict {
                files: fields.map(os::path_from).collect(),
            })
        }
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

    /// A commit in the user's name, signed if they sign their commits.
    pub(crate) fn user_commit(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &str,
    ) -> Result<CommitId> {
        let signs = self
            .call("config")
            .args(["--type=bool", "commit.gpgSign"])
            .optional()?;
        let sign = (signs.as_deref() == Some("true")).then_some("-S");
        self.commit_tree(tree, parents, message)
            .args(sign)
            .id()
            .map_err(|error| match error {
                Error::Git { stderr, .. } => Error::CommitRefused { output: stderr },
                other => other,
            })
    }
}
