//! The shapes that merged work can take in the user's history.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Error, Result};

/// What a merge adds to the history of the user's branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CommitStyle {
    /// The worker's commits as they are: a fast-forward where possible, else a merge commit.
    #[default]
    Merge,
    /// One commit for each task.
    Squash,
    /// The worker's commits, replayed on top of the branch.
    Rebase,
}

impl FromStr for CommitStyle {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        serde_json::from_value(text.into()).map_err(|_| {
            Error::unusable(
                &format!("the style {text:?}"),
                "write merge, squash or rebase",
            )
        })
    }
}
