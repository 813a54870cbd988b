//! A file of JSON events that grows while an agent runs: the one that its hooks append to, or its own transcript.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use notify::{RecursiveMode, Watcher};
use serde_json::Value;

use crate::lines::Lines;

/// Reads a file as it grows. It need not exist yet.
pub(crate) struct EventFile {
    path: PathBuf,
    file: Option<File>,
    lines: Lines,
    watched: Option<PathBuf>,
}

impl EventFile {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self {
            path,
            file: None,
            lines: Lines::default(),
            watched: None,
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Watches the file, or while it does not exist the nearest folder above it that does.
    pub(crate) fn watch_with(&mut self, watcher: &mut impl Watcher) {
        while let Some(nearest) = self.path.ancestors().find(|place| place.exists())
            && self.watched.as_deref() != Some(nearest)
        {
            // Without the watch, the file is still read at every hook.
            let _ = watcher.watch(nearest, RecursiveMode::NonRecursive);
            if let Some(old) = self.watched.replace(nearest.to_owned()) {
                let _ = watcher.unwatch(&old);
            }
        }
    }

    /// Passes on each event that was added since the last call.
    pub(crate) fn catch_up(&mut self, mut each: impl FnMut(&Value)) {
        self.file = self.file.take().or_else(|| File::open(&self.path).ok());
        let Some(file) = &mut self.file else { return };
        let mut buffer = [0; 16 * 1024];
        while let Ok(count @ 1..) = file.read(&mut buffer) {
            self.lines.push(&buffer[..count], |line| {
                if let Ok(event) = serde_json::from_slice(line) {
                    each(&event);
                }
            });
        }
    }
}
