//! Human gates and the inbox.

use nix::sys::signal::Signal;
use serde_json::json;
use st_test_support::{wait_for, wait_until};

use crate::world::{World, assert_holds};

const HUMAN: &str = r#"gate "ok" type="human" { reviewer "person/a b"; question "Ship it?" }"#;

#[test]
fn only_the_reviewer_answers_and_only_about_work_that_passed_the_rest() {
    let world = World::new();
    let latch = world.latch("gate");
    world.gated(
        "echo x >x",
        HUMAN,
        &format!("--worktree --gate '{}; touch litter'", latch.hold()),
    );
    latch.until_reached();
    assert_eq!(world.json("attention ls"), json!([]));
    latch.open();
    let item = world.item("gate");
    let id = item["id"].as_str().unwrap();
    assert_holds(
        &item,
        json!({"reviewer": "person/a b", "question": "Ship it?"}),
    );
    insta::assert_snapshot!(world.st("attention ls").out.replace(id, "ID"), @r"
    ID for person/a b
      Ship it?
      evidence: st task show project/w
      st attention approve ID --as 'person/a b'
      st attention reject ID --as 'person/a b'
    ");
    assert_eq!(world.json("attention ls --as person/c"), json!([]));
    assert_eq!(world.json("status")["attention"], json!([item]));

    world
        .st(&format!("attention approve {id} --as c"))
        .exits(1)
        .says("only person/a b");
    let mut inside = world.st_command(&format!("attention approve {id} --as 'a b'"));
    world
        .ran(inside.env("ST_WORKER", "project/w").output().unwrap())
        .exits(1);
    world.st("attention approve w:0").exits(2);
    world.st("worker merge w --commit").exits(1);
    world.paste(&item["approve"], "--reason Good.").ok();

    assert_eq!(
        world.until_state("w", "done")["gates"][1]["reason"],
        "person/a b approved: Good."
    );
    world
        .paste(&item["reject"], "")
        .exits(1)
        .says("has been answered");
    world.st("task verify w").ok();
    world.commit("other", "");
    world.st("worker merge w --commit").ok();
    assert!(world.has("x") && !world.has("litter"));
}

#[test]
fn an_approval_holds_only_for_the_tree_that_it_was_about() {
    let world = World::new();
    let dir = world.gated(
        "echo one >x; git add x; git commit -qm X; echo y >y",
        HUMAN,
        "--worktree",
    );
    let first = world.item("gate");
    world.write(dir.join("x"), "two");
    world
        .paste(&first["approve"], "")
        .exits(1)
        .says("the work has changed");
    let second = wait_for("a new question", || {
        Some(world.item("gate")).filter(|it| *it != first)
    });
    world.paste(&second["approve"], "").ok();
    world.until_state("w", "done");

    world.st("worker merge w").exits(1).says("--commit");
    world.write(dir.join("x"), "three");
    world
        .st("worker merge w --commit")
        .exits(1)
        .says("st task verify");
    assert!(!world.has("x"));
    world.st("task verify w").exits(5);
}

#[test]
fn a_rejection_fails_and_in_feedback_mode_brings_a_new_attempt() {
    let world = World::new();
    world.gated("true", HUMAN, "");
    world.paste(&world.item("gate")["reject"], "").ok();
    assert_eq!(
        world.until_state("w", "failed")["gates"][0]["verdict"],
        "fail"
    );

    world.st("run new").ok();
    let feedback = HUMAN.replace("type=", "mode=\"feedback\" type=");
    world.gated("cat $ST_FEEDBACK_FILE </dev/null >told", &feedback, "");
    world
        .paste(&world.item("gate")["reject"], "--reason 'Make it blue.'")
        .ok();
    world.paste(&world.item("gate")["approve"], "").ok();
    assert_eq!(world.until_state("w", "done")["attempt"], 2);
    assert!(world.read("told").contains("Make it blue."));
}

#[test]
fn a_question_outlives_its_supervisor() {
    let world = World::new();
    world.gated("true", HUMAN, "--gate 'echo $PPID >pid; echo ran >>runs'");
    let item = world.item("gate");
    let supervisor = world.process("pid");
    supervisor.signal(Signal::SIGKILL);
    wait_until("its end", || !supervisor.is_running());
    world.paste(&item["approve"], "").ok();
    world.until_state("w", "done");
    assert_eq!(world.read("runs"), "ran\n");
}

#[test]
fn notify_runs_once_for_each_new_item_and_a_stuck_run_is_one() {
    let world = World::new();
    let log = world.put("notified", "");
    let notify = json!(format!(
        "echo \"$ST_ITEM_REVIEWER $ST_ITEM_QUESTION $(grep -c approve)\" >>{}",
        log.display()
    ));
    world.config(&format!("person = 'me'\nnotify = {notify}"));
    let gates = world.text("g.kdl", &HUMAN.replace("Ship it?", "$(touch y)"));
    world.task("a", "true", &format!("--gates {gates}"));
    world.task("b", "true", "--deps a");
    let run = world.spawn("task run --timeout 3m");
    let item = world.item("gate");
    world.st("task verify a").exits(5);
    world.paste(&item["reject"], "").ok();
    world.finish(run).exits(1).says("st attention approve");

    assert_holds(
        &world.item("run"),
        json!({"reviewer": "person/me", "approve": []}),
    );
    wait_until("the notices", || {
        world.read("notified").lines().count() >= 4
    });
    // They are started together, and nothing waits for them.
    insta::assert_snapshot!(world.sh("LC_ALL=C sort notified").out, @r#"
    person/a b $(touch y) 1
    person/me a failed: gate "ok" failed: person/a b rejected it; see st task show project/a; to try again: st task retry project/a 1
    person/me a is failed and holds back the rest; st task retry project/a 1
    person/me the run project can go no further: 1 waiting, 1 failed; st run report --run project 1
    "#);
    world.st("task retry a").ok();
    assert_eq!(world.json("attention ls"), json!([]));
}
