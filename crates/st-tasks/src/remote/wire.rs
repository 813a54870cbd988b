//! What two `st` of one protocol say to each other: a line of JSON at a time, on the streams of a
//! [`Transport`](super::transport::Transport).

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use st_agents::{Agent, Exit, Host, Pane, Tokens};
use st_graph::View;
use st_worktree::{CommitId, MirrorPart, MirrorSettings, WorktreeState};

use super::conversation::Conversation;
use crate::config::ModelTable;
use crate::model::{
    Activity, AgentSetup, Attempt, Id, MissionRecord, Progress, Result, Spec, Task, cut,
};
use crate::ownership;
use crate::services::{Borrow, Caution};
use crate::store::{self, runs};

/// The version of the protocol, which is the first argument of every command on the other machine. Releases
/// of `st` that have the same one work together. It changes only when a message stops being understood.
pub(super) const PROTOCOL: &str = "0.1.0";

/// What `version` prints there. A pod always runs the coordinator's own.
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// How often a stream from a pod shows that it is alive, and tells of an agent's changes.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(30);

/// The exit code of an `st` that is asked to speak another protocol.
pub(super) const OTHER_PROTOCOL: u8 = 78;

pub(super) const END_OF_ARCHIVE: &str = "st: the end of the archive\n";

/// What the coordinator asks of the other machine.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    /// Answered with a [`MachineInfo`].
    Greet(Vec<Agent>),
    /// Answered with the findings for `st doctor`.
    Examine(Vec<Agent>),
    /// Answered with a [`PreparedWorktree`], or nothing if the worktree no longer holds what was
    /// expected.
    #[serde(rename = "Furnish")]
    Prepare(Box<Preparation>),
    /// Answered with a [`CollectedWork`], or nothing if there is no such remote home. With
    /// `strict`, an unfinished merge in the worktree is an error.
    Collect {
        known: Option<WorktreeState>,
        strict: bool,
        /// The ignored files that the worker wrote count among its files, for the trash.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        with_hidden: bool,
    },
    /// Streams a launch's status, output and notes until it is over. With a `launch_request`, it
    /// first starts the launch if need be.
    Attend {
        launch: u32,
        #[serde(rename = "order")]
        launch_request: Option<Box<LaunchRequest>>,
        #[serde(rename = "terms")]
        ownership: Ownership,
        offset: u64,
    },
    /// Answered with whether the agent in a window took the messages. `first` counts those that it
    /// took before, so that a repeated request delivers none twice.
    Send {
        launch: u32,
        first: Option<u32>,
        texts: Vec<String>,
        time_left: Option<Duration>,
    },
    /// Changes what the worker owns.
    Bound(Ownership),
    /// Answered with the text in a launch's window, if it has one.
    Screen(u32),
    /// Streams notes, and is answered with the outcome, or nothing if the job was cancelled.
    Run(Box<Job>),
    /// Answered with what the reading agent said, for `worker ask`.
    Ask {
        replica: Box<Replica>,
        agent: AgentSetup,
        question: String,
        model: Option<String>,
    },
    /// Answered with the [`Conversation`] of this agent and session, if that can be had. Only a pod is asked.
    Conversation(Agent, String),
    /// Ends the launches up to this one, and any job.
    Stop(u32),
    /// Removes the remote home, with its worktree.
    Remove,
}

/// What the other machine says.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Response {
    Done(Value),
    Failed(String),
    /// It speaks this other protocol, and ends. Every protocol has to keep this message as it is.
    Protocol(String),
    /// A streaming request has arrived, which shows that the machine is within reach.
    Here,
    /// It waits for `null`, once the commits have been pushed.
    LacksCommits,
    /// It has no commit at all, and waits for them on this stream.
    LacksHistory,
    /// It waits for `null`, once these have been sent.
    LacksParts(Vec<MirrorPart>),
    /// In a pod, the worktree has come to hold this.
    Changed(WorktreeState),
    /// The pod has been told to end.
    Ending,
    /// It waits for an archive of the `.worktreeinclude` files.
    LacksIncluded,
    /// It waits for a [`NoteReply`].
    Note(Note),
    #[serde(rename = "Standing")]
    LaunchStatus(Box<LaunchStatus>),
    /// This many bytes of the agent's log follow.
    Output(u64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct MachineInfo {
    pub git: Result<String, String>,
    pub has_tmux: bool,
    /// Those of the agents asked about that are installed.
    pub agents: BTreeSet<String>,
    /// The first release would take such an agent for a plain command.
    #[serde(default)]
    pub knows_acp: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Preparation {
    /// Tells one `ST_HOME` from all others.
    pub coordinator: String,
    pub repository: String,
    #[serde(rename = "habits")]
    pub mirror_settings: MirrorSettings,
    /// Names the worktree and its branch.
    pub label: Id,
    /// The task's folder, from the top.
    pub inner: PathBuf,
    pub base: CommitId,
    /// The user's branch, for the worker to merge.
    pub upstream: Option<(String, CommitId)>,
    /// What the worktree is to hold, with the commit that reaches it, unless it is to stay as it is.
    #[serde(rename = "parcel")]
    pub state: Option<(WorktreeState, CommitId)>,
    pub expected: Option<WorktreeState>,
    pub port: Option<u16>,
    pub warm: Vec<String>,
    /// The submodules and LFS files that the commits need.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<MirrorPart>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<PodPreparation>,
}

/// What a pod is told beside, since it was not there to be greeted.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct PodPreparation {
    /// As for [`Request::Greet`].
    pub agents: Vec<Agent>,
    /// Whether [`Response::LacksHistory`] can be answered.
    pub offers_history: bool,
    /// From the worker's last pod.
    pub conversation: Option<Conversation>,
}

impl Preparation {
    pub(super) fn commits(&self) -> Vec<CommitId> {
        let upstream = self.upstream.iter().map(|(_, tip)| tip);
        let state_commit = self.state.iter().map(|(_, commit)| commit);
        upstream
            .chain(state_commit)
            .chain([&self.base])
            .cloned()
            .collect()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct PreparedWorktree {
    pub dir: PathBuf,
    pub port: u16,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<MachineInfo>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct CollectedWork {
    /// Unless it was known, it can be fetched from `repository`.
    #[serde(rename = "parcel")]
    pub state: WorktreeState,
    pub repository: String,
    /// An agent is there, and may change it.
    pub is_busy: bool,
    /// Unless it was known, the submodules and LFS files that it needs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<MirrorPart>,
}

/// The prefix under `refs/st/`, in the mirror, of the refs that belong to a remote home.
pub(super) fn refs_of(remote_home: &str) -> String {
    format!("posts/{remote_home}")
}

pub(super) fn collected_ref(remote_home: &str) -> String {
    format!("{}/holding", refs_of(remote_home))
}

/// As much of a task as its agent, its setup and its gates get to see.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Replica {
    pub id: Id,
    pub spec: Spec,
    pub progress: Progress,
    pub attempt: Attempt,
    pub agent: Option<AgentSetup>,
    pub seat: Option<String>,
    pub in_window: bool,
    #[serde(rename = "life")]
    pub activity: Activity,
    pub text: String,
    pub mission: Option<MissionRecord>,
    #[serde(rename = "terms")]
    pub ownership: Ownership,
}

/// Who owns what.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Ownership {
    /// The coordinator's log position, so that a delayed request cannot undo a newer one.
    pub version: u64,
    pub owns: Vec<String>,
    /// Each with its folder, from the top, and its patterns.
    pub neighbours: Vec<(Id, PathBuf, Vec<String>)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct LaunchRequest {
    pub replica: Replica,
    /// What its dependencies reported.
    pub reports: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Job {
    /// A job of this name is run once.
    pub name: String,
    pub replica: Replica,
    pub host: String,
    /// The definition of the gate. Without one, it is the worktree's setup.
    pub gate: Option<String>,
    /// The commit that a judge counts the change from.
    pub base: Option<CommitId>,
    pub models: BTreeMap<String, ModelTable>,
    #[serde(default)]
    pub caution: Caution,
    /// For a fresh checkout: the worker's folder on that machine, and what to take from it.
    #[serde(default)]
    pub lender: Option<(PathBuf, Borrow)>,
}

/// All there is to know about a launch. Unlike its events, this can be sent again after a lost
/// connection.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct LaunchStatus {
    pub phase: Phase,
    /// How often it has gone to work.
    pub turns: u32,
    pub session: Option<String>,
    pub tokens: Tokens,
    pub said: Option<String>,
    /// Its working time, not counting the current turn.
    pub worked: Duration,
    pub is_out_of_time: bool,
    pub pane: Option<Pane>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retrying: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_background: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interruption: Option<st_agents::Interruption>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Phase {
    #[default]
    Starting,
    Working,
    Idle,
    NeedsPerson(String),
    NotStarted(String),
    Exited(Exit),
}

impl Phase {
    pub(super) fn is_over(&self) -> bool {
        matches!(self, Self::NotStarted(_) | Self::Exited(_))
    }
}

/// An entry of a remote home's log that belongs in the coordinator's graph.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Note {
    pub seq: u64,
    pub kind: String,
    pub data: Value,
}

/// The kind of note whose data is a [`WorkerCall`].
pub(super) const CALL: &str = "call";

/// An `st` command that was given inside a remote worker.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct WorkerCall {
    pub args: Vec<String>,
    pub launch: u32,
    /// How many messages its agent had been handed.
    #[serde(rename = "handed")]
    pub messages_taken: u32,
}

/// Whether a command that the coordinator runs for a worker changes anything.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Access {
    Reads,
    Writes,
}

impl Access {
    /// `None` for any other command. A machine gets to run no more than these here.
    pub(super) fn of(args: &[String]) -> Option<Self> {
        let (mut words, mut args) = (Vec::new(), args.iter().map(String::as_str));
        while let Some(arg) = args.next().filter(|_| words.len() < 2) {
            match arg {
                "--run" => drop(args.next()),
                _ if arg == "--json" || arg.starts_with("--run=") => {}
                _ => words.push(arg),
            }
        }
        match words[..] {
            ["worker", "done" | "fail" | "block"]
            | ["fact", "set"]
            | ["message", "send" | "read"] => Some(Self::Writes),
            ["status"]
            | ["task", "show" | "graph"]
            | ["fact", "get" | "log"]
            | ["attention", "ls"]
            | ["task" | "worker" | "run" | "fact" | "message", "list"] => Some(Self::Reads),
            _ => None,
        }
    }
}

/// What a call printed, and its exit code. `None` for any other note, and for one that was handled
/// before.
pub(super) type NoteReply = Option<Relayed>;

pub(super) fn write_line(out: &mut dyn Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    out.write_all(&line).and_then(|()| out.flush())
}

/// `None` at the end, also if that came in mid-line. An error of the kind `InvalidData` quotes the line.
pub(super) fn read_line<T: DeserializeOwned>(input: &mut dyn BufRead) -> io::Result<Option<T>> {
    let mut line = Vec::new();
    input.read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\n") {
        return Ok(None);
    }
    let quoted = |_| {
        let start = cut(String::from_utf8_lossy(&line).trim(), 200);
        io::Error::new(io::ErrorKind::InvalidData, start)
    };
    serde_json::from_slice(&line).map(Some).map_err(quoted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_do_not_disguise_a_command() {
        let of = |line: &str| Access::of(&Vec::from_iter(line.split(' ').map(String::from)));
        assert_eq!(
            of("--json worker --run=a done --summary x"),
            Some(Access::Writes)
        );
        assert_eq!(of("status --run worker --json"), Some(Access::Reads));
        for line in [
            "--run status gate check f",
            "man status",
            "worker --run done merge w",
            "setup claude",
        ] {
            assert_eq!(of(line), None, "{line}");
        }
    }

    proptest::proptest! {
        #[test]
        fn a_message_arrives_whole_or_not_at_all(text in ".{0,8}\n?.{0,8}", cut in 0..60_usize) {
            let mut line = Vec::new();
            write_line(&mut line, &text).unwrap();
            let heard = read_line::<String>(&mut &line[..cut.min(line.len())]).unwrap();
            assert_eq!(heard, (cut >= line.len()).then_some(text));
        }
    }
}

/// What a command printed on the coordinator's machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Relayed {
    /// Its exit code.
    pub code: u8,
    /// Its standard output.
    pub out: String,
    /// Its standard error.
    pub err: String,
}

impl Ownership {
    pub(super) fn of(view: &View<'_>, task: &Task) -> Result<Self> {
        let mut neighbours = Vec::new();
        let tree = task.worker.as_ref().and_then(|worker| worker.tree.as_ref());
        if let Some(tree) = tree.filter(|_| !task.spec.owns.is_empty()) {
            for (id, dir, owns) in ownership::neighbours(view, task)? {
                let inner = dir.strip_prefix(tree.worktree.checkout().root());
                neighbours.extend(inner.map(|inner| (id, inner.to_owned(), owns)));
            }
        }
        Ok(Self {
            version: view.log_position()?,
            owns: task.spec.owns.clone(),
            neighbours,
        })
    }
}

impl Replica {
    pub(super) fn of(view: &View<'_>, task: &Task) -> Result<Self> {
        let worker = task.worker()?;
        Ok(Self {
            id: task.id.clone(),
            spec: task.spec.clone(),
            progress: task.progress,
            attempt: task.attempt.clone(),
            agent: worker.agent.clone(),
            seat: worker.seat.clone(),
            in_window: worker.host != Host::Headless,
            activity: worker.activity.clone(),
            text: store::text(view, task.key)?,
            mission: runs::mission_of(view, task.id.run())?,
            ownership: Ownership::of(view, &store::load_key(view, task.key)?)?,
        })
    }
}
