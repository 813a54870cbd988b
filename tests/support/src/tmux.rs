//! A tmux server that belongs to one test.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::scratch::{Scratch, stdout_of};

/// A tmux server with its own socket, no user configuration and one session, `test`.
///
/// It is killed on drop.
#[derive(Debug)]
pub struct Tmux {
    folder: TempDir,
    env: BTreeMap<OsString, OsString>,
    project: PathBuf,
}

impl Tmux {
    /// Starts a server whose panes get the scratch environment as it is now.
    pub fn start(scratch: &Scratch) -> Self {
        // A socket's path holds about 100 bytes, which a deep checkout would use up.
        let folder = TempDir::with_prefix_in("st-tmux-", "/tmp").expect("make the socket's folder");
        let mut env = scratch.env().clone();
        env.insert("SHELL".into(), "/bin/sh".into());
        let tmux = Self {
            folder,
            env,
            project: scratch.project(),
        };
        tmux.open_session();
        tmux
    }

    fn open_session(&self) {
        self.run(&[
            "new-session",
            "-d",
            "-s",
            "test",
            "-x",
            "200",
            "-y",
            "50",
            "sh",
        ]);
    }

    /// Kills the server and starts another on the same socket, so that pane ids are reused.
    pub fn restart(&self) {
        self.run(&["kill-server"]);
        crate::wait_until("the tmux server to exit", || {
            std::os::unix::net::UnixStream::connect(self.socket()).is_err()
        });
        self.open_session();
    }

    /// The server's socket.
    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }

    /// `TMUX` and `TMUX_PANE` as a program in the session's current pane sees them.
    pub fn env(&self) -> [(&'static str, String); 2] {
        let show = |format| self.run(&["display-message", "-p", "-t", "test:", format]);
        [
            ("TMUX", show("#{socket_path},#{pid},0")),
            ("TMUX_PANE", show("#{pane_id}")),
        ]
    }

    /// A `tmux` command aimed at this server.
    pub fn command(&self) -> Command {
        let mut command = Command::new("tmux");
        command
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.project)
            .stdin(Stdio::null());
        command.args(["-f", "/dev/null", "-S"]).arg(self.socket());
        command
    }

    /// Runs a tmux command that must succeed, and returns what it printed.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        stdout_of(self.command().args(args))
    }

    /// The text in a pane, with its history.
    #[track_caller]
    pub fn capture(&self, pane: &str) -> String {
        self.run(&["capture-pane", "-p", "-J", "-S", "-", "-t", pane])
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        // The test may have killed the server or removed the project already.
        let _ = self.command().current_dir("/").arg("kill-server").output();
    }
}
