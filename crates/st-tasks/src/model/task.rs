//! What is stored about a task and its attempts. These types are the format on disk: a field that is
//! added needs a default, and none may change its meaning.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use st_gates::Outcome;
use st_graph::SubjectId;
use st_worktree::{Checkout, TreeId, WorktreeState};

use super::checks::{Findings, Proof};
use super::error::{Error, Result};
use super::lifecycle::{Stage, TaskState};
use super::machines::Remote;
use super::mission::Role;
use super::name::Id;
use super::spec::Spec;
use super::text::{cut, headline};
use super::worker::{Activity, Tree, TreeState, Worker};
use crate::model::Progress;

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

    pub(crate) fn activity(&self) -> Option<&Activity> {
        self.worker.as_ref().map(|worker| &worker.activity)
    }

    pub(crate) fn role(&self) -> Role {
        self.spec.step.as_ref().map_or(Role::Work, |step| step.role)
    }

    /// Whether it only waits for a gate that is pending, or is paused.
    pub(crate) fn waits_on_gates(&self) -> bool {
        self.activity()
            .is_some_and(|activity| !activity.waits.is_empty())
    }

    /// Why its attempt cannot pass. `task accept` overrides that, and leaves it on record.
    pub(crate) fn failure(&self) -> Option<&Failure> {
        let failure = self.attempt.failure.as_ref();
        failure.filter(|_| self.remarks.accepted.is_none())
    }

    /// The folder that its agent writes in, unless that is its own.
    pub(crate) fn shared_folder(&self) -> Option<&Path> {
        self.spec.shares_folder().then_some(&self.spec.dir)
    }

    /// Where its folder lies in `root`, which is another working tree of `checkout`.
    pub(crate) fn dir_in(&self, root: &Path, checkout: &Checkout) -> Result<PathBuf> {
        let own = self.worker()?.tree.as_ref();
        let own = own.map_or(checkout.root(), |it| it.worktree.path());
        let inner = self.worker()?.dir.strip_prefix(own).unwrap_or("".as_ref());
        Ok(root.join(inner).components().collect())
    }

    /// The repository that holds its change, also once its worktree is gone.
    pub(crate) fn checkout(&self) -> Option<&Checkout> {
        let worker = self.worker.as_ref()?;
        let own = worker.tree.as_ref().map(|tree| tree.worktree.checkout());
        own.or(worker.combined.as_ref().map(|combined| &combined.checkout))
    }

    /// The worker's worktree, if it has one that was not cleaned.
    pub(crate) fn tree(&self) -> Option<&Tree> {
        let tree = self.worker.as_ref()?.tree.as_ref()?;
        (tree.presence == TreeState::Made).then_some(tree)
    }

    /// As [`Self::tree`], with an error that says why there is none.
    pub(crate) fn require_tree(&self) -> Result<&Tree> {
        match (self.tree(), &self.worker()?.tree) {
            (Some(tree), _) => Ok(tree),
            (
                None,
                Some(Tree {
                    presence: TreeState::Cleaned,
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
        if self.has_fanned_out() {
            Err(Error::IsAFan(self.id.clone()))
        } else if self.spec.worktree {
            self.require_tree().map(drop)
        } else {
            self.worker().map(drop)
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

impl Task {
    /// The seat that its worker has or had.
    pub(crate) fn seat(&self) -> Option<&str> {
        self.worker.as_ref()?.seat.as_deref()
    }

    /// The seats that it occupies while it runs.
    pub(crate) fn held_seats(&self) -> Vec<&str> {
        if self.spec.takes_all_seats() {
            self.spec.seats().iter().map(|it| &*it.subject).collect()
        } else {
            Vec::from_iter(self.seat())
        }
    }

    pub(crate) fn remote(&self) -> Option<&Remote> {
        self.worker.as_ref()?.remote.as_ref()
    }

    /// Whether it was cancelled only because it could no longer start. That fails no mission.
    pub(crate) fn is_skipped(&self) -> bool {
        self.state() == TaskState::Cancelled && self.remarks.skipped.is_some()
    }

    /// Whether it has ended without a result, and its run cannot pass without one.
    pub(crate) fn is_lost(&self) -> bool {
        let completes = self.spec.step.as_ref().is_some_and(|it| it.completes);
        let is_excused = self.remarks.is_dropped || (self.is_skipped() && !completes);
        self.has_no_result() && !is_excused && !self.spec.may_fail()
    }

    /// Whether it has ended without a result, and its run can do without one.
    pub(crate) fn is_passed_over(&self) -> bool {
        self.has_no_result() && !self.is_lost()
    }

    /// Whether it has ended without a result, and its dependents go on all the same. They do not if it never got to
    /// start, since they then lack what it depends on.
    pub(crate) fn is_spared(&self) -> bool {
        self.has_no_result() && self.spec.optional && !self.is_skipped()
    }

    fn has_no_result(&self) -> bool {
        matches!(self.state(), TaskState::Failed | TaskState::Cancelled)
    }

    /// Keeps a step with predicates from starting before they have been checked.
    pub(crate) fn hold_for_a_first_look(&mut self) {
        let is_watched = self.spec.step.as_ref().is_some_and(|it| it.is_watched());
        let first_look = || "a first look at its conditions and baselines".to_owned();
        self.remarks.held = Vec::from_iter(is_watched.then(first_look));
    }

    /// Whether it cannot go on before a pending gate decides or a person acts.
    pub(crate) fn is_held_up(&self) -> bool {
        self.waits_on_gates() || self.activity().is_some_and(|it| it.needs.is_some())
    }

    /// Whether it has a result in a worktree that the checkout has not had yet.
    pub(crate) fn awaits_merge(&self) -> bool {
        let result = self.tree().and_then(|tree| tree.result.as_ref());
        result.is_some_and(|result| result.merged_as.is_none()) && !self.is_merged_on_forge()
    }

    /// Whether its result was merged with a pull request. The checkout has it only once the user pulls.
    pub(crate) fn is_merged_on_forge(&self) -> bool {
        let tree = self.worker.as_ref().and_then(|it| it.tree.as_ref());
        let result = tree.and_then(|tree| tree.result.as_ref());
        result.is_some_and(|it| self.remarks.merged_on_forge.as_ref() == Some(&it.tree))
    }

    /// Whether any of its work has been merged, also if its worktree is gone.
    pub(crate) fn has_merged_work(&self) -> bool {
        let tree = self.worker.as_ref().and_then(|it| it.tree.as_ref());
        tree.is_some_and(|it| it.merged.is_some())
    }

    /// Whether it has a worktree whose result has been merged.
    pub(crate) fn has_only_merged_work(&self) -> bool {
        let result = self.tree().and_then(|tree| tree.result.as_ref());
        result.is_some_and(|result| result.merged_as.is_some())
    }

    /// The task, for running its commands on other work. With its worktree, its home on another machine has gone.
    pub(crate) fn into_judge(mut self) -> Self {
        let is_cleaned = self.tree().is_none();
        if let Some(worker) = self.worker.as_mut().filter(|_| is_cleaned) {
            worker.remote = None;
        }
        self
    }

    /// Whether `task accept` was given for exactly these files.
    pub(crate) fn is_accepted_at(&self, files: &TreeId) -> bool {
        let result = self.tree().and_then(|tree| tree.result.as_ref());
        self.remarks.accepted.is_some() && result.is_some_and(|result| result.tree == *files)
    }

    /// The worktree that its start has yet to make.
    pub(crate) fn planned_tree(&self) -> Option<&Tree> {
        let tree = self.worker.as_ref()?.tree.as_ref()?;
        (tree.presence == TreeState::Planned).then_some(tree)
    }

    pub(crate) fn position(&self) -> Position {
        Position {
            stage: self.stage(),
            attempt: self.progress.attempt,
            round: self.attempt.round,
            is_being_accepted: self.remarks.accepting.is_some(),
        }
    }
}

/// Where a task was when it was read. Slow work compares this before it writes, and drops its
/// result if the task has moved on.
#[derive(PartialEq)]
pub(crate) struct Position {
    stage: Stage,
    attempt: u32,
    round: u32,
    is_being_accepted: bool,
}

/// Notes on a task that outlast an attempt: what people said about it, and why it has not started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Remarks {
    /// For the next attempt, from `task retry`.
    pub feedback: Option<String>,
    /// The reason given to `task accept`, until the task is reopened.
    pub accepted: Option<String>,
    /// The reason given to `task accept` for a task at work, until its supervisor has stopped the agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepting: Option<String>,
    pub start_error: Option<String>,
    /// Why a step that nobody cancelled can no longer start.
    pub skipped: Option<String>,
    /// Which of a step's conditions have been met.
    pub met: Vec<usize>,
    /// The conditions and baselines that hold it back.
    pub held: Vec<String>,
    /// From `task retry`, until the next start has done it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub catch_up: Option<CatchUp>,
    /// The attempt whose failure a person has taken out of the inbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dismissed: Option<u32>,
    /// What its pull request asks for, until the next push. An attempt after a failed one has to hear it too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<String>,
    /// The files of its result that was merged with a pull request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_on_forge: Option<TreeId>,
    /// It was skipped because its mission no longer wants it, so no retry of another step brings it back.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_dropped: bool,
    /// Its mission has changed, and it waits for its earlier work to be put in the trash.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_outdated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rounds: Option<Box<super::LoopRecord>>,
}

/// What is to be done to a kept worktree before a retry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CatchUp {
    /// The project's setup has changed since it ran there.
    pub needs_setup: bool,
    /// What the worktree is being given. It is on record first, so that a kill halfway loses no file.
    pub target: Option<WorktreeState>,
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
    /// The agent's last message, which is used if there is no summary.
    pub said: Option<String>,
    pub failure: Option<Failure>,
    /// Counts the reports and each `task verify`. Verdicts of earlier rounds no longer count.
    pub round: u32,
    /// Counts the times that the work may have changed.
    #[serde(rename = "stint")]
    pub work_version: u32,
    /// How many pods have died under it, and how many of those for lack of memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_pods: Option<(u32, u32)>,
    /// The worker has been told which products are missing.
    pub reminded: bool,
    /// When the backoff after the previous attempt ends.
    pub not_before: Option<SystemTime>,
    /// From `worker done --no-change`: why the task needs none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_change: Option<String>,
    /// The worker has been told that it changed nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_told_of_no_change: bool,
    /// What its latest pass was worth.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    /// The tests that the work of that pass removes. A person has approved that, or is asked at the pick.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed_tests: Vec<String>,
    /// A gate of that pass failed first, and passed when it was run again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_flaky: bool,
    /// The first release did not keep them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub times: Option<super::Times>,
    /// What it went on to do, and when.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub switches: Vec<(Option<super::Doing>, SystemTime)>,
    /// The agent is acting on a reminder, so the report before that is no longer its last word.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_reminder_open: bool,
    /// It has stalled once, and was told to go on.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_nudged: bool,
    /// The tool calls that its CLI refused for lack of a permission.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<String>,
}

impl Attempt {
    /// Notes that there is new work to judge.
    pub(crate) fn renew(&mut self) {
        self.round += 1;
        self.work_version += 1;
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
    /// The agent disappeared without a report or an exit status.
    pub vanished: bool,
    /// A reviewer wants another attempt, which does not count against the limit.
    #[serde(default)]
    pub sent_back: bool,
    /// An audit failed, for ownership or for conflict markers. It can pass later with no gate.
    #[serde(default)]
    pub out_of_bounds: bool,
    /// A digest of the files that the attempt left, by which the next is seen to have changed nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<String>,
}

impl Failure {
    pub(crate) fn new(reason: impl fmt::Display) -> Self {
        Self {
            reason: reason.to_string(),
            detail: String::new(),
            vanished: false,
            sent_back: false,
            out_of_bounds: false,
            files: None,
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

/// A gate's outcome, with the definition and the work that it was for.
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
    #[serde(default, skip_serializing_if = "Findings::is_empty")]
    pub findings: Findings,
}

impl Judgement {
    /// Whether this belongs to the task's latest verification.
    pub(crate) fn is_current(&self, task: &Task) -> bool {
        (self.attempt, self.round) == (task.progress.attempt, task.attempt.round)
    }

    pub(crate) fn failure(&self) -> Failure {
        let gate = cut(&headline(&self.gate), 80);
        let evidence = &self.outcome.evidence;
        // A judge's transcript is for people. Its reason is what a worker can act on.
        let detail = match evidence.get("transcript").or(evidence.get("reviewer")) {
            Some(_) => evidence["reason"]
                .as_str()
                .filter(|it| it.contains('\n'))
                .map(String::from),
            None => Some(evidence.to_string()),
        };
        Failure {
            sent_back: evidence["feedback"] == true && evidence["answer"] == "rejected",
            ..Failure::new(format!("gate {gate:?} failed: {}", self.outcome.reason))
                .with_detail(detail.unwrap_or_default())
        }
    }
}
