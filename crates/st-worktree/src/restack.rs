//! What it takes to move a worker's commits from one base to another, as for a stack of pull requests.

use std::path::PathBuf;

use crate::merge_base::merge_base_of;
use crate::{Checkout, CommitId, Result, TreeId};

impl Checkout {
    /// The commits, but for merges, that `commit` has and none of `others` does.
    pub fn commits_beyond(&self, commit: &CommitId, others: &[&CommitId]) -> Result<Vec<CommitId>> {
        let git = self.repository();
        let call = git.call("rev-list").args(["--no-merges", commit.as_str()]);
        let call = call.args(others.iter().map(|other| format!("^{other}")));
        call.arg("--").text()?.lines().map(str::parse).collect()
    }

    /// What `commit` has of `other`: their newest common commit.
    pub fn fork_point(&self, commit: &CommitId, other: &CommitId) -> Result<CommitId> {
        merge_base_of(&self.repository(), other, &[commit.as_str()])
    }

    /// `commit` again, without the lines of its message that begin with `key` and a colon.
    pub fn without_trailer(&self, commit: &CommitId, key: &str) -> Result<CommitId> {
        let git = self.repository();
        let format = "--format=%an%x00%ae%x00%ad%x00%P%x00%B";
        let options = [
            "-1",
            "--no-commit-header",
            "--date=raw",
            "--encoding=UTF-8",
            format,
        ];
        let text = git
            .call("rev-list")
            .args(options)
            .arg(commit.as_str())
            .text()?;
        let mut fields = text.splitn(5, '\0');
        let [name, email, date, parents, message] =
            [(); 5].map(|()| fields.next().unwrap_or_default());
        let parents = parents
            .split_whitespace()
            .map(str::parse)
            .collect::<Result<Vec<CommitId>>>()?;
        let prefix = format!("{key}:");
        let message =
            Vec::from_iter(message.lines().filter(|it| !it.starts_with(&prefix))).join("\n");
        let author = Some([name, email, date]);
        git.user_commit_by(
            author,
            &git.tree_of(commit)?,
            &Vec::from_iter(&parents),
            &message,
        )
    }

    /// The files of a merge with markers where it conflicts, and the paths that do. No file or branch changes.
    pub fn merge_with_markers(
        &self,
        ours: &CommitId,
        theirs: &CommitId,
    ) -> Result<(TreeId, Vec<PathBuf>)> {
        let (tree, conflicts) = self.repository().merge_with_markers(ours, theirs)?;
        Ok((tree, conflicts.unwrap_or_default()))
    }
}
