//! `checks-pass` on a task's own pull request.

use serde_json::json;
use st_test_support::wait_until;

use super::{add_check, on_github};

const GATES: &str = "gate unit { exec \"test -s a\" }\ngate ci { checks-pass }";

#[test]
fn a_worker_waits_in_the_inbox_for_its_push_and_then_for_ci() {
    let (world, github) = on_github();
    world.next_turn("w", "echo a >a");
    world.gated("Write a", GATES, "--worktree");
    let need = world.item("pull")["question"].as_str().unwrap().to_owned();
    world.paste_from(&need, "st worker pr").ok().says("/pull/1");
    world.until_waiting("w", "has no checks yet");

    // A job has passed, and its workflow has yet to start the next.
    let suites = format!("commits/{}/check-suites", github.state().head(1));
    github.state().add(
        &suites,
        json!({"id": 9, "status": "in_progress", "app": {"name": "Actions"}}),
    );
    add_check(&github, 1, "unit", "success");
    world.until_waiting("w", "Actions (in_progress)");
    github.state().listed.remove(0);
    assert_eq!(
        world.until_state("w", "done")["gates"][1]["evidence"]["head"],
        github.state().head(1)
    );
}

#[test]
fn work_that_fails_another_gate_is_not_pushed_for_ci() {
    let (world, github) = on_github();
    world.planned(
        "a",
        "echo other >other",
        &format!("--gates {}", world.text("gates.kdl", GATES)),
    );
    world
        .st("task run")
        .exits(2)
        .says("hint: st task run --pr --run shop");
    world
        .st("task run --pr=run")
        .exits(2)
        .says("--pr=run gives it none");
    world.st("task run --pr --timeout 3m").exits(1);
    assert_eq!(github.state().git(&["branch"]).unwrap(), "* main");
    world
        .gate_check("gate ci { checks-pass }")
        .exits(1)
        .says("only a task in a worktree");
}

#[test]
fn a_fans_pick_that_is_merged_before_ci_is_through_gets_no_second_pull_request() {
    let (world, github) = on_github();
    let gates = world.text("gates.kdl", GATES);
    world.planned("a", "echo a >a", &format!("--fan 2 --gates {gates}"));
    let run = world.spawn("task run --pr --timeout 8m");
    wait_until("the pull request", || {
        !world.show("a")["pull_request"].is_null()
    });
    github.state().squash(1);
    world.until("a", |it| it["pull_request"]["state"] == "merged");
    add_check(&github, 1, "unit", "success");
    world.finish(run).ok();
    assert_eq!(
        (github.state().pulls.len(), world.states()),
        (1, "a=done".into())
    );
}
