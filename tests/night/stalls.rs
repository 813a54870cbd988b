//! Agents that go silent.

use crate::world::World;

#[test]
fn a_silent_agent_is_nudged_once_and_then_fails() {
    let world = World::new();
    world.agent(
        "mute",
        &format!(
            "grep -c 'You were stopped after' $1 >>{}; sleep 1000",
            world.outside("nudges")
        ),
    );
    world.task("a", "Work.", "--agent mute --stall 1s");
    world
        .st("task run")
        .exits(1)
        .says("failed: it stalled: no output and no busy child for 1s");
    assert_eq!(world.lines("nudges"), ["0", "1"]);
    world.until_no_process_runs();
}

#[test]
fn a_nudge_that_helps_costs_no_attempt_in_a_window_too() {
    let mut world = World::new();
    let _tmux = world.enter_tmux();
    world.agent("mute", "grep -q 'You were stopped after' $1 || sleep 1000");
    world.task("a", "Work.", "--agent mute --stall 2s");
    world.st("task run").ok().says("stalled");
    assert_eq!(world.show("a")["attempt"], 1);
}

#[test]
fn output_or_a_busy_child_is_no_stall() {
    let world = World::new();
    world.task(
        "talks",
        "for i in $(seq 50); do echo .; sleep 0.1; done",
        "--worktree --stall 2s",
    );
    world.task(
        "computes",
        "timeout 5 sh -c 'while :; do :; done'; true",
        "--worktree --stall 2s",
    );
    world.task("hangs", "sleep 1000", "--worktree --stall 2s");
    world.st("task run").exits(1);
    assert_eq!(world.states(), "talks=done computes=done hangs=failed");
}

#[test]
fn the_project_sets_a_default_that_a_task_can_turn_off() {
    let world = World::new();
    world.commit("st.toml", "stall = '1s'\n");
    let latch = world.latch("patient");
    world.task("patient", &latch.hold(), "--worktree --stall off");
    world.task("hangs", "sleep 1000", "--worktree");
    let run = world.spawn("task run");
    world.until_state("hangs", "failed");
    latch.open();
    world.finish(run).exits(1);
    assert_eq!(world.states(), "patient=done hangs=failed");
}
