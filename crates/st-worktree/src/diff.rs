//! What a worker changed: committed, staged, unstaged and untracked, counted from its merge base.

use std::io::Write;
use std::path::PathBuf;

use crate::error::Doing;
use crate::git::{self, Call, Git};
use crate::index::PrivateIndex;
use crate::unsaved::Reach;
use crate::{Checkout, CommitId, Result, TreeId, Worktree, os};

/// How [`Worktree::diff`] shows changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DiffFormat {
    /// A unified diff.
    Patch,
    /// One line per file, and totals.
    Stat,
}

/// One changed file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Relative to the root.
    pub path: PathBuf,
    /// Its earlier path, if it was moved.
    pub renamed_from: Option<PathBuf>,
    /// Lines added. Unknown for a binary file or a nested repository.
    pub added: Option<u64>,
    /// Lines removed. Unknown in the same cases.
    pub removed: Option<u64>,
}

struct Comparison {
    git: Git,
    base: CommitId,
    tree: TreeId,
    nested: Vec<PathBuf>,
}

impl Comparison {
    fn call(&self) -> Call<'_> {
        self.git
            .diff_tree()
            .args(["--find-renames", self.base.as_str(), self.tree.as_str()])
    }
}

impl Worktree {
    /// Writes everything that changed since the merge base with `against`, as git produces it.
    ///
    /// It works in mid-conflict too. A last line names each submodule or nested repository that
    /// holds work which the diff cannot show.
    pub fn diff(&self, against: &CommitId, format: DiffFormat, out: &mut dyn Write) -> Result<()> {
        let comparison = self.compare(against)?;
        let option = match format {
            DiffFormat::Patch => "--patch",
            DiffFormat::Stat => "--stat",
        };
        comparison.call().arg(option).stream(out)?;
        for path in &comparison.nested {
            writeln!(out, "Not shown: work inside the nested repository {path:?}")
                .doing("write the diff")?;
        }
        Ok(())
    }

    /// The files of [`diff`](Self::diff), with their line counts.
    pub fn changes(&self, against: &CommitId) -> Result<Vec<Change>> {
        let comparison = self.compare(against)?;
        let listing = comparison.call().args(["--numstat", "-z"]).bytes()?;
        let mut changes = parse_numstat(&listing);
        for path in comparison.nested {
            if !changes.iter().any(|change| change.path == path) {
                changes.push(Change {
                    path,
                    renamed_from: None,
                    added: None,
                    removed: None,
                });
            }
        }
        Ok(changes)
    }

    /// The commit that [`diff`](Self::diff) counts from.
    pub fn fork_point(&self, against: &CommitId) -> Result<CommitId> {
        merge_base(&self.open()?.git(), against)
    }

    fn compare(&self, against: &CommitId) -> Result<Comparison> {
        let entry = self.open()?;
        let git = entry.git();
        let base = merge_base(&git, against)?;
        let index = PrivateIndex::copy(&git)?;
        let nested = entry.nested_work(&index, Reach::CheckedOut)?;
        let untracked: Vec<_> = nested
            .iter()
            .filter(|path| !index.submodules.contains(path))
            .cloned()
            .collect();
        let tree = index.stage_all(&untracked)?;
        Ok(Comparison {
            git,
            base,
            tree,
            nested,
        })
    }
}

impl Checkout {
    /// The files in which `tree` differs from `base`.
    pub fn changes(&self, base: &CommitId, tree: &TreeId) -> Result<Vec<Change>> {
        let git = self.repository();
        let call = git.diff_tree().args(["--find-renames", "--numstat", "-z"]);
        Ok(parse_numstat(
            &call.args([base.as_str(), tree.as_str()]).bytes()?,
        ))
    }

    /// Writes the patch from `base` to `tree` for `paths`, which are no patterns. A file that was
    /// moved needs both of its own.
    pub fn patch(
        &self,
        base: &CommitId,
        tree: &TreeId,
        paths: &[PathBuf],
        out: &mut dyn Write,
    ) -> Result<()> {
        let git = self.repository();
        let call = git.diff_tree().env("GIT_LITERAL_PATHSPECS", "1");
        let range = [
            "--find-renames",
            "--patch",
            base.as_str(),
            tree.as_str(),
            "--",
        ];
        call.args(range).args(paths).stream(out)
    }
}

pub(crate) fn parse_numstat(listing: &[u8]) -> Vec<Change> {
    let mut fields = git::fields(listing);
    let mut changes = Vec::new();
    while let Some(record) = fields.next() {
        // ADDED <tab> REMOVED <tab> PATH. For a rename, PATH is empty and two fields follow.
        let mut columns = record.splitn(3, |&byte| byte == b'\t');
        let mut count = || git::text(columns.next()?).parse().ok();
        let (added, removed) = (count(), count());
        let (renamed_from, path) = match columns.next() {
            Some([]) | None => (
                fields.next().map(os::path_from),
                fields.next().unwrap_or_default(),
            ),
            Some(path) => (None, path),
        };
        changes.push(Change {
            path: os::path_from(path),
            renamed_from,
            added,
            removed,
        });
    }
    changes
}

pub(crate) fn merge_base(git: &Git, against: &CommitId) -> Result<CommitId> {
    merge_base_of(git, against, git.resolve("HEAD")?)
}

pub(crate) fn merge_base_of(
    git: &Git,
    against: &CommitId,
    head: Option<CommitId>,
) -> Result<CommitId> {
    // In mid-merge the files already hold the other side, which is not the worker's doing.
    let merging = git
        .git_dir
        .join("MERGE_HEAD")
        .exists()
        .then_some("MERGE_HEAD");
    let base = match head {
        Some(head) => git
            .call("merge-base")
            .args([against.as_str(), head.as_str()])
            .args(merging)
            .optional()?,
        None => None,
    };
    base.map_or_else(|| Ok(against.clone()), CommitId::try_from)
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_listing_reads_back_whatever_its_paths_hold(rows in proptest::collection::vec((proptest::option::of(0..99_u64), proptest::option::of("[a1\t\n é-]{1,6}"), "[a1\t\n é-]{1,6}"), 0..4)) {
            let row = |(lines, from, path): &(Option<u64>, Option<String>, String)| {
                let lines = lines.map_or("-".to_owned(), |it| it.to_string());
                format!("{lines}\t{lines}\t{}{path}\0", from.as_ref().map(|it| format!("\0{it}\0")).unwrap_or_default())
            };
            let read = parse_numstat(String::from_iter(rows.iter().map(row)).as_bytes());
            let text = |path: PathBuf| path.display().to_string();
            assert_eq!(Vec::from_iter(read.into_iter().map(|it| (it.added, it.renamed_from.map(text), text(it.path)))), rows);
        }
    }
}
