//! `task edit --attempts` while a task is at work. The number counts from the task's latest start.

use crate::world::{Latch, World};

/// Creates the task `t`, whose every attempt fails, and whose attempt `held` first waits at the latch.
fn failing_task(world: &World, held: u32, options: &str) -> Latch {
    let latch = world.latch("attempt");
    let script = format!("[ $ST_ATTEMPT != {held} ] || {}; exit 1", latch.hold());
    world.task("t", &script, options);
    latch
}

/// Starts `t`, edits it at the latch, and returns the attempt in which it has failed for good.
#[track_caller]
fn last_attempt_after(world: &World, latch: &Latch, edit: &str) -> u64 {
    world.st("task start t").ok();
    latch.until_reached();
    world.st(&format!("task edit t {edit}")).ok();
    latch.open();
    world.until_state("t", "failed")["attempt"]
        .as_u64()
        .unwrap()
}

#[test]
fn raised_during_the_first_attempt_it_brings_a_second() {
    let world = World::new();
    let latch = failing_task(&world, 1, "");
    assert_eq!(last_attempt_after(&world, &latch, "--attempts 2"), 2);
}

#[test]
fn raised_while_a_gate_runs_it_brings_a_second() {
    let world = World::new();
    let latch = world.latch("gate");
    let gate = shlex::try_quote(&format!("{}; false", latch.hold()))
        .unwrap()
        .into_owned();
    world.task("t", "true", &format!("--gate {gate}"));
    assert_eq!(last_attempt_after(&world, &latch, "--attempts 2"), 2);
}

#[test]
fn lowered_it_takes_the_later_attempts_away() {
    let world = World::new();
    let latch = failing_task(&world, 1, "--attempts 4");
    assert_eq!(last_attempt_after(&world, &latch, "--attempts 2"), 2);
}

#[test]
fn lowered_below_the_current_attempt_it_lets_that_one_end() {
    let world = World::new();
    let latch = failing_task(&world, 2, "--attempts 4");
    assert_eq!(last_attempt_after(&world, &latch, "--attempts 1"), 2);
}

#[test]
fn after_a_retry_it_counts_from_that_retry() {
    let world = World::new();
    let latch = failing_task(&world, 3, "--attempts 2");
    world.st("task run").exits(1);
    world.st("task retry t").ok();
    assert_eq!(last_attempt_after(&world, &latch, "--attempts 3"), 5);
}

#[test]
fn another_edit_leaves_the_number_as_it_was() {
    let world = World::new();
    let latch = failing_task(&world, 2, "--attempts 3");
    assert_eq!(last_attempt_after(&world, &latch, "--timeout 1h"), 3);
}

#[test]
fn raised_on_a_fan_it_reaches_each_worker() {
    let world = World::new();
    let latch = failing_task(&world, 1, "--fan 2");
    last_attempt_after(&world, &latch, "--attempts 2");
    for worker in ["t-1", "t-2"] {
        assert_eq!(world.show(worker)["attempt"], 2);
    }
}

#[test]
fn raised_during_task_verify_it_does_not_call_the_agent() {
    let world = World::new();
    let latch = world.latch("gate");
    let gate = format!("test ! -f again || {}; false", latch.hold());
    world.task(
        "t",
        "true",
        &format!("--gate {}", shlex::try_quote(&gate).unwrap()),
    );
    world.st("task run").exits(1);
    world.put("again", "");
    let verify = world.spawn("task verify t");
    latch.until_reached();
    world.st("task edit t --attempts 3").ok();
    latch.open();
    world.finish(verify).exits(1);
    assert_eq!(world.until_state("t", "failed")["attempt"], 1);
}
