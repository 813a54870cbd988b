//! A loop's rounds, for `task show` and the report.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::{Name, RoundOutcome, Task};

/// One round of a loop.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReportedRound {
    /// From 1. What the loop started from has 0.
    pub number: u32,
    /// What became of it.
    pub outcome: RoundOutcome,
    /// The metric that rounds are kept by, or else the first.
    pub score: Option<f64>,
    /// Every metric that was measured, by its name.
    pub metrics: BTreeMap<String, f64>,
    /// Why it was not kept.
    pub why: Option<String>,
    /// Whether its work is the loop's result so far.
    pub best: bool,
    /// The workers that did it.
    pub workers: Vec<Name>,
}

impl ReportedRound {
    /// None at all for a task that is no loop.
    pub(super) fn all_of(task: &Task) -> Vec<Self> {
        let Some((rules, record)) = task.spec.loop_rules().zip(task.loop_record()) else {
            return Vec::new();
        };
        let measured = |number, outcome, metrics: &BTreeMap<String, f64>| Self {
            number,
            outcome,
            score: rules
                .main_metric()
                .and_then(|it| metrics.get(&it.name))
                .copied(),
            metrics: metrics.clone(),
            why: None,
            best: record.best_round == Some(number),
            workers: Vec::new(),
        };
        let start = record.start.iter().filter(|it| !it.is_empty());
        let rounds = record.rounds.iter().map(|it| Self {
            why: it.why.clone(),
            workers: it.workers.clone(),
            ..measured(it.number, it.outcome, &it.scores)
        });
        start
            .map(|it| measured(0, RoundOutcome::Start, it))
            .chain(rounds)
            .collect()
    }
}
