//! What a worker changed: committed, staged, unstaged and untracked, counted from its merge base.

use std::io::Write;
use std::path::PathBuf;

use crate::error::Context;
use crate::git::{self, Call, Git};
use crate::merge_base::merge_base;
use crate::nested::Depth;
use crate::{Checkout, CommitId, Result, TreeId, Worktree, os};
use std::collections::BTreeMap;
use std::path::Path;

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

/// One path in two trees. A version is a file's mode and the id of its content, and `None` if it is not there.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileVersions {
    /// In the first tree.
    pub before: Option<String>,
    /// In the second.
    pub after: Option<String>,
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
        comparison.call().arg(format.option()).stream(out)?;
        for path in &comparison.nested {
            writeln!(out, "Not shown: work inside the nested repository {path:?}")
                .context("write the diff")?;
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

    /// Its files as far as a tree can hold them, also in mid-conflict, and the nested repositories that are left out.
    pub fn visible_files(&self, against: &CommitId) -> Result<(TreeId, Vec<PathBuf>)> {
        self.compare(against).map(|it| (it.tree, it.nested))
    }

    /// The commits of [`diff`](Self::diff), as [`Checkout::commits`] gives them.
    pub fn commits(&self, against: &CommitId) -> Result<Vec<(CommitId, String)>> {
        self.checkout()
            .commits(against, &self.open()?.git().head()?)
    }

    /// The commit that [`diff`](Self::diff) counts from.
    pub fn fork_point(&self, against: &CommitId) -> Result<CommitId> {
        merge_base(&self.open()?.git(), against)
    }

    fn compare(&self, against: &CommitId) -> Result<Comparison> {
        let entry = self.open()?;
        let git = entry.git();
        let base = merge_base(&git, against)?;
        let index = self.current_index(&git)?;
        let nested = entry.nested_work(&index, Depth::CheckedOut(self.checkout()))?;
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

    /// Writes the patch from `base` to `tree` for `paths`, which are taken literally. For a moved
    /// file, give its old and its new path.
    pub fn patch(
        &self,
        base: &CommitId,
        tree: &TreeId,
        paths: &[PathBuf],
        out: &mut dyn Write,
    ) -> Result<()> {
        let git = self.repository();
        let call = patch_call(&git, base, tree).env("GIT_LITERAL_PATHSPECS", "1");
        call.args(paths).stream(out)
    }

    /// As [`patch`](Self::patch) for one [`Change`], and nothing in a folder that has taken its name.
    pub fn file_patch(
        &self,
        base: &CommitId,
        tree: &TreeId,
        (path, renamed_from): (&Path, Option<&Path>),
        out: &mut dyn Write,
    ) -> Result<()> {
        // A literal path also matches all below it, and a pattern does not.
        let exactly = |path: &Path| {
            let escape = |&byte: &u8| (byte != b'/').then_some(b'\\').into_iter().chain([byte]);
            os::path_from(
                &[
                    b":(glob)".to_vec(),
                    os::bytes_of(path).iter().flat_map(escape).collect(),
                ]
                .concat(),
            )
        };
        let git = self.repository();
        let call = patch_call(&git, base, tree).env("GIT_LITERAL_PATHSPECS", "0");
        call.args(renamed_from.into_iter().chain([path]).map(exactly))
            .stream(out)
    }

    /// Each path at which `tree` differs from `base`. A move is two of them.
    pub fn file_versions(
        &self,
        base: &CommitId,
        tree: &TreeId,
    ) -> Result<BTreeMap<PathBuf, FileVersions>> {
        let git = self.repository();
        let call = git.diff_tree().args(["--no-renames", "--raw", "-z"]);
        let listing = call.args([base.as_str(), tree.as_str()]).bytes()?;
        let (mut fields, mut all) = (git::fields(&listing), BTreeMap::new());
        while let Some((record, path)) = fields.next().zip(fields.next()) {
            // :MODE MODE OBJECT OBJECT STATUS
            let record = git::text(record);
            let words = Vec::from_iter(record.trim_start_matches(':').split(' '));
            let version = |at: usize| {
                Some(format!(
                    "{} {}",
                    words.get(at).filter(|it| **it != "000000")?,
                    words.get(at + 2)?
                ))
            };
            all.insert(
                os::path_from(path),
                FileVersions {
                    before: version(0),
                    after: version(1),
                },
            );
        }
        Ok(all)
    }

    /// Writes the whole difference between `base` and `tree`.
    pub fn diff(
        &self,
        base: &CommitId,
        tree: &TreeId,
        format: DiffFormat,
        out: &mut dyn Write,
    ) -> Result<()> {
        let range = [
            "--find-renames",
            format.option(),
            base.as_str(),
            tree.as_str(),
        ];
        self.repository().diff_tree().args(range).stream(out)
    }

    /// The commits that `head` has and `base` lacks, but for merges: oldest first, each with its subject.
    pub fn commits(&self, base: &CommitId, head: &CommitId) -> Result<Vec<(CommitId, String)>> {
        let options = [
            "--reverse",
            "--no-merges",
            "--no-commit-header",
            "--format=%H %s",
            &format!("{base}..{head}"),
        ];
        let listing = self.repository().call("rev-list").args(options).bytes()?;
        let commit = |line: &str| {
            let (id, subject) = line.split_once(' ').unwrap_or((line, ""));
            Ok((id.parse()?, subject.to_owned()))
        };
        String::from_utf8_lossy(&listing)
            .lines()
            .map(commit)
            .collect()
    }
}

/// The call that prints the patch from `base` to `tree`. Paths may follow.
fn patch_call<'g>(git: &'g git::Git, base: &CommitId, tree: &TreeId) -> git::Call<'g> {
    let range = [
        "--find-renames",
        "--patch",
        base.as_str(),
        tree.as_str(),
        "--",
    ];
    git.diff_tree().args(range)
}

impl DiffFormat {
    fn option(self) -> &'static str {
        match self {
            Self::Patch => "--patch",
            Self::Stat => "--stat",
        }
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
