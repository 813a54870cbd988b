//! Workers and gates on other machines, reached with the user's own `ssh`.
//!
//! The task, its supervisor and every decision stay here. Over there, `st` keeps a *post* for each worker
//! and for each piece of work that a gate is sent to: a worktree, and the detached processes that run in
//! it. The worker has a worktree here too, its *copy*, so diffs, merges and the trash work as for any other.
//!
//! Every request can be repeated, so whoever loses the connection only has to ask again.

mod attendance;
mod copy;
mod errands;
mod fleet;
mod inspect;
mod link;
mod notes;
mod placing;
mod post;
mod requests;
mod venue;
mod wire;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub(crate) use self::attendance::Attendance;
pub(crate) use self::errands::Errand;
pub use self::fleet::Machines;
pub(crate) use self::fleet::{Fleet, LOCAL, Machine};
pub(crate) use self::notes::Receipt;
pub(crate) use self::placing::{Berth, Greetings, Usage};
pub use self::post::{Relayed, relay, serve_machine};
pub(crate) use self::venue::{Benches, Venues};
use crate::task::Task;

/// Where a worker or a gate is sent. Part of the format on disk.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Remote {
    pub machine: Machine,
    /// The name of its post, which no other ever has.
    post: String,
    /// Its folder there, once that is made.
    pub dir: Option<PathBuf>,
}

impl Remote {
    pub(crate) fn new(machine: Machine) -> Self {
        Self {
            machine,
            post: format!("{:016x}", fastrand::u64(..)),
            dir: None,
        }
    }
}

impl Task {
    pub(crate) fn remote(&self) -> Option<&Remote> {
        self.worker.as_ref()?.remote.as_ref()
    }
}

/// A short name for a file or a folder. It may differ in another version of `st`.
fn digest(of: impl std::hash::Hash) -> String {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(of);
    format!("{hash:016x}")
}
