//! Checks a set of gates in the order that wastes least.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Context, Gate, Order, Outcome, Verdict};

/// Checks gates one at a time, from the cheapest [`Stage`](crate::Stage) to the costliest, and
/// within a stage in the order given.
///
/// It stops at the first failure. After a pending gate it finishes that stage but starts no
/// costlier one, so a person is asked only about work that has passed everything else.
pub async fn check_all(gates: &[Arc<dyn Gate>], context: &Context) -> Report {
    let mut gates = gates.to_vec();
    Order::sort(&mut gates);

    let mut report = Report {
        outcomes: Vec::new(),
        unchecked: Vec::new(),
    };
    let mut order = Order::new();
    for gate in gates {
        let name = gate.name().to_owned();
        if !order.admits(gate.stage()) {
            report.unchecked.push(name);
            continue;
        }
        let outcome = gate.check(context).await;
        order.note(gate.stage(), outcome.verdict);
        report.outcomes.push((name, outcome));
    }
    report
}

/// What [`check_all`] found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Report {
    outcomes: Vec<(String, Outcome)>,
    unchecked: Vec<String>,
}

impl Report {
    /// Fail if a gate failed, else pending if one is pending, else pass. No gates at all pass.
    pub fn verdict(&self) -> Verdict {
        Verdict::of_all(self.outcomes().map(|(_, outcome)| outcome.verdict))
    }

    /// The name and outcome of each gate that was checked, in the order of checking.
    pub fn outcomes(&self) -> impl Iterator<Item = (&str, &Outcome)> {
        self.outcomes
            .iter()
            .map(|(name, outcome)| (name.as_str(), outcome))
    }

    /// The outcome of the gate with this name; of the last one checked, if several share it.
    pub fn outcome(&self, name: &str) -> Option<&Outcome> {
        self.outcomes
            .iter()
            .rfind(|(gate, _)| gate == name)
            .map(|(_, outcome)| outcome)
    }

    /// The gate that failed.
    pub fn failure(&self) -> Option<(&str, &Outcome)> {
        self.outcomes()
            .find(|(_, outcome)| outcome.verdict == Verdict::Fail)
    }

    /// The names of the gates that a failed or pending one held back.
    pub fn unchecked(&self) -> impl Iterator<Item = &str> {
        self.unchecked.iter().map(String::as_str)
    }
}
