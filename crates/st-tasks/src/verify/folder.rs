//! Running a command in a working tree, and watching for what would make its verdict untrue of the commit.
//! It runs on whichever machine has the files.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use st_gates::{Context, Gate, Outcome};
use st_worktree::{Checkout, TreeFiles, TreeId};
use walkdir::WalkDir;

use super::python::{drop_stale_bytecode, import_path};
use crate::model::{Result, Task};
use crate::services::{Borrow, Caution, FolderReport, GateRun, Services};
use crate::workspace::{Extras, ToolFolder, is_by_product};

/// How many paths of each sort a report has.
const MOST_DIFFERENCES: usize = 10;
const MOST_TOUCHED: usize = 10_000;

/// For each file, what changes with any write: its inode, its size and its `ctime`.
fn stamps(root: &Path) -> HashMap<PathBuf, (u64, u64, i64, i64)> {
    let is_wanted = |it: &walkdir::DirEntry| {
        it.depth() == 0 || !it.file_type().is_dir() || ToolFolder::of(it.path()).is_none()
    };
    let stamp = |entry: walkdir::DirEntry| {
        let path = entry
            .path()
            .strip_prefix(root)
            .ok()
            .filter(|it| !is_by_product(it))?;
        let meta = entry.metadata().ok().filter(|it| !it.is_dir())?;
        Some((
            path.to_owned(),
            (meta.ino(), meta.len(), meta.ctime(), meta.ctime_nsec()),
        ))
    };
    WalkDir::new(root)
        .into_iter()
        .filter_entry(is_wanted)
        .flatten()
        .filter_map(stamp)
        .collect()
}

/// How the task's worktree differs from a fresh clone of `tree`.
fn differences(
    services: &Services,
    task: &Task,
    tree: Option<&TreeId>,
    caution: Caution,
) -> Result<FolderReport> {
    let worktree = &task.require_tree()?.worktree;
    let tree = tree
        .cloned()
        .map_or_else(|| worktree.state().map(|it| it.files), Ok)?;
    let (files, since) = (
        worktree.checkout().files(&tree)?,
        services.home.logs(&task.id).first_launch(),
    );
    let mut extras = Extras::find(worktree.path(), &files, &task.spec.warm, Some(&since));
    let stale = match caution {
        Caution::IfExtrasOrOutput if extras.orphans.is_empty() => extras.output_places(),
        _ => std::mem::take(&mut extras.orphans),
    };
    // Source files are the likeliest to matter.
    extras
        .hidden
        .sort_by_key(|it| !crate::workspace::is_source(it));
    extras.hidden.truncate(MOST_DIFFERENCES);
    let rules = if extras.hidden.is_empty() {
        HashMap::new()
    } else {
        worktree.ignore_rules(&extras.hidden)?
    };
    let hidden = extras.hidden.iter().map(|path| match rules.get(path) {
        Some(rule) => format!("{}, which the rule {rule} hides", path.display()),
        None => format!("{}, which is not committed", path.display()),
    });
    let folders = extras.folders.iter().take(MOST_DIFFERENCES);
    let folders =
        folders.map(|it| format!("the empty folder {}, which git cannot hold", it.display()));
    let output = stale.iter().take(MOST_DIFFERENCES);
    let output = output.map(|it| {
        format!(
            "the build output {}, which may be out of date",
            it.display()
        )
    });
    Ok(FolderReport {
        differences: hidden.chain(folders).chain(output).collect(),
        is_stale: !stale.is_empty(),
        ..FolderReport::default()
    })
}

/// Runs a command in the working tree at `root`. With a `caution` that is the task's worktree, which holds
/// `tree`.
pub(crate) async fn run_watched(
    services: &Services,
    task: &Task,
    (root, tree): (&Path, Option<&TreeId>),
    gate: &dyn Gate,
    context: Context,
    caution: Caution,
) -> Result<GateRun> {
    if caution != Caution::Never {
        let folder = differences(services, task, tree, caution)?;
        if !folder.differences.is_empty() {
            let outcome = Outcome::pending("the folder differs from the commit");
            return Ok(GateRun { outcome, folder });
        }
    }
    let mut before = stamps(root);
    let python = Vec::from_iter(
        before
            .keys()
            .filter(|it| it.extension() == Some("py".as_ref())),
    );
    let checkout = task.checkout().filter(|_| !python.is_empty());
    drop_stale_bytecode(root, python.into_iter());
    let path = checkout.and_then(|it| import_path(it, root, gate, &context));
    let outcome = gate
        .check(&context.with_env(path.map(|it| ("PYTHONPATH".into(), it))))
        .await;

    let changed = stamps(root)
        .into_iter()
        .filter(|(path, now)| before.remove(path) != Some(*now));
    let mut touched = Vec::from_iter(changed.map(|it| it.0));
    touched.extend(before.into_keys());
    // If a gate has broken the working tree, the next verification reports that.
    let unstaged = || {
        let checkout = Checkout::discover(root).ok()??;
        let state = checkout.state().ok()?;
        checkout.changed(&state.index, &state.files).ok()
    };
    touched.sort();
    let mut rewritten = (!touched.is_empty())
        .then(unstaged)
        .flatten()
        .unwrap_or_default();
    rewritten.retain(|it| touched.binary_search(it).is_ok());
    // A build may write more files than a report should carry, and those that git sees matter most.
    touched.sort_by_key(|it| {
        (
            rewritten.binary_search(it).is_err(),
            !crate::workspace::is_source(it),
        )
    });
    touched.truncate(MOST_TOUCHED);
    Ok(GateRun {
        outcome,
        folder: FolderReport {
            touched,
            rewritten,
            ..FolderReport::default()
        },
    })
}

/// Gives the fresh checkout of `files` at `root` what it may have of the worktree at `lender`.
pub(crate) fn borrow_from(
    task: &Task,
    lender: &Path,
    root: &Path,
    files: &TreeFiles,
    borrow: Borrow,
) -> Result<()> {
    Extras::find(lender, files, &task.spec.warm, None).lend(lender, root, borrow)
}
