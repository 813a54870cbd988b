//! What is stored about a task, its worker and its attempts. These types are the format on disk:
//! a field that is added needs a default, and none may change its meaning.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use st_agents::{Adopted, Agent, Host, Pane, Tokens};
use st_gates::Outcome;
use st_graph::SubjectId;
use st_worktree::{Checkout, CommitId, Snapshot, TreeId, Worktree};

use crate::error::{Error, Result};
use crate::fan::{FanSize, Member};
use crate::machine::{Progress, Stage, TaskState};
use crate::mission::{Role, Seat, Step};
use crate::name::Id;
use crate::owns::Litter;
use crate::remote::{Machines, Remote};

#[derive(Clone, Debug)]
pub(crate) struct Task {
    pub key: SubjectId,
    pub id: Id,
    /// False for the task behind `worker start`, which is no part of its run's plan.
    pub planned: bool,
    pub spec: Spec,
    pub progress: Progress,
    /// The current or latest attempt.
    pub attempt: Attempt,
    pub worker: Option<Worker>,
    pub remarks: Remarks,
}

impl Task {
    pub(crate) fn state(&self) -> TaskState {
        self.progress.stage.state()
    }

    pub(crate) fn stage(&self) -> Stage {
        self.progress.stage
    }

    pub(crate) fn worker(&self) -> Result<&Worker> {
        let missing = || Error::NotStarted(self.id.clone());
        self.worker.as_ref().ok_or_else(missing)
    }

    pub(crate) fn worker_mut(&mut self) -> Result<&mut Worker> {
        let missing = || Error::NotStarted(self.id.clone());
        self.worker.as_mut().ok_or_else(missing)
    }

    pub(crate) fn life(&self) -> Option<&Life> {
        self.worker.as_ref().map(|worker| &worker.life)
    }

    pub(crate) fn role(&self) -> Role {
        self.spec.step.as_ref().map_or(Role::Work, |step| step.role)
    }

    /// Whether it only waits for a gate that is pending.
    pub(crate) fn is_parked(&self) -> bool {
        self.life().is_some_and(|life| !life.waits.is_empty())
    }

    /// Why its attempt cannot pass. `task accept` overrides that, and leaves it on record.
    pub(crate) fn failure(&self) -> Option<&Failure> {
        let failure = self.attempt.failure.as_ref();
        failure.filter(|_| self.remarks.accepted.is_none())
    }

    /// The folder that its agent writes in, unless that is its own.
    pub(crate) fn shared_folder(&self) -> Option<&Path> {
        (!self.spec.worktree && !self.spec.is_agentless()).then_some(&self.spec.dir)
    }

    /// Where its folder lies in `root`, which is another working tree of `checkout`.
    pub(crate) fn dir_in(&self, root: &Path, checkout: &Checkout) -> Result<PathBuf> {
        let own = self.tree().map_or(checkout.root(), |it| it.worktree.path());
        let inner = self.worker()?.dir.strip_prefix(own).unwrap_or("".as_ref());
        Ok(root.join(inner).components().collect())
    }

    /// The repository that holds its change, also once its worktree is gone.
    pub(crate) fn checkout(&self) -> Option<&Checkout> {
        let worker = self.worker.as_ref()?;
        let own = worker.tree.as_ref().map(|tree| tree.worktree.checkout());
        own.or(worker.survey.as_ref().map(|survey| &survey.checkout))
    }

    /// The worker's worktree, if it has one that was not cleaned.
    pub(crate) fn tree(&self) -> Option<&Tree> {
        let tree = self.worker.as_ref()?.tree.as_ref()?;
        (tree.presence == Presence::Made).then_some(tree)
    }

    /// As [`Self::tree`], with an error that says why there is none.
    pub(crate) fn require_tree(&self) -> Result<&Tree> {
        match (self.tree(), &self.worker()?.tree) {
            (Some(tree), _) => Ok(tree),
            (
                None,
                Some(Tree {
                    presence: Presence::Cleaned,
                    ..
                }),
            ) => Err(Error::Cleaned(self.id.clone())),
            (None, _) => Err(Error::NoWorktree(self.id.clone())),
        }
    }

    pub(crate) fn tree_mut(&mut self) -> Result<&mut Tree> {
        let missing = Error::NoWorktree(self.id.clone());
        self.worker_mut()?.tree.as_mut().ok_or(missing)
    }

    /// Refuses a worker whose worktree is no longer there to work in or to check.
    pub(crate) fn require_folder(&self) -> Result<()> {
        match self.spec.worktree {
            _ if self.has_fanned_out() => Err(Error::IsAFan(self.id.clone())),
            true => self.require_tree().map(drop),
            false => self.worker().map(drop),
        }
    }

    /// The error for a command that does not fit the task's state.
    pub(crate) fn refuse(&self, action: &'static str) -> Error {
        Error::WrongState {
            id: self.id.clone(),
            state: self.state(),
            action,
        }
    }
}

/// What the user declared. It is copied here when the task is made, out of the worker's reach.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spec {
    pub agent: Option<String>,
    pub model: Option<String>,
    pub dir: PathBuf,
    pub worktree: bool,
    pub setup: Option<String>,
    pub gates: Vec<GateSpec>,
    pub gate_time_limit: Duration,
    pub attempts: u32,
    pub timeout: Option<Duration>,
    /// The patterns of the paths that it may change. None at all means any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owns: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<Step>,
    /// The top of the project. Without git, that is what its worktree is a snapshot of.
    #[serde(default)]
    pub top: PathBuf,
    #[serde(default)]
    pub any_size: bool,
    /// The ignored folders that its worktree takes over from a spare, and leaves to one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warm: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fan: Option<FanSize>,
    /// Set for one of a fan's workers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member: Option<Member>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<Machines>,
}

impl Spec {
    pub(crate) fn is_agentless(&self) -> bool {
        self.step.as_ref().is_some_and(|step| step.agentless)
    }

    pub(crate) fn seats(&self) -> &[Seat] {
        self.step.as_ref().map_or(&[], |step| &step.seats)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum GateSpec {
    /// A command from `st.toml`.
    Default(String),
    /// A command from `--gate`.
    Command(String),
    /// A gate or a product from a mission or `--gates`.
    Kdl(String),
}

/// What people, and starts that came to nothing, have had to say about a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Remarks {
    /// For the next attempt, from `task retry`.
    pub feedback: Option<String>,
    /// The reason given to `task accept`, until the task is reopened.
    pub accepted: Option<String>,
    pub start_error: Option<String>,
    /// Why a step that nobody cancelled can no longer start.
    pub skipped: Option<String>,
    /// Which of a step's conditions have been met.
    pub met: Vec<usize>,
    /// The conditions and baselines that hold it back.
    pub held: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Attempt {
    pub started: Option<SystemTime>,
    pub ended: Option<SystemTime>,
    /// Time that counts towards `--timeout`.
    pub worked: Duration,
    /// Why the attempt before this one failed.
    pub feedback: Option<String>,
    /// From `worker done`.
    pub summary: Option<String>,
    /// The agent's last message, which stands in for a summary.
    pub said: Option<String>,
    pub failure: Option<Failure>,
    /// Counts the reports and each `task verify`. Verdicts of earlier rounds no longer count.
    pub round: u32,
    /// Counts the times that the work may have changed.
    pub stint: u32,
    /// The worker has been told which products are missing.
    pub reminded: bool,
    /// The end of the pause after the attempt before.
    pub not_before: Option<SystemTime>,
}

impl Attempt {
    /// Notes that there is new work to judge.
    pub(crate) fn renew(&mut self) {
        self.round += 1;
        self.stint += 1;
    }

    pub(crate) fn summary(&self) -> Option<&str> {
        self.summary.as_deref().or(self.said.as_deref())
    }
}

/// Why an attempt failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub reason: String,
    /// What the next attempt needs beside the reason: output, files, advice.
    pub detail: String,
    /// The agent disappeared without a word.
    pub vanished: bool,
    /// A reviewer wants another attempt, which does not count against the limit.
    #[serde(default)]
    pub sent_back: bool,
    /// It was the audit that failed.
    #[serde(default)]
    pub out_of_bounds: bool,
}

impl Failure {
    pub(crate) fn new(reason: impl fmt::Display) -> Self {
        Self {
            reason: reason.to_string(),
            detail: String::new(),
            vanished: false,
            sent_back: false,
            out_of_bounds: false,
        }
    }

    pub(crate) fn with_detail(self, detail: String) -> Self {
        Self { detail, ..self }
    }

    pub(crate) fn vanished(reason: &str) -> Self {
        Self {
            vanished: true,
            ..Self::new(reason)
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{}\n\n{}", self.reason, self.detail).trim_end())
    }
}

/// A gate's outcome, with exactly what it was the outcome of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Judgement {
    pub gate: String,
    pub definition: String,
    pub attempt: u32,
    pub round: u32,
    /// None in a shared folder, where the verdict belongs to the attempt.
    pub tree: Option<TreeId>,
    /// The tree was the result of a merge, not the worker's own.
    pub merged: bool,
    pub outcome: Outcome,
}

/// An agent as the user's config had it when the worker started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AgentSetup {
    pub agent: Agent,
    pub args: Vec<String>,
    pub skip_permissions: bool,
    #[serde(default)]
    pub unguarded: bool,
}

impl AgentSetup {
    /// Why the write guard will not cover this agent, if it will not.
    pub(crate) fn why_unguarded(&self) -> Option<String> {
        match self.unguarded {
            true => Some("your config turns it off".to_owned()),
            false => st_agents::guard::probe().err(),
        }
    }

    pub(crate) fn plain(agent: Agent) -> Self {
        Self {
            agent,
            args: Vec::new(),
            skip_permissions: false,
            unguarded: false,
        }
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
    /// Set while passing means being merged.
    pub merge_into: Option<Target>,
    pub life: Life,
    /// For an agentless step, the versions of the work that it judges.
    #[serde(default)]
    pub follows: Vec<String>,
    #[serde(default)]
    pub survey: Option<Survey>,
    /// Set if `st` did not start it.
    #[serde(default)]
    pub adopted: Option<Adopted>,
    /// For a fan, that the best is picked without a person.
    #[serde(default)]
    pub picks: bool,
    /// Set if its agent runs on another machine. `dir` and `tree` are then the copy of its worktree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<Remote>,
}

impl Worker {
    /// One with no agent, folder or past.
    pub(crate) fn idle(host: Host) -> Self {
        Self {
            agent: None,
            seat: None,
            host,
            dir: PathBuf::new(),
            tree: None,
            port: 0,
            merge_into: None,
            life: Life::default(),
            follows: Vec::new(),
            survey: None,
            adopted: None,
            picks: false,
            remote: None,
        }
    }

    pub(crate) fn agent(&self) -> Result<&AgentSetup> {
        self.agent.as_ref().ok_or(Error::Agentless)
    }

    /// Whether its agent tells of its turns, and can go on with a conversation.
    pub(crate) fn converses(&self) -> bool {
        self.agent.as_ref().is_some_and(|it| it.agent.converses())
    }
}

/// The results of worktrees, merged for an agentless step to judge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Survey {
    pub checkout: Checkout,
    pub start: CommitId,
    pub commit: CommitId,
    pub tree: TreeId,
}

/// The part of a worker that changes as it works.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Life {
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
    /// The tokens of the questions among them.
    pub asks: Vec<String>,
    /// They are products that its agent has not set.
    pub owes: bool,
    /// It has let other tasks into its folder, and must wait its turn to work there again.
    pub yielded: bool,
    pub earlier_tokens: Tokens,
    pub launch_tokens: Tokens,
    /// How many messages its agents have taken in their windows.
    pub handed: u32,
    /// Why a machine that it waits for does not answer.
    pub unreachable: Option<String>,
    /// How much of a remote launch's time has been counted.
    pub launch_worked: Duration,
    /// The exit of the latest launch has led to a verdict, and has no bearing on another.
    pub spent: bool,
}

impl Life {
    pub(crate) fn unpark(&mut self) {
        self.waits.clear();
        self.asks.clear();
        self.owes = false;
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
    pub presence: Presence,
    pub result: Option<Delivery>,
    /// The latest commit of the worker's that was merged.
    pub merged: Option<CommitId>,
    #[serde(default)]
    pub litter: Option<Litter>,
}

impl Tree {
    pub(crate) fn planned(worktree: Worktree, base: CommitId, from_branch: Option<String>) -> Self {
        Self {
            worktree,
            base,
            from_branch,
            presence: Presence::Planned,
            result: None,
            merged: None,
            litter: None,
        }
    }

    /// Where the branch that it was started from stands now.
    pub(crate) fn upstream(&self) -> Result<CommitId> {
        let checkout = self.worktree.checkout();
        let tip = self
            .from_branch
            .as_deref()
            .map(|branch| checkout.tip(branch));
        Ok(tip
            .transpose()?
            .flatten()
            .map_or_else(|| checkout.head(), Ok)?)
    }

    /// The worker's work as it is now, without what the gates left lying around.
    pub(crate) fn work(&self) -> Result<Snapshot> {
        let mut work = self.worktree.snapshot()?;
        if let Some(result) = &self.result
            && result.littered.as_ref() == Some(&work.tree)
            && [&result.head, &result.commit].contains(&&work.head)
        {
            work.tree = result.tree.clone();
            if work.head == result.commit {
                work.uncommitted.clear();
            }
        }
        Ok(work)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Presence {
    /// It may be half made, and no agent has been in it.
    Planned,
    Made,
    Cleaned,
}

/// What a worktree held when it passed, uncommitted changes included.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Delivery {
    pub commit: CommitId,
    pub tree: TreeId,
    /// The worktree's `HEAD` at the time.
    pub head: CommitId,
    /// What the worktree held after the gates, if they wrote files of their own.
    pub littered: Option<TreeId>,
    /// A dependent's worktree starts from the commit.
    pub built_on: bool,
    pub landed: Option<Landing>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Landing {
    Merged,
    /// These files were staged, and are the user's to commit.
    Squashed(Vec<String>),
}
