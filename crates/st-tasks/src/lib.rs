//! Tasks, workers, the scheduler and the verifier: every rule of `st`, with no user interface.
//!
//! A [`Project`] is the way in. A *task* declares work, what it depends on and the *gates* that
//! decide whether it is done. A *run* is a set of tasks. A *worker* is one agent doing one task.
//!
//! There is no daemon. A method records a change in the graph and wakes the task's *supervisor*,
//! a small detached process that runs the agent, the gates and the retries until the task ends.
//! That process is your own program, so its `main` begins with [`run_internal`]. `examples/embed.rs`
//! is a whole one, with a kind of gate of its own.
//!
//! ```
//! use st_tasks::{Environment, Project, TaskState, Text, WorkOptions};
//!
//! # let scratch = tempfile::tempdir()?;
//! let mut environment = Environment::from_process()?;
//! # environment.home = scratch.path().join("home");
//! # environment.config_file = scratch.path().join("config.toml");
//! # environment.cwd = scratch.path().into();
//! # (environment.run, environment.worker) = (None, None);
//! let project = Project::open(environment)?;
//!
//! let mut checked = WorkOptions::default();
//! checked.gates = Some(vec!["cargo test".into()]);
//! let text = Text::new("Add a users table.", "the task")?;
//! let schema = project.create_task("schema".parse()?, &text, &[], &checked)?;
//! let text = Text::new("Serve the users.", "the task")?;
//! let api = project.create_task("api".parse()?, &text, &[schema.name], &checked)?;
//!
//! assert_eq!(api.state, TaskState::Waiting);
//! assert_eq!(project.tasks(Some(TaskState::Ready))?.len(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Decisions and the commands that are run are [`tracing`] events at the level `debug`.

mod agent;
mod api;
mod commands;
mod config;
mod control;
mod fan;
mod merge;
mod mission;
mod model;
mod ownership;
mod pulls;
mod remote;
mod schedule;
mod services;
mod store;
mod supervisor;
mod sys;
mod verify;
mod views;
mod workspace;

pub use agent::Skill;
pub use api::{InternalExit, Interrupter, Project, check_mission, finish, run_internal, supervise};
pub use commands::{
    AskOptions, DeliveredPlan, FollowOptions, Followed, Imported, Initialized, Message,
    RemovedTasks, Resolve, StartOptions, WorkOptions,
};
pub use control::CleanOptions;
pub use control::inbox::{Item, ItemKind};
pub use fan::{PickOptions, Picked};
pub use merge::{MergeOptions, Merged, QueuedMerge, RevertOptions, Reverted};
pub use mission::{
    ChangedStep, Draft, DraftOptions, MissionOptions, MissionSummary, ReviseOptions, Revision,
};
pub use model::{
    Budget, CommitStyle, Doing, Error, ErrorKind, FanSize, Id, Machines, Name, PauseReason, Proof,
    PullError, PullScope, PullState, RoundOutcome, TaskState, Text, WorkerState,
};
pub use ownership::{Layer, Owns, Refusal, edit_hook, guard};
pub use remote::{Relayed, relay, serve_machine};
pub use schedule::{Next, RunEvent, RunOptions, RunOutcome};
pub use services::{
    AGENT_COMMAND, Answer, Environment, FINISH_COMMAND, GUARD_COMMAND, HOOK_COMMAND,
    MACHINE_COMMAND, Placement, SUPERVISOR_COMMAND,
};
pub use st_agents::{Tokens, helper as agent_helper};
pub use st_gates::kdl::{Problem, Problems};
pub use st_gates::{Evidence, Fields, Verdict};
pub use st_worktree::{Change, CommitId, DiffFormat, Tally, TreeId};
pub use store::{
    Answered, Comment, Fact, FactChange, MessageState, News, ReviewNotes, SentMessage,
};
pub use sys::Finding;
pub use views::{
    AttemptReport, FanWorker, FileStatus, GateCheck, GateReport, Preview, PreviewFile, PullRequest,
    PullRequests, ReportedAttempt, ReportedCommit, ReportedFile, ReportedRound, ReportedTask,
    Review, RunReport, RunSummary, SpaceUsed, Span, Spending, Status, TaskReport, TaskSummary,
    TimeSpent, Trashed, TreeSummary, Whereabouts, WorkerSummary,
};
pub use workspace::BranchOptions;
