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

pub(crate) use system::{processes, start_time, wait_for_exit};

/// A live process, as far as ending a launch needs to know it.
pub(crate) struct Process {
    pub(crate) pid: Pid,
    pub(crate) name: String,
    pub(crate) parent: Pid,
    pub(crate) group: Pid,
    pub(crate) session: Pid,
    /// On Linux, with that of its children that have ended.
    pub(crate) processor_time: std::time::Duration,
    /// Its environment holds the entry that was asked for.
    pub(crate) marked: bool,
    pub(crate) is_tmux_server: bool,
}

/// Gives the child a session of its own, away from our terminal and its Ctrl-C.
#[allow(unsafe_code)]
pub(crate) fn set_own_session(command: &mut Command) {
    // SAFETY: the closure makes one system call that is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
}

/// On Linux, the child gets TERM when the *thread* that spawns it ends.
#[allow(unsafe_code)]
pub(crate) fn kill_with_parent(command: &mut Command) {
    // SAFETY: the closure makes at most one system call that is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(system::end_with_parent()?)) };
}
