//! Why an operation did not happen. Each error names its cause, and most know the command that
//! mends it.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use crate::machine::TaskState;
use crate::name::{Id, Name};
use crate::text::quoted;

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
    #[error("the checkout has left {branch}, which {} is to be merged into", id.name())]
    LeftBranch { id: Id, branch: String },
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
    Git(#[from] st_worktree::Error),
    #[error(transparent)]
    Agent(#[from] st_agents::Error),
}

impl Error {
    pub(crate) fn unreadable(what: &str, why: impl Display) -> Self {
        Self::Unusable {
            what: what.to_owned(),
            why: why.to_string(),
        }
    }

    /// Whether a machine cannot be used now, and may be later.
    pub(crate) fn is_out_of_reach(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Unfit { .. })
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
            | Self::NotAFan(_)
            | Self::Git(st_worktree::Error::Bare { .. })
            | Self::NotAWorker
            | Self::Agent(NotInstalled { .. } | Invalid(_)) => ErrorKind::BadInput,
            Self::TimedOut => ErrorKind::TimedOut,
            Self::Interrupted => ErrorKind::Interrupted,
            _ => ErrorKind::Refused,
        }
    }

    /// The files, commits or output that the message speaks of, a line each.
    pub fn details(&self) -> Vec<String> {
        match self {
            Self::DependencyNotCommitted { files, .. }
            | Self::DependencyConflict { files, .. }
            | Self::OnlyUncommitted { files, .. }
            | Self::JudgedWhole { files, .. }
            | Self::PickUncommitted { files, .. }
            | Self::OutOfBounds { files, .. }
            | Self::Conflict { files, .. }
            | Self::InTheWay { files, .. } => lossy(files),
            Self::MergedResultFailed { evidence, .. } => {
                evidence.lines().map(String::from).collect()
            }
            Self::Unsaved { work: lines, .. }
            | Self::NonePassed { workers: lines, .. }
            | Self::Inputs(lines) => lines.clone(),
            _ => Vec::new(),
        }
    }

    /// What to do about it.
    pub fn hint(&self) -> Option<String> {
        use TaskState::{Cancelled, Failed, Ready, Running, Verifying};
        let send = |id: &Id, text: String| format!("st worker send {id} {}", quoted(&text));
        Some(match self {
            Self::InvalidName { .. } => "use 1 to 64 letters, digits, '.', '_' or '-'".into(),
            Self::Config { advice, .. } => advice.clone()?,
            Self::Unknown {
                similar: Some(similar),
                ..
            }
            | Self::UnknownMachine { similar: Some(similar), .. } => format!("did you mean {similar}?"),
            Self::UnknownMachine { name, .. } => format!("add [machines.{name}] to your config.toml, or `Host {name}` to your ssh config"),
            Self::Unreachable { machine, .. } => format!("ssh has to reach it without a prompt; st doctor --machine {machine}"),
            Self::Unknown { what, .. } => format!("st {what} list"),
            Self::UnknownAgent { known, .. } => format!("the agents are {}", known.join(", ")),
            Self::UnknownItem(_) | Self::ItemClosed { .. } => "st attention ls".into(),
            Self::NotTheReviewer { reviewer, .. } => {
                format!("if that is you, add --as {}", quoted(reviewer))
            }
            Self::NotAProduct { products, .. } if !products.is_empty() => {
                format!("its products are {}", products.join(", "))
            }
            Self::SeatTaken { .. } | Self::Held { .. } | Self::NoSlot(_) => {
                "`st task run` starts each task when it can".into()
            }
            Self::OutOfBounds { allow, .. } => format!("have it undo that, or allow it: {allow}"),
            Self::Outdated(id) => format!("st task verify {id}"),
            Self::MissionNotPassed { id, .. } => format!("st task show {id}"),
            Self::NoAgent => "install claude, codex, opencode or pi, or pass --agent sh".into(),
            Self::NameTaken(_) | Self::NameReserved { .. } => "choose another name, or start afresh with `st run new`".into(),
            Self::RunTaken(run) => format!("st run use {run}, or `st run new` with another name"),
            Self::OtherProject { run, .. } => format!("pass --run {run} to reach it from here"),
            Self::IsAFan(id) | Self::NotPicked(id) => format!("st worker fan {id} lists them, and st worker pick {id} --best takes one"),
            Self::NotAFan(id) => format!("st worker diff {id}, then st worker merge {id}"),
            Self::NoFan => "st worker start --task FILE --fan 3".into(),
            Self::NonePassed { id, .. } => format!("st worker fan {id}"),
            Self::AlreadyPicked(id) => format!("st worker wait {id}, or st worker stop {id}"),
            Self::NotReviewed(id) => format!("st worker pick {id} --commit asks them"),
            Self::PickUncommitted { id, .. } => format!("st worker pick {id} --commit"),
            Self::Git(st_worktree::Error::TooLarge { .. }) => {
                "run it in the project's own folder, where an st.toml marks the top; list what is not needed in a .gitignore; or pass --any-size".into()
            }
            Self::Git(st_worktree::Error::NotInTrash { .. }) => "st worker restore lists what it holds".into(),
            Self::InsideWorker(_) | Self::NotAProduct { .. } => {
                "say in your answer what you need".into()
            }
            Self::WrongState {
                id,
                state: Running | Verifying,
                ..
            } => {
                format!("st worker wait {id}, or st worker stop {id}")
            }
            Self::WrongState {
                id,
                state: Failed | Cancelled,
                action: "start",
            } => {
                format!("st task retry {id}")
            }
            Self::WrongState {
                id, state: Ready, ..
            }
            | Self::NotStarted(id) => {
                format!("st task start {id}")
            }
            Self::DependencyNotDone { id, needs } => {
                match needs.iter().find(|(_, state)| state.has_ended()) {
                    Some((name, _)) => format!("st task retry {}/{name}", id.run()),
                    None => "`st task run` starts each task when it is ready".into(),
                }
            }
            Self::DependencyNotMerged { needed: id, .. }
            | Self::OnlyUncommitted { id, .. }
            | Self::JudgedWhole { id, .. } => {
                format!("st worker merge {id} --commit")
            }
            Self::DependencyNotCommitted { .. } => "commit those files, then start it again".into(),
            Self::DependencyConflict { needed, others, .. } => {
                let merges = others.iter().chain([needed]);
                let merges = merges.map(|id| format!("st worker merge {id} --commit"));
                merges.collect::<Vec<_>>().join(" && ")
            }
            Self::NoGates(id) => {
                format!("st task retry {id}, or st task accept {id} --reason TEXT")
            }
            Self::Cleaned(id) => format!("st worker restore {id}"),
            Self::NoWindow(id) => format!("st worker read {id} --follow"),
            Self::NotPassed { id, .. } => {
                format!("see `st task show {id}`; --no-gates merges it anyway, on the record")
            }
            Self::Conflict { id, branch, .. } => send(id, resolve_conflict(branch)),
            Self::MergedResultFailed { id, branch, .. } => send(id, mend_merged(branch)),
            Self::NoIdentity => "git config --global user.name NAME; git config --global user.email ADDRESS".into(),
            Self::InTheWay { .. } => "commit, stash or move those files".into(),
            Self::LeftBranch { branch, .. } => format!("git switch {}", quoted(branch)),
            Self::Unsaved { id, .. } => format!(
                "st worker merge {id} --commit, or st worker clean {id} --force to put it in the trash"
            ),
            Self::Interrupted => "resume with `st task run`, or stop with `st run cancel`".into(),
            Self::Graph(st_graph::Error::NewerFormat { .. }) => "upgrade st".into(),
            Self::Graph(st_graph::Error::Damaged(_) | st_graph::Error::Value(_)) | Self::Damaged(_) => {
                "no worktree or branch has been touched; put a copy of ST_HOME/state back, or move that folder aside to start afresh".into()
            }
            Self::Git(st_worktree::Error::Missing { .. }) => {
                "for a worker's worktree, `st worker restore ID` brings back all that was committed or had passed".into()
            }
            Self::Git(st_worktree::Error::NoCommit) => {
                "commit first: git add -A && git commit".into()
            }
            _ => return None,
        })
    }
}

/// What a merge goes into where there is no git. No branch has a space in its name.
pub(crate) const THE_FOLDER: &str = "the folder";

/// The name by which a worktree knows what it is merged into.
fn upstream(into: &str) -> &str {
    if into == THE_FOLDER { "main" } else { into }
}

/// What to tell a worker whose change conflicts.
pub(crate) fn resolve_conflict(into: &str) -> String {
    let branch = upstream(into);
    format!("Merge {branch} into your branch, fix the conflicts and commit.")
}

/// What to tell a worker whose change passes alone and fails once merged.
pub(crate) fn mend_merged(into: &str) -> String {
    let branch = upstream(into);
    format!("Merge {branch} into your branch, make the gates pass and commit.")
}

pub(crate) fn lossy(files: &[PathBuf]) -> Vec<String> {
    files
        .iter()
        .map(|file| file.display().to_string())
        .collect()
}

pub(crate) fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// Says what was being done when the system refused.
pub(crate) trait Doing<T>: Sized {
    fn doing(self, action: &str) -> Result<T>;

    fn at(self, verb: &str, path: &Path) -> Result<T> {
        self.doing(&format!("{verb} {}", path.display()))
    }
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: &str) -> Result<T> {
        self.map_err(|cause| Error::Io {
            action: action.to_owned(),
            cause: cause.into(),
        })
    }
}
