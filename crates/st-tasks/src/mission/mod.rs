//! Missions: reading one from KDL, making a run of it, and what holds for that run as a whole.
//! Its steps are ordinary tasks, with the same scheduler, verifier and merge.

mod deadline;
mod declare;
mod difference;
mod draft;
mod merge;
mod open;
mod parse;
mod plan;
mod preconditions;
mod revise;

pub(crate) use self::deadline::{cancel_run, enforce_deadline, finish_in_background};
pub(crate) use self::draft::draft_mission;
pub use self::draft::{Draft, DraftOptions};
pub(crate) use self::merge::{first_outdated_step, merge_mission};
pub(crate) use self::open::{CheckedMission, summarize_mission};
pub use self::open::{MissionOptions, MissionSummary};
pub(crate) use self::preconditions::{
    CheckScope, PreconditionWatch, check_preconditions, check_step_of_round,
};
pub use self::revise::{ChangedStep, ReviseOptions, Revision};
pub(crate) use self::revise::{finish_killed_revision, finish_revision, revise};
