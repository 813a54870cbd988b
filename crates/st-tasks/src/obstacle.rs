//! Telling what stands in a merge's way and only the user can mend, from what is the work's fault.

use std::path::PathBuf;

use st_worktree::Checkout;

use crate::error::Error;

/// If only the user can mend `error`, the files whose change may mean that they have.
pub(crate) fn users_obstacle(error: &Error, checkout: &Checkout) -> Option<Vec<PathBuf>> {
    use st_worktree::Error::{CommitRefused, Locked, Unfinished};
    let mut paths = match error {
        Error::InTheWay { files, .. } => files.iter().map(|f| checkout.root().join(f)).collect(),
        Error::Git(Locked { path }) => vec![path.clone()],
        Error::LeftBranch { .. } | Error::Git(Unfinished { .. } | CommitRefused { .. }) => {
            Vec::new()
        }
        _ => return None,
    };
    let state = [
        "HEAD",
        "index",
        "MERGE_HEAD",
        "rebase-merge",
        "rebase-apply",
        "CHERRY_PICK_HEAD",
    ];
    paths.extend(state.map(|name| checkout.git_dir().join(name)));
    paths.push(checkout.common_dir().join("config"));
    Some(paths)
}

/// An error with its files and its fix, or else `otherwise`, in one line for the inbox.
pub(crate) fn in_a_line(error: &Error, otherwise: &str) -> String {
    let advice = error.hint().unwrap_or_else(|| otherwise.to_owned());
    let mut parts = vec![error.to_string()];
    parts.extend(error.details().into_iter().take(20).chain([advice]));
    parts.join("; ")
}
