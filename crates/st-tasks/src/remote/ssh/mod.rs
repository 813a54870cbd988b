//! The user's own `ssh` as a transport. All commands to a machine share a connection, which outlasts them.

use std::path::PathBuf;
use std::process::Command;

use super::transport::Transport;
use crate::model::{Machine, Result};
use crate::sys::{Digest, Home, make_private};

/// Nobody is there to answer a prompt, a dead connection is noticed in about twelve seconds, and what the
/// user has set up for their own logins to this host stays out of it.
const OPTIONS: [&str; 9] = [
    "BatchMode=yes",
    "ConnectTimeout=5",
    "ServerAliveInterval=4",
    "ServerAliveCountMax=2",
    "ControlMaster=auto",
    "ControlPersist=5m",
    "ClearAllForwardings=yes",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
];

#[derive(Debug)]
pub(super) struct Ssh {
    destination: String,
    args: Vec<String>,
    /// `ssh` runs in this folder, since a socket's whole path may be no longer than about 100 bytes.
    dir: PathBuf,
    socket: String,
}

impl Ssh {
    pub(super) fn new(home: &Home, machine: &Machine) -> Result<Self> {
        make_private(&home.connections())?;
        Ok(Self {
            destination: machine.destination.clone(),
            args: machine.ssh_args.clone(),
            dir: home.connections(),
            socket: Digest::default()
                .text(&machine.destination)
                .texts(&machine.ssh_args)
                .finish(),
        })
    }
}

impl Transport for Ssh {
    fn name(&self) -> &'static str {
        "ssh"
    }

    fn address(&self) -> &str {
        &self.destination
    }

    fn file(&self) -> PathBuf {
        self.dir.join(&self.socket)
    }

    fn is_connected(&self) -> bool {
        self.file().exists()
    }

    fn command(&self, line: &str, terminal: bool) -> Command {
        let mut ssh = Command::new("ssh");
        // The first value of an option counts, so the user's come first.
        ssh.args(&self.args)
            .args(OPTIONS.map(|option| format!("-o{option}")))
            .arg(format!("-oControlPath=./{}", self.socket))
            .args([
                if terminal { "-t" } else { "-T" },
                "--",
                &self.destination,
                line,
            ])
            .current_dir(&self.dir);
        ssh
    }

    fn is_own_failure(&self, code: i32) -> bool {
        code == 255
    }
}
