//! `st`'s own processes are killed: nothing passes unchecked, no work is lost, and the run goes on.

use nix::sys::signal::Signal::SIGKILL;
use serde_json::json;
use st_test_support::wait_until;

use crate::world::{McpClient, Process, World};

/// A script that notes its parent's id and a child's, and then stays for good. When it is run again,
/// it does nothing.
fn stay_once(world: &World) -> String {
    let notes = world.st_home().join("state");
    let notes = shlex::try_quote(notes.to_str().unwrap()).unwrap();
    let stay = world.latch("never").hold();
    format!(
        "[ -f {notes}/child ] || {{ echo $PPID > {notes}/parent; {stay} & echo $! > {notes}/child; wait; }}"
    )
}

/// Kills the supervisor of [`stay_once`], and returns the process that the script started.
fn kill_supervisor(world: &World) -> Process {
    let noted = |name| world.process(world.st_home().join("state").join(name).to_str().unwrap());
    let (child, supervisor) = (noted("child"), noted("parent").supervisor());
    supervisor.signal(SIGKILL);
    wait_until("the supervisor's end", || !supervisor.is_running());
    child
}

#[test]
fn a_supervisor_killed_under_its_agent_costs_the_attempt_and_no_work() {
    let world = World::new();
    let text = format!("echo $ST_ATTEMPT >> work; {}", stay_once(&world));
    world.task("a", &text, "--worktree --attempts 2");
    let run = world.spawn("task run --merge --timeout 2m");
    let child = kill_supervisor(&world);
    world.finish(run).ok();
    assert_eq!(world.read("work"), "1\n2\n");
    assert!(!child.is_running());
}

#[test]
fn with_no_attempt_left_the_worker_is_gone() {
    let world = World::new();
    world.worker("a", &stay_once(&world), "--gate true");
    let child = kill_supervisor(&world);
    assert_eq!(
        world.st("worker wait a --json").exits(1).json()[0]["state"],
        "gone"
    );
    assert!(!child.is_running());
}

#[test]
fn a_supervisor_killed_under_a_gate_has_the_gate_run_again() {
    for (verdict, code) in [("true", 0), ("false", 1)] {
        let world = World::new();
        let gate = format!("echo ran >> gates; {}; {verdict}", stay_once(&world));
        world.worker(
            "a",
            "echo ran >> agents",
            &format!("--gate {}", shlex::try_quote(&gate).unwrap()),
        );
        let child = kill_supervisor(&world);
        world.st("worker wait a --timeout 2m").exits(code);
        assert_eq!(
            [world.read("agents"), world.read("gates")],
            ["ran\n", "ran\nran\n"]
        );
        assert!(!child.is_running());
    }
}

#[test]
fn a_supervisor_killed_while_it_checks_a_merge_leaves_no_scratch_worktree() {
    let world = World::new();
    let latch = world.latch("work");
    let gate = format!("[ ! -f later ] || {{ {}; }}", stay_once(&world));
    let options = format!("--worktree --gate {}", shlex::try_quote(&gate).unwrap());
    world.task("a", &format!("{}; touch made", latch.hold()), &options);
    let run = world.spawn("task run --merge --timeout 2m");
    latch.until_reached();
    world.commit("later", "");
    latch.open();
    kill_supervisor(&world);
    world.finish(run).ok();
    assert!(world.has("made"));
    world.st("worker clean a").ok();
    world.assert_no_worktrees();
}

#[test]
fn a_supervisor_killed_during_the_setup_never_runs_the_agent_without_it() {
    let world = World::new();
    let setup = serde_json::json!(format!("{}; touch built", stay_once(&world)));
    world.put("st.toml", format!("[worktree]\nsetup = {setup}\n"));
    world.task("a", "test -f built", "--worktree");
    let run = world.spawn("task run --timeout 2m");
    let child = kill_supervisor(&world);
    world.finish(run).ok();
    assert!(!child.is_running());
}

#[test]
fn a_killed_task_run_is_taken_up_again() {
    let world = World::new();
    let latch = world.latch("work");
    world.task(
        "a",
        &format!("{}; echo a >> log", latch.hold()),
        "--worktree",
    );
    world.task("b", "echo b >> log", "--worktree --deps a");
    let run = world.spawn("task run --merge");
    latch.until_reached();
    Process(-run.id().cast_signed()).signal(SIGKILL);
    world.finish(run);
    latch.open();
    world.st("task run --merge").ok();
    assert_eq!(world.read("log"), "a\nb\n");
}

#[test]
fn a_worktree_deleted_by_hand_fails_its_task_and_can_be_cleaned() {
    let world = World::new();
    let latch = world.latch("work");
    let dir = world.worker("a", &latch.hold(), "--worktree");
    latch.until_reached();
    std::fs::remove_dir_all(dir).unwrap();
    latch.open();
    world.st("worker wait a --timeout 2m").exits(1);
    world.st("worker clean a").ok();
    world.assert_no_worktrees();
}

#[test]
fn a_merge_killed_under_its_gate_is_repaired_by_mcp() {
    let world = World::new();
    let latch = world.latch("merged");
    let gate = world.text("gate", &format!("test ! -f later || {}", latch.hold()));
    let gate = shlex::try_quote(&format!("sh {gate}"))
        .unwrap()
        .into_owned();
    world.passed("w", "touch new", &format!("--worktree --gate {gate}"));
    world.commit("later", "");
    let mut merge = world.spawn("worker merge w --commit");
    latch.until_reached();
    merge.kill().unwrap();
    merge.wait().unwrap();

    McpClient::start(&world).call("status", json!({}));

    world.until_no_process_runs();
    world.assert_consistent();
    assert!(!world.has("new"));
    latch.open();
    McpClient::start(&world).call("worker_merge", json!({"id": "w", "commit": true}));
    assert!(world.has("new"));
}
