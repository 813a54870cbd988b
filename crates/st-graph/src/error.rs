//! What can go wrong, in terms that do not expose the storage engine.

use std::path::PathBuf;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a graph could not be opened, read or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file was written by a later release. It was left untouched.
    #[error("{} has format {found}, and this release reads formats up to {}", path.display(), crate::FORMAT_VERSION)]
    NewerFormat {
        /// The file.
        path: PathBuf,
        /// The format that it declares.
        found: u32,
    },
    /// The file is some other program's database. It was left untouched.
    #[error("{} is another program's database", .0.display())]
    Foreign(PathBuf),
    /// A subject of this name exists.
    #[error("the subject {0} exists already")]
    Exists(String),
    /// The subject was removed, or belongs to another graph.
    #[error("the subject does not exist")]
    NoSuchSubject,
    /// The subject cannot be removed while another one depends on it.
    #[error("{0} still depends on the subject")]
    DependedOn(String),
    /// The dependencies would form a cycle. These are the names along it, with the first again at the end.
    #[error("the dependencies would form a cycle: {}", .0.join(" -> "))]
    Cycle(Vec<String>),
    /// A value could not be turned into JSON, or stored JSON does not fit the type asked for.
    #[error("a stored value does not fit: {0}")]
    Value(#[from] serde_json::Error),
    /// The file has been overwritten or cut short. It was left as it is.
    #[error("the database is damaged ({0})")]
    Damaged(String),
    /// The disk or the database failed.
    #[error("{0}")]
    Storage(Box<dyn std::error::Error + Send + Sync>),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        match error.sqlite_error_code() {
            Some(DatabaseCorrupt | NotADatabase) => Self::Damaged(error.to_string()),
            _ => Self::Storage(error.into()),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Storage(error.into())
    }
}
