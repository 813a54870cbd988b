//! Why a merge did not happen, sorted by who can do something about it.

use std::path::PathBuf;

use st_graph::SubjectId;
use st_worktree::Checkout;

use crate::model::{Error, Task};
use crate::workspace;

#[derive(Debug)]
pub(crate) enum MergeError {
    /// The work is not what its gates passed. Verifying the task again may mend that.
    Unverified(Box<Error>),
    /// A hook rewrote the files of these tasks as they were committed, so they have to be verified again.
    Rewritten(Box<Error>, Vec<SubjectId>),
    /// Only the user can remove the obstacle. The merge is worth trying again when one of the files
    /// changes.
    Blocked(Box<Error>, Vec<PathBuf>),
    /// The work is at fault, or something broke.
    Failed(Box<Error>),
}

impl MergeError {
    /// Classifies an error that came up while merging into `checkout`.
    pub(crate) fn at(checkout: &Checkout, error: Error) -> Self {
        let files = checkout.working_tree().ok().flatten();
        match files_to_watch(&error, files.as_ref().unwrap_or(checkout)) {
            Some(files) => Self::Blocked(Box::new(error), files),
            None => error.into(),
        }
    }
}

impl From<Error> for MergeError {
    fn from(error: Error) -> Self {
        match error {
            Error::Outdated(_) => Self::Unverified(Box::new(error)),
            error => Self::Failed(Box::new(error)),
        }
    }
}

impl From<MergeError> for Error {
    fn from(error: MergeError) -> Self {
        let (MergeError::Unverified(error)
        | MergeError::Rewritten(error, _)
        | MergeError::Blocked(error, _)
        | MergeError::Failed(error)) = error;
        *error
    }
}

/// The files to watch before trying again, or `None` if `error` is not for the user to fix.
fn files_to_watch(error: &Error, checkout: &Checkout) -> Option<Vec<PathBuf>> {
    use st_worktree::Error::{CommitRefused, Locked, NoBranch, Unfinished};
    let mut paths = match error {
        Error::InTheWay { files, .. } => files.iter().map(|f| checkout.root().join(f)).collect(),
        Error::Git(Locked { path }) | Error::Config { path, .. } => vec![path.clone()],
        Error::Git(NoBranch { branch, .. }) => {
            vec![checkout.common_dir().join("refs/heads").join(branch)]
        }
        Error::LeftBranch { .. }
        | Error::BranchGone { .. }
        | Error::Git(Unfinished { .. } | CommitRefused { .. }) => Vec::new(),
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

/// Adds the task and the target branch to an error from git.
pub(super) fn explain_git(error: st_worktree::Error, task: &Task, branch: &str) -> Error {
    let (id, branch) = (task.id.clone(), branch.to_owned());
    match error {
        st_worktree::Error::Conflict { files } => {
            // Its worker is to merge that branch in the worktree.
            workspace::sync_git(task);
            Error::Conflict { id, branch, files }
        }
        st_worktree::Error::InTheWay { files } => Error::InTheWay { id, files },
        error => error.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Id;

    fn id() -> Id {
        "run/a".parse().unwrap()
    }

    fn classify(error: impl Into<Error>) -> MergeError {
        let (folder, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        MergeError::at(&Checkout::shadow(&folder, &home).unwrap(), error.into())
    }

    #[test]
    fn an_obstacle_in_the_checkout_blocks_the_merge_and_is_watched() {
        let watches = |error, file| match classify(error) {
            MergeError::Blocked(_, files) => files.iter().any(|it: &PathBuf| it.ends_with(file)),
            other => panic!("not blocked: {other:?}"),
        };
        let in_the_way = Error::InTheWay {
            id: id(),
            files: vec!["src/a.rs".into()],
        };
        let left = Error::LeftBranch {
            id: id(),
            branch: "main".into(),
        };
        let locked = st_worktree::Error::Locked {
            path: "index.lock".into(),
        };
        assert!(watches(in_the_way, "src/a.rs"));
        assert!(watches(left, "HEAD"));
        assert!(watches(Error::Git(locked), "index.lock"));
    }

    #[test]
    fn a_conflict_fails_and_changed_work_is_only_unverified() {
        let conflict = Error::Conflict {
            id: id(),
            branch: "main".into(),
            files: Vec::new(),
        };
        assert!(matches!(classify(conflict), MergeError::Failed(_)));
        assert!(matches!(
            classify(Error::Outdated(id())),
            MergeError::Unverified(_)
        ));
    }
}
