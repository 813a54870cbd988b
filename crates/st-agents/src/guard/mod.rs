//! The write guard: it holds each call by which a process tree would change a file, and lets a
//! [`Policy`] decide by the path. It needs Linux 5.5 on x86-64 or AArch64, and no root.
//!
//! The path is read from the caller's memory, and the kernel reads it again afterwards. So this
//! stops mistakes, and not a program that races it on purpose.

#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
#[path = "linux/mod.rs"]
mod system;

#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
mod system {
    use std::io;

    use super::{Command, ExitStatus, Policy};

    pub(super) fn probe() -> Result<(), String> {
        Err("it needs Linux on x86-64 or AArch64".to_owned())
    }

    pub(super) fn run(
        mut program: Command,
        policy: &mut dyn Policy,
        _: Command,
    ) -> io::Result<ExitStatus> {
        policy.unguarded(&probe().unwrap_err());
        Err(std::os::unix::process::CommandExt::exec(&mut program))
    }

    pub(super) fn tell(_: u32, _: &str) {}

    pub(super) fn take_over(_: &mut dyn Policy) -> io::Result<()> {
        Ok(())
    }
}

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use crate::Result;
#[allow(deprecated)]
pub use crate::deprecated::{inherit, pass_on};
use crate::error::Context;

/// What a process is about to do to a path.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Open it for writing, truncate it, or make a file or symbolic link there.
    Write,
    /// Change its mode, owner, times or attributes.
    Alter,
    /// Make a folder there.
    MakeFolder,
    /// Delete it.
    Remove,
    /// Give it this second name.
    LinkAs(PathBuf),
    /// Move it here, in place of whatever is there. An exchange is two of these.
    MoveTo(PathBuf),
}

/// One call that waits for a decision.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attempt {
    /// What it would do.
    pub action: Action,
    /// To what: an absolute path with `..` and links resolved as the call would.
    pub path: PathBuf,
    thread: u32,
}

impl Attempt {
    /// Writes a line to the caller's standard error, where whoever reads of the failure will see it. If that would
    /// have to wait, nothing is written.
    pub fn tell(&self, line: &str) {
        system::tell(self.thread, line);
    }

    /// The caller's program, and its arguments after the first.
    pub fn command(&self) -> Option<(PathBuf, Vec<OsString>)> {
        let program = fs::read_link(format!("/proc/{}/exe", self.thread)).ok()?;
        let line = fs::read(format!("/proc/{}/cmdline", self.thread)).ok()?;
        let words = line.split(|&byte| byte == 0).skip(1);
        Some((
            program,
            words
                .map(|word| std::ffi::OsStr::from_bytes(word).into())
                .collect(),
        ))
    }
}

/// Decides which calls the guard allows. It must never wait for a guarded process, since that may
/// be blocked on this decision.
pub trait Policy {
    /// Whether the call goes ahead. If not, it fails with "Permission denied".
    fn allows(&mut self, attempt: &Attempt) -> bool;

    /// The guard cannot be set up here, and the program is about to run without it.
    fn unguarded(&mut self, why: &str);
}

/// Tries the guard out in a thread of this process. The error says why it does not work here.
pub fn probe() -> Result<(), String> {
    system::probe()
}

/// Runs a program under the guard, as its parent. This is to be a process's whole job.
///
/// Once the program has exited, the rest of its launch is ended. If a process survives that, such
/// as a tmux server, `successor` is started to call [`take_over`], since guarded calls fail when
/// nobody answers them.
pub fn run(program: Command, policy: &mut dyn Policy, successor: Command) -> Result<ExitStatus> {
    let name = program.get_program().to_owned();
    system::run(program, policy, successor).context("start", name)
}

/// In the `successor` of [`run`], decides until the last guarded process has ended.
pub fn take_over(policy: &mut dyn Policy) -> Result<()> {
    system::take_over(policy).context("take over", "the write guard")
}

/// The exit code that passes `status` on. If a signal ended the program, it ends this process too.
pub fn forward_status(status: ExitStatus) -> u8 {
    if let Some(signal) = status.signal() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.and_then(|code| code.try_into().ok()).unwrap_or(1)
}
