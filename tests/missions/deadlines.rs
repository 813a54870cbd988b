//! A mission's `timeout`: it ends whatever is still open, and leaves alone a mission that has passed.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use st_test_support::wait_until;

use crate::world::{World, assert_holds};

const STEP: &str = r#"step "a" { worktree; goal "echo one >a"; gate g { exec "test -s a" } }"#;
const FAN: &str = r#"step "f" { fan 2; goal "echo work >f" }"#;
const FINALLY: &str = r#"finally { step "tidy" { goal "touch tidied" } }"#;

fn with_timeout(limit: Duration, steps: &str) -> String {
    format!(
        "mission \"m\" timeout=\"{}s\" {{\n{steps}\n}}",
        limit.as_secs()
    )
}

/// Tries `attempt` with ever longer limits until it gives a result. A test needs the mission to get somewhere
/// before its deadline, and no one limit is both short and enough for every machine.
fn with_enough_time<T>(attempt: impl FnMut(Duration) -> Option<T>) -> T {
    let mut limits = [4, 8, 16, 32, 64].map(Duration::from_secs).into_iter();
    limits
        .find_map(attempt)
        .expect("the mission timed out each time")
}

/// Runs a mission that stops before its deadline, and returns its outcome once the deadline has gone by.
fn run_and_outlast_the_deadline(steps: &str) -> (World, Value) {
    with_enough_time(|limit| {
        let world = World::new();
        let line = world.mission(&with_timeout(limit, steps), "--json");
        let outcome = world.st(&line).json();
        let stopped = Instant::now();
        (outcome["timed_out"] == false).then(|| {
            wait_until("the deadline", || stopped.elapsed() > limit);
            (world, outcome)
        })
    })
}

fn passed_and_past_its_deadline() -> World {
    let (world, outcome) = run_and_outlast_the_deadline(STEP);
    assert_eq!(outcome["done"], true, "{outcome:#}");
    world
}

#[track_caller]
fn assert_still_passed(world: &World, content: &str) {
    assert_eq!(world.states(), "a=done");
    assert_holds(
        &world.json("task run"),
        json!({"done": true, "timed_out": false}),
    );
    world.st("run merge").ok();
    assert_eq!(world.read("a"), content);
}

#[test]
fn a_mission_that_passed_can_be_verified_after_it() {
    let world = passed_and_past_its_deadline();
    world.st("task verify a").ok();
    assert_still_passed(&world, "one\n");
}

#[test]
fn a_mission_that_passed_takes_a_message_after_it() {
    let world = passed_and_past_its_deadline();
    world.st("worker send a 'echo two >a'").ok();
    world.st("worker wait a").ok();
    assert_still_passed(&world, "two\n");
}

#[test]
fn a_mission_that_passed_takes_new_gates_after_it() {
    let world = passed_and_past_its_deadline();
    world.st("task edit a --gate 'grep one a'").ok();
    world.st("worker wait a").ok();
    assert_still_passed(&world, "one\n");
}

#[test]
fn a_mission_whose_last_gate_passed_with_no_scheduler_stays_passed() {
    let step = r#"step "a" { worktree; goal "echo one >a"; gate g { exists "r/go" } }"#;
    let world = with_enough_time(|limit| {
        let world = World::new();
        let line = world.mission(&with_timeout(limit, step), "");
        world
            .st(&line.replace("--timeout 3m", "--timeout 0s"))
            .exits(5);
        let opened = Instant::now();
        world.st("fact set r/go").ok();
        (world.st("worker wait a").code == 0).then(|| {
            wait_until("the deadline", || opened.elapsed() > limit);
            world
        })
    });
    world.st("task verify a").ok();
    assert_still_passed(&world, "one\n");
}

#[test]
fn a_fan_cannot_be_picked_after_it() {
    let (world, outcome) = run_and_outlast_the_deadline(FAN);
    assert_eq!(outcome["picks"], json!(["m/f"]));
    let refused = world.st("worker pick f-1 --commit");
    refused.exits(1).says("time ran out before f-1 was picked");
    assert!(!world.has("f"));
    assert_eq!(world.states(), "f=cancelled");
    assert_eq!(
        world.st("--json task run").exits(1).json()["timed_out"],
        true
    );
    world.st("worker merge m/f-1 --commit").ok();
    assert!(world.has("f"));
}

#[test]
fn it_ends_a_fan_that_awaits_its_pick_with_no_command_running() {
    let (world, outcome) = run_and_outlast_the_deadline(&format!("{FAN}\n{FINALLY}"));
    assert_eq!(outcome["picks"], json!(["m/f"]));
    wait_until("finally, with no command", || world.has("tidied"));
    assert_eq!(world.show("f")["state"], "cancelled");
    world.st("worker diff f-1").ok().says("+work");
}

#[test]
fn it_ends_a_fan_that_awaits_its_pick_under_mission_run() {
    // This keeps `mission run` waiting, and has no supervisor that could keep the time.
    let held = r#"step "held" { goal "true"; depends-on { exists "r/never" } }"#;
    let steps = format!("{FAN}\n{held}\n{FINALLY}");
    let (world, outcome) = with_enough_time(|limit| {
        let world = World::new();
        let ran = world.st(&world.mission(&with_timeout(limit, &steps), "--json"));
        let workers = world.json("worker list");
        let has_passed = |it: &&Value| it["name"] != "tidy" && it["state"] == "passed";
        let passed = workers
            .as_array()
            .unwrap()
            .iter()
            .filter(has_passed)
            .count();
        (passed == 2).then(|| (world, ran.exits(1).json()))
    });
    assert_holds(&outcome, json!({"timed_out": true, "picks": []}));
    assert_eq!(world.states(), "f=cancelled held=cancelled tidy=done");
}
