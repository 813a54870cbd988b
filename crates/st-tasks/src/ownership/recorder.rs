//! Recording what the guard and the hook see, without making the guard wait for the graph.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use st_graph::Change;

use super::bounds::Bounds;
use super::refusals::{Layer, record_refusals};
use crate::model::{Error, Id, Result, Task};
use crate::store::{self, Store, news};
use crate::sys::Home;

/// How many paths are recorded for a launch. An `rm -r` is refused once for each file.
const MAX_RECORDED: usize = 1000;

/// How many of those are also shown in the task's history.
const MAX_IN_HISTORY: usize = 10;

/// Most temporary files are gone after this long, and need no record.
const TEMPORARY_FILE_DELAY: Duration = Duration::from_millis(50);

pub(super) enum GuardEvent {
    Refused(PathBuf),
    Temporary(PathBuf),
    Unguarded(String),
}

/// Records the guard's events from a thread of its own. The guard itself must not wait for the
/// write lock, because the worker's `st` may hold that while it waits for the guard.
pub(super) struct Recorder {
    /// Set for the agent of `worker ask`, whose refusals must not count against the worker.
    is_disabled: bool,
    home: PathBuf,
    id: Id,
    refused: HashSet<PathBuf>,
    writer: Option<(mpsc::Sender<GuardEvent>, JoinHandle<()>)>,
}

impl Recorder {
    pub(super) fn new(bounds: &Bounds) -> Self {
        Self {
            home: bounds.home.clone(),
            id: bounds.id.clone(),
            refused: HashSet::new(),
            is_disabled: bounds.reader,
            writer: None,
        }
    }

    pub(super) fn record_now(
        bounds: &Bounds,
        paths: &[PathBuf],
        layer: Layer,
    ) -> Result<Vec<Vec<Id>>> {
        with_task(&bounds.home, &bounds.id, |change, task| {
            add_news(change, task, paths)?;
            record_refusals(change, task, paths, layer)
        })
    }

    pub(super) fn note(&mut self, event: GuardEvent) {
        if self.is_disabled {
            return;
        } else if let GuardEvent::Refused(path) = &event
            && (self.refused.len() == MAX_RECORDED || !self.refused.insert(path.clone()))
        {
            return;
        }
        let (home, id) = (self.home.clone(), self.id.clone());
        let (sender, _) = self.writer.get_or_insert_with(|| {
            let (sender, events) = mpsc::channel();
            (
                sender,
                thread::spawn(move || record_events(&home, &id, &events)),
            )
        });
        let _ = sender.send(event);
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

fn record_events(home: &Path, id: &Id, events: &mpsc::Receiver<GuardEvent>) {
    let mut recorded = 0;
    while let Ok(first) = events.recv() {
        let until = Instant::now()
            + if matches!(first, GuardEvent::Temporary(_)) {
                TEMPORARY_FILE_DELAY
            } else {
                Duration::ZERO
            };
        let more = || {
            events
                .recv_timeout(until.saturating_duration_since(Instant::now()))
                .ok()
        };
        let (mut refused, mut temporary_files, mut unguarded) = (Vec::new(), Vec::new(), None);
        for event in [first].into_iter().chain(std::iter::from_fn(more)) {
            match event {
                GuardEvent::Refused(path) => refused.push(path),
                GuardEvent::Temporary(path) => temporary_files.push(path),
                GuardEvent::Unguarded(why) => unguarded = Some(why),
            }
        }
        temporary_files.retain(|path| path.symlink_metadata().is_ok());
        if refused.is_empty() && temporary_files.is_empty() && unguarded.is_none() {
            continue;
        }
        // The write stays refused even if this cannot be recorded.
        let _ = with_task(home, id, |change, task| {
            if let Some(why) = &unguarded {
                news::add(change, task, format!("runs without the write guard: {why}"))?;
            }
            for path in &temporary_files {
                change.note(task.key, "stray", &path.to_string_lossy())?;
            }
            add_news(
                change,
                task,
                &refused[..refused.len().min(MAX_IN_HISTORY.saturating_sub(recorded))],
            )?;
            record_refusals(change, task, &refused, Layer::Guard)
        });
        recorded += refused.len();
    }
}

fn add_news(change: &Change<'_>, task: &Task, paths: &[PathBuf]) -> Result<()> {
    let dir = &task.worker()?.dir;
    paths.iter().try_for_each(|path| {
        let shown = path.strip_prefix(dir).unwrap_or(path).display().to_string();
        news::add(
            change,
            task,
            format!("was kept from changing {}", shown.escape_debug()),
        )
    })
}

fn with_task<T>(
    home: &Path,
    id: &Id,
    edit: impl FnOnce(&Change<'_>, &Task) -> Result<T>,
) -> Result<T> {
    Store::open(&Home::at(home))?.write(|change| {
        let subject = store::find(change, id)?.ok_or(Error::Removed)?;
        edit(change, &store::load(change, &subject)?)
    })
}
