//! Missions: reading one from KDL, making a run of it, and what holds for that run as a whole.
//! Its steps are ordinary tasks, with the same scheduler and verifier.

mod ending;
mod merge;
mod open;
mod parse;
mod plan;
mod record;
mod seats;
mod sort;
mod step;

pub use ending::finish;
pub use open::{MissionOptions, MissionSummary, check_mission};
pub(crate) use record::{Record, record};
pub(crate) use step::{Condition, Role, Seat, Step};
