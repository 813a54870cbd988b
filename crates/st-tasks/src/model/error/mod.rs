//! Why an operation did not happen. Each error names its cause.
//!
//! This is the one error that callers of the crate see. A layer whose callers have to tell its failures
//! apart has a type of its own, which converts into this one.

mod hints;
mod pull;

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

pub(crate) use self::hints::{
    THE_FOLDER, bring_back, conflict_advice, merged_result_advice, upstream_name,
};
pub use self::pull::PullError;
pub(crate) use self::pull::git_in;
use super::lifecycle::TaskState;
use super::name::{Id, Name};
use super::text::{count, path_strings};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// The sorts of error that a caller treats differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request itself is wrong. Nothing was changed.
    BadInput,
    /// The request was refused, or failed.
    Refused,
    /// The time to wait ran out. The work carries on.
    TimedOut,
    /// The wait was interrupted. The work carries on.
    Interrupted,
}

/// Why an operation did not happen.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message is its documentation")]
pub enum Error {
    #[error("{name:?} is not a valid name: {why}")]
    InvalidName { name: String, why: String },
    #[error("cannot use {what}: {why}")]
    Unusable { what: String, why: String },
    #[error("{}, line {line}, column {column}: {message}", path.display())]
    Config {
        path: PathBuf,
        line: usize,
        column: usize,
        message: String,
        advice: Option<String>,
    },
    #[error("{0}")]
    Invalid(#[from] st_gates::kdl::Problems),
    #[error("the inputs do not fit the mission")]
    Inputs(Vec<String>),
    #[error("there is no gate {0} in the inbox")]
    UnknownItem(String),
    #[error("{id} is no longer open: {why}")]
    ItemClosed { id: String, why: &'static str },
    #[error("only {reviewer} can answer this, and you are {person}")]
    NotTheReviewer { person: String, reviewer: String },
    #[error("{subject} is no product of {}, and a worker may set only those", id.name())]
    NotAProduct {
        id: Id,
        subject: String,
        products: Vec<String>,
    },
    #[error("{} changed {} that it does not own", id.name(), count(files.len(), "file"))]
    OutOfBounds {
        id: Id,
        files: Vec<PathBuf>,
        allow: String,
    },
    #[error("{} left conflict markers in its work", id.name())]
    ConflictMarkers { id: Id, lines: Vec<String> },
    #[error("gate {gate:?} of {} cannot run: {why}", id.name())]
    GateBroken { id: Id, gate: String, why: String },
    #[error("the model chose none of the workers of {}: {why}; nothing was merged", id.name())]
    NotChosen { id: Id, why: String },
    #[error("{} needs a person: {what}", id.name())]
    NeedsPerson { id: Id, what: String },
    #[error("{} waits {why}", id.name())]
    AgentHeld {
        id: Id,
        why: String,
        until: Option<std::time::SystemTime>,
    },
    #[error("{why}")]
    OverBudget { why: String, advice: String },
    #[error("{model} cannot judge {} now: {why}", id.name())]
    JudgeLimited { id: Id, model: String, why: String },
    #[error("there is no {what} {id} in the inbox")]
    NotInInbox { what: &'static str, id: String },
    #[error("you have asked a question, so end your turn; the answer starts your next")]
    QuestionOpen,
    #[error("that step has no agent")]
    Agentless,
    #[error("{} needs the seat {seat}, which is at work on another step", id.name())]
    SeatTaken { id: Id, seat: String },
    #[error("{} waits for {}", id.name(), what.join(", and for "))]
    Held { id: Id, what: Vec<String> },
    #[error("the work has changed since {} passed its gates; nothing was merged", .0.name())]
    Outdated(Id),
    #[error("{} passed its gates with changes that are not committed; nothing was merged", id.name())]
    JudgedWhole { id: Id, files: Vec<PathBuf> },
    #[error("the mission has not passed: {} is {state}; nothing was merged", id.name())]
    MissionNotPassed { id: Id, state: TaskState },
    #[error("there is no {what} named {name}")]
    Unknown {
        what: &'static str,
        name: String,
        similar: Option<String>,
    },
    #[error("there is no agent named {name}")]
    UnknownAgent { name: String, known: Vec<String> },
    #[error("no coding agent is installed")]
    NoAgent,
    #[error("run {} already has a task or worker named {}", .0.run(), .0.name())]
    NameTaken(Id),
    #[error("a run named {0} exists already")]
    RunTaken(Name),
    #[error("run {run} belongs to another project, {}", root.display())]
    OtherProject { run: Name, root: PathBuf },
    #[error("the name {} is kept for a worker of the fan {fan}", id.name())]
    NameReserved { id: Id, fan: Name },
    #[error("a fan has 2 to 8 workers")]
    FanSize,
    #[error("{} is a fan, and this needs one of its workers", .0.name())]
    IsAFan(Id),
    #[error("{1} since you looked at {name}; nothing was merged", name = .0.name())]
    NotAsSeen(Id, &'static str),
    #[error("{} is a loop, and its rounds are not over", .0.name())]
    IsALoop(Id, TaskState),
    #[error("the dependencies would form a cycle: {}", .0.join(" -> "))]
    Cycle(Vec<String>),
    #[error("other tasks depend on {}; nothing was removed", id.name())]
    #[non_exhaustive]
    DependedOn {
        id: Id,
        dependents: Vec<Name>,
        advice: String,
    },
    #[error("{what}; nothing was changed")]
    #[non_exhaustive]
    Declined { what: String, advice: String },
    #[error("cannot import {file}; nothing was added")]
    #[non_exhaustive]
    Import { file: String, faults: Vec<String> },
    #[error("{} is no fan, and no worker of one", .0.name())]
    NotAFan(Id),
    #[error("no fan has been started in this run")]
    NoFan,
    #[error("no worker of {} has passed every gate; nothing was merged", id.name())]
    NonePassed { id: Id, workers: Vec<String> },
    #[error("{} has been picked, and is not through yet; nothing was merged", .0.name())]
    AlreadyPicked(Id),
    #[error("{} waits for one of its workers to be picked", .0.name())]
    NotPicked(Id),
    #[error("the mission's time ran out before {} was picked; nothing was merged", .0.name())]
    PickedTooLate(Id),
    #[error("{} has changed its work since you looked at it; nothing was merged", .0.name())]
    ChangedSince(Id),
    #[error("a person has yet to approve {}; nothing was merged", .0.name())]
    NotReviewed(Id),
    #[error("{} would be picked without what it has not committed; nothing was merged", id.name())]
    PickUncommitted { id: Id, files: Vec<PathBuf> },
    #[error("this agent was asked a question, and may only read")]
    InsideReader,
    #[error("{agent} gave no answer: {why}")]
    NoAnswer { agent: String, why: String },
    #[error("only a worker can report, and ST_WORKER names none")]
    NotAWorker,
    #[error("{0} is a worker, and a worker may only read and report")]
    InsideWorker(Id),
    #[error("cannot {action} {}: it is {state}", id.name())]
    WrongState {
        id: Id,
        state: TaskState,
        action: &'static str,
    },
    #[error("{} waits for {}", id.name(), needs.iter().map(|(name, state)| format!("{name} ({state})")).collect::<Vec<_>>().join(", "))]
    DependencyNotDone {
        id: Id,
        needs: Vec<(Name, TaskState)>,
    },
    #[error("{} works in the shared folder, which lacks the work of {}", id.name(), needed.name())]
    DependencyNotMerged { id: Id, needed: Id },
    #[error("the worktree of {} would lack what {} left uncommitted", id.name(), needed.name())]
    DependencyNotCommitted {
        id: Id,
        needed: Id,
        files: Vec<PathBuf>,
    },
    #[error("{0} needs the work of {1}, which you have undone since its merge; cancel {0}, or bring that work back", id.name(), needed.name())]
    #[non_exhaustive]
    DependencyUndone {
        id: Id,
        needed: Id,
        files: Box<[PathBuf]>,
        revert: Option<Box<str>>,
        is_cleaned: bool,
    },
    #[error("{} needs the work of {}, which conflicts with the checkout or another dependency", id.name(), needed.name())]
    DependencyConflict {
        id: Id,
        needed: Id,
        others: Vec<Id>,
        files: Vec<PathBuf>,
    },
    #[error("{} could not start: {why}", id.name())]
    StartFailed { id: Id, why: String },
    #[error("{} has no worker yet", .0.name())]
    NotStarted(Id),
    #[error("{} has no gates to run", .0.name())]
    NoGates(Id),
    #[error("{} has no worktree", .0.name())]
    NoWorktree(Id),
    #[error("the worktree of {} was cleaned", .0.name())]
    Cleaned(Id),
    #[error("{} has no tmux window", .0.name())]
    NoWindow(Id),
    #[error("{} has not passed its gates: it is {state}; nothing was merged", id.name())]
    NotPassed { id: Id, state: TaskState },
    #[error("{} has only uncommitted changes; nothing was merged", id.name())]
    OnlyUncommitted { id: Id, files: Vec<PathBuf> },
    #[error("{} conflicts with {branch} in {}; nothing was merged", id.name(), count(files.len(), "file"))]
    Conflict {
        id: Id,
        branch: String,
        files: Vec<PathBuf>,
    },
    #[error("merging {} would overwrite uncommitted changes in {}; nothing was merged", id.name(), count(files.len(), "file"))]
    InTheWay { id: Id, files: Vec<PathBuf> },
    #[error("the checkout has left {branch}, which {} is to be merged into unless --into names another", id.name())]
    LeftBranch { id: Id, branch: String },
    #[error("{} was made on the branch {branch}, which is gone; nothing was merged", id.name())]
    #[non_exhaustive]
    BranchGone {
        id: Id,
        branch: Box<str>,
        now: Box<str>,
    },
    #[error("no work of {} is merged", .0.name())]
    NotMerged(Id),
    #[error("later changes build on the work of {} in {}; nothing was reverted", id.name(), count(files.len(), "file"))]
    #[non_exhaustive]
    RevertConflict {
        id: Id,
        files: Vec<PathBuf>,
        together: Box<[Id]>,
    },
    #[error("without that work, {why}; nothing was reverted")]
    #[non_exhaustive]
    RevertFailed {
        ids: Vec<Id>,
        why: String,
        evidence: String,
    },
    #[error("the worktree of {} has all that its work is to be merged with", .0.name())]
    NothingToResolve(Id),
    #[error("once {} is merged with {branch}, {why}; nothing was merged", id.name())]
    MergedResultFailed {
        id: Id,
        branch: String,
        why: String,
        evidence: String,
    },
    #[error("the worktree setup {command:?} failed: {reason}\n{output}")]
    SetupFailed {
        command: String,
        reason: String,
        output: String,
    },
    #[error("{} has work that is not merged; nothing was removed", id.name())]
    Unsaved { id: Id, work: Vec<String> },
    #[error("there is no machine named {name}")]
    UnknownMachine {
        name: String,
        similar: Option<String>,
    },
    #[error("cannot reach {machine}: {why}")]
    Unreachable { machine: String, why: String },
    #[error("cannot use {machine}: {why}")]
    Unfit { machine: String, why: String },
    #[error("on {machine}: {why}")]
    OnMachine { machine: String, why: String },
    #[error("its pod on {machine} {why}")]
    #[non_exhaustive]
    PodLost {
        machine: String,
        why: String,
        is_out_of_memory: bool,
    },
    #[error("cannot run a pod on {machine}: {why}")]
    #[non_exhaustive]
    PodRefused { machine: String, why: String },
    #[error("no machine that {} may run on has a free slot", .0.name())]
    NoSlot(Id),
    #[error("its worktree has been deleted")]
    NoPost,
    #[error("the coordinator is out of reach, and only it has the graph; try again later")]
    CoordinatorAway,
    #[error("the task has moved on since that was said")]
    Belated,
    #[error("git does not know who you are, so no merge could be committed")]
    NoIdentity,
    #[error("no block of ten ports is free")]
    NoPorts,
    #[error("the time to wait ran out; the work carries on")]
    TimedOut,
    #[error("interrupted; the workers carry on")]
    Interrupted,
    #[error("the task was removed")]
    Removed,
    #[error("the record of {0} is damaged")]
    Damaged(String),
    #[error("the supervisor of {} keeps stopping; see {}", id.name(), log.display())]
    SupervisorLost { id: Id, log: PathBuf },
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
    #[error("cannot use the state in ST_HOME: {0}")]
    Graph(#[from] st_graph::Error),
    #[error(transparent)]
    Pull(Box<PullError>),
    #[error(transparent)]
    Git(#[from] st_worktree::Error),
    #[error(transparent)]
    Agent(#[from] st_agents::Error),
}

impl Error {
    pub(crate) fn unusable(what: &str, why: impl Display) -> Self {
        Self::Unusable {
            what: what.to_owned(),
            why: why.to_string(),
        }
    }

    /// Whether a machine cannot be used now, and may be later.
    pub(crate) fn is_out_of_reach(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Unfit { .. })
    }

    pub(crate) fn is_pod_lost(&self) -> bool {
        matches!(self, Self::PodLost { .. })
    }

    /// Whether a pod has died or cannot start, which is no fault of the worker's.
    pub(crate) fn is_about_a_pod(&self) -> bool {
        matches!(self, Self::PodLost { .. } | Self::PodRefused { .. })
    }

    /// Whether the gates could not decide, through no fault of the work.
    pub(crate) fn puts_off_verdict(&self) -> bool {
        matches!(
            self,
            Self::GateBroken { .. }
                | Self::OverBudget { .. }
                | Self::JudgeLimited { .. }
                | Self::PodRefused { .. }
        )
    }

    /// Whether work that has passed does not go together with other work.
    pub(crate) fn is_about_a_combination(&self) -> bool {
        matches!(
            self,
            Self::Conflict { .. } | Self::MergedResultFailed { .. }
        )
    }

    /// What sort of error this is.
    pub fn kind(&self) -> ErrorKind {
        use st_agents::Error::{Invalid, NotInstalled};
        match self {
            Self::InvalidName { .. }
            | Self::Unusable { .. }
            | Self::Config { .. }
            | Self::Invalid(_)
            | Self::Inputs(_)
            | Self::UnknownItem(_)
            | Self::NotInInbox { .. }
            | Self::Unknown { .. }
            | Self::UnknownAgent { .. }
            | Self::UnknownMachine { .. }
            | Self::NoAgent
            | Self::NameTaken(_)
            | Self::RunTaken(_)
            | Self::OtherProject { .. }
            | Self::NameReserved { .. }
            | Self::FanSize
            | Self::IsAFan(_)
            | Self::Cycle(_)
            | Self::Import { .. }
            | Self::NotAFan(_)
            | Self::Git(st_worktree::Error::Bare { .. })
            | Self::NotAWorker
            | Self::Agent(NotInstalled { .. } | Invalid(_)) => ErrorKind::BadInput,
            Self::Pull(error) => error.kind,
            Self::TimedOut => ErrorKind::TimedOut,
            Self::Interrupted => ErrorKind::Interrupted,
            _ => ErrorKind::Refused,
        }
    }

    /// The files, commits or output that the message speaks of, a line each.
    pub fn details(&self) -> Vec<String> {
        match self {
            Self::Pull(error) => error.details.clone(),
            Self::DependencyUndone { files, .. } => path_strings(files),
            Self::DependencyNotCommitted { files, .. }
            | Self::DependencyConflict { files, .. }
            | Self::OnlyUncommitted { files, .. }
            | Self::JudgedWhole { files, .. }
            | Self::PickUncommitted { files, .. }
            | Self::OutOfBounds { files, .. }
            | Self::Conflict { files, .. }
            | Self::RevertConflict { files, .. }
            | Self::InTheWay { files, .. } => path_strings(files),
            Self::MergedResultFailed { evidence, .. } | Self::RevertFailed { evidence, .. } => {
                evidence.lines().map(String::from).collect()
            }
            Self::Unsaved { work: lines, .. }
            | Self::NonePassed { workers: lines, .. }
            | Self::ConflictMarkers { lines, .. }
            | Self::Import { faults: lines, .. }
            | Self::Inputs(lines) => lines.clone(),
            Self::DependedOn { dependents, .. } => dependents.iter().map(Name::to_string).collect(),
            _ => Vec::new(),
        }
    }
}

/// Adds what was being done to an I/O error.
pub(crate) trait IoContext<T>: Sized {
    fn doing(self, action: &str) -> Result<T>;

    fn at(self, verb: &str, path: &Path) -> Result<T> {
        self.doing(&format!("{verb} {}", path.display()))
    }
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn doing(self, action: &str) -> Result<T> {
        self.map_err(|cause| Error::Io {
            action: action.to_owned(),
            cause: cause.into(),
        })
    }
}
