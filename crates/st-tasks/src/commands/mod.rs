//! What people and agents ask for, where that takes several steps.

mod adopt;
mod caller;
mod clean;
mod create;
mod edit;
mod facts;
mod import;
mod inbox;
mod init;
mod merge;
mod moved;
mod pulls;
mod questions;
mod remove;
mod repair;
mod resolve;
mod retry;
mod review;
mod rewire;
mod setup;
mod spec;
mod start;
mod tasks;
mod workers;

pub(crate) use self::adopt::adopt;
pub(crate) use self::caller::Caller;
pub(crate) use self::clean::{clean, clean_merged, remove_run, restore};
pub(crate) use self::create::{
    create_task, create_task_from, draft_mission, new_run, open_mission, revise_mission,
};
pub(crate) use self::edit::{edit_task, set_owns};
pub use self::facts::Message;
pub(crate) use self::facts::{MESSAGE_PREFIX, read_message, send_message, set_fact};
pub use self::import::Imported;
pub(crate) use self::import::import_tasks;
pub(crate) use self::inbox::{dismiss, list_inbox};
pub use self::init::Initialized;
pub(crate) use self::init::initialize;
pub(crate) use self::merge::{
    merge_into, merge_run, merge_worker, recycle_after, revert_run, revert_tasks, set_merge_style,
};
pub(crate) use self::moved::follow_move;
pub use self::pulls::{DeliveredPlan, FollowOptions, Followed};
pub(crate) use self::pulls::{deliver_plan, follow, open_pull};
pub(crate) use self::questions::{answer_question, block};
pub use self::remove::RemovedTasks;
pub(crate) use self::remove::remove_tasks;
pub(crate) use self::repair::recover;
pub use self::resolve::Resolve;
pub(crate) use self::resolve::resolve;
pub(crate) use self::retry::retry_tasks;
pub(crate) use self::review::{add_comment, send_review};
pub(crate) use self::setup::{inspect_here, set_up_agent};
pub use self::spec::WorkOptions;
pub use self::start::StartOptions;
pub(crate) use self::start::{start_ready, start_worker};
pub(crate) use self::tasks::{answer_gate, cancel_task, check_gates, verify_task};
pub use self::workers::AskOptions;
pub(crate) use self::workers::{
    ask, report_done, report_failure, report_no_change, send, stop_worker, wait_for_workers,
    watch_run,
};
