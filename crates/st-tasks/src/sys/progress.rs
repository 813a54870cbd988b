//! Progress reports for slow copies. A copy that takes under a second reports nothing.

use std::cell::Cell;
use std::time::{Duration, Instant};

use st_worktree::Progress;

const INTERVAL: Duration = Duration::from_secs(1);

/// Passes progress on to `report` as text, at most once a second.
pub(crate) fn paced(report: impl Fn(String)) -> impl Fn(Progress) {
    let last = Cell::new(Instant::now());
    move |progress| {
        if last.get().elapsed() >= INTERVAL {
            last.set(Instant::now());
            report(progress.to_string());
        }
    }
}
