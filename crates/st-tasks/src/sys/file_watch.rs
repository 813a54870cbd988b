//! Waiting for files to change.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use st_gates::Outcome;
use tokio::sync::Notify;

use crate::model::{IoContext, Result};

/// Watches a set of files that may be different after each check of the gates.
#[derive(Default)]
pub(crate) struct FileWatch {
    wake: Arc<Notify>,
    known: (Vec<PathBuf>, HashSet<PathBuf>),
    _watcher: Option<RecommendedWatcher>,
}

impl FileWatch {
    /// Watches `paths`, and returns whether the watch is new. If so, the caller must check once
    /// more, since a change may have come before the watch began.
    pub(crate) fn follow(&mut self, paths: &[PathBuf]) -> Result<bool> {
        let wanted = (paths.to_vec(), folders_of(paths));
        if wanted == self.known {
            return Ok(false);
        }
        self._watcher = (!paths.is_empty())
            .then(|| watch_paths(paths, self.wake.clone()))
            .transpose()?;
        self.known = wanted;
        Ok(!paths.is_empty())
    }

    pub(crate) fn waker(&self) -> Arc<Notify> {
        self.wake.clone()
    }

    pub(crate) async fn changed(&self) {
        self.wake.notified().await;
    }
}

/// Folders are watched, because a file may be replaced, or not be there yet.
fn folders_of(paths: &[PathBuf]) -> HashSet<PathBuf> {
    let nearest =
        |path: &PathBuf| Some(path.ancestors().skip(1).find(|up| up.is_dir())?.to_owned());
    paths.iter().filter_map(nearest).collect()
}

/// Notifies `wake` when one of `paths` is made, written or removed, until the result is dropped.
pub(crate) fn watch_paths(paths: &[PathBuf], wake: Arc<Notify>) -> Result<RecommendedWatcher> {
    let wanted = paths.to_vec();
    let on_event = move |event: notify::Result<notify::Event>| {
        let matters = |changed: &PathBuf| wanted.iter().any(|path| path.starts_with(changed));
        let is_irrelevant = |event: notify::Event| {
            event.kind.is_access() || !(event.need_rescan() || event.paths.iter().any(matters))
        };
        if !event.is_ok_and(is_irrelevant) {
            wake.notify_one();
        }
    };
    let watcher = notify::recommended_watcher(on_event).map_err(std::io::Error::other);
    let mut watcher = watcher.doing("watch for changes")?;
    for folder in &folders_of(paths) {
        let watched = watcher.watch(folder, RecursiveMode::NonRecursive);
        watched.map_err(std::io::Error::other).at("watch", folder)?;
    }
    Ok(watcher)
}

/// When to check a pending gate again, apart from each change of a fact.
#[derive(Debug, Default)]
pub(crate) struct WakeConditions {
    pub retry_after: Option<Duration>,
    pub files: Vec<PathBuf>,
}

impl WakeConditions {
    pub(crate) fn add(&mut self, outcome: &Outcome) {
        let pauses = self.retry_after.into_iter().chain(outcome.retry_after);
        self.retry_after = pauses.min();
        self.files.extend(outcome.files.iter().cloned());
    }
}
