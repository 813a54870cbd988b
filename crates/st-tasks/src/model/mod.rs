//! Names, tasks, states and errors, and the rules about them that need no I/O.

mod budget;
mod checks;
mod commit_style;
mod delivery;
mod error;
mod fan;
pub(crate) mod lifecycle;
mod machines;
mod mission;
mod name;
mod pause;
mod pull;
mod rounds;
mod spec;
mod spending;
mod task;
mod text;
mod times;
mod worker;

pub use self::budget::Budget;
pub(crate) use self::budget::DOLLAR;
pub use self::checks::Proof;
pub(crate) use self::checks::{CheckRules, Findings, MOST_RETRIES, Score};
pub use self::commit_style::CommitStyle;
pub(crate) use self::delivery::{Branches, Delivery, MergedChange, Resolving};
pub use self::error::{Error, ErrorKind, PullError};
pub(crate) use self::error::{
    IoContext, Result, THE_FOLDER, bring_back, conflict_advice, git_in, merged_result_advice,
    upstream_name,
};
pub use self::fan::FanSize;
pub(crate) use self::fan::{
    Member, MemberStatus, Pick, drop_lost_pick, event_towards, fan_stage, member_names,
};
pub use self::lifecycle::TaskState;
pub(crate) use self::lifecycle::{Effect, Event, Progress, Stage};
pub use self::machines::Machines;
pub(crate) use self::machines::{
    ANY, Cluster, ClusterTarget, LOCAL, Machine, Receipt, Remote, check_machine_name,
};
pub(crate) use self::mission::{
    Baseline, Brief, Condition, Document, MissionRecord, ObservedPull, Role, Seat, Step, fill_in,
};
pub(crate) use self::name::closest;
pub use self::name::{Id, Name};
pub use self::pause::PauseReason;
pub(crate) use self::pause::{Hold, PATIENCE, Pause, backoff, hold_name};
pub(crate) use self::pull::{
    MergedOnForge, Move, NOT_PUSHED, OpenedPull, PullPlan, PullRecord, Push, PushedBranch,
    PushedPart,
};
pub use self::pull::{PullScope, PullState};
pub use self::rounds::RoundOutcome;
pub(crate) use self::rounds::{
    Attention, Declaration, InRound, LoopRecord, LoopSpec, MOST_ROUNDS, Metric, MetricSource, Part,
    Phase, Round, Scores, require_room_for_rounds,
};
pub(crate) use self::spec::{GateSpec, Seed, Spec, TaskKind};
pub(crate) use self::spending::{Prices, Spent, Use};
pub(crate) use self::task::{Attempt, CatchUp, Failure, Judgement, Position, Remarks, Task};
pub use self::text::Text;
pub(crate) use self::text::{
    command_line, count, cut, headline, last_lines, listed, path_strings, quoted, timestamp,
    too_long,
};
pub use self::times::Doing;
pub(crate) use self::times::Times;
pub use self::worker::WorkerState;
pub(crate) use self::worker::{
    Activity, AgentSetup, AnsweredQuestion, CombinedWork, GateWrites, GeneratedFiles, MergedAs,
    Started, Target, Tree, TreeState, WorkResult, Worker,
};
