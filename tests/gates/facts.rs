//! Facts, messages, and the gates that wait for them.

use serde_json::json;
use st_test_support::{Agents, Model, Turn, isolated};

use crate::world::{World, assert_holds};

const PRODUCT: &str = r#"produces { resource "spec" { state "published"; pages 3 } }"#;
const SET: &str = "st fact set resource/spec pages:=3 state=published";

#[test]
fn facts_keep_their_types_their_log_and_their_project() {
    let world = World::new();
    world
        .st(r#"fact set r/a n=0 m:=0 'deep:={"a":[1]}' eq=a=b"#)
        .ok();
    world.st("fact set r/a n=1").ok();
    world.st("fact set s/語").ok();
    insta::assert_snapshot!(world.st("fact get r/a"), @r#"
    deep:={"a":[1]}
    eq=a=b
    m:=0
    n=1
    [exit 0]
    "#);
    assert_eq!(
        world.json("fact list s/"),
        json!([{"subject": "s/語", "fields": {}}])
    );
    assert_eq!(world.json("fact log r/a")[1]["fields"], json!({"n": "1"}));
    world.st("fact get r/b").exits(2).says("did you mean r/a?");
    for bad in ["a x=1", "file/a x=1", "r/a x", "r/a x:=nope", "r/a =1"] {
        world.st(&format!("fact set {bad}")).exits(2);
    }
    world.st_in("../home", "fact get r/a").exits(2);
}

#[test]
fn a_missing_product_holds_the_task_until_the_fact_is_set() {
    let world = World::new();
    world.st(&SET[3..]).ok();
    world.gated(
        "st fact set resource/spec pages:=3",
        PRODUCT,
        "--gate 'touch ran'",
    );

    let report = world.until_waiting("w", SET);
    assert_eq!(report["state"], "verifying");
    insta::assert_snapshot!(report["waiting_for"][0].as_str().unwrap(), @r#"a product: in resource/spec, state is left over from before, and must be set to "published"; set it with `st fact set resource/spec pages:=3 state=published`"#);
    assert!(
        !world.has("ran"),
        "no command runs before the products are there"
    );
    assert!(
        world.item("worker")["question"]
            .as_str()
            .unwrap()
            .contains(SET)
    );

    world.st("fact set resource/spec state=published").ok();
    st_test_support::wait_until("the gate, with no further command", || world.has("ran"));
    world.until_state("w", "done");
}

#[test]
fn a_worker_is_told_once_per_attempt_and_may_set_only_its_products() {
    let world = World::new();
    world.agent(
        "deaf",
        "cat \"$1\" >>told; st fact set resource/other x=1 2>>refused; true",
    );
    world.gated("Write the spec.", PRODUCT, "--agent deaf");
    world.until_waiting("w", SET);
    world.st("fact set resource/spec state=draft").ok();
    world.until_waiting("w", r#"state is "draft""#);

    assert_eq!(
        world
            .read("told")
            .matches("Your task is not done yet")
            .count(),
        1
    );
    assert!(
        world
            .read("refused")
            .contains("its products are resource/spec")
    );
    assert_eq!(world.json("fact list resource/other"), json!([]));
}

#[test]
#[ignore = "needs the agent CLIs and tmux; run cargo xtask test"]
fn a_real_agent_is_resumed_to_be_told_headless_and_in_a_window() {
    isolated(|| {
        for place in ["--headless", "--window"] {
            let (model, mut world) = (Model::start(), World::new());
            Agents::install(&mut world, &model);
            Agents::trust(&world, &world.project());
            let _tmux = world.enter_tmux();
            let turns = [
                Turn::shell("st worker done --summary Written."),
                Turn::say("Complete."),
                Turn::shell(SET),
                Turn::say("Set."),
            ];
            world.gated(
                &model.script("spec", turns),
                PRODUCT,
                &format!("--agent claude {place}"),
            );

            assert_holds(
                &world.until_state("w", "done"),
                json!({"attempt": 1, "summary": "Written."}),
            );
            let told = model.requests().pop().unwrap().user_text();
            assert!(told.contains("but it does not exist"), "{told}");
        }
    });
}

#[test]
fn a_message_is_a_product_once_it_has_been_read() {
    let world = World::new();
    world
        .st("message send person/a 'An old one.' --name note")
        .ok();
    let gates = r#"produces { message "note" { status "read" } }
                   gate "says" { has "message/note" "prices"; lacks "message/note" "TODO" }"#;
    let latch = world.latch("send");
    world.gated(
        &format!(
            "{}; st message send person/a 'The prices.' --name note",
            latch.hold()
        ),
        gates,
        "",
    );
    latch.open();
    world.until_waiting("w", r#"status is "sent", and must be "read""#);
    insta::assert_snapshot!(world.st("message list"), @r"
    NAME  FROM       TO        STATUS  TEXT
    note  project/w  person/a  sent    The prices.
    [exit 0]
    ");
    assert_eq!(world.st("message read note").ok().out, "The prices.\n");
    world.until_state("w", "done");
    world.st("message read nope").exits(2);
}

#[test]
fn a_file_that_appears_later_releases_its_gate() {
    let world = World::new();
    let dir = world.gated(
        "true",
        r#"gate g { has "file/a/b/c.md" "ok" }"#,
        "--worktree",
    );
    world.until_waiting("w", "does not exist");
    world.write(dir.join("a/b/c.md"), "not yet");
    world.until_waiting("w", "it lacks it");
    world.write(dir.join("a/b/c.md"), "ok");
    world.until_state("w", "done");
}

#[test]
fn gate_check_passes_fails_and_pends_with_no_task() {
    let world = World::new();
    world.put("web/x", "");
    let exec = r#"gate e { exec "test -f x && test $A = $ST_WORKSPACE"; workspace "web"
                           env { A "${ST_WORKSPACE}/web" }; host "local" }"#;
    world.gate_check(exec).ok();
    world
        .gate_check(r#"gate e { exec "echo so far; sleep 600"; time-limit "200ms" }"#)
        .exits(1)
        .says("so far");
    world
        .gate_check(r#"gate h type="human" { reviewer "person/a" }"#)
        .exits(5);
    let both = format!("{exec}\n{PRODUCT}");
    let pending = world.gate_check(&both).exits(5).json();
    assert_eq!(
        (&pending["verdict"], &pending["gates"][1]["verdict"]),
        (&json!("pending"), &json!(null))
    );
    world.st(&SET[3..]).ok();
    world.gate_check(&both).ok();
    world
        .gate_check("// nothing\n")
        .exits(2)
        .says("declares no gate");
    assert_eq!(world.json("run list"), json!([]));
}
