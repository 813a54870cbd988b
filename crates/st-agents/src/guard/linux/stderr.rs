//! Writing to the standard error of a process that waits for the guard.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsFd;

use nix::libc::PIPE_BUF;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

pub(in crate::guard) fn tell(thread: u32, line: &str) {
    let Some(mut stderr) = stderr_of(thread) else {
        return;
    };
    // Its reader may be waiting for the guard too. What is ready takes this much without blocking.
    let line = format!("{}\n", &line[..line.floor_char_boundary(PIPE_BUF - 1)]);
    let mut ready = [PollFd::new(stderr.as_fd(), PollFlags::POLLOUT)];
    if poll(&mut ready, PollTimeout::ZERO).is_ok() && ready[0].revents() == Some(PollFlags::POLLOUT)
    {
        let _ = stderr.write(line.as_bytes());
    }
}

fn stderr_of(thread: u32) -> Option<File> {
    let status = fs::read_to_string(format!("/proc/{thread}/status")).ok()?;
    let process = status.lines().find_map(|line| line.strip_prefix("Tgid:"))?;
    let process = pidfd_open(
        Pid::from_raw(process.trim().parse().ok()?)?,
        PidfdFlags::empty(),
    );
    let shared = process.and_then(|it| pidfd_getfd(it, 2, PidfdGetfdFlags::empty()));
    // Containers often forbid that call. Opening it anew works for all but a socket.
    let anew = || {
        File::options()
            .append(true)
            .open(format!("/proc/{thread}/fd/2"))
            .ok()
    };
    shared.ok().map(File::from).or_else(anew)
}
