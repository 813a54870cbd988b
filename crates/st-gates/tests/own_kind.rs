//! A kind of gate that another program adds to the registry.

use st_gates::kdl::Registry;
use st_gates::{Context, Gate, Outcome, Stage, Verdict, async_trait, check_all};

#[derive(Debug)]
struct Even(String, u64);

#[async_trait]
impl Gate for Even {
    fn name(&self) -> &str {
        &self.0
    }

    fn stage(&self) -> Stage {
        Stage::Graph
    }

    fn definition(&self) -> String {
        format!("even {}", self.1)
    }

    async fn check(&self, _: &Context) -> Outcome {
        if self.1.is_multiple_of(2) {
            Outcome::pass("it is even")
        } else {
            Outcome::fail("it is odd")
        }
    }
}

/// Both readers give `None` for text that is no number, and do not say why.
fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.add_kind("even", |name, gate| {
        let number = gate.required_child("of", "\"2\"")?.argument("a number")?;
        Some(Even(name.into(), number.text()?.parse().ok()?))
    });
    registry.add_predicate("is-even", |node| {
        let text = node.argument("a number")?.text()?;
        Some(Even(text.into(), text.parse().ok()?))
    });
    registry
}

#[tokio::test]
async fn it_is_stored_restored_and_ordered_like_any_other() {
    let text = r#"
        gate "build" { exec "true" }
        gate "two" { is-even "2" }
        gate "three" type="even" { of "3" }
    "#;
    let registry = registry();
    let declared = registry.parse("it", text, &[]).unwrap();
    let copy = registry.clone();
    let gates = Vec::from_iter(declared.iter().map(|it| copy.restore(&it.text).unwrap()));

    let report = check_all(&gates, &Context::new(".")).await;
    assert_eq!(report.outcome("two").unwrap().verdict, Verdict::Pass);
    assert_eq!(report.failure().unwrap().1.reason, "it is odd");
    assert_eq!(Vec::from_iter(report.unchecked()), ["build"]);
    assert!(Registry::new().restore(&declared[2].text).is_err());
}

#[test]
fn a_gate_that_its_reader_gives_up_on_is_not_dropped() {
    for (text, message) in [
        (
            r#"gate "a" type="even" { of "x" }"#,
            "this gate cannot be read",
        ),
        (r#"gate "a" { is-even "x" }"#, "this gate cannot be read"),
        (r#"gate "a" type="even""#, "this gate lacks `of`"),
    ] {
        let problems = registry().parse("it", text, &[]).unwrap_err();
        let messages = Vec::from_iter(problems.as_slice().iter().map(|it| &it.message));
        assert_eq!(messages, [message]);
    }
}
