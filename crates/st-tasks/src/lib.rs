//! Tasks, workers, the scheduler and the verifier: every rule of `st`, with no face of its own.
//!
//! A [`Project`] is the way in. A *task* declares work, what it depends on and the *gates* that
//! decide whether it is done. A *run* is a set of tasks. A *worker* is one agent doing one task.
//!
//! There is no daemon. A method records a change in the graph and wakes the task's *supervisor*,
//! a small detached process that runs the agent, the gates and the retries until the task ends.
//! The program named in the [`Environment`] becomes one by calling [`supervise`] when its first
//! argument is [`SUPERVISOR_COMMAND`].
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

mod adopt;
mod asks;
mod attention;
mod base;
mod bell;
mod clean;
mod clearance;
mod config;
mod control;
mod create;
mod doctor;
mod error;
mod facts;
mod fan;
mod gates;
mod ground;
mod home;
mod intent;
mod lease;
mod machine;
mod merge;
mod messages;
mod mission;
mod models;
mod moved;
mod name;
mod news;
mod obstacle;
mod order;
mod outfit;
mod output;
mod owns;
mod ports;
mod progress;
mod project;
mod prompt;
mod reader;
mod remote;
mod repair;
mod report;
mod review;
mod runs;
mod schedule;
mod site;
mod skills;
mod start;
mod store;
mod supervisor;
mod task;
mod text;
mod transition;
mod trash;
mod trees;
mod variables;
mod verify;
mod vigil;
mod wait;
mod watch;
mod workers;

pub use asks::Answered;
pub use attention::{Item, ItemKind};
pub use clean::CleanOptions;
pub use create::WorkOptions;
pub use doctor::Finding;
pub use error::{Error, ErrorKind};
pub use facts::{Fact, FactChange};
pub use fan::{FanSize, FanWorker, PickOptions, Picked};
pub use gates::GateCheck;
pub use machine::TaskState;
pub use merge::{MergeOptions, Merged};
pub use messages::Message;
pub use mission::{MissionOptions, MissionSummary, check_mission, finish};
pub use name::{Id, Name};
pub use news::News;
pub use owns::{Layer, Owns, Refusal, edit_hook, guard};
pub use project::{Environment, Interrupter, Project};
pub use reader::{Answer, AskOptions};
pub use remote::{Machines, Relayed, relay, serve_machine};
pub use report::{
    AttemptReport, GateReport, Status, TaskReport, TaskSummary, WorkerState, WorkerSummary,
};
pub use review::Review;
pub use runs::RunSummary;
pub use schedule::{RunEvent, RunOptions, RunOutcome};
pub use skills::Skill;
pub use st_agents::{Tokens, helper as agent_helper};
pub use st_gates::kdl::{Problem, Problems};
pub use st_gates::{Evidence, Fields, Verdict};
pub use st_worktree::{Change, CommitId, DiffFormat, Tally, TreeId};
pub use start::{Placement, StartOptions};
pub use supervisor::supervise;
pub use text::Text;
pub use trash::Trashed;
pub use trees::TreeSummary;
pub use wait::Next;

/// The first argument with which the program is to call [`supervise`]. The second is the task's id.
pub const SUPERVISOR_COMMAND: &str = "__supervise";

/// The first argument with which the program is to pass the rest to [`agent_helper`].
pub const AGENT_COMMAND: &str = "__agent";

/// The first argument with which the program is to call [`finish`]. The second is the run.
pub const FINISH_COMMAND: &str = "__finish";

/// The first argument with which the program is to pass the rest to [`guard()`].
pub const GUARD_COMMAND: &str = "__guard";

/// The first argument with which the program is to pass the rest to [`edit_hook`].
pub const HOOK_COMMAND: &str = "__hook";

/// The first argument with which the program is to pass the rest to [`serve_machine`].
pub const MACHINE_COMMAND: &str = "__machine";
