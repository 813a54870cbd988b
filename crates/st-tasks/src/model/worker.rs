//! What is stored about a task's worker and its worktree. These types are part of the format on disk.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use st_agents::{Adopted, Agent, Host, Pane, Tokens};
use st_worktree::{Checkout, CommitId, TreeId, Worktree};

use super::error::{Error, Result};
use super::lifecycle::TaskState;
use super::machines::Remote;
use super::task::Task;

/// An agent as the user's config had it when the worker started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AgentSetup {
    pub agent: Agent,
    pub args: Vec<String>,
    pub skip_permissions: bool,
    #[serde(default)]
    pub unguarded: bool,
    /// The agents to hand the task on to while this one cannot be used, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fallbacks: Vec<AgentSetup>,
    /// It is not the agent that the task was started with.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_fallback: bool,
}

impl AgentSetup {
    pub(crate) fn plain(agent: Agent) -> Self {
        Self {
            agent,
            args: Vec::new(),
            skip_permissions: false,
            unguarded: false,
            fallbacks: Vec::new(),
            is_fallback: false,
        }
    }

    /// Its own agent's name, then those of its fallbacks.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self)
            .chain(&self.fallbacks)
            .map(|it| it.agent.name())
    }

    /// Makes the agent at this place among [`Self::names`] its own. The others can take over again later.
    pub(crate) fn switch_to(&mut self, place: usize) {
        let mut all = std::mem::take(&mut self.fallbacks);
        all.insert(0, self.clone());
        *self = all.remove(place);
        self.fallbacks = all;
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Worker {
    /// None for an agentless step and for a fan.
    pub agent: Option<AgentSetup>,
    #[serde(default)]
    pub seat: Option<String>,
    pub host: Host,
    pub dir: PathBuf,
    pub tree: Option<Tree>,
    pub port: u16,
    /// The branch to merge into as soon as the gates pass.
    pub merge_into: Option<Target>,
    #[serde(rename = "life")]
    pub activity: Activity,
    /// For an agentless step, the versions of the work that it judges.
    #[serde(default)]
    pub follows: Vec<String>,
    #[serde(default)]
    #[serde(rename = "survey")]
    pub combined: Option<CombinedWork>,
    /// Set if `st` did not start it.
    #[serde(default)]
    pub adopted: Option<Adopted>,
    /// For a fan: the best member is picked without asking a person.
    #[serde(default)]
    pub picks: bool,
    /// Set if its agent runs on another machine. `dir` and `tree` are then the copy of its worktree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<Remote>,
}

impl Worker {
    /// A worker with no agent, folder or history.
    pub(crate) fn idle(host: Host) -> Self {
        Self {
            agent: None,
            seat: None,
            host,
            dir: PathBuf::new(),
            tree: None,
            port: 0,
            merge_into: None,
            activity: Activity::default(),
            follows: Vec::new(),
            combined: None,
            adopted: None,
            picks: false,
            remote: None,
        }
    }

    pub(crate) fn agent(&self) -> Result<&AgentSetup> {
        self.agent.as_ref().ok_or(Error::Agentless)
    }

    pub(crate) fn runs_script(&self) -> bool {
        self.agent.as_ref().is_some_and(|it| it.agent.runs_script())
    }

    /// An agent with no interface of its own has no use for a window.
    pub(crate) fn fit_host(&mut self) {
        if self.agent.as_ref().is_some_and(|it| it.agent.speaks_acp()) {
            self.host = Host::Headless;
        }
    }

    /// Whether its agent reports its turns, and can resume a conversation.
    pub(crate) fn has_sessions(&self) -> bool {
        self.agent
            .as_ref()
            .is_some_and(|it| it.agent.has_sessions())
    }
}

/// The results of worktrees, merged for an agentless step to judge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CombinedWork {
    pub checkout: Checkout,
    pub start: CommitId,
    pub commit: CommitId,
    pub tree: TreeId,
}

/// The part of a worker that changes as it works.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Activity {
    pub first_started: Option<SystemTime>,
    /// The start has not yet got as far as a running agent.
    pub starting: bool,
    /// The number of the latest launch of the agent.
    pub launch: u32,
    pub pane: Option<Pane>,
    pub session: Option<String>,
    /// The next launch goes on with the conversation instead of starting one.
    pub resume: bool,
    /// Sent, and not yet handed to the agent.
    pub messages: Vec<String>,
    /// What a person has to do before the worker can go on.
    pub needs: Option<String>,
    /// What the verifier is busy with.
    pub checking: Option<String>,
    /// What its pending gates wait for.
    pub waits: Vec<String>,
    /// The tokens of the open questions of its human gates.
    pub asks: Vec<String>,
    /// It waits for products that its agent has not set.
    #[serde(rename = "owes")]
    pub owes_products: bool,
    /// It has let other tasks into its folder, and must wait its turn to work there again.
    #[serde(rename = "yielded")]
    pub gave_up_folder: bool,
    pub earlier_tokens: Tokens,
    pub launch_tokens: Tokens,
    /// How many messages have been delivered to its agents in their tmux windows.
    #[serde(rename = "handed")]
    pub messages_taken: u32,
    /// Why a machine that it waits for does not answer.
    pub unreachable: Option<String>,
    /// Why a pod that it waits for has not started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_pod: Option<String>,
    /// How much of a remote launch's time has been counted.
    pub launch_worked: Duration,
    /// The latest launch's exit status has been used for a verdict, and must not count for another.
    #[serde(rename = "spent")]
    pub is_exit_used: bool,
    /// A gate cannot run. `needs` says why.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_broken_gate: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause: Option<super::Pause>,
    /// Its pause needs a person. For a fan, so does each of its workers that has not ended.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_blocked: bool,
    /// It has been paused, and needs a free slot to go on.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub gave_up_slot: bool,
    /// The error after which its CLI is trying a request again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retrying: Option<String>,
    /// The messages that the latest launch began with. An agent that has no conversation to resume needs them again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub launch_messages: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<AnsweredQuestion>,
    /// The latest launch's model and cost. Its tokens are `launch_tokens`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch_use: Option<super::Use>,
    /// What the earlier launches and the judges used.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub uses: Vec<super::Use>,
    /// What the latest launch may spend, for a CLI that keeps to that by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cost: Option<u64>,
}

/// A worker's question, and what a person said to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AnsweredQuestion {
    pub question: String,
    pub answer: String,
}

impl Activity {
    pub(crate) fn clear_waits(&mut self) {
        self.waits.clear();
        self.asks.clear();
        self.owes_products = false;
        self.is_blocked = false;
        if std::mem::take(&mut self.has_broken_gate) | self.pause.take().is_some() {
            self.needs = None;
        }
    }

    pub(crate) fn tokens(&self) -> Tokens {
        self.earlier_tokens + self.launch_tokens
    }
}

/// The branch that `task run --merge` merges into; `None` is a detached `HEAD`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Target {
    pub branch: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tree {
    pub worktree: Worktree,
    pub base: CommitId,
    /// The branch that the checkout was on at the start.
    pub from_branch: Option<String>,
    pub presence: TreeState,
    pub result: Option<WorkResult>,
    /// The latest commit of the worker's that was merged.
    pub merged: Option<CommitId>,
    #[serde(default)]
    #[serde(rename = "litter")]
    pub generated: Option<GeneratedFiles>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate_writes: Option<GateWrites>,
    /// The first release did not record it, nor does another machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<Started>,
    #[serde(default, skip_serializing_if = "super::Delivery::is_unset")]
    pub delivery: super::Delivery,
}

/// The user's part of a worktree's base, which tells their commits from the worker's after they rewrite their branch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Started {
    pub from: CommitId,
    pub at: SystemTime,
}

impl Tree {
    pub(crate) fn planned(worktree: Worktree, base: CommitId, from_branch: Option<String>) -> Self {
        Self {
            worktree,
            base,
            from_branch,
            presence: TreeState::Planned,
            result: None,
            merged: None,
            generated: None,
            gate_writes: None,
            started: None,
            delivery: super::Delivery::default(),
        }
    }
}

/// Where a worker stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WorkerState {
    /// Its agent is at work.
    Running,
    /// It needs a person, or is paused.
    Waiting,
    /// Its gates are deciding.
    Verifying,
    /// Its task is done.
    Passed,
    /// Its last attempt failed.
    Failed,
    /// It was stopped, or its agent disappeared.
    Gone,
    /// Its machine, or that of a gate, does not answer. It carries on there.
    Unreachable,
}

impl WorkerState {
    pub(crate) fn of(task: &Task) -> Self {
        let needs = task.worker.as_ref().is_some_and(|worker| {
            worker.activity.needs.is_some()
                || worker.activity.pending_pod.is_some()
                || (worker.activity.pause.is_some() && task.waits_on_gates())
        });
        match (task.state(), &task.attempt.failure) {
            _ if task
                .activity()
                .is_some_and(|activity| activity.unreachable.is_some()) =>
            {
                Self::Unreachable
            }
            (TaskState::Running | TaskState::Verifying, _) if needs => Self::Waiting,
            (TaskState::Running, _) => Self::Running,
            (TaskState::Verifying, _) => Self::Verifying,
            (TaskState::Done, _) => Self::Passed,
            (_, Some(failure)) if !failure.vanished => Self::Failed,
            _ => Self::Gone,
        }
    }
}

impl fmt::Display for WorkerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Verifying => "verifying",
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Gone => "gone",
            Self::Unreachable => "unreachable",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TreeState {
    /// It may be half made, and no agent has been in it.
    Planned,
    Made,
    Cleaned,
}

/// What a worktree held when it passed, uncommitted changes included.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WorkResult {
    pub commit: CommitId,
    pub tree: TreeId,
    /// The worktree's `HEAD` at the time.
    pub head: CommitId,
    /// What the worktree held after the gates, if they wrote files of their own.
    #[serde(rename = "littered")]
    pub after_gates: Option<TreeId>,
    /// A dependent's worktree starts from the commit.
    pub built_on: bool,
    #[serde(rename = "landed")]
    pub merged_as: Option<MergedAs>,
    /// The commit that the change is counted from, which a merge would otherwise hide.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<CommitId>,
}

impl WorkResult {
    /// The files that `--squash` has staged.
    pub(crate) fn staged(&self) -> Option<&Vec<String>> {
        match &self.merged_as {
            Some(MergedAs::Squashed(files)) => Some(files),
            Some(MergedAs::Merged) | None => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum MergedAs {
    Merged,
    /// These files were staged, and are the user's to commit.
    Squashed(Vec<String>),
}

/// What the setup has written in a worktree, which is not the worker's doing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GeneratedFiles {
    /// The worktree just after them.
    pub tree: TreeId,
    pub files: BTreeSet<String>,
}

/// A worktree before and after gates that wrote in it. The difference is no part of the work.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GateWrites {
    pub head: CommitId,
    pub before: TreeId,
    pub after: TreeId,
}
