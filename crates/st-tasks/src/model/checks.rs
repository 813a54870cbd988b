//! What keeps a worker from controlling its gates: the rules that a task declares, what a verification
//! finds, and what a pass is worth. These types are part of the format on disk.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::lifecycle::TaskState;
use super::task::Task;

/// The most times that a command is run again.
pub(crate) const MOST_RETRIES: u32 = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CheckRules {
    /// Patterns of checks beside the usual ones, from the task's folder.
    pub patterns: Vec<String>,
    /// The same from `st.toml`, which start at the top of the project.
    pub project_patterns: Vec<String>,
    pub may_edit: bool,
    /// Commands run in a fresh checkout that gets nothing from the worktree.
    pub fresh: bool,
    pub known_failures: bool,
    pub must_pass: Vec<String>,
    /// How often a command that failed is run again.
    pub retries: u32,
    /// Where one of the `--gate` commands writes JUnit XML.
    pub report: Option<String>,
}

impl CheckRules {
    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// A command that prints a number, by which a fan's workers are ranked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Score {
    pub command: String,
    pub higher_wins: bool,
}

/// What a pass is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Proof {
    /// A gate that failed at the start passes with the original checks.
    Fixed,
    /// The gates passed at the start, and still do with the original checks.
    KeptGreen,
    /// It passes with checks that the worker wrote or changed.
    OwnChecks,
    /// The worker changed nothing.
    NoChange,
    /// The task has no gates.
    Ungated,
    /// A person accepted it without its gates.
    Accepted,
    /// The gates passed, and there is no baseline to compare them with.
    Unchecked,
}

impl Proof {
    /// What the gates prove together. A pass that rests on the worker's own checks is worth no more than that.
    pub(crate) fn of_all(proofs: impl Iterator<Item = Self> + Clone) -> Self {
        let mut telling = [Self::OwnChecks, Self::Fixed, Self::KeptGreen].into_iter();
        telling
            .find(|it| proofs.clone().any(|proof| proof == *it))
            .unwrap_or(Self::Unchecked)
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fixed => "fixed",
            Self::KeptGreen => "kept-green",
            Self::OwnChecks => "own-checks",
            Self::NoChange => "no-change",
            Self::Ungated => "ungated",
            Self::Accepted => "accepted",
            Self::Unchecked => "unchecked",
        })
    }
}

/// What the verifier learnt from a command, beside its verdict.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Findings {
    pub proof: Option<Proof>,
    /// Tests that passed at the start, and that the work broke and removed.
    pub removed_tests: Vec<String>,
    /// Who has to approve that.
    pub reviewer: Option<String>,
    /// The names from `--must-pass` that it passed.
    pub must_pass: Vec<String>,
    /// It ran under `--fresh-gates`.
    pub is_fresh: bool,
    /// Later gates may need the files that it makes.
    pub builds: bool,
    /// Something other than the gate changed the worktree while it ran.
    #[serde(skip)]
    pub was_edited: bool,
}

impl Findings {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Task {
    /// `None` unless it is done.
    pub(crate) fn proof(&self) -> Option<Proof> {
        (self.state() == TaskState::Done).then(|| match self.attempt.proof {
            _ if self.remarks.accepted.is_some() => Proof::Accepted,
            Some(proof) => proof,
            None if self.spec.gates.is_empty() => Proof::Ungated,
            None => Proof::Unchecked,
        })
    }

    /// Whether it waits for a person to mend a gate that cannot run.
    pub(crate) fn has_broken_gate(&self) -> bool {
        self.activity().is_some_and(|it| it.has_broken_gate)
    }
}
