//! The order in which gates are checked, and where checking stops.

use std::sync::{Arc, Mutex};

use st_gates::Stage::{Command, Graph, Model, Person, Product};
use st_gates::Verdict::{Fail, Pass, Pending};
use st_gates::{Context, Gate, Order, Outcome, Report, Stage, Verdict, async_trait, check_all};

type Row = (&'static str, Stage, Verdict);

#[derive(Debug)]
struct Fixed(Row, Arc<Mutex<String>>);

#[async_trait]
impl Gate for Fixed {
    fn name(&self) -> &str {
        self.0.0
    }

    fn stage(&self) -> Stage {
        self.0.1
    }

    fn definition(&self) -> String {
        self.0.2.to_string()
    }

    async fn check(&self, _: &Context) -> Outcome {
        self.1.lock().unwrap().push_str(self.name());
        Outcome::new(self.0.2, "fixed")
    }
}

/// The report, and the names of the gates that were really asked.
async fn check(rows: &[Row]) -> (Report, String) {
    let asked = Arc::new(Mutex::new(String::new()));
    let gates: Vec<_> = rows
        .iter()
        .map(|row| Arc::new(Fixed(*row, asked.clone())) as Arc<dyn Gate>)
        .collect();
    let report = tokio::spawn(async move { check_all(&gates, &Context::new(".")).await })
        .await
        .unwrap();
    let asked = asked.lock().unwrap().clone();
    assert_eq!(
        report.outcomes().map(|(name, _)| name).collect::<String>(),
        asked
    );
    (report, asked)
}

#[tokio::test]
async fn cheap_gates_go_first_and_equals_keep_their_order() {
    let (report, asked) = check(&[
        ("f", Person, Pass),
        ("c", Command, Pass),
        ("e", Model, Pass),
        ("d", Command, Pass),
        ("b", Graph, Pass),
        ("a", Product, Pass),
    ])
    .await;
    assert_eq!((report.verdict(), &*asked), (Pass, "abcdef"));
    assert_eq!(check(&[]).await.0.verdict(), Pass);
}

#[tokio::test]
async fn the_first_failure_ends_the_check() {
    let (report, asked) = check(&[
        ("a", Command, Fail),
        ("b", Command, Pass),
        ("c", Person, Pass),
    ])
    .await;
    assert_eq!((report.verdict(), &*asked), (Fail, "a"));
    assert_eq!(report.unchecked().collect::<String>(), "bc");
    assert_eq!(report.outcome("b"), None);
}

#[tokio::test]
async fn a_pending_gate_holds_back_costlier_stages_only() {
    let (report, asked) = check(&[
        ("a", Graph, Pending),
        ("b", Graph, Pass),
        ("c", Command, Fail),
    ])
    .await;
    assert_eq!((report.verdict(), &*asked), (Pending, "ab"));
    let (report, asked) = check(&[("a", Graph, Pending), ("b", Graph, Fail)]).await;
    assert_eq!((report.verdict(), &*asked), (Fail, "ab"));
}

#[test]
fn the_cheapest_pending_stage_counts_in_whatever_order_verdicts_come() {
    let mut order = Order::new();
    order.note(Product, Pass);
    assert_eq!((order.verdict(), order.pending_stage()), (Pass, None));
    order.note(Graph, Pending);
    order.note(Person, Pending);
    assert_eq!(
        (order.verdict(), order.pending_stage()),
        (Pending, Some(Graph))
    );
    assert!(order.admits(Graph) && !order.admits(Command));
    order.note(Graph, Fail);
    assert!(order.verdict() == Fail && !order.admits(Product));
}

#[tokio::test]
async fn a_pass_does_not_hide_a_failure_of_the_same_name() {
    let (report, _) = check(&[("a", Command, Pass), ("a", Command, Fail)]).await;
    assert_eq!(report.outcome("a").unwrap().verdict, Fail);
}
