//! Processes as `/proc` shows them.

use std::io::Read;
use std::os::fd::AsFd;
use std::time::Duration;
use std::{fs, io};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;
use nix::unistd::Pid;

use super::Process;

/// Places in `/proc/PID/stat`, counted from the field after the name.
const TIMES: std::ops::Range<usize> = 11..15;
const START_TIME: usize = 19;

/// The unit of those times, which does not depend on how the kernel was built.
const TICK_MILLIS: u64 = 10;

/// When a live process began, in a form that is only good for comparing.
pub(crate) fn start_time(process: Pid) -> Option<String> {
    let stat = read(process.as_raw(), "stat")?;
    let stat = String::from_utf8_lossy(&stat);
    let ticks = stat.rsplit_once(") ")?.1.split(' ').nth(START_TIME)?;
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    Some(format!("{} {ticks}", boot.trim()))
}

/// Every live process; `mark` is a `NAME=value` entry of the environment.
pub(crate) fn processes(mark: &[u8]) -> io::Result<Vec<Process>> {
    let pids = fs::read_dir("/proc")?.flatten();
    let pids = pids.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    Ok(pids.filter_map(|pid| process(pid, mark)).collect())
}

/// Files in `/proc` report no size, so `fs::read` would read them in many small steps.
fn read(pid: i32, file: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8192);
    fs::File::open(format!("/proc/{pid}/{file}"))
        .ok()?
        .read_to_end(&mut bytes)
        .ok()?;
    Some(bytes)
}

fn process(pid: i32, mark: &[u8]) -> Option<Process> {
    let stat = read(pid, "stat")?;
    let stat = String::from_utf8_lossy(&stat);
    let (name, fields) = stat.rsplit_once(") ")?;
    let fields = Vec::from_iter(fields.split(' '));
    let [state, parent, group, session, ..] = fields[..] else {
        return None;
    };
    if matches!(state, "Z" | "X") {
        return None;
    }
    let ticks = fields
        .get(TIMES)?
        .iter()
        .filter_map(|it| it.parse::<u64>().ok());
    let environment = read(pid, "environ").unwrap_or_default();
    Some(Process {
        pid: Pid::from_raw(pid),
        name: name.split_once('(')?.1.to_owned(),
        parent: Pid::from_raw(parent.parse().ok()?),
        group: Pid::from_raw(group.parse().ok()?),
        processor_time: Duration::from_millis(ticks.sum::<u64>() * TICK_MILLIS),
        session: Pid::from_raw(session.parse().ok()?),
        marked: environment
            .split(|&byte| byte == 0)
            .any(|entry| entry == mark),
        is_tmux_server: name.ends_with("(tmux: server"),
    })
}

/// Blocks until a process that is not our child has ended.
pub(crate) fn wait_for_exit(process: Pid) -> io::Result<()> {
    let process =
        rustix::process::Pid::from_raw(process.as_raw()).ok_or(io::ErrorKind::InvalidInput)?;
    let handle = match rustix::process::pidfd_open(process, rustix::process::PidfdFlags::empty()) {
        Err(rustix::io::Errno::SRCH) => return Ok(()),
        handle => handle?,
    };
    let mut ended = [PollFd::new(handle.as_fd(), PollFlags::POLLIN)];
    while poll(&mut ended, PollTimeout::NONE) == Err(nix::Error::EINTR) {}
    Ok(())
}

/// TERM and not KILL, because Codex's launcher passes it on to the real program.
pub(super) fn end_with_parent() -> nix::Result<()> {
    nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)
}
