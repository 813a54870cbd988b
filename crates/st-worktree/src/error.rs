//! Why an operation was refused or failed. Each message is one line; lists of files are left
//! in the fields for the caller to lay out.

use std::io;
use std::path::{Path, PathBuf};

/// The result of any operation in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was refused or failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// `HEAD` is on a branch that has no commit.
    #[error("the repository has no commit yet")]
    NoCommit,
    /// The folder is a repository's own, and has no files to work on.
    #[error("{} is a git repository without a working tree; run this in one of its worktrees", path.display())]
    Bare {
        /// The repository.
        path: PathBuf,
    },
    /// A folder without git is past the limits for a snapshot.
    #[error(
        "{} holds {}{} and {:.1} GB, and a snapshot takes up to 20,000 files and 2 GB; nothing was copied",
        path.display(),
        if *counted_all { "" } else { "at least " },
        if *files == 1 { "1 file".to_owned() } else { format!("{files} files") },
        *bytes as f64 / 1e9
    )]
    TooLarge {
        /// The folder.
        path: PathBuf,
        /// How many files were counted.
        files: usize,
        /// Their size.
        bytes: u64,
        /// False if counting was given up.
        counted_all: bool,
    },
    /// The branch for a new worktree is taken.
    #[error("the branch {branch} already exists")]
    BranchExists {
        /// Its short name.
        branch: String,
    },
    /// The branch that a checkout is fixed to has been deleted or renamed.
    #[error("the branch {branch} is gone")]
    #[non_exhaustive]
    NoBranch {
        /// Its short name.
        branch: String,
    },
    /// The folder for a new worktree is taken.
    #[error("{} already exists", path.display())]
    PathExists {
        /// The folder.
        path: PathBuf,
    },
    /// A working tree's folder is gone.
    #[error("the folder {} is gone", path.display())]
    Missing {
        /// Where it was.
        path: PathBuf,
    },
    /// The folder is there, but its `.git` no longer leads to the repository.
    #[error("the .git in {} is gone or no longer leads to its repository", path.display())]
    Unlinked {
        /// The folder.
        path: PathBuf,
    },
    /// Something that this crate did not make stands where a worktree was to be removed.
    #[error("{} is not a worktree that st made", path.display())]
    NotOurs {
        /// The folder.
        path: PathBuf,
    },
    /// A merge, rebase or the like was begun and not ended.
    #[error("{} has an unfinished {operation}", path.display())]
    Unfinished {
        /// The working tree.
        path: PathBuf,
        /// Such as `merge`, `rebase` or `conflict`.
        operation: &'static str,
    },
    /// Submodules or nested repositories hold work that no tree of this repository can.
    #[error(
        "a submodule or nested repository holds work that the project cannot: {}; commit it inside a submodule that the main checkout has too, or move the files out of that repository",
        list(paths)
    )]
    NestedWork {
        /// Their folders, relative to the worktree.
        paths: Vec<PathBuf>,
    },
    /// Two lines of work conflict. Nothing was merged.
    #[error("the changes conflict in {}", count(files))]
    Conflict {
        /// Relative to the root.
        files: Vec<PathBuf>,
    },
    /// A merge would overwrite something that the user has not committed.
    #[error("the merge would overwrite uncommitted changes in {}", count(files))]
    InTheWay {
        /// Relative to the root.
        files: Vec<PathBuf>,
    },
    /// A hook, the signer or a missing identity stopped a commit.
    #[error("git refused to commit: {}", one_line(output))]
    CommitRefused {
        /// What git and its hooks printed.
        output: String,
    },
    /// `HEAD` is no longer where it was when the merge was prepared or the snapshot taken.
    #[error("HEAD or its branch moved in the meantime")]
    Moved,
    /// Someone else holds one of git's locks.
    #[error("something else holds the lock {}", path.display())]
    Locked {
        /// The lock file, which was left alone.
        path: PathBuf,
    },
    /// Files are stored with Git LFS, and git cannot run it.
    #[error("the repository needs Git LFS, which is not installed or not set up (git lfs install)")]
    LfsMissing,
    /// The trash has nothing under this name.
    #[error("the trash holds nothing named {name}")]
    NotInTrash {
        /// The name asked for.
        name: String,
    },
    /// Text that should name a branch or an object cannot.
    #[error("{text:?} is not a valid {what}")]
    Invalid {
        /// What it should have been.
        what: &'static str,
        /// The text.
        text: String,
    },
    /// Git failed for another reason.
    #[error("git {command} failed: {}", one_line(stderr))]
    Git {
        /// The subcommand.
        command: &'static str,
        /// What it printed.
        stderr: String,
    },
    /// The operating system refused something.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was tried, and on which path.
        action: String,
        /// The system's answer.
        cause: io::Error,
    },
}

/// Adds to an I/O error what was being done.
pub(crate) trait Context<T> {
    fn context(self, action: &str) -> Result<T>;
    fn at(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn context(self, action: &str) -> Result<T> {
        self.map_err(|cause| Error::Io {
            action: action.to_owned(),
            cause,
        })
    }

    fn at(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io {
            action: format!("{verb} {}", path.display()),
            cause,
        })
    }
}

fn count(files: &[PathBuf]) -> String {
    match files.len() {
        1 => "1 file".to_owned(),
        n => format!("{n} files"),
    }
}

fn list(paths: &[PathBuf]) -> String {
    let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    one_line(&names.join(", "))
}

/// The end of a program's output, where the cause usually is, safe to put on a terminal.
fn one_line(output: &str) -> String {
    const LINES: usize = 12;
    let lines = output
        .lines()
        .rev()
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let mut last: Vec<_> = lines.take(LINES).collect();
    last.reverse();
    last.join("; ").replace(char::is_control, " ")
}
