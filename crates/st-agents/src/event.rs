//! What a running agent reports, in the same words for every CLI and host.

use std::iter::Sum;
use std::ops::{Add, AddAssign};
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};
use tracing::debug;

/// One change in a running agent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The id by which [`Launch::resume`](crate::Launch::resume) continues this conversation.
    Session(String),
    /// The running total of this launch alone, also when it resumed a conversation.
    Usage(Tokens),
    /// The agent's latest message, at most 8 KiB of it. For an agent without sessions, its last
    /// line of output, sent once before `Exited`.
    Said(String),
    /// A turn began, or a dialog was answered.
    Working,
    /// In a window, the turn ended. Follows that turn's `Usage` and `Said`.
    Idle,
    /// A dialog waits for an answer; the text says which.
    NeedsPerson(String),
    /// The model that answers, as the CLI names it.
    Model(String),
    /// What this launch has cost so far by the CLI's own account, in millionths of a US dollar.
    Cost(u64),
    /// The CLI refused this tool call for lack of a permission.
    Denied(String),
    /// A request failed with this error, and the CLI tries it again. `Working` follows once it succeeds.
    Retrying(String),
    /// Comes before an `Idle` that needs nobody: the agent goes on when what it started in the background ends.
    InBackground,
    /// It is kept from its work. This comes before `Idle` or `Exited`, or by itself if the agent hangs on, which
    /// it is then for the caller to stop.
    Interrupted(crate::Interruption),
    /// The agent and all that it started have ended. Always the last event.
    Exited(Exit),
}

/// How an agent ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    /// It exited with status 0, and its last turn did not end in an error.
    Success,
    /// The exit status, with the model's error or the last line of output. The first line stands
    /// by itself as a reason; further lines hold the end of the output.
    Failed(String),
    /// Its window was closed, or tmux is gone.
    Vanished,
}

impl Exit {
    /// Some CLIs exit 0 after a model error, so a reported `error` outweighs the status.
    pub(crate) fn from_status(status: ExitStatus, error: Option<&str>, last_output: &str) -> Self {
        let ended = match status.code() {
            Some(code) => format!("exit status {code}"),
            None => format!("ended by {status}"),
        };
        debug!(
            model_error = error.is_some(),
            "the agent ended with {status}"
        );
        let output = last_output.trim();
        let cause = match (error, output.rsplit_once('\n')) {
            (Some(error), _) => error.trim().to_owned(),
            (None, Some((_, last))) => format!("{}\n{output}", last.trim()),
            (None, None) => output.to_owned(),
        };
        match (status.success(), cause.as_str()) {
            (true, _) if error.is_none() => Self::Success,
            (true, cause) => Self::Failed(format!("the turn ended in an error: {cause}")),
            (false, "") => Self::Failed(ended),
            (false, cause) => Self::Failed(format!("{ended}: {cause}")),
        }
    }
}

/// Tokens that an agent used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// Input that was not read from the provider's cache.
    pub input: u64,
    /// Output, reasoning included.
    pub output: u64,
    /// Input that was read from the provider's cache.
    pub cached: u64,
}

impl Tokens {
    /// All three kinds together.
    pub fn total(&self) -> u64 {
        self.input
            .saturating_add(self.output)
            .saturating_add(self.cached)
    }

    /// What was used after the total stood at `earlier`.
    pub(crate) fn since(self, earlier: Self) -> Self {
        Self {
            input: self.input.saturating_sub(earlier.input),
            output: self.output.saturating_sub(earlier.output),
            cached: self.cached.saturating_sub(earlier.cached),
        }
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cached: self.cached.saturating_add(other.cached),
        }
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}
