//! Delivering work in pull requests, and following those until they are merged.
//!
//! There is no process for this. A command makes *passes* over the run, and each pass does whatever the records, the
//! worktrees and the forge call for, so any of them can be cut short and made again:
//!
//! 1. `merged` asks the forge what became of each pull request.
//! 2. `prepare` commits each task's passed work, and `restack` moves it onto what it builds on. A task whose files
//!    change that way is verified again by its supervisor, like any other.
//! 3. `publish` pushes what has passed, and opens or updates its pull request. `whole` first joins a run's tasks.
//! 4. `feedback` reads comments and checks, and `mend` gives a worker its turn.

mod describe;
mod destination;
mod drive;
mod feedback;
mod mend;
mod merged;
mod part;
mod pass;
mod preflight;
mod prepare;
mod publish;
mod restack;
mod whole;

pub(crate) use self::drive::{Until, drive};
pub(crate) use self::part::owner_of;
pub(crate) use self::pass::Deliverer;
pub(crate) use self::preflight::{begin_for_run, begin_for_task, require_no_own_checks};
