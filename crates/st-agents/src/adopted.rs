//! A tmux pane that somebody else opened. It is read and typed into, and never closed or signalled.

use std::path::{Path, PathBuf};

use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::error::Context;
use crate::folder::{Folder, STATUS};
use crate::status::Status;
use crate::window::{self, Window};
use crate::{Agent, Error, Pane, Result, Tmux, os};

/// A program that was found running in a pane.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Adopted {
    /// The pane.
    pub pane: Pane,
    /// Its working folder.
    pub dir: PathBuf,
    /// The coding agent in it, if it is one that this crate knows.
    pub agent: Option<Agent>,
    /// What [`Adopted::key_of_caller`] gives inside the pane.
    pub key: String,
    first_process: i32,
}

impl Adopted {
    /// Looks at the pane `id`, such as `%15`, on the caller's server or else the user's default one.
    pub fn find(id: &str) -> Result<Self> {
        let tmux = Tmux::current().map_or_else(Tmux::detached, Ok)?;
        let pane = tmux.pane(id)?;
        let show = |field| {
            pane.show(field)
                .ok_or_else(|| Error::PaneGone(id.to_owned()))
        };
        let mut found = Self {
            dir: show("pane_current_path")?.into(),
            agent: None,
            key: key(&show("pid")?, id, pane.socket()),
            first_process: show("pane_pid")?.parse().unwrap_or_default(),
            pane,
        };
        found.agent = found.agent_now()?.map(|(agent, _)| agent);
        Ok(found)
    }

    /// A key for the pane that this process runs in, usable as a file name. It changes when the
    /// tmux server restarts.
    pub fn key_of_caller() -> Option<String> {
        let (server, pane) = (
            std::env::var("TMUX").ok()?,
            std::env::var("TMUX_PANE").ok()?,
        );
        let mut fields = server.rsplitn(3, ',').skip(1);
        Some(key(fields.next()?, &pane, Path::new(fields.next()?)))
    }

    /// As [`Running::send`](crate::Running::send). A message that cannot be pasted is written to a
    /// file in `dir`. Nothing is typed unless the agent is still running.
    pub fn send(&self, text: &str, dir: &Path) -> Result<()> {
        let (agent, _) = self.agent_now()?.ok_or(Error::CannotSend)?;
        let (folder, mut status) = (Folder::create(dir)?, Status::default());
        status.work();
        folder.save(STATUS, &status)?;
        let pane = self.pane.clone();
        window::send(&folder, &Window { pane, agent }, text)
    }

    /// Blocks until the agent has exited, or if there is none, the pane's program.
    pub fn wait_for_exit(&self) -> Result<()> {
        let process = match (self.agent_now()?, &self.agent) {
            (Some((_, process)), _) => process,
            (None, None) if self.pane.is_alive() => Pid::from_raw(self.first_process),
            (None, _) => return Ok(()),
        };
        os::wait_for_exit(process).context("watch", self.pane.id())
    }

    /// The topmost coding agent in the pane.
    fn agent_now(&self) -> Result<Option<(Agent, Pid)>> {
        let all = os::processes(b"=").context("list the processes of", self.pane.id())?;
        let first = all
            .iter()
            .filter(|it| it.pid.as_raw() == self.first_process);
        let mut level = Vec::from_iter(first.filter(|_| self.pane.is_ours()));
        while !level.is_empty() {
            for process in &level {
                // Launchers call the real program `claude.exe` or `.opencode`.
                let name = process
                    .name
                    .split('.')
                    .find(|part| Agent::CODING.contains(part));
                if let Some(agent) = name.and_then(Agent::builtin) {
                    return Ok(Some((agent, process.pid)));
                }
            }
            let is_child = |it: &&os::Process| level.iter().any(|above| above.pid == it.parent);
            level = all.iter().filter(is_child).collect();
        }
        Ok(None)
    }
}

fn key(server: &str, pane: &str, socket: &Path) -> String {
    use std::os::unix::fs::MetadataExt;
    // The socket is recreated at each start, so its time tells apart two servers with the same pid.
    let made = socket.metadata().map_or(0, |socket| socket.mtime());
    format!("{server}-{made}-{pane}").replace('/', "")
}
