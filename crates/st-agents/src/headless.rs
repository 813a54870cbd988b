//! The headless host: the agent is a child of this process, and its output comes through pipes.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::Pid;

use crate::adapter::{Invocation, Mode, Progress, Reader};
use crate::error::Context;
use crate::folder::{ALL_ENDED, Folder};
use crate::lines::{Lines, Tail, clip, ending, last_lines};
use crate::silence::Silence;
use crate::status::{MAX_SAID, Phase, Reporter, Status, Throttle};
use crate::{Agent, Exit, Launch, Result, Running, os, processes};

const CHUNK: usize = 64 * 1024;
/// How many more reads follow the agent's exit: enough to empty the largest pipe, but limited,
/// since a surviving process may keep writing to it.
const LAST_CHUNKS: usize = 32;

/// An agent that has answered is ended once the commands that it left running have been idle for this long.
const LINGER: Duration = Duration::from_secs(4);

/// A CLI may write its own files a little after it has printed the event.
const FILE_LAG: Duration = Duration::from_millis(250);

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
        agent: launch.agent.clone(),
        progress: Progress::of_launch(&launch.log, &invocation)?,
        lines: Lines::default(),
        stdout: Tail::new(MAX_SAID),
        plain: Tail::new(MAX_SAID),
    };
    let command = invocation.command(Stdio::null())?;
    let child = spawn(command, folder.clone()).context("start", &invocation.program)?;
    let silence = |limit| Silence::new(limit, &launch.agent, &folder, child.pid);
    let timers = Timers {
        stall: launch.stall.map(silence),
        linger: silence(LINGER),
        look_again: None,
    };
    Running::new(folder.clone(), None, reporter, |reporter| {
        read_output(child, output, timers, reporter)
    })
    .inspect_err(|_| drop(processes::end(&folder, None)))
}

struct Child {
    pid: Pid,
    folder: Folder,
    /// Its stdout and stderr, each until it ends.
    pipes: [Option<File>; 2],
    /// Closes once the agent has exited and what it left running has been ended.
    ended: PipeReader,
    parent: JoinHandle<io::Result<ExitStatus>>,
}

/// Spawns from a thread that lives as long as the child, because the child is sent TERM when that
/// thread ends.
fn spawn(mut command: Command, folder: Folder) -> io::Result<Child> {
    let (stdout, stdout_end) = io::pipe()?;
    let (stderr, stderr_end) = io::pipe()?;
    let (ended, not_ended) = io::pipe()?;
    os::set_own_session(command.stdout(stdout_end).stderr(stderr_end));
    os::kill_with_parent(&mut command);
    let (send_spawned, spawned) = mpsc::channel();
    let own_folder = folder.clone();
    let parent = thread::Builder::new().spawn(move || {
        let _not_ended = not_ended;
        let mut child = command.spawn()?;
        drop(command);
        let pid = Pid::from_raw(child.id().cast_signed());
        processes::record_leader(&folder, pid);
        let _ = send_spawned.send(pid);
        let status = child.wait();
        // Searching for leftovers reads every process on the machine, which is slow.
        if !folder.file(ALL_ENDED).exists() {
            // The exit is reported even if a process survives KILL.
            let _ = processes::end(&folder, Some(pid));
        }
        status
    })?;
    let Ok(pid) = spawned.recv() else {
        return Err(join(parent)
            .err()
            .unwrap_or_else(|| io::ErrorKind::Other.into()));
    };
    let pipes = [stdout, stderr].map(|pipe| Some(File::from(OwnedFd::from(pipe))));
    Ok(Child {
        pid,
        folder: own_folder,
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
        let timeout = timeout.map(|time| {
            // Rounded up, or the last millisecond would be spent in a loop.
            PollTimeout::try_from(time + Duration::from_millis(1)).unwrap_or(PollTimeout::MAX)
        });
        // After a signal nothing is marked ready, and the caller asks again.
        let _ = poll(&mut open, timeout.unwrap_or(PollTimeout::NONE));
        let mut answers = open.iter().map(|fd| fd.any().unwrap_or(true));
        all.map(|fd| fd.is_some() && answers.next() == Some(true))
    }
}

/// What is to be done if the agent prints nothing.
struct Timers {
    stall: Option<Silence>,
    linger: Silence,
    look_again: Option<Instant>,
}

impl Timers {
    fn note_output(&mut self, output: &mut Output) {
        self.stall.iter_mut().for_each(Silence::reset);
        self.linger.reset();
        self.look_again = output.reader.as_ref().map(|_| Instant::now() + FILE_LAG);
        output.progress.end_stall();
        output.catch_up();
    }

    /// Does what is due, and says how long it is until the next.
    fn run(&mut self, child: &Child, output: &mut Output) -> Option<Duration> {
        if self
            .look_again
            .take_if(|at| *at <= Instant::now())
            .is_some()
        {
            output.catch_up();
        }
        let progress = &mut output.progress;
        let next = if progress.lingers {
            if self.linger.has_lasted() {
                progress
                    .log
                    .line("[it has answered; ending what it left running]");
                (progress.lingers, progress.has_answered) = (false, true);
                let _ = processes::end(&child.folder, Some(child.pid));
            }
            Some(self.linger.due_in())
        } else {
            let stall = self
                .stall
                .as_mut()
                .filter(|_| progress.status.interruption.is_none());
            stall.map(|stall| {
                if stall.has_lasted() {
                    progress.stall(stall.limit);
                }
                stall.due_in()
            })
        };
        let look_again = self
            .look_again
            .map(|at| at.saturating_duration_since(Instant::now()));
        next.into_iter().chain(look_again).min()
    }
}

fn read_output(mut child: Child, mut output: Output, mut timers: Timers, mut reporter: Reporter) {
    let mut throttle = Throttle::default();
    let mut buffer = vec![0; CHUNK];
    let mut last_chunks = LAST_CHUNKS;
    output.progress.status.work();
    while last_chunks > 0 {
        let timer = timers.run(&child, &mut output);
        if throttle.admit(&output.progress.status) {
            reporter.report(&output.progress.status);
        }
        let [stdout, stderr, ended] = child.ready(
            timer
                .into_iter()
                .chain(throttle.due_in(&output.progress.status))
                .min(),
        );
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
        if stdout || stderr {
            timers.note_output(&mut output);
        }
        if ended {
            last_chunks = if stdout || stderr { last_chunks - 1 } else { 0 };
        }
    }
    reporter.report(&output.finish(join(child.parent)));
}

/// Makes a log and a status of what the agent prints.
struct Output {
    agent: Agent,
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

    fn catch_up(&mut self) {
        if let Some(reader) = &mut self.reader {
            reader.catch_up(&mut self.progress);
        }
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
        self.catch_up();
        let exit = match ended {
            Ok(code) => self
                .progress
                .exit(&self.agent, code, &ending(&self.plain.text())),
            Err(error) => Exit::Failed(format!("cannot wait for the agent: {error}")),
        };
        let mut status = self.progress.status;
        status.say(&last_lines(&self.stdout.text(), 1));
        status.phase = Phase::Exited(exit);
        status
    }
}
