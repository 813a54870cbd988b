//! Git worktrees, diffs and merges that never lose work.
//!
//! A [`Checkout`] is one working tree of the user's. A [`Worktree`] is a folder and a branch
//! made from it for one worker. A [`Snapshot`] names everything in a worktree as one git
//! tree, so that it can be judged, recorded or committed. With a [`MergeLock`] a merge is
//! computed without touching a file, and only [`PreparedMerge::apply`] changes the user's files. Whatever
//! [`Worktree::remove`] takes away is first saved under `refs/st/trash/`.
//!
//! Each worktree has a private git over the user's objects, so that nothing done in it changes their refs or
//! settings. [`Worktree::sync`] keeps its copies of those up to date.
//!
//! [`Checkout::shadow`] makes a checkout of a folder without git, and [`Spares`] lets a new
//! worktree start from the files of an old one. A [`WorktreeState`] carries all that a worktree holds to a
//! [mirror](Checkout::mirror) of the repository on another machine, and back.
//!
//! Repositories are changed by the user's own `git`, 2.39 or later, so their filters, hooks
//! and signing apply. An ordinary repository is read without starting a process. Every call
//! blocks, and none prints. Each git command, and each choice such as whether to reuse a spare, is a
//! `tracing` event at the debug level.
//!
//! ```
//! use st_worktree::{Checkout, MergeStyle};
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let dir = tempfile::tempdir()?;
//! # let (project, elsewhere) = (dir.path().join("project"), dir.path());
//! # std::fs::create_dir(&project)?;
//! # for args in ["init", "-c user.name=a -c user.email=a@example.com commit --no-gpg-sign --allow-empty -m start"] {
//! #     std::process::Command::new("git").args(args.split(' ')).env_clear().current_dir(&project).output()?;
//! # }
//! let checkout = Checkout::discover(&project)?.ok_or("not a repository")?;
//! let worktree = checkout.worktree(elsewhere.join("notes"), "st/demo/notes")?;
//! worktree.create(&checkout.head()?)?;
//!
//! std::fs::write(worktree.path().join("NOTES.md"), "Hello\n")?;
//! let result = worktree.record(&worktree.snapshot()?, "Add notes")?;
//!
//! let lock = checkout.lock_for_merge()?;
//! if let Some(merge) = lock.prepare(&result, "Merge notes", MergeStyle::Commit)? {
//!     merge.apply()?;
//! }
//! worktree.remove("demo/notes", false)?;
//! assert!(project.join("NOTES.md").exists());
//! # Ok(()) }
//! ```

mod apply;
mod checkout;
mod config;
mod create;
mod deprecated;
mod diff;
mod disk;
mod error;
mod fail;
mod files;
mod fixed_branch;
mod git;
mod history;
mod id;
mod ignored;
mod include;
mod index;
mod lfs;
mod loose_refs;
mod merge;
mod merge_base;
mod mirror;
mod nested;
mod obstacles;
mod os;
mod patterns;
mod private;
mod progress;
mod reader;
mod recover;
mod refs;
mod registry;
mod remote;
mod resolve;
mod restack;
mod scratch;
mod search;
mod settle;
mod shadow;
mod snapshot;
mod spares;
mod state;
mod tally;
mod trash;
mod unsaved;
mod upstream;
mod worktree;

pub use checkout::Checkout;
#[allow(deprecated)]
pub use deprecated::{Habits, MergeTurn, Parcel};
pub use diff::{Change, DiffFormat, FileVersions};
pub use error::{Error, Result};
pub use fail::fail_point;
pub use files::TreeFiles;
pub use git::REPOSITORY_VARIABLES;
pub use id::{CommitId, TreeId};
pub use ignored::IgnoredFolders;
pub use merge::{MergeLock, MergeStyle, PreparedMerge};
pub use mirror::{MirrorPart, MirrorSettings};
pub use private::use_own_git_config;
pub use progress::{OnProgress, Progress};
pub use remote::Remote;
pub use scratch::Scratch;
pub use shadow::Pin;
pub use snapshot::Snapshot;
pub use spares::Spares;
pub use state::WorktreeState;
pub use tally::Tally;
pub use unsaved::Unsaved;
pub use upstream::{Origin, Undone, Upstream};
pub use worktree::Worktree;
