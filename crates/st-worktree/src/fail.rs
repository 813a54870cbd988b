//! Fail points: places between two steps at which a test can have the process killed.

/// Does nothing without the feature `fail-points`.
///
/// With it, each point that any process passes adds a line to the file `ST_FAIL_TRACE`, and whoever adds
/// line number `ST_FAIL_AT` gets `SIGKILL`. With `N:NAME` there, only the lines of that point are counted.
#[doc(hidden)]
#[inline]
pub fn fail_point(_name: &str) {
    #[cfg(feature = "fail-points")]
    let _ = record_and_maybe_kill(_name);
}

#[cfg(feature = "fail-points")]
fn record_and_maybe_kill(name: &str) -> Option<()> {
    use std::io::{Seek, Write};

    use rustix::process::{Signal, getpid, kill_process};

    const LINE: usize = 40;
    let path = std::env::var_os("ST_FAIL_TRACE")?;
    let mut trace = std::fs::File::options().append(true).open(&path).ok()?;
    let line = format!("{name:width$.width$}\n", width = LINE - 1);
    trace.write_all(line.as_bytes()).ok()?;
    let mut number = trace.stream_position().ok()? as usize / LINE;
    let wanted = std::env::var("ST_FAIL_AT").ok()?;
    let (fatal, point) = wanted.split_once(':').unwrap_or((&wanted, ""));
    if !point.is_empty() {
        line.starts_with(point).then_some(())?;
        let lines = std::fs::read_to_string(path).ok()?;
        number = (lines.lines().take(number))
            .filter(|it| it.starts_with(point))
            .count();
    }
    (number == fatal.parse().ok()?)
        .then(|| kill_process(getpid(), Signal::KILL))?
        .ok()
}
