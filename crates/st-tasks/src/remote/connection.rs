//! Running `st` on another machine, and telling why that failed.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::debug;

use super::timed_reader::TimedReader;
use super::transport::{Transport, transport_to};
use super::wire::{
    MachineInfo, OTHER_PROTOCOL, PROTOCOL, Request, Response, read_line, write_line,
};
use crate::model::{Error, IoContext, Machine, Remote, Result, command_line, cut};
use crate::services::{MACHINE_COMMAND, Services};
use crate::sys::FileLock;

/// Adds the usual places of `st`, which the `PATH` of a non-interactive shell often lacks.
const EXTEND_PATH: &str = r#"PATH=$PATH:$HOME/.cargo/bin:$HOME/.local/bin; "#;

const RUN: &str = r#"exec "$0" "$@""#;

/// For this long after a failure, whatever can do without the machine does not try it.
const DOWN_FOR: Duration = Duration::from_secs(30);

/// For a request that goes through all files and sends no heartbeat, where the transport would wait for ever.
const LONGEST_REQUEST: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Debug)]
pub(super) struct Connection {
    pub machine: Machine,
    pub transport: Arc<dyn Transport>,
}

impl Connection {
    /// Prefers the machine's current entry in the config to the stored one, so that the user can
    /// change its address during a run.
    pub(super) fn to(services: &Services, remote: &Remote) -> Result<Self> {
        let now = services
            .user_settings()?
            .machines
            .entry(&remote.machine.name);
        let machine = remote.machine.updated(now);
        Ok(Self {
            transport: transport_to(services, &machine, remote.pod())?,
            machine,
        })
    }

    /// For what is about no worker.
    pub(super) fn to_machine(services: &Services, machine: &Machine) -> Result<Self> {
        Self::to(services, &Remote::new(machine.clone()))
    }

    pub(super) fn file(&self, ending: &str) -> PathBuf {
        self.transport.file().with_extension(ending)
    }

    /// The line for the other machine's shell.
    fn line(&self, first: &str, args: &[&str]) -> String {
        let script = format!("{EXTEND_PATH}{first}{RUN}");
        let start = [
            "sh",
            "-c",
            &script,
            self.transport.program(),
            MACHINE_COMMAND,
            PROTOCOL,
        ];
        command_line(&Vec::from_iter(
            start.iter().chain(args).map(|&arg| arg.to_owned()),
        ))
    }

    fn start(&self, line: &str, terminal: bool, stdio: fn() -> Stdio) -> Result<RemoteCall> {
        let errors = tempfile::tempfile().doing("create a temporary file")?;
        let (name, mut command) = (
            self.transport.name(),
            self.transport.command(line, terminal)?,
        );
        debug!("{name} {} {line}", self.transport.address());
        command.env_remove(st_agents::LAUNCH_MARK);
        command.stdin(stdio()).stdout(stdio());
        command.stderr(errors.try_clone().doing("share a temporary file")?);
        let mut child = command.spawn().doing(&format!("run {name}"))?;
        Ok(RemoteCall {
            connection: self.clone(),
            input: child.stdin.take(),
            output: child
                .stdout
                .take()
                .map(|it| BufReader::new(TimedReader::new(it))),
            child: Arc::new(Mutex::new(child)),
            errors,
        })
    }

    /// Of several callers that find no connection, one makes it.
    fn connect(&self) -> Result<()> {
        let lock = self.file("lock");
        if self.transport.is_connected() {
            return Ok(());
        }
        let Some(_lock) = FileLock::try_take(&lock)? else {
            return FileLock::take(&lock).map(drop);
        };
        self.start("true", false, Stdio::null)?.succeed()
    }

    fn open(&self, first: &str, remote_home: &str, request: &Request) -> Result<RemoteCall> {
        self.connect()?;
        let mut call = self.start(
            &self.line(first, &["ask", remote_home]),
            false,
            Stdio::piped,
        )?;
        self.transport.install()?;
        if let Some(output) = &mut call.output {
            output.get_mut().limit =
                self.transport
                    .silence_limit()
                    .and_then(|limit| match request {
                        Request::Ask { .. } => None,
                        Request::Prepare(_) | Request::Collect { .. } | Request::Remove => {
                            Some(LONGEST_REQUEST)
                        }
                        _ => Some(limit),
                    });
        }
        call.send(request);
        Ok(call)
    }

    pub(super) fn call(&self, remote_home: &str, request: &Request) -> Result<RemoteCall> {
        self.open("", remote_home, request)
    }

    /// For a request that has one response.
    pub(super) fn ask<T: DeserializeOwned>(
        &self,
        remote_home: &str,
        request: &Request,
    ) -> Result<T> {
        self.call(remote_home, request)?
            .answer(RemoteCall::unexpected)
    }

    /// As [`Self::ask`], where it is not yet known that the program there is `st`. It also gives
    /// that program's version.
    pub(super) fn ask_first<T: DeserializeOwned>(&self, request: &Request) -> Result<(String, T)> {
        let mut call = self.open(r#""$0" --version </dev/null && "#, "none", request)?;
        let mut line = Vec::new();
        let _ = call.reader().take(1000).read_until(b'\n', &mut line);
        match String::from_utf8_lossy(&line).trim() {
            _ if line.is_empty() => Err(call.ending()),
            // Any release will do that speaks the protocol, and one that does not says so next.
            line if line.starts_with("st ") => call
                .answer(RemoteCall::unexpected)
                .map(|answer| (line[3..].to_owned(), answer)),
            line => Err(self.not_st(line)),
        }
    }

    /// Runs a command there in the caller's terminal.
    pub(super) fn in_terminal(&self, args: &[&str]) -> Result<()> {
        self.start(&self.line("", args), true, Stdio::inherit)?
            .succeed()
    }

    /// Runs a push or a fetch, which is given the command that reaches the repository's mirror there, or that of
    /// one of its submodules.
    pub(super) fn git(
        &self,
        repository: &str,
        submodule: Option<&Path>,
        run: impl Fn(&[OsString]) -> st_worktree::Result<()>,
    ) -> Result<()> {
        let submodule = submodule
            .map(Path::to_string_lossy)
            .filter(|it| !it.is_empty());
        let args = Vec::from_iter(["git", repository].into_iter().chain(submodule.as_deref()));
        let command = self.transport.command(&self.line("", &args), false)?;
        let dir = command.get_current_dir().unwrap_or(".".as_ref());
        let mut via = Vec::from(["sh", "-c", r#"cd "$0" && exec "$@""#].map(OsString::from));
        via.extend([dir.into(), "env".into()]);
        let variables = command
            .get_envs()
            .filter_map(|(name, value)| Some([name, value?].join("=".as_ref())));
        via.extend(variables.chain([command.get_program().into()]));
        via.extend(command.get_args().map(OsString::from));
        // Git's exit status does not tell a lost connection from a refusal.
        run(&via).or_else(|_| {
            self.require_contact()?;
            run(&via).or_else(|error| self.require_contact().and(Err(error.into())))
        })
    }

    fn require_contact(&self) -> Result<()> {
        self.ask::<MachineInfo>("none", &Request::Greet(Vec::new()))
            .map(drop)
    }

    /// Whether it could not be reached a moment ago.
    pub(super) fn was_down(&self) -> bool {
        let since = self.file("down").metadata().and_then(|it| it.modified());
        since.is_ok_and(|since| since.elapsed().is_ok_and(|it| it < DOWN_FOR))
    }

    /// Remembers for [`Self::was_down`] if this error says that it cannot be reached.
    pub(super) fn note(&self, error: &Error) {
        if let Error::Unreachable { why, .. } = error {
            let _ = fs::write(self.file("down"), why);
        }
    }

    fn unfit(&self, why: &str) -> Error {
        Error::Unfit {
            machine: self.machine.name.clone(),
            why: why.to_owned(),
        }
    }

    fn other_protocol(&self, theirs: &str) -> Error {
        self.unfit(&format!(
            "its st speaks {theirs}, and this one protocol {PROTOCOL}; install one version on both"
        ))
    }

    fn not_st(&self, line: &str) -> Error {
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

/// Ends a [`RemoteCall`] that another thread is in, when dropped.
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

/// One command on the other machine. Dropping it hangs up.
pub(super) struct RemoteCall {
    connection: Connection,
    child: Arc<Mutex<Child>>,
    pub input: Option<ChildStdin>,
    output: Option<BufReader<TimedReader>>,
    errors: File,
}

impl Drop for RemoteCall {
    fn drop(&mut self) {
        drop(self.hang_up());
    }
}

impl RemoteCall {
    pub(super) fn hang_up(&self) -> HangUp {
        HangUp(self.child.clone())
    }

    /// If this does not arrive, the next read says why.
    pub(super) fn send(&mut self, message: &impl Serialize) {
        if let Some(input) = &mut self.input {
            let _ = write_line(input, message);
        }
    }

    pub(super) fn reader(&mut self) -> Box<dyn BufRead + '_> {
        match &mut self.output {
            Some(output) => Box::new(output),
            None => Box::new(io::empty()),
        }
    }

    /// Passes each response to `on_response`, up to the answer.
    pub(super) fn answer<T: DeserializeOwned>(
        mut self,
        mut on_response: impl FnMut(&mut Self, Response) -> Result<()>,
    ) -> Result<T> {
        let _ = fs::remove_file(self.connection.file("down"));
        loop {
            let response = read_line(&mut self.reader());
            match response {
                Ok(Some(Response::Done(value))) => {
                    return serde_json::from_value(value)
                        .map_err(|why| self.connection.failed(why));
                }
                Ok(Some(Response::Protocol(theirs))) => {
                    return Err(self
                        .connection
                        .other_protocol(&format!("protocol {theirs}")));
                }
                Ok(Some(Response::Failed(why))) => return Err(self.connection.failed(why)),
                Ok(Some(Response::Ending)) => return Err(self.connection.transport.why_ending()),
                Ok(Some(response)) => on_response(&mut self, response)?,
                Err(line) if line.kind() == io::ErrorKind::InvalidData => {
                    return Err(self.connection.not_st(&line.to_string()));
                }
                Ok(None) | Err(_) => return Err(self.ending()),
            }
        }
    }

    pub(super) fn unexpected(&mut self, response: Response) -> Result<()> {
        Err(self
            .connection
            .failed(format!("st said {response:?} out of turn")))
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
        let is_silent = self
            .output
            .as_ref()
            .is_some_and(|it| it.get_ref().has_timed_out);
        if is_silent {
            drop(self.hang_up());
        }
        let (code, mut said) = (self.wait().and_then(|status| status.code()), Vec::new());
        let _ = self
            .errors
            .rewind()
            .and_then(|()| self.errors.read_to_end(&mut said));
        let said = String::from_utf8_lossy(&said);
        let lines = Vec::from_iter(said.lines().map(str::trim).filter(|line| !line.is_empty()));
        let said = cut(&lines[lines.len().saturating_sub(2)..].join(" "), 500);
        let (st, transport) = (&self.connection.machine.st, &self.connection.transport);
        // One that was killed on this side says nothing about the machine.
        if (code.is_some() || is_silent)
            && let Some(error) = transport.own_failure(code, &said)
        {
            self.connection.note(&error);
            return error;
        }
        match code {
            None => Error::Unreachable {
                machine: self.connection.machine.name.clone(),
                why: format!("{} was ended", transport.name()),
            },
            Some(126 | 127) => self.connection.unfit(&format!(
                "`{st}` is not installed there; install it, or set `st = \"PATH\"` in [machines.{}]",
                self.connection.machine.name
            )),
            Some(code) if code == i32::from(OTHER_PROTOCOL) => self.connection.other_protocol("another protocol"),
            Some(code) => self.connection.failed(format!("`{st}` ended with exit status {code}: {said}")),
        }
    }
}
