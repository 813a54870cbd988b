//! Runs commands on this machine, within bounds of time and memory.

mod excerpt;
mod os;
mod shell;

use std::io::{self, Read};
use std::time::Instant;

use async_trait::async_trait;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::{Command, Ending, Finished, Runner, TestReader, trace};
use excerpt::Excerpt;
use shell::Shell;

/// Set under a git hook, where they would tie a command's git to the repository of that hook.
pub(crate) const GIT_VARIABLES: &str = "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_PREFIX \
                                        GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES";

/// The most that a pipe holds under Linux's default limits.
const PIPE_CAPACITY: u64 = 1 << 20;

/// Runs commands with `/bin/sh` on this machine, in this process's environment. Variables such as
/// `GIT_DIR` are not inherited, so that git finds the repository of the command's own folder.
///
/// It keeps the first and last 8 KiB of the output, with a line such as
/// `[1024 bytes left out]` between them, so its memory stays flat.
///
/// When the shell exits, at the time limit, and when the future is dropped, every process
/// that the command started is killed. On Linux that includes those that left its process
/// group or session, forked twice or cleared their environment. Other systems kill the
/// process group. What a command asks an already running server to start is not its own.
#[derive(Clone, Debug, Default)]
pub struct LocalRunner {
    mark: Option<String>,
}

impl LocalRunner {
    /// A runner with no mark.
    pub fn new() -> Self {
        Self::default()
    }

    /// A runner whose commands carry `mark` in their environment, for [`sweep`](Self::sweep).
    ///
    /// Any text will do that nothing else on the machine uses, such as the path of a lock file.
    pub fn marked(mark: &str) -> Self {
        Self {
            mark: Some(mark_variable(mark)),
        }
    }

    /// Kills what is left of the commands that were run with this mark, and returns how many
    /// processes that was. Call it before taking over from a process that died in mid-gate.
    ///
    /// It spares the calling process and its ancestors. It finds processes only on Linux.
    pub fn sweep(mark: &str) -> usize {
        os::kill_marked(&mark_variable(mark))
    }
}

/// The mark is the variable's name and not its value, so that a gate which runs gates of its own adds
/// its mark and does not overwrite this one.
fn mark_variable(mark: &str) -> String {
    let hex: String = mark.bytes().map(|byte| format!("{byte:02X}")).collect();
    format!("ST_GATE_MARK_{hex}")
}

#[async_trait]
impl Runner for LocalRunner {
    async fn run(&self, command: &Command) -> io::Result<Finished> {
        trace::command_starts(command);
        let result = self.run_shell(command).await;
        trace::command_ended(&result);
        result
    }
}

impl LocalRunner {
    async fn run_shell(&self, command: &Command) -> io::Result<Finished> {
        let (reader, writer) = io::pipe()?;
        let mut reader = pipe::Receiver::from_owned_fd(reader.into())?;
        let start = Instant::now();
        let mut shell = Shell::start(command, self.mark.as_deref(), writer)?;

        let (mut excerpt, mut tests) = (Excerpt::default(), TestReader::new());
        let mut buffer = vec![0; 64 * 1024];
        let mut open = true;
        let timed_out = {
            let mut exited = std::pin::pin!(shell.exited());
            let mut limit = std::pin::pin!(tokio::time::sleep(command.time_limit));
            loop {
                tokio::select! {
                    biased;
                    result = &mut exited => break result.map(|()| false)?,
                    () = &mut limit => break true,
                    count = reader.read(&mut buffer), if open => match count? {
                        0 => open = false,
                        count => {
                            excerpt.push(&buffer[..count]);
                            tests.push(&buffer[..count]);
                        }
                    },
                }
            }
        };
        let duration = start.elapsed();
        shell.kill_tree();
        let ending = if timed_out {
            Ending::TimedOut
        } else {
            shell.ending().await?
        };

        // Takes what the pipe holds without waiting for its end, since a process that is not
        // ours to kill may have it open. The error that says so comes after the bytes.
        let mut rest = Vec::new();
        let reader = io::PipeReader::from(reader.into_nonblocking_fd()?);
        let _ = reader.take(PIPE_CAPACITY).read_to_end(&mut rest);
        excerpt.push(&rest);
        tests.push(&rest);
        Ok(Finished {
            ending,
            duration,
            output: excerpt.into_text(),
            tests: tests.finish(),
        })
    }
}
