//! What differs between systems: listing processes, and tying a child's life to its parent's.

use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::unistd::Pid;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod system;

// Keeps the portable code compiling, and its tests running, on Linux too.
#[cfg(all(test, target_os = "linux"))]
#[allow(dead_code)]
mod portable;

pub(crate) use system::{outlast, processes};

/// A live process, as far as ending a launch needs to know it.
pub(crate) struct Process {
    pub(crate) pid: Pid,
    pub(crate) name: String,
    pub(crate) parent: Pid,
    pub(crate) session: Pid,
    /// Its environment holds the entry that was asked for.
    pub(crate) marked: bool,
    pub(crate) is_tmux_server: bool,
}

/// Gives the child a session of its own, away from our terminal and its Ctrl-C.
#[allow(unsafe_code)]
pub(crate) fn leave_session(command: &mut Command) {
    // SAFETY: the closure makes one system call that is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
}

/// Where the system can, has the child told to end when the *thread* that spawns it does.
#[allow(unsafe_code)]
pub(crate) fn tie(command: &mut Command) {
    // SAFETY: the closure makes at most one system call that is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(system::end_with_parent()?)) };
}
