//! Processes as `/proc` shows them.

use std::io::Read;
use std::os::fd::AsFd;
use std::{fs, io};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;
use nix::unistd::Pid;

use super::Process;

/// Every live process; `mark` is a `NAME=value` entry of the environment.
pub(crate) fn processes(mark: &[u8]) -> io::Result<Vec<Process>> {
    let pids = fs::read_dir("/proc")?.flatten();
    let pids = pids.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    Ok(pids.filter_map(|pid| process(pid, mark)).collect())
}

/// These files tell no size, so `fs::read` would feel its way in small steps.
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
    let [state, parent, _group, session, ..] = fields.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    if matches!(state, "Z" | "X") {
        return None;
    }
    let environment = read(pid, "environ").unwrap_or_default();
    Some(Process {
        pid: Pid::from_raw(pid),
        name: name.split_once('(')?.1.to_owned(),
        parent: Pid::from_raw(parent.parse().ok()?),
        session: Pid::from_raw(session.parse().ok()?),
        marked: environment
            .split(|&byte| byte == 0)
            .any(|entry| entry == mark),
        is_tmux_server: name.ends_with("(tmux: server"),
    })
}

/// Blocks until a process that is not our child has ended.
pub(crate) fn outlast(process: Pid) -> io::Result<()> {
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
