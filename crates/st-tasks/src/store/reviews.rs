//! What a person has noted while reading a worker's change. These types are part of the format on disk.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use st_graph::{Change, SubjectId, View};
use st_worktree::CommitId;

use crate::model::Result;

const FIELD: &str = "review";

/// A remark on one line of a change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comment {
    /// Tells it from the worker's other comments. It is given when the comment is added.
    pub number: u32,
    /// The file, from the top of the project.
    pub path: String,
    /// The line's number, in the old file if it was removed.
    pub line: u64,
    /// Whether the change removes the line.
    pub is_removed: bool,
    /// The line itself.
    pub code: String,
    /// The remark.
    pub text: String,
}

/// How far a person has got with a worker's change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ReviewNotes {
    /// Those that have not been sent yet.
    pub comments: Vec<Comment>,
    /// The [versions](crate::PreviewFile::version) of the files that have been ticked as seen.
    pub seen: BTreeSet<String>,
    /// How many reviews have been sent.
    pub reviews: u32,
    pub(crate) comments_made: u32,
    pub(crate) last: Option<Reviewed>,
}

/// What the latest review was about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Reviewed {
    /// It has the worker's files as they were.
    pub commit: CommitId,
    /// Those that it had changed.
    pub files: Vec<String>,
}

pub(crate) fn notes(view: &View<'_>, key: SubjectId) -> Result<ReviewNotes> {
    Ok(view.field(key, FIELD)?.unwrap_or_default())
}

pub(crate) fn edit<T>(
    change: &Change<'_>,
    key: SubjectId,
    edit: impl FnOnce(&mut ReviewNotes) -> T,
) -> Result<T> {
    let mut notes = notes(change, key)?;
    let value = edit(&mut notes);
    change.set_field(key, FIELD, &notes)?;
    Ok(value)
}
