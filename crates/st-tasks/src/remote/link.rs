//! The one place that starts `ssh`. All commands to a machine share a connection, which outlasts them.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::wire::{self, Request, VERSION, Word};
use super::{Machine, digest};
use crate::MACHINE_COMMAND;
use crate::config::Config;
use crate::error::{Doing, Error, Result};
use crate::home::make_private;
use crate::lease::Lease;
use crate::project::Project;
use crate::text::{cut, pasted};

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

/// A shell that is not interactive often lacks these.
const FIND: &str = r#"PATH=$PATH:$HOME/.cargo/bin:$HOME/.local/bin; "#;
const RUN: &str = r#"exec "$0" "$@""#;

/// For this long after a failure, whatever can do without the machine does not try it.
const DOWN_FOR: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub(super) struct Link {
    pub machine: Machine,
    /// `ssh` runs in this folder, since a socket's whole path may be no longer than about 100 bytes.
    dir: PathBuf,
    socket: String,
}

impl Project {
    /// The config's entry counts as it is now, so that a machine's new address can be put in.
    pub(super) fn link(&self, machine: &Machine) -> Result<Link> {
        let now = Config::user(&self.environment.config_file)?
            .fleet
            .entry(&machine.name);
        let (machine, dir) = (
            now.unwrap_or_else(|| machine.clone()),
            self.home.connections(),
        );
        make_private(&dir)?;
        let socket = digest((&machine.destination, &machine.ssh_args));
        Ok(Link {
            machine,
            dir,
            socket,
        })
    }
}

impl Link {
    pub(super) fn file(&self, ending: &str) -> PathBuf {
        self.dir.join(&self.socket).with_extension(ending)
    }

    /// The first value of an option counts, so the user's come first.
    fn ssh(&self, terminal: &str, remote: String) -> Vec<String> {
        let socket = format!("ControlPath=./{}", self.socket);
        let options = OPTIONS
            .iter()
            .copied()
            .chain([&*socket])
            .map(|it| format!("-o{it}"));
        let end = [
            terminal.into(),
            "--".into(),
            self.machine.destination.clone(),
            remote,
        ];
        self.machine
            .ssh_args
            .iter()
            .cloned()
            .chain(options)
            .chain(end)
            .collect()
    }

    /// The line for the other machine's shell.
    fn line(&self, first: &str, args: &[&str]) -> String {
        let script = format!("{FIND}{first}{RUN}");
        let start = [
            "sh",
            "-c",
            &script,
            &self.machine.st,
            MACHINE_COMMAND,
            VERSION,
        ];
        pasted(&Vec::from_iter(
            start.iter().chain(args).map(|&word| word.to_owned()),
        ))
    }

    fn start(&self, args: Vec<String>, stdio: fn() -> Stdio) -> Result<Talk> {
        let errors = tempfile::tempfile().doing("create a temporary file")?;
        let mut command = Command::new("ssh");
        command
            .args(args)
            .current_dir(&self.dir)
            .env_remove(st_agents::LAUNCH_MARK);
        command.stdin(stdio()).stdout(stdio());
        command.stderr(errors.try_clone().doing("share a temporary file")?);
        let mut child = command.spawn().doing("run ssh")?;
        Ok(Talk {
            link: self.clone(),
            input: child.stdin.take(),
            output: child.stdout.take().map(BufReader::new),
            child: Arc::new(Mutex::new(child)),
            errors,
        })
    }

    /// Of several callers that find no connection, one makes it.
    fn connect(&self) -> Result<()> {
        let (socket, lock) = (self.file(""), self.file("lock"));
        if socket.exists() {
            return Ok(());
        }
        let Some(_turn) = Lease::try_take(&lock)? else {
            return Lease::take(&lock).map(drop);
        };
        self.start(self.ssh("-T", "true".into()), Stdio::null)?
            .succeed()
    }

    fn open(&self, first: &str, post: &str, request: &Request) -> Result<Talk> {
        self.connect()?;
        let mut talk = self.start(
            self.ssh("-T", self.line(first, &["ask", post])),
            Stdio::piped,
        )?;
        talk.say(request);
        Ok(talk)
    }

    pub(super) fn talk(&self, post: &str, request: &Request) -> Result<Talk> {
        self.open("", post, request)
    }

    /// For a request that is answered in one word.
    pub(super) fn ask<T: DeserializeOwned>(&self, post: &str, request: &Request) -> Result<T> {
        self.talk(post, request)?.answer(Talk::unexpected)
    }

    /// As [`Self::ask`], where it is not yet known that the program there is this version of `st`.
    pub(super) fn ask_stranger<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        let mut talk = self.open(r#""$0" --version </dev/null && "#, "none", request)?;
        let mut line = Vec::new();
        let _ = talk.reader().take(1000).read_until(b'\n', &mut line);
        match String::from_utf8_lossy(&line).trim() {
            _ if line.is_empty() => Err(talk.ending()),
            line if line == format!("st {VERSION}") => talk.answer(Talk::unexpected),
            line if line.starts_with("st ") => Err(self.unfit(&other_version(line))),
            line => Err(self.chatter(line)),
        }
    }

    /// Runs a command there in the caller's terminal.
    pub(super) fn in_terminal(&self, args: &[&str]) -> Result<()> {
        self.start(self.ssh("-t", self.line("", args)), Stdio::inherit)?
            .succeed()
    }

    /// Runs a push or a fetch, which is given the command that reaches the twin.
    pub(super) fn git(
        &self,
        repository: &str,
        run: impl Fn(&[OsString]) -> st_worktree::Result<()>,
    ) -> Result<()> {
        let enter = [
            "sh".into(),
            "-c".into(),
            r#"cd "$0" && exec ssh "$@""#.into(),
            self.dir.clone().into(),
        ];
        let ssh = self.ssh("-T", self.line("", &["git", repository]));
        let via = Vec::from_iter(enter.into_iter().chain(ssh.into_iter().map(OsString::from)));
        // Git's exit status does not tell a lost connection from a refusal.
        run(&via).or_else(|_| {
            self.require_contact()?;
            run(&via).or_else(|error| self.require_contact().and(Err(error.into())))
        })
    }

    fn require_contact(&self) -> Result<()> {
        self.ask::<wire::Greeting>("none", &Request::Greet(Vec::new()))
            .map(drop)
    }

    /// Whether it could not be reached a moment ago.
    pub(super) fn was_down(&self) -> bool {
        let since = self.file("down").metadata().and_then(|it| it.modified());
        since.is_ok_and(|since| since.elapsed().is_ok_and(|it| it < DOWN_FOR))
    }

    fn unreachable(&self, why: &str) -> Error {
        let _ = fs::write(self.file("down"), why);
        Error::Unreachable {
            machine: self.machine.name.clone(),
            why: why.to_owned(),
        }
    }

    fn unfit(&self, why: &str) -> Error {
        Error::Unfit {
            machine: self.machine.name.clone(),
            why: why.to_owned(),
        }
    }

    fn chatter(&self, line: &str) -> Error {
        let (line, st) = (cut(line, 200), &self.machine.st);
        self.unfit(&format!("it answered {line:?}: either its shell prints that as it starts, or `{st}` is another program there"))
    }

    pub(super) fn failed(&self, why: impl ToString) -> Error {
        Error::OnMachine {
            machine: self.machine.name.clone(),
            why: why.to_string(),
        }
    }
}

pub(super) fn other_version(theirs: &str) -> String {
    format!("it has {theirs}, and this is st {VERSION}; install one version on both")
}

/// The exit code of an `st` that is asked to be another version.
pub(super) const OTHER_VERSION: u8 = 78;

/// One command on the other machine. Dropping it hangs up.
pub(super) struct Talk {
    link: Link,
    child: Arc<Mutex<Child>>,
    pub input: Option<ChildStdin>,
    output: Option<BufReader<ChildStdout>>,
    errors: File,
}

/// Ends a [`Talk`] that another thread is in, when dropped.
pub(super) struct HangUp(Arc<Mutex<Child>>);

impl Drop for HangUp {
    fn drop(&mut self) {
        // If it is locked, its own thread is waiting for an exit that has begun.
        if let Ok(mut child) = self.0.try_lock() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

impl Drop for Talk {
    fn drop(&mut self) {
        drop(self.hang_up());
    }
}

impl Talk {
    pub(super) fn hang_up(&self) -> HangUp {
        HangUp(self.child.clone())
    }

    /// If this does not arrive, the next read says why.
    pub(super) fn say(&mut self, message: &impl Serialize) {
        if let Some(input) = &mut self.input {
            let _ = wire::write(input, message);
        }
    }

    pub(super) fn reader(&mut self) -> Box<dyn BufRead + '_> {
        match &mut self.output {
            Some(output) => Box::new(output),
            None => Box::new(io::empty()),
        }
    }

    /// Passes each word to `hear`, up to the answer.
    pub(super) fn answer<T: DeserializeOwned>(
        mut self,
        mut hear: impl FnMut(&mut Self, Word) -> Result<()>,
    ) -> Result<T> {
        let _ = fs::remove_file(self.link.file("down"));
        loop {
            let word = wire::read(&mut self.reader());
            match word {
                Ok(Some(Word::Done(value))) => {
                    return serde_json::from_value(value).map_err(|why| self.link.failed(why));
                }
                Ok(Some(Word::Failed(why))) => return Err(self.link.failed(why)),
                Ok(Some(word)) => hear(&mut self, word)?,
                Err(line) if line.kind() == io::ErrorKind::InvalidData => {
                    return Err(self.link.chatter(&line.to_string()));
                }
                Ok(None) | Err(_) => return Err(self.ending()),
            }
        }
    }

    pub(super) fn unexpected(&mut self, word: Word) -> Result<()> {
        Err(self.link.failed(format!("st said {word:?} out of turn")))
    }

    fn wait(&mut self) -> Option<ExitStatus> {
        self.input = None;
        self.child
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .wait()
            .ok()
    }

    fn succeed(mut self) -> Result<()> {
        match self.wait() {
            Some(status) if status.success() => Ok(()),
            _ => Err(self.ending()),
        }
    }

    /// Why it ended without an answer.
    fn ending(&mut self) -> Error {
        let (code, mut said) = (self.wait().and_then(|status| status.code()), Vec::new());
        let _ = self
            .errors
            .rewind()
            .and_then(|()| self.errors.read_to_end(&mut said));
        let said = String::from_utf8_lossy(&said);
        let lines = Vec::from_iter(said.lines().map(str::trim).filter(|line| !line.is_empty()));
        let said = cut(&lines[lines.len().saturating_sub(2)..].join(" "), 500);
        let st = &self.link.machine.st;
        match code {
            // It was hung up on, which says nothing about the machine.
            None => Error::Unreachable {
                machine: self.link.machine.name.clone(),
                why: "ssh was ended".to_owned(),
            },
            Some(255) if said.is_empty() => self.link.unreachable("the connection was lost"),
            Some(255) => self.link.unreachable(&said),
            Some(126 | 127) => self.link.unfit(&format!(
                "`{st}` is not installed there; install it, or set `st = \"PATH\"` in [machines.{}]",
                self.link.machine.name
            )),
            Some(code) if code == i32::from(OTHER_VERSION) => {
                self.link.unfit("it has another version of st now; install one version on both")
            }
            Some(code) => self.link.failed(format!("`{st}` ended with exit status {code}: {said}")),
        }
    }
}
