//! The record of what a worker was kept from writing, and of the temporary files that it left.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use st_graph::{Change, View};

use super::{Bounds, Territory, relative};
use crate::error::{Error, Result};
use crate::home::Home;
use crate::machine::TaskState;
use crate::name::Id;
use crate::news;
use crate::store::{self, Scope, Store};
use crate::task::{Spec, Task};

/// How many paths are recorded for a launch. An `rm -r` is refused once for each file.
const MOST: usize = 1000;
/// How many of those are also told as news.
const TOLD: usize = 10;
/// Most temporary files are gone after this long, and need no record.
const SETTLE: Duration = Duration::from_millis(50);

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
    let territory = Territory::new(&worker.dir, &task.spec.owns);
    let refusal = |entry: Entry| {
        let path = soft_canonicalize::soft_canonicalize(worker.dir.join(&entry.path));
        let settled = entry.path.starts_with('/') || path.is_ok_and(|it| territory.holds(&it));
        Refusal {
            allow: if settled {
                Vec::new()
            } else {
                command_to_allow(task, [&*entry.path])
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
    task: &Task,
    paths: impl IntoIterator<Item = &'p str>,
) -> Vec<String> {
    let as_pattern = |path: &str| {
        let pattern = path.replace(|c: char| matches!(c, ',' | '*') || c.is_control(), "?");
        let start = if path.starts_with(' ') { "./" } else { "" };
        format!(
            "{start}{pattern}{}",
            if path.ends_with(' ') { "/" } else { "" }
        )
    };
    let globs = (task.spec.owns.iter().cloned()).chain(paths.into_iter().map(as_pattern));
    let globs = Vec::from_iter(globs).join(",");
    ["st", "worker", "own", &task.id.to_string(), &globs]
        .map(String::from)
        .into()
}

/// The temporary files of its launches that are still there.
pub(super) fn strays(view: &View<'_>, task: &Task) -> Result<Vec<PathBuf>> {
    let paths: Vec<String> = view.notes(task.key, "stray")?;
    let paths = std::collections::BTreeSet::from_iter(paths)
        .into_iter()
        .map(PathBuf::from);
    Ok(paths
        .filter(|path| path.symlink_metadata().is_ok())
        .collect())
}

/// Those that it does not own by now, from its folder.
pub(crate) fn leftovers(view: &View<'_>, task: &Task) -> Result<Vec<String>> {
    let Some(worker) = &task.worker else {
        return Ok(Vec::new());
    };
    let territory = Territory::new(&worker.dir, &task.spec.owns);
    let left = strays(view, task)?
        .into_iter()
        .filter(|path| !territory.holds(path));
    Ok(left
        .map(|path| relative(&path, &worker.dir).display().to_string())
        .collect())
}

/// Records refused paths, and gives the owners of each.
pub(super) fn record(
    change: &Change<'_>,
    task: &Task,
    paths: &[PathBuf],
    layer: Layer,
) -> Result<Vec<Vec<Id>>> {
    let (worker, mut all) = (task.worker()?, Vec::new());
    let others = neighbours(change, task)?.into_iter();
    let others = Vec::from_iter(others.map(|(id, dir, owns)| (id, Territory::new(&dir, &owns))));
    let root = worker
        .tree
        .as_ref()
        .map_or(&*worker.dir, |it| it.worktree.path());
    // Everybody's patterns start in the checkout.
    let checkout = worker
        .tree
        .as_ref()
        .map_or(root, |it| it.worktree.checkout().root());
    for path in paths {
        let inner = path.strip_prefix(root).ok();
        let there = inner.map_or_else(|| path.clone(), |inner| checkout.join(inner));
        let owners = others.iter().filter(|(_, theirs)| theirs.holds(&there));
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
    record(change, task, &[path], layer).map(drop)
}

/// The field in which a task on another machine is told its neighbours.
pub(crate) const NEIGHBOURS: &str = "neighbours";

/// The other tasks of its run, and those at work in any, that own something; each with its folder and patterns.
pub(crate) fn neighbours(view: &View<'_>, task: &Task) -> Result<Vec<(Id, PathBuf, Vec<String>)>> {
    if let Some(told) = view.field(task.key, NEIGHBOURS)? {
        return Ok(told);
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

pub(super) enum Sighting {
    Refused(PathBuf),
    Stray(PathBuf),
    Unguarded(String),
}

/// Writes the guard's sightings from a thread of its own. The worker's `st` may hold the graph's
/// lock while it waits for the guard.
pub(super) struct Recorder {
    /// What a reader tries is none of the worker's doing.
    is_mute: bool,
    home: PathBuf,
    id: Id,
    refused: HashSet<PathBuf>,
    writer: Option<(mpsc::Sender<Sighting>, JoinHandle<()>)>,
}

impl Recorder {
    pub(super) fn new(bounds: &Bounds) -> Self {
        Self {
            home: bounds.home.clone(),
            id: bounds.id.clone(),
            refused: HashSet::new(),
            is_mute: bounds.reader,
            writer: None,
        }
    }

    pub(super) fn record_now(
        bounds: &Bounds,
        paths: &[PathBuf],
        layer: Layer,
    ) -> Result<Vec<Vec<Id>>> {
        write(&bounds.home, &bounds.id, |change, task| {
            tell(change, task, paths)?;
            record(change, task, paths, layer)
        })
    }

    pub(super) fn note(&mut self, sighting: Sighting) {
        if self.is_mute {
            return;
        } else if let Sighting::Refused(path) = &sighting
            && (self.refused.len() == MOST || !self.refused.insert(path.clone()))
        {
            return;
        }
        let (home, id) = (self.home.clone(), self.id.clone());
        let (sender, _) = self.writer.get_or_insert_with(|| {
            let (sender, sightings) = mpsc::channel();
            (
                sender,
                thread::spawn(move || keep_record(&home, &id, &sightings)),
            )
        });
        let _ = sender.send(sighting);
    }

    pub(super) fn flush(&mut self) {
        if let Some((sender, thread)) = self.writer.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.flush();
    }
}

fn keep_record(home: &Path, id: &Id, sightings: &mpsc::Receiver<Sighting>) {
    let mut told = 0;
    while let Ok(first) = sightings.recv() {
        let until = Instant::now()
            + if matches!(first, Sighting::Stray(_)) {
                SETTLE
            } else {
                Duration::ZERO
            };
        let more = || {
            sightings
                .recv_timeout(until.saturating_duration_since(Instant::now()))
                .ok()
        };
        let (mut refused, mut strays, mut unguarded) = (Vec::new(), Vec::new(), None);
        for sighting in [first].into_iter().chain(std::iter::from_fn(more)) {
            match sighting {
                Sighting::Refused(path) => refused.push(path),
                Sighting::Stray(path) => strays.push(path),
                Sighting::Unguarded(why) => unguarded = Some(why),
            }
        }
        strays.retain(|path| path.symlink_metadata().is_ok());
        if refused.is_empty() && strays.is_empty() && unguarded.is_none() {
            continue;
        }
        // A refusal stands whether or not it can be recorded.
        let _ = write(home, id, |change, task| {
            if let Some(why) = &unguarded {
                news::tell(change, task, format!("runs without the write guard: {why}"))?;
            }
            for path in &strays {
                change.note(task.key, "stray", &path.to_string_lossy())?;
            }
            tell(
                change,
                task,
                &refused[..refused.len().min(TOLD.saturating_sub(told))],
            )?;
            record(change, task, &refused, Layer::Guard)
        });
        told += refused.len();
    }
}

fn tell(change: &Change<'_>, task: &Task, paths: &[PathBuf]) -> Result<()> {
    let dir = &task.worker()?.dir;
    paths.iter().try_for_each(|path| {
        let shown = path.strip_prefix(dir).unwrap_or(path).display().to_string();
        news::tell(
            change,
            task,
            format!("was kept from changing {}", shown.escape_debug()),
        )
    })
}

fn write<T>(home: &Path, id: &Id, edit: impl FnOnce(&Change<'_>, &Task) -> Result<T>) -> Result<T> {
    Store::open(&Home::at(home))?.write(|change| {
        let subject = store::find(change, id)?.ok_or(Error::Removed)?;
        edit(change, &store::load(change, &subject)?)
    })
}
