//! Why a forge could not be found, reached or used. No message holds a token or a password.

use std::time::Duration;

/// The result of any operation in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a forge could not be found, reached or used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The remote is a folder, or its path names no owner and repository.
    #[error("its address is not that of a repository on a server")]
    NotHosted,
    /// The server is not well known, and has no [`Settings`](crate::Settings).
    #[error("it is not known what kind of forge {host} is")]
    #[non_exhaustive]
    UnknownHost {
        /// The name to give its settings.
        host: String,
    },
    /// None of the places for the server's token has one.
    #[error("there is no token for {host}: {why}")]
    #[non_exhaustive]
    NoToken {
        /// The name of its settings.
        host: String,
        /// Where it was looked for.
        why: String,
    },
    /// The server is down or limits the rate. The same call is worth making again.
    #[error("{why}")]
    #[non_exhaustive]
    Unavailable {
        /// What happened.
        why: String,
        /// How long the server asked to wait. Until then, calls fail without reaching it.
        retry_after: Option<Duration>,
    },
    /// The server understood, and said no.
    #[error("{host} answered {status}: {message}")]
    #[non_exhaustive]
    Refused {
        /// The server.
        host: String,
        /// The HTTP status.
        status: u16,
        /// Its own words.
        message: String,
    },
    /// The answer is not what this kind of forge gives.
    #[error("the answer of {host} cannot be read: {why}")]
    #[non_exhaustive]
    Unreadable {
        /// The server.
        host: String,
        /// What is wrong with it.
        why: String,
    },
}

impl Error {
    /// Whether the server refused with one of these HTTP statuses.
    pub fn has_status(&self, statuses: &[u16]) -> bool {
        matches!(self, Self::Refused { status, .. } if statuses.contains(status))
    }
}
