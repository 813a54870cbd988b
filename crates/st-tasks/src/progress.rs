//! Telling of copies that take long. Short ones pass in silence.

use std::cell::Cell;
use std::fmt;
use std::time::{Duration, Instant};

use st_worktree::Progress;

use crate::project::Project;

const PACE: Duration = Duration::from_secs(1);

pub(crate) struct Listener(Box<dyn Fn(&str) + Send + Sync>);

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Listener")
    }
}

impl Project {
    /// Has `listener` get a line, at most each second, while a snapshot or a start takes long.
    pub fn on_progress(&mut self, listener: impl Fn(&str) + Send + Sync + 'static) {
        self.progress = Some(Listener(Box::new(listener)));
    }

    pub(crate) fn show_progress(&self, line: &str) {
        if let Some(Listener(listener)) = &self.progress {
            listener(line);
        }
    }
}

/// Passes progress on to `tell`, in words and once a second.
pub(crate) fn paced(tell: impl Fn(String)) -> impl Fn(Progress) {
    let last = Cell::new(Instant::now());
    move |progress| {
        if last.get().elapsed() >= PACE {
            last.set(Instant::now());
            tell(progress.to_string());
        }
    }
}
