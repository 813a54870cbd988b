//! One running shell, and killing all that it started when it ends or is dropped.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, PipeWriter};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, setsid, waitid};
use tokio::process::Child;
use tokio::signal::unix::{SignalKind, signal};

use super::os;
use crate::{Command, Ending};

/// The shell is not reaped until its tree has been killed. Until then its pid, which also
/// names its process group and session, cannot be reused by another process.
pub(super) struct Shell {
    child: Child,
    pid: Pid,
    id: u64,
    killed: bool,
}

impl Shell {
    pub(super) fn start(
        command: &Command,
        mark: Option<&str>,
        output: PipeWriter,
    ) -> io::Result<Self> {
        let id = RandomState::new().hash_one(std::process::id());
        let mut sh = tokio::process::Command::new("/bin/sh");
        for variable in super::GIT_VARIABLES.split(' ') {
            sh.env_remove(variable);
        }
        // A trap keeps the shell from replacing itself with its last command, which would
        // not know to reap the orphans that it inherits.
        sh.arg0("sh")
            .arg("-c")
            .arg(format!("trap : EXIT; {}", command.script))
            .current_dir(&command.dir)
            .envs(&command.env)
            .envs(mark.map(|mark| (mark, "1")))
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output);
        os::track(&mut sh, id);
        // With a session of its own it has no terminal either, so a password prompt fails at once.
        #[allow(unsafe_code)]
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe {
            sh.pre_exec(|| Ok(setsid().map(drop)?));
        }
        let child = sh.spawn().map_err(|error| {
            let dir = command.dir.display();
            io::Error::new(error.kind(), format!("starting sh in {dir}: {error}"))
        })?;
        let pid = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let pid = pid.ok_or_else(|| io::Error::other("sh has no process id"))?;
        Ok(Self {
            child,
            pid,
            id,
            killed: false,
        })
    }

    /// Waits for the shell to exit, without reaping it.
    pub(super) async fn exited(&self) -> io::Result<()> {
        let mut child_changed = signal(SignalKind::child())?;
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        while waitid(WaitId::Pid(self.pid), peek)?.is_none() {
            child_changed.recv().await;
        }
        Ok(())
    }

    pub(super) fn kill_tree(&mut self) {
        if !std::mem::replace(&mut self.killed, true) {
            os::kill_tracked(self.pid, self.id);
            // This fails only if nothing is left in the group that we may kill.
            let _ = kill_process_group(self.pid, Signal::KILL);
        }
    }

    /// Reaps a shell that has exited.
    pub(super) async fn ending(mut self) -> io::Result<Ending> {
        self.kill_tree();
        let status = self.child.wait().await?;
        let ending = status
            .code()
            .map(Ending::Exited)
            .or(status.signal().map(Ending::Signaled));
        ending.ok_or_else(|| io::Error::other(format!("sh ended with {status}")))
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.kill_tree();
    }
}
