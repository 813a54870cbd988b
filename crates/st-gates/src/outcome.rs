//! What a gate answers.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::evidence::printable_lines;
use crate::{Evidence, TestResults};

/// Whether a gate's condition is met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It is met.
    Pass,
    /// It is not met, or the gate could not find out.
    Fail,
    /// It is not met yet, but may be later with no change to the work.
    Pending,
}

impl Verdict {
    /// Fail if one fails, else pending if one is pending, else pass. None at all pass.
    pub fn of_all(verdicts: impl IntoIterator<Item = Self>) -> Self {
        let weight = |verdict: &Self| match verdict {
            Self::Pass => 0,
            Self::Pending => 1,
            Self::Fail => 2,
        };
        verdicts
            .into_iter()
            .max_by_key(weight)
            .unwrap_or(Self::Pass)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Pending => "pending",
        })
    }
}

/// A verdict and the grounds for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The answer.
    pub verdict: Verdict,
    /// Why, in one line.
    pub reason: String,
    /// What the gate saw.
    pub evidence: Evidence,
    /// The tests that it ran, if their results could be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestResults>,
    /// When to check again, for a pending gate that can only find out by asking.
    #[serde(skip)]
    pub retry_after: Option<Duration>,
    /// The files whose change may change the verdict.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
}

impl Outcome {
    /// An outcome with no evidence yet. The reason is folded into one printable line.
    pub fn new(verdict: Verdict, reason: impl AsRef<str>) -> Self {
        let reason = printable_lines(reason.as_ref())
            .collect::<Vec<_>>()
            .join(" ");
        Self {
            verdict,
            reason,
            evidence: Evidence::new(),
            tests: None,
            retry_after: None,
            files: Vec::new(),
        }
    }

    /// A [`Verdict::Pass`].
    pub fn pass(reason: impl AsRef<str>) -> Self {
        Self::new(Verdict::Pass, reason)
    }

    /// A [`Verdict::Fail`].
    pub fn fail(reason: impl AsRef<str>) -> Self {
        Self::new(Verdict::Fail, reason)
    }

    /// A [`Verdict::Pending`].
    pub fn pending(reason: impl AsRef<str>) -> Self {
        Self::new(Verdict::Pending, reason)
    }

    /// Says when to check again.
    #[must_use]
    pub fn with_retry_after(self, pause: Duration) -> Self {
        let retry_after = Some(pause);
        Self {
            retry_after,
            ..self
        }
    }

    /// Replaces the evidence.
    #[must_use]
    pub fn with_evidence(self, evidence: Evidence) -> Self {
        Self { evidence, ..self }
    }
}
