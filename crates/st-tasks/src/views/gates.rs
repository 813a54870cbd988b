//! Gates and what they found.

use std::sync::Arc;

use serde::Serialize;
use st_gates::kdl::Registry;
use st_gates::{Evidence, Gate, Outcome, Verdict};

use crate::config;
use crate::model::{Judgement, Result, Task};

/// A gate, and what it found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GateReport {
    /// The gate's name.
    pub name: String,
    /// `None` if it has not run.
    pub verdict: Option<Verdict>,
    /// The verdict's reason, in a line.
    pub reason: Option<String>,
    /// What the verdict rests on.
    pub evidence: Option<Evidence>,
    /// The gate as it was declared.
    pub definition: String,
    /// The git tree that was judged, for work in a worktree.
    pub tree: Option<String>,
    /// Whether that tree was the result of a merge.
    pub merged: bool,
}

impl GateReport {
    /// Each of the task's gates, with its verdict in the latest verification.
    pub(crate) fn latest(
        registry: &Registry,
        task: &Task,
        judgements: &[Judgement],
    ) -> Result<Vec<Self>> {
        let gate = |gate: &Arc<dyn Gate>| {
            let definition = gate.definition();
            let current = |it: &&Judgement| it.is_current(task) && it.definition == definition;
            match judgements.iter().rfind(current) {
                Some(found) => Self {
                    name: gate.name().to_owned(),
                    ..found.into()
                },
                None => Self::new(&**gate, None),
            }
        };
        Ok(config::gates_of(registry, &task.spec)?
            .iter()
            .map(gate)
            .collect())
    }

    pub(crate) fn new(gate: &dyn Gate, outcome: Option<&Outcome>) -> Self {
        Self {
            name: gate.name().to_owned(),
            verdict: outcome.map(|it| it.verdict),
            reason: outcome.map(|it| it.reason.clone()),
            evidence: outcome.map(|it| it.evidence.clone()),
            definition: gate.definition(),
            tree: None,
            merged: false,
        }
    }
}

impl From<&Judgement> for GateReport {
    fn from(it: &Judgement) -> Self {
        Self {
            name: it.gate.clone(),
            verdict: Some(it.outcome.verdict),
            reason: Some(it.outcome.reason.clone()),
            evidence: Some(it.outcome.evidence.clone()),
            definition: it.definition.clone(),
            tree: it.tree.as_ref().map(ToString::to_string),
            merged: it.merged,
        }
    }
}

/// What a file's gates made of a folder.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GateCheck {
    /// Fail if one failed, else pending if one is pending.
    pub verdict: Verdict,
    /// Each gate, from cheap to costly. Those after a failed or pending stage have not run.
    pub gates: Vec<GateReport>,
}

impl GateCheck {
    /// The `outcomes` are those of the first gates.
    pub(crate) fn new(gates: &[Arc<dyn Gate>], outcomes: &[Outcome]) -> Self {
        let report =
            |(at, gate): (usize, &Arc<dyn Gate>)| GateReport::new(&**gate, outcomes.get(at));
        Self {
            verdict: Verdict::of_all(outcomes.iter().map(|outcome| outcome.verdict)),
            gates: gates.iter().enumerate().map(report).collect(),
        }
    }
}
