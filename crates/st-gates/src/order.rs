//! The one rule for which gate is checked when, and which is not checked at all.

use std::sync::Arc;

use crate::{Gate, Stage, Verdict};

/// Decides which gates are still worth checking, from the verdicts so far.
///
/// Gates go from the cheapest [`Stage`] to the costliest. A failure holds back all that follow. A
/// pending gate holds back the costlier stages, so a person is asked only about work that has passed
/// everything else.
///
/// [`check_all`](crate::check_all) follows this order. Use it yourself to do more around each check,
/// such as reusing a verdict or sending the gate to another machine:
///
/// ```
/// use std::sync::Arc;
/// use st_gates::{Context, Exec, Gate, Order, Verdict};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let mut gates: Vec<Arc<dyn Gate>> =
///     vec![Arc::new(Exec::new("build", "exit 1")), Arc::new(Exec::new("test", "exit 0"))];
/// Order::sort(&mut gates);
///
/// let (mut order, mut checked) = (Order::new(), Vec::new());
/// for gate in &gates {
///     if order.admits(gate.stage()) {
///         let outcome = gate.check(&Context::new(".")).await;
///         order.note(gate.stage(), outcome.verdict);
///         checked.push(gate.name());
///     }
/// }
/// assert_eq!((order.verdict(), checked), (Verdict::Fail, vec!["build"]));
/// # }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Order {
    failed: bool,
    pending: Option<Stage>,
}

impl Order {
    /// The state before any gate has been checked.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sorts gates from cheap to costly. Those of one stage keep their order.
    pub fn sort(gates: &mut [Arc<dyn Gate>]) {
        gates.sort_by_key(|gate| gate.stage());
    }

    /// Whether a gate of this stage is to be checked. Once a gate of a sorted list is not, no later
    /// one is.
    pub fn admits(&self, stage: Stage) -> bool {
        !self.failed && self.pending.is_none_or(|pending| stage <= pending)
    }

    /// Takes a gate's verdict into account. A pass changes nothing, so a gate that is known to have
    /// passed can be left out.
    pub fn note(&mut self, stage: Stage, verdict: Verdict) {
        match verdict {
            Verdict::Pass => {}
            Verdict::Fail => self.failed = true,
            Verdict::Pending => self.pending = Some(self.pending.map_or(stage, |it| it.min(stage))),
        }
    }

    /// The cheapest stage that has a pending gate.
    pub fn pending_stage(&self) -> Option<Stage> {
        self.pending
    }

    /// Fail if a gate failed, else pending if one is pending, else pass.
    pub fn verdict(&self) -> Verdict {
        if self.failed {
            Verdict::Fail
        } else if self.pending.is_some() {
            Verdict::Pending
        } else {
            Verdict::Pass
        }
    }
}
