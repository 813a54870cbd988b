//! The record of what a worker was kept from writing, and of the temporary files that it left.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use st_graph::{Change, View};
use st_owns::Matcher;

use crate::model::{Id, Result, Spec, Task, TaskState};
use crate::store::{self, Scope};
use crate::sys::relative;

/// What stopped a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Layer {
    /// The agent's own hook.
    Hook,
    /// The write guard.
    Guard,
    /// The audit of a worktree's changes.
    Audit,
}

/// A path that a worker was not allowed to change.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Refusal {
    /// The worker.
    pub worker: Id,
    /// The path: from the worker's folder, or absolute if it is off limits.
    pub path: String,
    /// What stopped it.
    pub layer: Layer,
    /// The attempt in which that was.
    pub attempt: u32,
    /// The tasks that owned the path.
    pub owners: Vec<Id>,
    /// The command that would allow it. Empty if the worker owns it by now, or if none would.
    pub allow: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    path: String,
    layer: Layer,
    attempt: u32,
    owners: Vec<Id>,
}

/// Each path once, in the order of the first refusals.
pub(crate) fn refusals(view: &View<'_>, task: &Task) -> Result<Vec<Refusal>> {
    let Some(worker) = &task.worker else {
        return Ok(Vec::new());
    };
    let mut entries: Vec<Entry> = view.notes(task.key, "refusal")?;
    let mut seen = HashSet::new();
    entries.retain(|entry| seen.insert(entry.path.clone()));
    let owned = Matcher::new(&worker.dir, &task.spec.owns);
    let refusal = |entry: Entry| {
        let path = soft_canonicalize::soft_canonicalize(worker.dir.join(&entry.path));
        let needs_no_command =
            entry.path.starts_with('/') || path.is_ok_and(|it| owned.matches(&it));
        Refusal {
            allow: if needs_no_command {
                Vec::new()
            } else {
                command_to_allow(&task.id, &task.spec.owns, [&*entry.path])
            },
            worker: task.id.clone(),
            path: entry.path,
            layer: entry.layer,
            attempt: entry.attempt,
            owners: entry.owners,
        }
    };
    Ok(entries.into_iter().map(refusal).collect())
}

/// The `worker own` that adds these paths to what the task owns.
pub(super) fn command_to_allow<'p>(
    id: &Id,
    owns: &[String],
    paths: impl IntoIterator<Item = &'p str>,
) -> Vec<String> {
    let globs = (owns.iter().cloned()).chain(paths.into_iter().map(st_owns::literal));
    let globs = st_owns::join(globs);
    ["st", "worker", "own", &id.to_string(), &globs]
        .map(String::from)
        .into()
}

/// The temporary files of its launches that are still there.
pub(super) fn temporary_files(view: &View<'_>, task: &Task) -> Result<Vec<PathBuf>> {
    let paths: Vec<String> = view.notes(task.key, "stray")?;
    let paths = std::collections::BTreeSet::from_iter(paths)
        .into_iter()
        .map(PathBuf::from);
    Ok(paths
        .filter(|path| path.symlink_metadata().is_ok())
        .collect())
}

/// The temporary files that it left and still does not own, relative to its folder.
pub(crate) fn leftovers(view: &View<'_>, task: &Task) -> Result<Vec<String>> {
    let Some(worker) = &task.worker else {
        return Ok(Vec::new());
    };
    let owned = Matcher::new(&worker.dir, &task.spec.owns);
    let left = temporary_files(view, task)?
        .into_iter()
        .filter(|path| !owned.matches(path));
    Ok(left
        .map(|path| relative(&path, &worker.dir).display().to_string())
        .collect())
}

/// Records refused paths, and gives the owners of each.
pub(super) fn record_refusals(
    change: &Change<'_>,
    task: &Task,
    paths: &[PathBuf],
    layer: Layer,
) -> Result<Vec<Vec<Id>>> {
    let (worker, mut all) = (task.worker()?, Vec::new());
    let others = neighbours(change, task)?.into_iter();
    let others = Vec::from_iter(others.map(|(id, dir, owns)| (id, Matcher::new(&dir, &owns))));
    let root = worker
        .tree
        .as_ref()
        .map_or(&*worker.dir, |it| it.worktree.path());
    // The other tasks' patterns are relative to the checkout, so map each path there.
    let checkout = worker
        .tree
        .as_ref()
        .map_or(root, |it| it.worktree.checkout().root());
    for path in paths {
        let inner = path.strip_prefix(root).ok();
        let there = inner.map_or_else(|| path.clone(), |inner| checkout.join(inner));
        let owners = others.iter().filter(|(_, theirs)| theirs.matches(&there));
        let entry = Entry {
            path: inner
                .map_or_else(|| path.clone(), |_| relative(path, &worker.dir))
                .display()
                .to_string(),
            layer,
            attempt: task.progress.attempt,
            owners: owners.map(|(id, _)| id.clone()).collect(),
        };
        change.note(task.key, "refusal", &entry)?;
        all.push(entry.owners);
    }
    Ok(all)
}

pub(crate) fn record_refusal(
    change: &Change<'_>,
    task: &Task,
    path: &Path,
    layer: Layer,
) -> Result<()> {
    let path = soft_canonicalize::soft_canonicalize(path).unwrap_or_else(|_| path.to_owned());
    record_refusals(change, task, &[path], layer).map(drop)
}

/// The field that holds a remote task's neighbours, since its home has no other tasks to look at.
pub(crate) const NEIGHBOURS: &str = "neighbours";

/// The other tasks of its run, and those at work in any, that own something; each with its folder and patterns.
pub(crate) fn neighbours(view: &View<'_>, task: &Task) -> Result<Vec<(Id, PathBuf, Vec<String>)>> {
    if let Some(stored) = view.field(task.key, NEIGHBOURS)? {
        return Ok(stored);
    }
    let mut subjects = store::list(view, Scope::All, Some(task.id.run()), &TaskState::ALL)?;
    subjects.extend(store::list(view, Scope::All, None, &TaskState::ACTIVE)?);
    let (mut seen, mut others) = (HashSet::from([task.key]), Vec::new());
    for subject in subjects.iter().filter(|it| seen.insert(it.id)) {
        let spec = view.field::<Spec>(subject.id, "spec")?;
        if let Some(spec) = spec.filter(|spec| !spec.owns.is_empty()) {
            others.push((store::id_of(subject)?, spec.dir, spec.owns));
        }
    }
    Ok(others)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::testing::{START, TestRun, spec};

    #[test]
    fn a_refusal_names_the_owner_and_the_command_that_would_allow_it() {
        let run = TestRun::new();
        for name in ["src", "docs"] {
            run.add(
                name,
                &[],
                Spec {
                    owns: vec![format!("{name}/**")],
                    ..spec()
                },
            );
        }
        run.play("src", &START);
        let (task, paths) = (run.task("src"), ["/project/docs/a.md".into()]);
        for layer in [Layer::Hook, Layer::Guard] {
            run.write(|change| record_refusals(change, &task, &paths, layer));
        }
        let listed = || {
            let task = run.task("src");
            <[Refusal; 1]>::try_from(run.read(|view| refusals(view, &task))).unwrap()
        };

        let [refusal] = listed();
        assert_eq!((&*refusal.path, refusal.layer), ("docs/a.md", Layer::Hook));
        assert_eq!(refusal.owners, [run.id("docs")]);
        assert_eq!(
            refusal.allow.join(" "),
            "st worker own run/src src/**,docs/a.md"
        );

        run.edit("src", |task| task.spec.owns.push("docs/a.md".into()));
        assert!(listed()[0].allow.is_empty());
    }
}
