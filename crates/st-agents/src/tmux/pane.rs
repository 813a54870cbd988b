//! One agent's pane. A restarted tmux hands out the same ids again, so a pane is only read, typed
//! into or closed while its `@st_launch` option (its mark) still has our value.

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{client, run, run_with_input};
use crate::window::wait_until;
use crate::{Error, Result};

const MARK_OPTION: &str = "@st_launch";

/// The tmux pane that an agent runs in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pane {
    id: String,
    socket: PathBuf,
    mark: String,
}

impl Pane {
    /// The format from which [`Pane::described`] knows a pane.
    pub(super) const DESCRIPTION: &str =
        "#{pane_id} #{pane_pid}.#{pid}.#{start_time} #{socket_path}";

    /// A pane that was just opened. Until the helper marks it, its process id stands in,
    /// with the server's id and time of start.
    pub(super) fn described(description: &str) -> Result<Self> {
        match description.splitn(3, ' ').collect::<Vec<_>>()[..] {
            [id, pid, socket] => Ok(Self {
                id: id.into(),
                socket: socket.into(),
                mark: pid.into(),
            }),
            _ => Err(Error::Tmux(format!("no pane was opened: {description}"))),
        }
    }

    /// Marks the pane that this process runs in, and has it close when the process ends.
    pub(crate) fn mark_current() -> Result<Self> {
        let server = env::var("TMUX").unwrap_or_default();
        let (Ok(id), Some(socket)) = (env::var("TMUX_PANE"), server.rsplitn(3, ',').nth(2)) else {
            return Err(Error::Invalid("the helper must run in a tmux pane".into()));
        };
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_nanos();
        let pane = Self {
            id,
            socket: socket.into(),
            mark: format!("{}-{now}", std::process::id()),
        };
        let set = ["set-option", "-p", "-t", &pane.id];
        let mut command = pane.client();
        command.args(set).args([MARK_OPTION, &pane.mark, ";"]);
        run(command.args(set).args(["remain-on-exit", "off"]))?;
        Ok(pane)
    }

    /// Its id in tmux, such as `%15`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The socket of its server.
    pub fn socket(&self) -> &Path {
        &self.socket
    }

    /// Whether the pane still exists and is the one that the agent was started in.
    pub fn is_ours(&self) -> bool {
        if self.mark.contains('-') {
            self.show(MARK_OPTION).is_some_and(|mark| mark == self.mark)
        } else {
            (self.expand(Self::DESCRIPTION))
                .is_some_and(|now| now.split(' ').nth(1) == Some(&self.mark))
        }
    }

    /// Its text, with the history that has scrolled off.
    pub fn capture(&self) -> Result<String> {
        self.text(&["-S", "-"])
    }

    /// Shows the pane to the user: by switching to it from inside its server, and otherwise by
    /// attaching this terminal until the user detaches.
    pub fn attach(&self) -> Result<()> {
        self.check()?;
        let mut command = self.client();
        command.args([
            "select-window",
            "-t",
            &self.id,
            ";",
            "select-pane",
            "-t",
            &self.id,
            ";",
        ]);
        let server = env::var("TMUX").unwrap_or_default();
        if server.rsplitn(3, ',').nth(2).map(Path::new) == Some(&self.socket) {
            // These tell tmux which of its clients is asking.
            command
                .env("TMUX", server)
                .envs(env::var_os("TMUX_PANE").map(|id| ("TMUX_PANE", id)));
            command.arg("switch-client");
        } else {
            command
                .arg("attach-session")
                .stdin(Stdio::inherit())
                .stdout(Stdio::inherit());
        }
        run(command.args(["-t", &self.id])).map(drop)
    }

    /// What it shows now.
    pub(crate) fn screen(&self) -> Result<String> {
        self.text(&[])
    }

    /// Whether its program still runs.
    pub(crate) fn is_alive(&self) -> bool {
        self.is_ours() && self.show("pane_dead").as_deref() == Some("0")
    }

    /// Pastes text, bracketed so that its newlines submit nothing.
    pub(crate) fn paste(&self, text: &str) -> Result<()> {
        self.write(text, "-drp")
    }

    /// As an unbracketed paste, because `send-keys` reaches every pane under `synchronize-panes`.
    pub(crate) fn press_enter(&self) -> Result<()> {
        self.write("\r", "-dr")
    }

    /// From inside the pane, waits until tmux has drawn all that was printed so far.
    pub(crate) fn flush(&self) {
        let mut terminal = io::stdout();
        if write!(terminal, "\x1b]2;{}\x07", self.mark)
            .and_then(|()| terminal.flush())
            .is_ok()
        {
            let drawn = || {
                self.show("pane_title")
                    .is_none_or(|title| title == self.mark)
            };
            wait_until(Duration::from_secs(1), drawn);
        }
    }

    /// Closes it, unless it is gone or somebody else's.
    pub(crate) fn close(&self) -> Result<()> {
        if !self.is_ours() {
            return Ok(());
        }
        match run(self.client().args(["kill-pane", "-t", &self.id])) {
            Err(error) if self.is_ours() => Err(error),
            _ => Ok(()),
        }
    }

    fn write(&self, text: &str, flags: &str) -> Result<()> {
        self.check()?;
        let buffer = format!("st-{}", self.mark);
        let mut command = self.client();
        command.args(["load-buffer", "-b", &buffer, "-", ";"]);
        // In copy mode tmux would leave out the brackets.
        command.args(["copy-mode", "-q", "-t", &self.id, ";"]);
        command.args(["paste-buffer", flags, "-b", &buffer, "-t", &self.id]);
        run_with_input(&mut command, Some(text)).map(drop)
    }

    fn text(&self, range: &[&str]) -> Result<String> {
        self.check()?;
        let text = run(self
            .client()
            .args(["capture-pane", "-p", "-J", "-t", &self.id])
            .args(range))?;
        Ok(text
            .trim_end()
            .lines()
            .flat_map(|line| [line.trim_end(), "\n"])
            .collect())
    }

    pub(crate) fn show(&self, field: &str) -> Option<String> {
        self.expand(&format!("#{{{field}}}"))
    }

    fn expand(&self, format: &str) -> Option<String> {
        let format = format!("#{{pane_id}} {format}");
        let shown = run(self
            .client()
            .args(["display-message", "-p", "-t", &self.id, &format]));
        Some(
            shown
                .ok()?
                .strip_prefix(&self.id)?
                .strip_prefix(' ')?
                .to_owned(),
        )
    }

    fn check(&self) -> Result<()> {
        if self.is_ours() {
            Ok(())
        } else {
            Err(Error::PaneGone(self.id.clone()))
        }
    }

    fn client(&self) -> Command {
        client(Some(&self.socket))
    }
}
