//! Waiting on a condition, so that no test depends on how fast the machine is.

use std::time::{Duration, Instant};

/// Only a test that is going to fail ever waits this long.
const DEADLINE: Duration = Duration::from_secs(180);

/// Returns once `condition` holds. Panics, naming `what`, if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Returns the first value that `probe` gives. Panics, naming `what`, if it gives none.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    let mut pause = Duration::from_millis(2);
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(
            start.elapsed() < DEADLINE,
            "gave up after {DEADLINE:?} of waiting for: {what}"
        );
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}
