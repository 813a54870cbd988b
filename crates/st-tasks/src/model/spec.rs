//! What the user declared about a task, and the kind of task that this makes it.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use st_worktree::CommitId;

use super::checks::{CheckRules, Score};
use super::fan::{FanSize, Member};
use super::machines::Machines;
use super::mission::{Seat, Step};
use super::rounds::{InRound, LoopSpec};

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
    /// Take a snapshot of a folder without git however large it is.
    #[serde(default)]
    pub any_size: bool,
    /// The ignored folders, such as `target`, that its worktree takes from a spare worktree and
    /// keeps when it becomes one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warm: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fan: Option<FanSize>,
    /// Set for one of a fan's workers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member: Option<Member>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<Machines>,
    #[serde(default, skip_serializing_if = "CheckRules::is_default")]
    pub checks: CheckRules,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<Score>,
    /// For a fan, of all its workers together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<super::Budget>,
    /// Zero turns the default off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stall: Option<Duration>,
    #[serde(default, skip_serializing_if = "super::Branches::is_unset")]
    pub branches: super::Branches,
    /// Of the tasks that are ready, one with a higher number starts first.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub priority: i32,
    /// Its failure holds nothing back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<Seed>,
    /// Set for a loop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rounds: Option<Box<LoopSpec>>,
    /// Set for a task that a loop has made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round: Option<Box<InRound>>,
}

fn is_zero(number: &i32) -> bool {
    *number == 0
}

/// Another task's change, which a new worktree gets as if its own worker had made it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Seed {
    pub base: CommitId,
    pub commit: CommitId,
}

/// What a task is. Match on it without a wildcard, so that the compiler finds each place that a new
/// kind has to decide on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TaskKind {
    /// One agent does it.
    Agent,
    /// A mission's step that only has gates, which judge the work before it.
    Agentless,
    /// Several members try it, and one of them is picked.
    Fan(FanSize),
    /// One try at a fan's task.
    FanMember,
    /// Its rounds do the work. Its own agent is only for what follows, such as a conflict.
    Loop,
}

impl TaskKind {
    /// Whether the task has an agent of its own.
    pub(crate) fn runs_agent(self) -> bool {
        match self {
            Self::Agent | Self::FanMember | Self::Loop => true,
            Self::Agentless | Self::Fan(_) => false,
        }
    }

    /// How many workers a start needs a machine for.
    pub(crate) fn workers(self) -> usize {
        match self {
            Self::Agent | Self::FanMember | Self::Agentless | Self::Loop => 1,
            Self::Fan(size) => size.get().into(),
        }
    }
}

impl Spec {
    pub(crate) fn kind(&self) -> TaskKind {
        match (self.fan, &self.member, &self.step) {
            _ if self.rounds.is_some() => TaskKind::Loop,
            (Some(size), ..) => TaskKind::Fan(size),
            (_, Some(_), _) => TaskKind::FanMember,
            (.., Some(step)) if step.agentless => TaskKind::Agentless,
            _ => TaskKind::Agent,
        }
    }

    pub(crate) fn is_agentless(&self) -> bool {
        self.kind() == TaskKind::Agentless
    }

    /// Whether its agent works in the user's own folder.
    pub(crate) fn shares_folder(&self) -> bool {
        !self.worktree && self.kind().runs_agent()
    }

    pub(crate) fn is_fan(&self) -> bool {
        matches!(self.kind(), TaskKind::Fan(_))
    }

    /// How many workers try it at once, itself or in each of its rounds.
    pub(crate) fn tries(&self) -> Option<FanSize> {
        self.fan.or_else(|| self.rounds.as_ref()?.fan)
    }

    /// Whether it takes all of its seats, for tasks of its own, and not just one.
    pub(crate) fn takes_all_seats(&self) -> bool {
        match self.kind() {
            TaskKind::Fan(_) | TaskKind::Loop => true,
            TaskKind::Agent | TaskKind::FanMember | TaskKind::Agentless => false,
        }
    }

    /// Whether its run can pass although it has failed or been cancelled.
    pub(crate) fn may_fail(&self) -> bool {
        self.optional || self.step.as_ref().is_some_and(|it| it.may_fail)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kind_follows_from_the_stored_fields() {
        let kind = |fields: &str| {
            let stored = format!(
                r#"{{"dir": "/project", "worktree": true, "gates": [], "attempts": 1,
                    "gate_time_limit": {{"secs": 1, "nanos": 0}} {fields}}}"#
            );
            let kind = serde_json::from_str::<Spec>(&stored).unwrap().kind();
            (kind, kind.runs_agent(), kind.workers())
        };
        let fan = TaskKind::Fan(3.try_into().unwrap());
        for (fields, expected) in [
            ("", (TaskKind::Agent, true, 1)),
            (r#", "step": {}"#, (TaskKind::Agent, true, 1)),
            (
                r#", "step": {"agentless": true}"#,
                (TaskKind::Agentless, false, 1),
            ),
            (r#", "step": {}, "fan": 3"#, (fan, false, 3)),
            (
                r#", "step": {}, "member": {"fan": "f"}"#,
                (TaskKind::FanMember, true, 1),
            ),
        ] {
            assert_eq!(kind(fields), expected, "{fields}");
        }
    }
}
