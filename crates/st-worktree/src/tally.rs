//! The size of a worker's change, for lists. It looks through the worktree once, and then only at the
//! files that differ.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::diff::parse_numstat;
use crate::error::Context;
use crate::git::Git;
use crate::include::IncludedFiles;
use crate::merge_base::merge_base_at;
use crate::{Change, CommitId, Result, Worktree, disk};

/// Past this many files, naming each costs more than going through all.
const MAX_NAMED_FILES: usize = 500;

/// The size of a change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// How many files changed.
    pub files: usize,
    /// Lines added.
    pub added: u64,
    /// Lines removed.
    pub removed: u64,
    /// Whether some of it is not committed.
    pub uncommitted: bool,
}

impl Worktree {
    /// The totals of [`changes`](Self::changes), without edits that the worker has hidden from git.
    ///
    /// Pass `idle` if nobody is working in it: git then refreshes the index, as `git status` does,
    /// which speeds up the next call.
    pub fn tally(&self, against: &CommitId, idle: bool) -> Result<Tally> {
        let git = self.open()?.git();
        let included = IncludedFiles::load(&git)?;
        let mut dirty = git.uncommitted_refreshing(idle)?;
        dirty.retain(|path| !included.covers(path));
        let uncommitted = !dirty.is_empty();
        let changes = match changes_of_few_files(&git, against, dirty)? {
            Some(changes) => changes,
            None => self.changes(against)?,
        };
        Ok(Tally {
            files: changes.len(),
            added: changes.iter().filter_map(|it| it.added).sum(),
            removed: changes.iter().filter_map(|it| it.removed).sum(),
            uncommitted,
        })
    }
}

fn changes_of_few_files(
    git: &Git,
    against: &CommitId,
    dirty: Vec<PathBuf>,
) -> Result<Option<Vec<Change>>> {
    let numstat = ["--find-renames", "--numstat", "-z"];
    let (base, committed) = match git.resolve("HEAD")? {
        None => return Ok(None),
        Some(head) if head == *against => (head, Vec::new()),
        Some(head) => {
            let base = merge_base_at(git, against, Some(head.clone()))?;
            let range = git
                .diff_tree()
                .args(numstat)
                .args([base.as_str(), head.as_str(), "--"]);
            let committed = parse_numstat(&range.bytes()?);
            (base, committed)
        }
    };
    if dirty.is_empty() {
        return Ok(Some(committed));
    }
    let ends = |change: Change| change.renamed_from.into_iter().chain([change.path]);
    let paths = BTreeSet::from_iter(committed.into_iter().flat_map(ends).chain(dirty));
    if paths.len() > MAX_NAMED_FILES
        || paths
            .iter()
            .any(|path| disk::is_folder(&git.root.join(path)))
    {
        return Ok(None);
    }
    // An index of just these files, compared with just these files of the base.
    let dir = tempfile::tempdir().context("create a temporary folder")?;
    let call = |name| {
        git.call(name)
            .env("GIT_INDEX_FILE", dir.path().join("index"))
    };
    if call("update-index")
        .args(["--add", "--remove"])
        .input_paths(&paths)
        .run()
        .is_err()
    {
        return Ok(None);
    }
    let differing = call("diff-index")
        .env("GIT_LITERAL_PATHSPECS", "1")
        .arg("--cached");
    let listing = differing
        .args(numstat)
        .args([base.as_str(), "--"])
        .args(&paths)
        .bytes()?;
    Ok(Some(parse_numstat(&listing)))
}
