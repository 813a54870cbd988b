//! Moving a checkout's files and index from one tree to another, whole or not at all.
//!
//! Git stops halfway when a filter fails or the disk fills. It replaces files rather than
//! rewriting them, so a hard link to each old one is a backup that needs no filter to put back.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use crate::error::Doing;
use crate::git::Git;
use crate::obstacles::{Edit, Node};
use crate::{Error, Result, TreeId, disk};

/// What git says when it has refused before writing anything.
const REFUSALS: [&str; 5] = [
    "index.lock'",
    "not uptodate",
    "would be overwritten",
    "would be removed",
    "would lose untracked",
];

pub(crate) fn switch(git: &Git, from: &TreeId, to: &TreeId, edits: &[&Edit]) -> Result<()> {
    let backup = tempfile::Builder::new()
        .prefix("st-merge-")
        .tempdir_in(&git.git_dir)
        .at("write in", &git.git_dir)?;
    for edit in edits.iter().filter(|edit| edit.before == Some(Node::File)) {
        let file = git.root.join(&edit.path);
        // A sparse checkout does not have them all.
        if disk::present(&file) {
            link_or_copy(&file, &backup.path().join(&edit.path))?;
        }
    }
    let stamps = HashMap::from_iter(
        edits
            .iter()
            .map(|it| (&*it.path, stamp(&git.root.join(&it.path)))),
    );
    // `read-tree` takes any file whose times have changed for an edited one. With `-q` this
    // would not say that it failed on the lock; without, it answers "no" if anything is edited.
    git.call("update-index")
        .args(["--ignore-submodules", "--refresh"])
        .shielded()
        .answer()?;

    let Err(error) = git
        .call("read-tree")
        .args(["-m", "-u", from.as_str(), to.as_str()])
        .shielded()
        .run()
    else {
        return Ok(());
    };
    let began = matches!(&error, Error::Git { stderr, .. } if !REFUSALS.iter().any(|refusal| stderr.contains(refusal)));
    if began && let Err(second) = roll_back(&git.root, backup.path(), edits, &stamps) {
        let kept = backup.keep();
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

/// Tells a file from one that took its place. A backup on another file system is a mere copy.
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
            // Only an empty one goes.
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
