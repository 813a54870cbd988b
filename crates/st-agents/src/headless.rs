//! The headless host: the agent is a child of this process, and its output comes through pipes.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::Pid;

use crate::adapter::{Invocation, Mode, Progress, Reader};
use crate::error::Context;
use crate::folder::{DESERTED, Folder};
use crate::lines::{Lines, Tail, clip, ending, last_lines};
use crate::log::Log;
use crate::status::{MAX_SAID, Pacer, Phase, Reporter, Status};
use crate::{Exit, Launch, Result, Running, os, processes};

const CHUNK: usize = 64 * 1024;
/// Enough to empty the largest pipe, yet an end if a spared process keeps writing to it.
const LAST_CHUNKS: usize = 32;

pub(crate) fn start(
    launch: &Launch,
    invocation: Invocation,
    folder: Folder,
    reporter: Reporter,
) -> Result<Running> {
    let output = Output {
        reader: launch
            .agent
            .adapter()
            .map(|adapter| adapter.reader(Mode::Headless)),
        progress: Progress::new(Log::open(&launch.log)?, invocation.earlier_usage),
        lines: Lines::default(),
        stdout: Tail::new(MAX_SAID),
        plain: Tail::new(MAX_SAID),
    };
    let command = invocation.command(Stdio::null())?;
    let child = spawn(command, folder.clone()).context("start", &invocation.program)?;
    Running::new(folder.clone(), None, reporter, |reporter| {
        pump(child, output, reporter)
    })
    .inspect_err(|_| drop(processes::end(&folder, None)))
}

struct Child {
    /// Its stdout and stderr, each until it ends.
    pipes: [Option<File>; 2],
    /// Closes once the agent has exited and what it left running has been ended.
    ended: PipeReader,
    parent: JoinHandle<io::Result<ExitStatus>>,
}

/// Spawns from a thread that lives as long as the child, which is tied to that thread.
fn spawn(mut command: Command, folder: Folder) -> io::Result<Child> {
    let (stdout, stdout_end) = io::pipe()?;
    let (stderr, stderr_end) = io::pipe()?;
    let (ended, not_ended) = io::pipe()?;
    os::leave_session(command.stdout(stdout_end).stderr(stderr_end));
    os::tie(&mut command);
    let (tell_spawned, spawned) = mpsc::channel();
    let parent = thread::Builder::new().spawn(move || {
        let _not_ended = not_ended;
        let mut child = command.spawn()?;
        drop(command);
        let _ = tell_spawned.send(());
        let status = child.wait();
        // The search reads every process of the machine, which takes longer than many a task.
        if !folder.file(DESERTED).exists() {
            // A process that even KILL does not end must not keep the exit from being told.
            let _ = processes::end(&folder, Some(Pid::from_raw(child.id().cast_signed())));
        }
        status
    })?;
    if spawned.recv().is_err() {
        return Err(join(parent)
            .err()
            .unwrap_or_else(|| io::ErrorKind::Other.into()));
    }
    let pipes = [stdout, stderr].map(|pipe| Some(File::from(OwnedFd::from(pipe))));
    Ok(Child {
        pipes,
        ended,
        parent,
    })
}

fn join(parent: JoinHandle<io::Result<ExitStatus>>) -> io::Result<ExitStatus> {
    parent
        .join()
        .unwrap_or_else(|_| Err(io::Error::other("its thread panicked")))
}

impl Child {
    /// Waits until stdout, stderr or `ended` can be read, and says which.
    fn ready(&self, timeout: Option<Duration>) -> [bool; 3] {
        let [stdout, stderr] = self
            .pipes
            .each_ref()
            .map(|pipe| pipe.as_ref().map(File::as_fd));
        let all = [stdout, stderr, Some(self.ended.as_fd())];
        let mut open: Vec<_> = all
            .iter()
            .flatten()
            .map(|&fd| PollFd::new(fd, PollFlags::POLLIN))
            .collect();
        let timeout = timeout.and_then(|time| PollTimeout::try_from(time).ok());
        // After a signal nothing is marked ready, and the caller asks again.
        let _ = poll(&mut open, timeout.unwrap_or(PollTimeout::NONE));
        let mut answers = open.iter().map(|fd| fd.any().unwrap_or(true));
        all.map(|fd| fd.is_some() && answers.next() == Some(true))
    }
}

fn pump(mut child: Child, mut output: Output, mut reporter: Reporter) {
    let mut pacer = Pacer::default();
    let mut buffer = vec![0; CHUNK];
    let mut last_chunks = LAST_CHUNKS;
    output.progress.status.work();
    while last_chunks > 0 {
        if pacer.admit(&output.progress.status) {
            reporter.report(&output.progress.status);
        }
        let [stdout, stderr, ended] = child.ready(pacer.due_in(&output.progress.status));
        for (index, ready) in [stdout, stderr].into_iter().enumerate() {
            let Some(pipe) = child.pipes[index].as_mut().filter(|_| ready) else {
                continue;
            };
            match pipe.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => child.pipes[index] = None,
                Ok(count) if index == 0 => output.on_stdout(&buffer[..count]),
                Ok(count) => output.on_plain(&buffer[..count]),
            }
        }
        if ended {
            last_chunks = if stdout || stderr { last_chunks - 1 } else { 0 };
        }
    }
    reporter.report(&output.finish(join(child.parent)));
}

/// Makes a log and a status of what the agent prints.
struct Output {
    /// Set if stdout is a stream of JSON events.
    reader: Option<Box<dyn Reader>>,
    progress: Progress,
    lines: Lines,
    stdout: Tail,
    /// The end of all that was not an event, to explain a failure.
    plain: Tail,
}

impl Output {
    fn on_stdout(&mut self, chunk: &[u8]) {
        let Some(reader) = &mut self.reader else {
            self.stdout.push(chunk);
            return self.on_plain(chunk);
        };
        self.lines
            .push(chunk, |line| match serde_json::from_slice(line) {
                Ok(event) => reader.read(&event, &mut self.progress),
                Err(_) if line.starts_with(b"{") => {}
                Err(_) => {
                    self.plain.push(line);
                    self.progress
                        .log
                        .line(&clip(&String::from_utf8_lossy(line), MAX_SAID));
                }
            });
    }

    fn on_plain(&mut self, chunk: &[u8]) {
        self.plain.push(chunk);
        self.progress.log.write(chunk);
    }

    /// Completes the log, and gives the last status.
    fn finish(mut self, ended: io::Result<ExitStatus>) -> Status {
        if self.reader.is_some() {
            self.on_stdout(b"\n");
        }
        let Progress {
            mut status, error, ..
        } = self.progress;
        status.say(&last_lines(&self.stdout.text(), 1));
        status.phase = Phase::Exited(match ended {
            Ok(code) => Exit::judge(code, error.as_deref(), &ending(&self.plain.text())),
            Err(error) => Exit::Failed(format!("cannot wait for the agent: {error}")),
        });
        status
    }
}
