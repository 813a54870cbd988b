//! Git worktrees, diffs and merges that never lose work.
//!
//! A [`Checkout`] is one working tree of the user's. A [`Worktree`] is a folder and a branch
//! made from it for one worker. A [`Snapshot`] names everything in a worktree as one git
//! tree, so that it can be judged, recorded or committed. A [`MergeTurn`] computes a merge
//! off to the side, and only [`PreparedMerge::apply`] changes the user's files. Whatever
//! [`Worktree::remove`] takes away is first saved under `refs/st/trash/`.
//!
//! [`Checkout::shadow`] makes a checkout of a folder without git, and [`Spares`] lets a new
//! worktree start from the files of an old one. A [`Parcel`] carries all that a worktree holds to a
//! [twin](Checkout::twin) of the repository on another machine, and back.
//!
//! Repositories are changed by the user's own `git`, 2.39 or later, so their filters, hooks
//! and signing apply. Every call blocks, and none prints.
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
//! let turn = checkout.merge_turn()?;
//! if let Some(merge) = turn.prepare(&result, "Merge notes", MergeStyle::Commit)? {
//!     merge.apply()?;
//! }
//! worktree.remove("demo/notes", false)?;
//! assert!(project.join("NOTES.md").exists());
//! # Ok(()) }
//! ```

mod apply;
mod checkout;
mod create;
mod diff;
mod disk;
mod error;
mod fail;
mod git;
mod history;
mod id;
mod ignored;
mod include;
mod index;
mod merge;
mod obstacles;
mod os;
mod parcel;
mod patterns;
mod progress;
mod recover;
mod refs;
mod registry;
mod scratch;
mod shadow;
mod snapshot;
mod spares;
mod tally;
mod trash;
mod twin;
mod unsaved;
mod worktree;

pub use checkout::Checkout;
pub use diff::{Change, DiffFormat};
pub use error::{Error, Result};
pub use fail::fail_point;
pub use id::{CommitId, TreeId};
pub use ignored::IgnoredFolders;
pub use merge::{MergeStyle, MergeTurn, PreparedMerge};
pub use parcel::Parcel;
pub use progress::{OnProgress, Progress};
pub use scratch::Scratch;
pub use shadow::Pin;
pub use snapshot::Snapshot;
pub use spares::Spares;
pub use tally::Tally;
pub use twin::Habits;
pub use unsaved::Unsaved;
pub use worktree::Worktree;
