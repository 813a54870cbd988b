//! What a worker's processes are given: the prompt, the variables and the launch of its agent, and the
//! context of its setup and its gates.

mod gate_context;
mod judge;
mod launch;
mod local;
mod observed;
mod own_pull;
mod planner;
mod prompt;
mod reader;
mod skills;
mod variables;

pub(crate) use self::gate_context::{
    base_context, end_gates, gate_context, judge_brief, require_set_up, run_setup, set_up_worktree,
    task_context, with_models,
};
pub(crate) use self::launch::{prepare_launch, why_unguarded};
pub(crate) use self::local::LocalExecutor;
pub(crate) use self::planner::Planner;
pub(crate) use self::prompt::dependency_reports;
pub(crate) use self::reader::{ask_reader, end_readers};
pub use self::skills::Skill;
pub(crate) use self::variables::{
    mission_variables, stored_variables, variables, with_place, write_worker_files,
};
