//! What can go wrong in starting or reaching an agent.

use std::io;
use std::path::Path;

/// The result of this crate's calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an agent could not be started or reached.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A program that is needed is not on the `PATH`.
    #[error("{program} is not installed; {advice}")]
    NotInstalled {
        /// The program's name or path.
        program: String,
        /// How to get it.
        advice: String,
    },
    /// A custom agent or a launch is described in a way that cannot work.
    #[error("{0}")]
    Invalid(String),
    /// A headless agent and `sh` take no messages.
    #[error("this agent takes no messages while it runs; only one in a window does, and never sh")]
    CannotSend,
    /// Keys would answer a dialog, or be lost, instead of reaching the conversation.
    #[error("the agent cannot take a message now: {0}")]
    AtDialog(String),
    /// The pane was closed, or its id now belongs to another program.
    #[error("the agent's tmux pane {0} is gone")]
    PaneGone(String),
    /// tmux refused a command.
    #[error("tmux: {0}")]
    Tmux(String),
    /// The window opened, but the agent did not start in it.
    #[error("the agent did not start in its window: {0}")]
    NotStarted(String),
    /// A file or process operation failed.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was being done, and to what.
        action: String,
        /// The system's reason.
        cause: io::Error,
    },
}

/// Names the action and the path in an I/O error.
pub(crate) trait Context<T> {
    fn context(self, verb: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn context(self, verb: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::Io {
            action: format!("{verb} {}", path.as_ref().display()),
            cause,
        })
    }
}
