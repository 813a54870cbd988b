//! Files of JSON lines that grow while an agent runs: the feed that its hooks append to, and its
//! own transcript.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use notify::{RecursiveMode, Watcher};
use serde_json::{Map, Value};

use crate::Result;
use crate::adapter::timestamp;
use crate::error::Context;
use crate::folder::{FEED, Folder};
use crate::lines::{Lines, clip};

/// Appends the hook input on stdin to the feed, without the prompts and file contents in it.
pub(super) fn append_hook(folder: &Folder) -> Result<()> {
    let input = serde_json::from_reader(io::stdin().lock()).map_err(io::Error::from);
    let mut event: Map<String, Value> = input.context("read", "the hook's input")?;
    for bulky in ["prompt", "tool_response", "last_assistant_message"] {
        event.remove(bulky);
    }
    if let Some(Value::Object(input)) = event.get_mut("tool_input") {
        input.retain(|_, value| value.is_string());
        for value in input.values_mut() {
            *value = clip(value.as_str().unwrap_or_default(), 300).into();
        }
    }
    event.insert("timestamp".into(), timestamp().into());
    let line = format!("{}\n", Value::Object(event));
    folder
        .lock(FEED)?
        .write_all(line.as_bytes())
        .context("write", folder.file(FEED))
}

/// Reads a file as it grows. It need not exist yet.
pub(super) struct Follower {
    path: PathBuf,
    file: Option<File>,
    lines: Lines,
    watched: Option<PathBuf>,
}

impl Follower {
    pub(super) fn new(path: PathBuf) -> Self {
        Self {
            path,
            file: None,
            lines: Lines::default(),
            watched: None,
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Watches the file, or while it does not exist the nearest folder above it that does.
    pub(super) fn watch_with(&mut self, watcher: &mut impl Watcher) {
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
    pub(super) fn catch_up(&mut self, mut each: impl FnMut(&Value)) {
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
