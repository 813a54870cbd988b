//! What two `st` of one version say to each other: a line of JSON at a time, on the standard streams
//! of an `ssh` command.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use st_agents::{Agent, Exit, Pane, Tokens};
use st_worktree::{CommitId, Habits, Parcel};

use crate::machine::Progress;
use crate::mission::Record;
use crate::models::ModelTable;
use crate::name::Id;
use crate::task::{AgentSetup, Attempt, Life, Spec};

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(super) const END_OF_ARCHIVE: &str = "st: the end of the archive\n";

pub(super) fn write(out: &mut dyn Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    out.write_all(&line).and_then(|()| out.flush())
}

/// `None` at the end, also if that came in mid-line. An error of the kind `InvalidData` quotes the line.
pub(super) fn read<T: DeserializeOwned>(input: &mut dyn BufRead) -> io::Result<Option<T>> {
    let mut line = Vec::new();
    input.read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\n") {
        return Ok(None);
    }
    let quoted = |_| {
        let start = crate::text::cut(String::from_utf8_lossy(&line).trim(), 200);
        io::Error::new(io::ErrorKind::InvalidData, start)
    };
    serde_json::from_slice(&line).map(Some).map_err(quoted)
}

/// Each says what it is answered with.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    /// With a [`Greeting`].
    Greet(Vec<Agent>),
    /// With findings.
    Examine(Vec<Agent>),
    /// With a [`Furnished`], or nothing if the worktree no longer holds what was expected.
    Furnish(Box<Furnishing>),
    /// With a [`Holding`], or nothing if there is no such post. If it is `strict`, half a merge is an error.
    Collect {
        known: Option<Parcel>,
        strict: bool,
    },
    /// With a launch's standing, output and notes, until it is over. With an order, that is started unless it has been.
    Attend {
        launch: u32,
        order: Option<Box<Order>>,
        terms: Terms,
        offset: u64,
    },
    /// With whether the agent in a window took the messages. `first` counts those that it was handed before.
    Send {
        launch: u32,
        first: Option<u32>,
        texts: Vec<String>,
        time_left: Option<Duration>,
    },
    Bound(Terms),
    /// With the text in a launch's window, if it has one.
    Screen(u32),
    /// With notes, and then the outcome; or nothing, if the job was called off.
    Run(Box<Job>),
    /// With an answer.
    Ask {
        replica: Box<Replica>,
        agent: AgentSetup,
        question: String,
        model: Option<String>,
    },
    /// Ends the launches up to this one, and any job.
    Stop(u32),
    Remove,
}

/// What the other machine says.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Word {
    Done(Value),
    Failed(String),
    /// A long request has been heard.
    Here,
    /// It waits for `null`, once the commits have been pushed.
    LacksCommits,
    /// It waits for an archive of the `.worktreeinclude` files.
    LacksIncluded,
    /// It waits for a [`Reply`].
    Note(Note),
    Standing(Standing),
    /// This many bytes of the agent's log follow.
    Output(u64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Greeting {
    pub git: Result<String, String>,
    pub has_tmux: bool,
    /// Those of the agents asked about that are installed.
    pub agents: BTreeSet<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Furnishing {
    /// Tells one `ST_HOME` from all others.
    pub coordinator: String,
    pub repository: String,
    pub habits: Habits,
    /// Names the worktree and its branch.
    pub label: Id,
    /// The task's folder, from the top.
    pub inner: PathBuf,
    pub base: CommitId,
    /// The user's branch, for the worker to merge.
    pub upstream: Option<(String, CommitId)>,
    /// What the worktree is to hold, with the commit that reaches it, unless it is to stay as it is.
    pub parcel: Option<(Parcel, CommitId)>,
    pub expected: Option<Parcel>,
    pub port: Option<u16>,
    pub warm: Vec<String>,
}

impl Furnishing {
    pub(super) fn commits(&self) -> Vec<CommitId> {
        let upstream = self.upstream.iter().map(|(_, tip)| tip);
        let sealed = self.parcel.iter().map(|(_, commit)| commit);
        upstream
            .chain(sealed)
            .chain([&self.base])
            .cloned()
            .collect()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Furnished {
    pub dir: PathBuf,
    pub port: u16,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Holding {
    /// Unless it was known, it can be fetched from `repository`.
    pub parcel: Parcel,
    pub repository: String,
    /// An agent is there, and may change it.
    pub is_busy: bool,
}

/// The name under `refs/st/` of a twin for all that belongs to a post.
pub(super) fn refs_of(post: &str) -> String {
    format!("posts/{post}")
}

pub(super) fn holding_ref(post: &str) -> String {
    format!("{}/holding", refs_of(post))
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
    pub life: Life,
    pub text: String,
    pub mission: Option<Record>,
    pub terms: Terms,
}

/// Who owns what.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Terms {
    /// The coordinator's log position, so that a late request undoes nothing.
    pub version: u64,
    pub owns: Vec<String>,
    /// Each with its folder, from the top, and its patterns.
    pub neighbours: Vec<(Id, PathBuf, Vec<String>)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Order {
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
}

/// All there is to know about a launch. Unlike its events, this can be told any number of times.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Standing {
    pub phase: Phase,
    /// How often it has gone to work.
    pub turns: u32,
    pub session: Option<String>,
    pub tokens: Tokens,
    pub said: Option<String>,
    /// Without the stretch that it is at.
    pub worked: Duration,
    pub is_out_of_time: bool,
    pub pane: Option<Pane>,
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

/// An entry of a post's log that belongs in the coordinator's graph.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Note {
    pub seq: u64,
    pub kind: String,
    pub data: Value,
}

/// The kind of note whose data is a [`Call`].
pub(super) const CALL: &str = "call";

/// An `st` command that was given inside a remote worker.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Call {
    pub args: Vec<String>,
    pub launch: u32,
    /// How many messages its agent had been handed.
    pub handed: u32,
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
            ["worker", "done" | "fail"] | ["fact", "set"] | ["message", "send" | "read"] => {
                Some(Self::Writes)
            }
            ["status"]
            | ["task", "show" | "graph"]
            | ["fact", "get" | "log"]
            | ["attention", "ls"]
            | ["task" | "worker" | "run" | "fact" | "message", "list"] => Some(Self::Reads),
            _ => None,
        }
    }
}

/// What a call printed, and its exit code. There is none for any other note, or one that came before.
pub(super) type Reply = Option<super::Relayed>;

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
            write(&mut line, &text).unwrap();
            let heard = read::<String>(&mut &line[..cut.min(line.len())]).unwrap();
            assert_eq!(heard, (cut >= line.len()).then_some(text));
        }
    }
}
