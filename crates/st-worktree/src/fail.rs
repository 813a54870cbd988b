//! Fail points: places between two steps at which a test can have the process killed.

/// Does nothing without the feature `fail-points`.
///
/// With it, each point that any process passes adds a line to the file `ST_FAIL_TRACE`, and whoever adds
/// line number `ST_FAIL_AT` gets `SIGKILL`.
#[doc(hidden)]
#[inline]
pub fn fail_point(_name: &str) {
    #[cfg(feature = "fail-points")]
    let _ = pass(_name);
}

#[cfg(feature = "fail-points")]
fn pass(name: &str) -> Option<()> {
    use std::io::{Seek, Write};

    use rustix::process::{Signal, getpid, kill_process};

    const LINE: usize = 40;
    let trace = std::env::var_os("ST_FAIL_TRACE")?;
    let mut trace = std::fs::File::options().append(true).open(trace).ok()?;
    trace
        .write_all(format!("{name:width$.width$}\n", width = LINE - 1).as_bytes())
        .ok()?;
    let number = trace.stream_position().ok()? / LINE as u64;
    let fatal: u64 = std::env::var("ST_FAIL_AT").ok()?.parse().ok()?;
    (number == fatal)
        .then(|| kill_process(getpid(), Signal::KILL))?
        .ok()
}
