//! A tmux server, and opening panes on it.

use std::env;
use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::{Pane, client, literal, run, title};
use crate::{Error, Launch, Result};

/// The session that workers open in when the caller is not inside tmux.
const SESSION: &str = "st";

/// A tmux server, and the caller's place in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tmux {
    /// `None` is the user's default server, which tmux finds under `tmpdir`.
    socket: Option<PathBuf>,
    tmpdir: Option<PathBuf>,
    caller: Option<Caller>,
    /// Whether to open panes beside the caller's instead of windows.
    beside: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Caller {
    /// The ids below mean nothing to a server that was started later.
    server_pid: String,
    session: String,
    pane: Option<String>,
}

impl Tmux {
    /// The server that this process runs in, if its environment names one that answers.
    pub fn current() -> Option<Self> {
        let pane = env::var("TMUX_PANE").ok();
        Self::from_variables(&env::var("TMUX").ok()?, pane.as_deref())
    }

    /// Like [`Tmux::current`], for a process with these values of `TMUX` and `TMUX_PANE`.
    pub fn from_variables(tmux: &str, pane: Option<&str>) -> Option<Self> {
        let mut fields = tmux.rsplitn(3, ',');
        let (session, server_pid, socket) = (fields.next()?, fields.next()?, fields.next()?);
        UnixStream::connect(socket).ok()?;
        let caller = Caller {
            server_pid: server_pid.to_owned(),
            session: format!("${session}"),
            pane: pane.map(str::to_owned),
        };
        Some(Self {
            caller: Some(caller),
            ..Self::at(socket)
        })
    }

    /// The user's default server, with a session named `st` that is made on demand.
    pub fn detached() -> Result<Self> {
        which::which("tmux").map_err(|_| Error::NotInstalled {
            program: "tmux".into(),
            advice: "a window needs it, so install it with your system's package manager".into(),
        })?;
        let tmpdir = env::var_os("TMUX_TMPDIR").and_then(|dir| std::path::absolute(dir).ok());
        Ok(Self {
            socket: None,
            tmpdir,
            caller: None,
            beside: true,
        })
    }

    /// A pane that is there already. It stays ours for as long as its first process lives.
    pub(crate) fn pane(&self, id: &str) -> Result<Pane> {
        let mut command = client(self.socket.as_deref());
        command.envs(self.tmpdir.iter().map(|dir| ("TMUX_TMPDIR", dir)));
        let panes = run(command.args(["list-panes", "-a", "-F", Pane::DESCRIPTION]));
        let panes = panes.unwrap_or_default();
        let found = panes
            .lines()
            .find(|line| line.split(' ').next() == Some(id));
        Pane::described(found.ok_or_else(|| Error::Invalid(format!("tmux has no pane {id}")))?)
    }

    /// The server's socket, unless it is the user's default one.
    pub fn socket(&self) -> Option<&std::path::Path> {
        self.socket.as_deref()
    }

    /// The server at `socket`, with a session named `st`. Both are made on demand.
    pub fn at(socket: impl Into<PathBuf>) -> Self {
        let socket = socket.into();
        let socket = std::path::absolute(&socket).unwrap_or(socket);
        Self {
            socket: Some(socket),
            tmpdir: None,
            caller: None,
            beside: true,
        }
    }

    pub(crate) fn without_pane(&self) -> Self {
        Self {
            beside: false,
            ..self.clone()
        }
    }

    /// Runs `argv` in a new pane, without moving the user's focus.
    pub(crate) fn open(&self, launch: &Launch, name: &str, argv: &[OsString]) -> Result<Pane> {
        let name = title(name);
        let create = |how: &[&str], named: bool| {
            let mut command = self.client();
            for variable in launch.unwanted_variables() {
                command.env_remove(variable);
            }
            command
                .args(how)
                .args(["-d", "-P", "-F", Pane::DESCRIPTION]);
            if named {
                command.arg("-n").arg(&name);
            }
            // With several words tmux runs the program itself, not a shell.
            Pane::described(&run(command
                .arg("--")
                .args(argv.iter().map(|word| literal(word))))?)
        };

        let (session, pane) = self.find_caller();
        if let Some(pane) = pane.filter(|_| self.beside) {
            let tile = || run(self.client().args(["select-layout", "-t", &pane, "tiled"]));
            let split = |way| create(&["split-window", way, "-t", &pane], false);
            if let Ok(new) = split("-h").or_else(|_| tile().and_then(|_| split("-v"))) {
                // Layout and title are cosmetic, so their errors are ignored.
                let _ = tile();
                let _ = run(self
                    .client()
                    .args(["select-pane", "-t", new.id(), "-T"])
                    .arg(&name));
                return Ok(new);
            }
        }
        if let Some(session) = session {
            return create(&["new-window", "-t", &format!("{session}:")], true);
        }
        // Others may make the session, or close its last window, between the two commands.
        let join_or_make = || {
            create(&["new-window", "-t", &format!("={SESSION}:")], true).or_else(|_| {
                create(
                    &["new-session", "-s", SESSION, "-x", "160", "-y", "48"],
                    true,
                )
            })
        };
        (0..4).fold(join_or_make(), |opened, _| {
            opened.or_else(|_| join_or_make())
        })
    }

    /// The caller's session and pane, as far as they still exist.
    fn find_caller(&self) -> (Option<String>, Option<String>) {
        let Some(caller) = &self.caller else {
            return (None, None);
        };
        let format = "#{pid} #{session_id} #{pane_id}";
        let listing = run(self.client().args(["list-panes", "-a", "-F", format]));
        let listing = listing.unwrap_or_default();
        let panes = listing.lines().filter_map(|line| {
            line.strip_prefix(&caller.server_pid)?
                .strip_prefix(' ')?
                .split_once(' ')
        });
        // The pane may have moved to another session, or be linked into several.
        let best = panes
            .map(|(session, pane)| {
                (
                    Some(pane) == caller.pane.as_deref(),
                    session == caller.session,
                    session,
                )
            })
            .max();
        match best {
            Some((true, _, session)) => (Some(session.to_owned()), caller.pane.clone()),
            Some((false, true, session)) => (Some(session.to_owned()), None),
            _ => (None, None),
        }
    }

    fn client(&self) -> Command {
        let mut command = client(self.socket.as_deref());
        if let Some(tmpdir) = &self.tmpdir {
            command.env("TMUX_TMPDIR", tmpdir);
        }
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_socket_may_have_commas_in_its_path(name in "[a,1 ]{1,8}", pid in 1..99_999_u32) {
            let dir = tempfile::tempdir().unwrap();
            let socket = dir.path().join(name);
            let _server = std::os::unix::net::UnixListener::bind(&socket).unwrap();
            let tmux = Tmux::from_variables(&format!("{},{pid},0", socket.display()), None).unwrap();
            assert_eq!((tmux.socket, tmux.caller.unwrap().server_pid), (Some(socket), pid.to_string()));
        }
    }
}
