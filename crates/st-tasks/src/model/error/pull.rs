//! Why work did not get into a pull request.

use std::time::Duration;

use super::{Error, ErrorKind};
use crate::model::text::quoted;

/// Why work did not get into a pull request. [`Error::hint`] says what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct PullError {
    message: String,
    pub(super) hint: Option<String>,
    pub(super) details: Vec<String>,
    pub(super) kind: ErrorKind,
    /// Set if it may pass by itself, to the least time to wait.
    outage: Option<Duration>,
}

impl PullError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            hint: None,
            details: Vec::new(),
            kind: ErrorKind::Refused,
            outage: None,
        }
    }

    /// For a project or settings that cannot have pull requests as they are.
    pub(crate) fn bad_input(message: impl Into<String>) -> Self {
        let kind = ErrorKind::BadInput;
        Self {
            kind,
            ..Self::new(message)
        }
    }

    /// For Ctrl-C, where `st task run` is not the command that resumes.
    pub(crate) fn interrupted(resume: &str) -> Error {
        let kind = ErrorKind::Interrupted;
        let error = Self::new(Error::Interrupted.to_string());
        Self { kind, ..error }.hint(format!("resume with `{resume}`"))
    }

    pub(crate) fn outage(message: impl Into<String>, wait: Option<Duration>) -> Self {
        let outage = Some(wait.unwrap_or_default());
        Self {
            outage,
            ..Self::new(message)
        }
    }

    pub(crate) fn with_details(self, details: Vec<String>) -> Self {
        Self { details, ..self }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Error {
        let hint = Some(hint.into());
        Self { hint, ..self }.into()
    }
}

impl Error {
    /// If the forge or the remote is out of reach, the least time to wait before the next try.
    pub(crate) fn forge_outage(&self) -> Option<Duration> {
        match self {
            Self::Pull(error) => error.outage,
            _ => None,
        }
    }
}

impl From<PullError> for Error {
    fn from(error: PullError) -> Self {
        Self::Pull(Box::new(error))
    }
}

impl From<st_forge::Error> for Error {
    fn from(error: st_forge::Error) -> Self {
        use st_forge::Error::{NoToken, Unavailable, UnknownHost};
        let message = error.to_string();
        let table = |host: &str| format!("[forges.\"{host}\"]");
        match &error {
            Unavailable { retry_after, .. } => PullError::outage(message, *retry_after).into(),
            UnknownHost { host, .. } => PullError::bad_input(message).hint(format!(
                "add {} to your config.toml, with kind = \"gitea\" or \"github\" and token-env = \"NAME_OF_A_VARIABLE\"",
                table(host)
            )),
            NoToken { host, .. } => PullError::bad_input(message).hint(format!(
                "`token-env` or `token-command` under {} in your config.toml says where the token is",
                table(host)
            )),
            _ if error.has_status(&[401, 403, 404]) => PullError::new(message)
                .hint("the token has to be valid, and to read and write the repository and its pull requests"),
            _ => PullError::new(message).into(),
        }
    }
}

/// A command for the user to paste, which runs git in `dir`.
pub(crate) fn git_in(dir: &std::path::Path, args: &str) -> String {
    format!("git -C {} {args}", quoted(&dir.to_string_lossy()))
}
