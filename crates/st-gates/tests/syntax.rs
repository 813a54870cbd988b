//! The KDL reader: that it agrees with the `kdl` crate, and that no input makes it crash or crawl.

use kdl::{KdlDocument, KdlValue};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use st_gates::kdl::{LONGEST, Node, Source};

fn ours(text: &str) -> Result<Value, String> {
    fn tree(node: Node<'_>) -> Value {
        let arguments = Vec::from_iter(node.arguments().map(|entry| entry.value().clone()));
        let key = node.property("key").map(|entry| entry.value().clone());
        let children = Vec::from_iter(node.all_children().map(tree));
        json!([node.name(), arguments, key, children])
    }
    let source = Source::parse("it", text).map_err(|it| it.as_slice()[0].message.clone())?;
    Ok(source.root().all_children().map(tree).collect())
}

fn theirs(document: &KdlDocument) -> Value {
    let value = |value: &KdlValue| match value {
        KdlValue::String(text) => json!(text),
        KdlValue::Integer(number) => json!(*number as i64),
        KdlValue::Float(number) => json!(number),
        KdlValue::Bool(truth) => json!(truth),
        KdlValue::Null => Value::Null,
    };
    let tree = |node: &kdl::KdlNode| {
        let arguments = node.entries().iter().filter(|entry| entry.name().is_none());
        let arguments = Vec::from_iter(arguments.map(|entry| value(entry.value())));
        let children = node.children().map_or(json!([]), theirs);
        json!([
            node.name().value(),
            arguments,
            node.get("key").map(value),
            children
        ])
    };
    document.nodes().iter().map(tree).collect()
}

const BOTH: &[&str] = &[
    r#""""#,
    r#""a \"b\" \\ \n\t\u{1F600} /* c */ // d { ; }""#,
    "\"語 é\"",
    "0",
    "-17",
    "+1_000",
    "0xFF",
    "-0o17",
    "0b101",
    "1.5",
    "-2.5e-3",
];
const ONE: &[&str] = &[
    "true",
    "null",
    r#"r"a\b""#,
    r##"r#"a "b""#"##,
    "\"a\nb \\/\"",
];
const TWO: &[&str] = &[
    "#false",
    "#null",
    "bare-word",
    "r",
    r##"#"a\b "c""#"##,
    "\"a\\s\\  \n  b\"",
    "\"\"\"\n  a \"b\"\n\n    \\\\c\\\n  d\n  \"\"\"",
    "#\"\"\"\r\n\ta\\n\r\n\t\"\"\"#",
];

fn document(own: &'static [&'static str]) -> impl Strategy<Value = String> {
    let value = move || prop::sample::select([BOTH, own].concat());
    let gap = || prop::sample::select(vec![" ", "\t", " /* a /* b */ */ ", " \\ // a\n ", " /-"]);
    let head = move || {
        let name = prop::sample::select(vec!["step", "\"two words\"", "語", "/-gone"]);
        let arguments = prop::collection::vec((gap(), value()), 0..4);
        (name, arguments, prop::option::of(value())).prop_map(|(name, arguments, key)| {
            let arguments = arguments.iter().map(|(gap, value)| format!("{gap}{value}"));
            let key = key.map(|value| format!(" key={value}"));
            format!("{name}{}", String::from_iter(arguments.chain(key)))
        })
    };
    let end = || prop::sample::select(vec!["\n", ";", "\r\n\r\n", " // a\n"]);
    let nodes = move |node| {
        let nodes = prop::collection::vec((node, end()), 0..4);
        nodes.prop_map(|nodes| String::from_iter(nodes.iter().map(|(n, e)| format!("{n}{e}"))))
    };
    nodes(head().boxed()).prop_recursive(3, 20, 4, move |inner| {
        let parent = (head(), inner).prop_map(|(head, inner)| format!("{head} {{{inner}}}"));
        nodes(parent.boxed())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn kdl_2_reads_as_the_reference_reads_it(text in document(TWO)) {
        if let Ok(reference) = KdlDocument::parse_v2(&text) {
            prop_assert_eq!(ours(&text), Ok(theirs(&reference)));
        } else {
            prop_assert!(ours(&text).is_ok());
        }
    }

    #[test]
    fn kdl_1_reads_as_the_reference_reads_it(text in document(ONE)) {
        if let Ok(reference) = KdlDocument::parse_v1(&text) {
            prop_assert_eq!(ours(&text), Ok(theirs(&reference)));
        } else {
            prop_assert!(ours(&text).is_ok());
        }
    }

    #[test]
    fn any_fault_is_shown_on_a_line_of_the_file(text in "[a1 \n\r{}/*\"#\\\\;=(é語r-]{0,40}") {
        let read = Source::parse("it", &text).and_then(Source::finish);
        if let Err(problems) = read {
            prop_assert!(problems.as_slice()[0].line <= text.split('\n').count());
            prop_assert!(problems.to_string().contains('^'));
        }
    }
}

#[test]
fn hostile_shapes_are_refused_without_a_stack_overflow() {
    let many = 1_000_000;
    for (text, message) in [
        (
            "a {".repeat(many),
            "nodes are nested deeper than the limit of 32",
        ),
        (
            "a /-{".repeat(many),
            "nodes are nested deeper than the limit of 32",
        ),
        ("/*".repeat(many), "this comment is never closed"),
        ("/-".repeat(many), "a name or a value belongs here"),
        ("=".repeat(many), "a name or a value belongs here"),
        ("}".repeat(many), "this `}` closes nothing"),
        (
            " ".repeat(LONGEST + 1),
            "the file is over the limit of 16 MiB",
        ),
    ] {
        assert_eq!(ours(&text).unwrap_err(), message);
    }
}

const POSTPONED: &str = include_str!("inputs/postponed-steps.kdl");

#[test]
fn steps_that_are_commented_out_are_read_once() {
    let reference = theirs(&KdlDocument::parse_v1(POSTPONED).unwrap());
    assert_eq!(ours(POSTPONED).unwrap(), reference);
    // A `;` before `}` is optional in KDL 2, and a string may span lines in KDL 1. Both may be used.
    assert_eq!(ours(&POSTPONED.replace("; }", " }")).unwrap(), reference);
}

/// This is why the `kdl` crate does not read users' files. It reports an error each time it reads a
/// step again, so their number measures its work. If this test fails, consider the crate again.
#[test]
fn the_kdl_crate_doubles_its_work_with_each_step_that_is_commented_out() {
    for steps in [4, 6, 8, 10] {
        let (end, _) = POSTPONED.match_indices("/-step").nth(steps).unwrap();
        let valid = format!("{}}}\n", &POSTPONED[..end]);
        // Trying KDL 1 first would not help with these two, since its parser refuses them.
        let mixed = valid.replace("; }", " }");
        let unclosed_quotes = valid.replace("\n  \"; }", " }").replace("\"\n    ", "\"");
        assert!(KdlDocument::parse_v1(&mixed).is_err());
        assert!(KdlDocument::parse_v1(&unclosed_quotes).is_err());
        for text in [valid, mixed, unclosed_quotes] {
            let errors = KdlDocument::parse_v2(&text).unwrap_err().diagnostics.len();
            assert!(errors >= 1 << steps, "{errors} errors in {text}");
        }
    }
}

#[test]
fn a_file_from_windows_reads_the_same() {
    let text =
        "// a\nstep \"a\" \\\n key=1 {\n  goal \"\"\"\n  b\n  c\n  \"\"\"\n  exec \"d\ne\"\n}\n";
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(ours(&saved).unwrap(), ours(text).unwrap());

    let problems = Source::parse("it", &format!("{saved}step 10m\r\n")).unwrap_err();
    let problem = &problems.as_slice()[0];
    assert_eq!((problem.line, problem.column), (11, 6));
}

#[test]
fn only_spaces_may_follow_the_opening_of_a_long_string() {
    let goal = |after: &str| ours(&format!("goal \"\"\"{after}\n  a\n  \"\"\""));
    assert_eq!(goal(" \t").unwrap(), goal("").unwrap());
    assert_eq!(goal(" b").unwrap_err(), "this string is laid out wrongly");
}

#[test]
fn a_missing_quote_is_blamed_on_its_own_line() {
    let text = "step \"a\" {\n  goal \"Do it.\n  title \"A\"\n}\n";
    insta::assert_snapshot!(Source::parse("m.kdl", text).unwrap_err(), @r#"
    error: this string is never closed
     --> m.kdl:2:8
      |
    2 |   goal "Do it.
      |        ^
      |
      = help: add the closing quote
    "#);
}
