//! The user's own `ssh` as a transport. All commands to a machine share a connection, which outlasts them.

mod defaults;

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use self::defaults::Defaults;
use super::transport::Transport;
use crate::model::{Error, Machine, Result};
use crate::sys::{Digest, Home, make_private};

/// Nobody is there to answer a prompt, and what the user has set up for their own logins to this host would get
/// in the way of ours.
const OPTIONS: [&str; 4] = [
    "BatchMode=yes",
    "ClearAllForwardings=yes",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
];

#[derive(Debug)]
pub(super) struct Ssh {
    machine: Machine,
    /// `ssh` runs in this folder, since a socket's whole path may be no longer than about 100 bytes.
    dir: PathBuf,
    socket: String,
    defaults: OnceLock<Defaults>,
}

impl Ssh {
    pub(super) fn new(home: &Home, machine: &Machine) -> Result<Self> {
        make_private(&home.connections())?;
        Ok(Self {
            machine: machine.clone(),
            dir: home.connections(),
            socket: Digest::default()
                .text(&machine.destination)
                .texts(&machine.ssh_args)
                .finish(),
            defaults: OnceLock::new(),
        })
    }

    /// The first value of an option counts, so the user's come first.
    fn ssh(&self) -> Command {
        let mut ssh = Command::new("ssh");
        ssh.args(&self.machine.ssh_args).current_dir(&self.dir);
        ssh
    }

    fn defaults(&self) -> &Defaults {
        let find = || Defaults::find(|| self.ssh(), &self.machine.destination, &self.socket);
        self.defaults.get_or_init(find)
    }
}

impl Transport for Ssh {
    fn name(&self) -> &'static str {
        "ssh"
    }

    fn address(&self) -> &str {
        &self.machine.destination
    }

    fn program(&self) -> &str {
        &self.machine.st
    }

    fn file(&self) -> PathBuf {
        self.dir.join(&self.socket)
    }

    fn is_connected(&self) -> bool {
        self.file().exists() || !self.defaults().shares_connection
    }

    fn command(&self, line: &str, terminal: bool) -> Result<Command> {
        let mut ssh = self.ssh();
        let options = OPTIONS
            .into_iter()
            .chain(self.defaults().options.iter().map(String::as_str));
        ssh.args(options.map(|option| format!("-o{option}")))
            .arg(if terminal { "-t" } else { "-T" })
            .args(["--", &self.machine.destination, line]);
        Ok(ssh)
    }

    fn own_failure(&self, code: Option<i32>, said: &str) -> Option<Error> {
        let why = if said.is_empty() {
            "the connection was lost"
        } else {
            said
        };
        code.is_none_or(|code| code == 255)
            .then(|| Error::Unreachable {
                machine: self.machine.name.clone(),
                why: why.to_owned(),
            })
    }
}
