//! Gates from KDL: what each predicate and product means, and how values reach a shell.

use std::sync::{Arc, Mutex};

use serde_json::json;
use st_gates::kdl::Registry;
use st_gates::{Answer, Context, MemoryFacts, Outcome, People, Question, Variables, Verdict};

/// Checks the one gate in `text`, as it comes back from being stored.
async fn check(text: &str, context: &Context) -> Outcome {
    let registry = Registry::new();
    let declared = registry.parse("it", text, &["input.x", "ST_WORKSPACE"]);
    let declared = declared.unwrap_or_else(|problems| panic!("{problems}"));
    let restored = registry.restore(&declared[0].text).unwrap();
    assert_eq!(restored.definition(), declared[0].gate.definition());
    restored.check(context).await
}

#[tokio::test]
async fn predicates_are_pending_until_true() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("a.md"), "\u{feff}one\r\ntwo\r\n").unwrap();
    let facts = Arc::new(MemoryFacts::new());
    facts.set("r/a", "n", 0);
    facts.set(
        "r/a",
        "deep",
        json!({"er": {"url": "https://a"}, "tags": ["x", 2]}),
    );
    facts.set(
        "r/a",
        "jobs",
        json!([{"ok": true, "n": 1}, {"ok": true, "n": 2}]),
    );
    facts.set("r/a", "none", json!([]));
    facts.set("message/m", "text", "ship it");
    let context = Context::new(dir.path()).with_facts(facts);
    for (predicate, holds) in [
        (r#"exists "r/a""#, true),
        (r#"exists "r/b""#, false),
        (r#"exists "file/a.md""#, true),
        (r#"field "n" "r/a" is 0"#, true),
        (r#"field "n" "r/a" is 0.0"#, true),
        (r#"field "n" "r/a" is "0""#, false),
        (r#"field "unset" "r/a" is #null"#, false),
        (r#"field "deep.er.url" "r/a" starts-with "https:""#, true),
        (r#"field "deep.er.url" "r/a" starts-with "a""#, false),
        (r#"field "deep.er.url" "r/a" contains "//""#, true),
        (r#"field "deep.tags" "r/a" contains 2"#, true),
        (r#"field "deep.tags.0" "r/a" is "x""#, true),
        (r#"has "message/m" "ship""#, true),
        (r#"lacks "message/m" "ship""#, false),
        (r#"lacks "message/none" "ship""#, false),
        (r#"has "file/a.md" "one\ntwo""#, true),
        (r#"lacks "file/a.md" "three""#, true),
        (r#"lacks "file/none.md" "three""#, false),
        (r#"every "jobs" "r/a" { field "ok" is #true }"#, true),
        (
            r#"every "jobs" "r/a" { field "ok" is #true; field "n" is 1 }"#,
            false,
        ),
        (r#"not-every "jobs" "r/a" { field "n" is 1 }"#, true),
        (r#"every "none" "r/a" { field "n" is 1 }"#, true),
        (r#"not-every "none" "r/a" { field "n" is 1 }"#, false),
        (r#"every "unset" "r/a" { field "n" is 1 }"#, false),
        (r#"not-every "unset" "r/a" { field "n" is 1 }"#, false),
        (r#"exists "r/a"; exists "r/b""#, false),
    ] {
        let outcome = check(&format!("gate g {{ {predicate} }}"), &context).await;
        let expected = if holds {
            Verdict::Pass
        } else {
            Verdict::Pending
        };
        assert_eq!(outcome.verdict, expected, "{predicate}: {}", outcome.reason);
    }
}

#[tokio::test]
async fn a_product_says_which_field_is_missing_or_differs() {
    let facts = Arc::new(MemoryFacts::new());
    let context = Context::new(".").with_facts(facts.clone());
    let text = r#"produces { resource "spec" { state "published"; pages 3 } }"#;
    assert_eq!(
        check(text, &context).await.reason,
        r#"needs resource/spec with pages 3 and state "published", but it does not exist"#
    );
    facts.set("resource/spec", "pages", "3");
    assert_eq!(
        check(text, &context).await.reason,
        r#"in resource/spec, pages is "3", and must be 3; state is not set, and must be "published""#
    );
    facts.set("resource/spec", "pages", 3);
    facts.set("resource/spec", "state", "published");
    assert_eq!(check(text, &context).await.verdict, Verdict::Pass);
}

#[tokio::test]
async fn a_value_reaches_the_shell_as_one_word_in_every_kind_of_quote() {
    let dir = tempfile::tempdir().unwrap();
    let value = "a  'b' \"c\" $(touch y) `touch y`; touch y \\ * ${PATH}\nEOF\n.";
    let context = Context::new(dir.path()).with_variables(Variables::new().with("input.x", value));
    for script in [
        "printf %s ${input.x}",
        "printf %s \"${input.x}\"",
        "printf %s '${input.x}'",
        "printf %s \"$(printf %s ${input.x})\"",
        "printf %s \"$(printf %s '${input.x}')\"",
        "printf %s \"`printf %s ${input.x}`\"",
        "# it's\n: \"it's\" \\' $((1 << (2))); printf %s ${input.x}",
        "cat <<EOF\n${input.x}\nEOF",
        ": <<'EOF'\nit's\nEOF\nprintf %s ${input.x}",
        "printf %s \"$ST_INPUT_X\"",
    ] {
        let outcome = check(&format!("gate g {{ exec {script:?} }}"), &context).await;
        let output = outcome.evidence["output"].as_str().unwrap();
        assert_eq!(output.trim_end(), value, "{script}");
    }
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);
    let literal = check("gate g { exec \"X=1; echo $${X}\" }", &context).await;
    assert_eq!(literal.evidence["output"], "1\n");
}

#[derive(Debug, Default)]
struct Inbox(Mutex<Option<Answer>>);

#[st_gates::async_trait]
impl People for Inbox {
    async fn ask(&self, _: &Question) -> std::io::Result<Option<Answer>> {
        Ok(self.0.lock().unwrap().clone())
    }
}

#[tokio::test]
async fn only_the_reviewers_answer_counts() {
    let inbox = Arc::new(Inbox::default());
    let context = Context::new(".").with_people(inbox.clone());
    for (answer, verdict) in [
        (None, Verdict::Pending),
        (Some((true, "person/other")), Verdict::Pending),
        (Some((false, "person/a")), Verdict::Fail),
        (Some((true, "person/a")), Verdict::Pass),
    ] {
        *inbox.0.lock().unwrap() = answer.map(|(yes, by)| Answer::new(yes, by, None));
        let text = r#"gate "ok?" type="human" { reviewer "person/a" }"#;
        assert_eq!(check(text, &context).await.verdict, verdict);
    }
}

#[test]
fn every_fault_comes_at_once_with_a_suggestion() {
    let text = r#"
gate "a" { exec "make ${inptu.x}"; time-limit "soon"; colour "red" }
gate "b" type="lmm" { model "m" }
gate "c" type="llm" time-limit="5m" { model "m"; tools "gti"; prompt " " }
gate "d" { reviewer "me" }
gate "e" type="human" mode="loud" { reviewer "me" }
gate "f" { has "file/../secret" "x"; field "a" "r/b" equals 1 }
gate "g"
gate "h" { exec "cat <<'E'\n${input.x}\nE"; host "-v" }
produces { resource "r"; resource "r" }
"#;
    let problems = Registry::new().parse("it", text, &["input.x"]).unwrap_err();
    let line = |it: &st_gates::kdl::Problem| {
        format!("{}:{} {} | {}\n", it.line, it.column, it.message, it.help)
    };
    insta::assert_snapshot!(String::from_iter(problems.as_slice().iter().map(line)), @r#"
    2:17 unknown variable `inptu.x` | did you mean `input.x`? (`$${inptu.x}` is literal)
    2:47 "soon" is not a duration | write it like "90s", "45m" or "1h30m"
    2:55 unknown node `colour` in `gate` | use one of: exec, time-limit, host, workspace, report, checks, env
    3:10 `lmm` is not known here | did you mean `llm`?
    4:1 this gate lacks `token-budget` | add `token-budget 40000`
    4:1 this gate lacks `time-limit` | add `time-limit "5m"`
    4:21 `gate` has no property `time-limit` | write it inside the braces, as `time-limit VALUE`
    4:56 `gti` is not known here | use one of: read, git, shell, gh, network
    4:70 this is empty | fill it in
    5:1 this gate lacks its type | add type="human" after its name
    6:23 `loud` is not known here | use one of: approve, feedback
    6:46 a reviewer is a person | write "person/me"
    7:16 file/../secret lies outside the workspace | give a path from the workspace down
    7:54 `equals` is not known here | use one of: is, starts-with, contains
    8:1 this gate checks nothing | give it a body, like { exec "make test" }
    9:17 `input.x` cannot expand in a here-document whose delimiter is quoted | take the quotes off the delimiter
    9:50 this would read as an option | name a machine, or "local"
    10:26 `resource/r` is declared twice | rename or remove one
    "#);
}
