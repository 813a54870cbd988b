//! `task accept` on a task that is still at work. It goes straight to done, so nothing takes it for cancelled.

use serde_json::json;

use crate::world::{World, assert_holds};

#[track_caller]
fn accept(world: &World, task: &str) {
    world
        .st(&format!("task accept {task} --reason Enough."))
        .ok();
    let report = world.show(task);
    assert_holds(
        &report,
        json!({"state": "done", "accepted": "Enough.", "attempt": 1}),
    );
    let history = report["history"].to_string();
    assert!(!history.contains("cancel"), "{history}");
}

/// Runs a mission whose step `a` has `body`, and accepts that step once `until_at_work` returns.
#[track_caller]
fn accept_in_a_mission(world: &World, body: &str, until_at_work: impl FnOnce()) {
    let text = format!(
        r#"step "a" {{ {body} }}
        step "next" {{ goal "echo next >>log"; depends-on {{ step "a" }} }}
        step "mend" {{ goal "echo mend >>log"; depends-on {{ step "a" failed }} }}
        finally {{ step "tidy" {{ goal "echo tidy >>log" }} }}"#
    );
    let run = world.spawn(&world.mission(&text, ""));
    until_at_work();
    accept(world, "a");
    world.finish(run).ok();
    assert_eq!(world.states(), "a=done next=done mend=cancelled tidy=done");
    assert_eq!(world.read("log"), "next\ntidy\n");
}

#[test]
fn a_running_step_is_accepted_and_finally_still_comes_last() {
    let world = World::new();
    let latch = world.latch("agent");
    let body = format!(r#"goal "{}""#, latch.hold());
    accept_in_a_mission(&world, &body, || latch.until_reached());
}

#[test]
fn a_verifying_step_is_accepted_and_finally_still_comes_last() {
    let world = World::new();
    let latch = world.latch("gate");
    let body = format!(r#"goal "true"; gate g {{ exec "{}" }}"#, latch.hold());
    accept_in_a_mission(&world, &body, || latch.until_reached());
}

#[test]
fn a_step_that_asks_a_person_is_accepted_and_its_question_goes() {
    let world = World::new();
    let body = r#"goal "true"; gate g type="human" { reviewer "person/a" }"#;
    accept_in_a_mission(&world, body, || drop(world.item("gate")));
    assert_eq!(world.json("attention ls"), json!([]));
}

#[test]
fn task_run_goes_on_and_the_agent_has_ended_before_a_dependent_starts() {
    let world = World::new();
    let latch = world.latch("agent");
    world.task("a", &format!("echo $$ >pid; {}", latch.hold()), "");
    // A zombie has ended, and has no command line.
    world.task("b", "! grep -qs . /proc/$(cat pid)/cmdline", "--deps a");
    let run = world.spawn("task run");
    latch.until_reached();
    accept(&world, "a");
    assert!(!world.process("pid").is_running());
    world.finish(run).ok();
    assert_eq!(world.states(), "a=done b=done");
}

#[test]
fn task_run_merges_the_work_as_it_stood_without_its_gates() {
    let world = World::new();
    let latch = world.latch("agent");
    let script = format!("touch half; {}; touch rest", latch.hold());
    world.task("a", &script, "--worktree --gate false");
    world.task("b", "cp half copy", "--worktree --deps a");
    let run = world.spawn("task run --merge");
    latch.until_reached();
    world.st("task accept a --reason Enough.").ok();
    world.finish(run).ok();
    assert_eq!(world.git(&["ls-files"]), "README.md\ncopy\nhalf");
    let history = world.show("a")["history"].to_string();
    assert!(!history.contains("cancel"), "{history}");
}
