//! The boundary between deciding what a command's result means and running it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Debug;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;

use crate::{TestReader, TestResults};

/// Runs the commands of gates.
#[async_trait]
pub trait Runner: Debug + Send + Sync {
    /// Runs a command with nothing on its stdin. An error means that it could not be run.
    ///
    /// The runner enforces the time limit, and leaves nothing of the command running once the
    /// future has completed or been dropped.
    async fn run(&self, command: &Command) -> io::Result<Finished>;
}

/// A shell command for a [`Runner`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Command {
    /// The text for `sh -c`.
    pub script: String,
    /// The folder in which it starts.
    pub dir: PathBuf,
    /// Variables on top of those it inherits.
    pub env: BTreeMap<OsString, OsString>,
    /// How long it may take.
    pub time_limit: Duration,
}

impl Command {
    /// A command with no variables of its own.
    pub fn new(script: impl Into<String>, dir: impl Into<PathBuf>, time_limit: Duration) -> Self {
        Self {
            script: script.into(),
            dir: dir.into(),
            env: BTreeMap::new(),
            time_limit,
        }
    }
}

/// What came of a [`Command`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finished {
    /// How it ended.
    pub ending: Ending,
    /// How long it ran.
    pub duration: Duration,
    /// Stdout and stderr as they were interleaved, shortened by the runner if long.
    pub output: String,
    /// The tests in the output. A runner that shortens that should read all of it with a [`TestReader`].
    pub tests: Option<TestResults>,
}

impl Finished {
    /// The result of a command, with the tests that `output` tells of.
    pub fn new(ending: Ending, duration: Duration, output: impl Into<String>) -> Self {
        let (output, mut reader) = (output.into(), TestReader::new());
        reader.push(output.as_bytes());
        Self {
            ending,
            duration,
            output,
            tests: reader.finish(),
        }
    }
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The shell exited with this status.
    Exited(i32),
    /// This signal ended the shell.
    Signaled(i32),
    /// The runner ended it at the time limit.
    TimedOut,
}
