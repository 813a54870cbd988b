//! Moving a checkout's files and index from one tree to another, whole or not at all.
//!
//! Git stops halfway when a filter fails or the disk fills. It replaces files rather than
//! rewriting them, so a hard link to each old one is a backup that needs no filter to put back.
//! A journal beside the backup lets the next process carry on from one that was killed.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tracing::debug;

use crate::error::Context;
use crate::git::Git;
use crate::index::PrivateIndex;
use crate::obstacles::{self, Edit, Node};
use crate::{CommitId, Error, Result, TreeId, disk, fail_point};

/// What git says when it has refused before writing anything.
const REFUSALS: [&str; 5] = [
    "index.lock'",
    "not uptodate",
    "would be overwritten",
    "would be removed",
    "would lose untracked",
];

/// In the git folder while a merge is under way, with the backup and the plan.
const JOURNAL: &str = "st-merge";

/// The record of a merge in progress. Dropping it deletes it: nothing is left to recover.
pub(crate) struct Journal(PathBuf);

impl Journal {
    /// `HEAD` is to go from `head` to `target`, and the files to `tree`.
    pub(crate) fn begin(
        git: &Git,
        head: &CommitId,
        target: &CommitId,
        tree: &TreeId,
        branch: Option<&str>,
    ) -> Result<Self> {
        let journal = Self(git.git_dir.join(JOURNAL));
        fs::create_dir_all(journal.backup()).at("write in", &git.git_dir)?;
        let plan = format!("{head} {target} {tree} {}\n", branch.unwrap_or_default());
        fs::write(journal.0.join("plan"), plan).at("write in", &git.git_dir)?;
        Ok(journal)
    }

    fn backup(&self) -> PathBuf {
        self.0.join("files")
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        fail_point("a merge is through");
        let _ = disk::remove(&self.0.join("plan")).and_then(|()| disk::remove(&self.0));
    }
}

pub(crate) fn is_under_way(git: &Git) -> bool {
    git.git_dir.join(JOURNAL).exists()
}

/// Finishes or undoes the merge of a killed process. The caller holds the merge lock.
pub(crate) fn recover(git: &Git) -> Result<()> {
    if !is_under_way(git) {
        return Ok(());
    }
    git.wait_for_writers();
    let dir = git.git_dir.join(JOURNAL);
    let plan = fs::read_to_string(dir.join("plan")).unwrap_or_default();
    let words = plan
        .strip_suffix('\n')
        .map(|plan| Vec::from_iter(plan.split(' ')));
    // If the user has committed or switched branch since, their files are left alone.
    if let Some([head, target, tree, branch]) = words.as_deref()
        && git.head()?.as_str() == *head
        && git.branch()?.unwrap_or_default() == *branch
    {
        let (head, target, tree) = (head.parse()?, target.parse()?, tree.parse()?);
        let (edits, index) = (
            obstacles::edits(git, &head, &tree)?,
            PrivateIndex::copy(git)?,
        );
        let differing = index.differing_from(&tree)?;
        let mut pending =
            Vec::from_iter(edits.iter().filter(|edit| differing.contains(&edit.path)));
        if pending.is_empty() {
            // Git writes the index last, so all files are merged and only the branch has to move.
            debug!(dir = ?git.root, %target, "finishing an interrupted merge");
            git.swap_ref("HEAD", &target, Some(&head), "st: finish a merge")?;
        } else {
            // Git itself was killed, or never started. A file that the user has edited since stays;
            // the others are restored.
            debug!(dir = ?git.root, %target, "undoing an interrupted merge");
            let is_file = |edit: &&&Edit| !disk::is_folder(&git.root.join(&edit.path));
            let paths = pending.iter().filter(is_file).map(|edit| &edit.path);
            index
                .call("update-index")
                .args(["--add", "--remove", "--replace"])
                .input_paths(paths)
                .run()?;
            let differing = index.differing_from(&tree)?;
            pending.retain(|edit| {
                !differing.contains(&edit.path) || !disk::present(&git.root.join(&edit.path))
            });
            roll_back(&git.root, &dir.join("files"), &pending, &HashMap::new())?;
        }
    }
    drop(Journal(dir));
    Ok(())
}

pub(crate) fn switch(
    git: &Git,
    journal: &Journal,
    from: &TreeId,
    to: &TreeId,
    edits: &[&Edit],
) -> Result<()> {
    let backup = journal.backup();
    for edit in edits.iter().filter(|edit| edit.before == Some(Node::File)) {
        let file = git.root.join(&edit.path);
        // A sparse checkout does not have them all.
        if disk::present(&file) {
            link_or_copy(&file, &backup.join(&edit.path))?;
        }
    }
    let stamps = HashMap::from_iter(
        edits
            .iter()
            .map(|it| (&*it.path, stamp(&git.root.join(&it.path)))),
    );
    // `read-tree` takes any file whose times have changed for an edited one. With `-q` this
    // would not say that it failed on the lock; without, it answers "no" if anything is edited.
    let index = (git.reader()).and_then(|it| it.index(&git.git_dir.join("index")));
    if !index.is_some_and(|it| it.are_untouched(&git.root, |path| stamps.contains_key(path))) {
        git.call("update-index")
            .args(["--ignore-submodules", "--refresh"])
            .own_process_group()
            .yes_or_no()?;
    }

    let Err(error) = git
        .call("read-tree")
        .args(["-m", "-u", from.as_str(), to.as_str()])
        .own_process_group()
        .run()
    else {
        return Ok(());
    };
    let began = matches!(&error, Error::Git { stderr, .. } if !REFUSALS.iter().any(|refusal| stderr.contains(refusal)));
    if began && let Err(second) = roll_back(&git.root, &backup, edits, &stamps) {
        let kept = tempfile::Builder::new()
            .prefix("st-merge-")
            .tempdir_in(&git.git_dir);
        let kept = kept.at("write in", &git.git_dir)?.keep();
        fs::rename(&backup, &kept).at("keep", &backup)?;
        let stderr = format!(
            "{error}\nthen: {second}\nthe files as they were are in {}",
            kept.display()
        );
        return Err(Error::Git {
            command: "read-tree",
            stderr,
        });
    }
    Err(error)
}

/// Times and size, which show whether git has replaced a file. Comparing inodes with the backup
/// would not work when that is a copy on another file system.
type Stamp = Option<(Option<SystemTime>, Option<SystemTime>, u64)>;

fn stamp(file: &Path) -> Stamp {
    let meta = file.symlink_metadata().ok()?;
    Some((meta.created().ok(), meta.modified().ok(), meta.len()))
}

fn roll_back(
    root: &Path,
    backup: &Path,
    edits: &[&Edit],
    stamps: &HashMap<&Path, Stamp>,
) -> Result<()> {
    let is_file_in = |top: &Path, path: &Path| {
        let file = top.join(path);
        disk::parents(path).all(|parent| disk::is_folder(&top.join(parent)))
            && disk::present(&file)
            && !disk::is_folder(&file)
    };
    let untouched =
        |path: &Path| is_file_in(root, path) && stamps.get(path) == Some(&stamp(&root.join(path)));
    for edit in edits
        .iter()
        .filter(|edit| edit.after.is_some() && !untouched(&edit.path))
    {
        if is_file_in(root, &edit.path) {
            disk::remove(&root.join(&edit.path))?;
        }
        for folder in edit
            .path
            .ancestors()
            .filter(|folder| !folder.as_os_str().is_empty())
        {
            // This fails, as it should, unless the folder is empty.
            let _ = fs::remove_dir(root.join(folder));
        }
    }
    for edit in edits.iter().filter(|edit| is_file_in(backup, &edit.path)) {
        let file = root.join(&edit.path);
        if !disk::present(&file) {
            link_or_copy(&backup.join(&edit.path), &file)?;
        }
    }
    Ok(())
}

fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    disk::make_parent(to)?;
    fs::hard_link(from, to).or_else(|_| disk::copy(from, to))
}
