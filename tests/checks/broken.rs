//! A gate that cannot run waits for a person, and costs no attempt.

use serde_json::json;

use super::Ends::{Asks, Fails};
use super::{assert_ends, gate, project};
use crate::world::World;

#[test]
fn a_missing_program_waits_in_the_inbox_and_task_run_ends() {
    for options in ["--worktree", "", "--fan 2"] {
        let mut world = World::new();
        let bin = world.path().join("bin");
        world.prepend_path(bin);
        world.task(
            "a",
            "echo $ST_ATTEMPT >>work",
            &format!("--attempts 3 --gate 'new-tool work' {options}"),
        );
        world.task("b", "true", "--deps a");
        assert_eq!(
            world.st("--json task run --merge").exits(1).json()["broken"],
            json!(["project/a"])
        );
        world
            .st("attention ls")
            .ok()
            .says("new-tool is not installed; mend that, then st task verify project/a");
        world.st("worker wait a").exits(1);
        world.st("task wait").exits(6).says("new-tool");

        world.program("bin/new-tool", "#!/bin/sh\n");
        world.st("task run --merge").ok();
        assert_eq!(world.read("work"), "1\n", "{options}");
        assert_eq!(world.json("attention ls"), json!([]));
    }
}

#[test]
fn only_a_tool_that_the_original_checks_call_for_counts() {
    let world = project(&[
        ("check.sh", ".venv/bin/python -m pytest\n"),
        ("hello.sh", ""),
    ]);
    assert_ends(
        &world,
        "--gate 'sh check.sh'",
        &[("touch a", Asks(".venv/bin/python is not installed"))],
    );
    assert_ends(
        &world,
        "--gate ./build.sh",
        &[("touch a", Fails("status 127"))],
    );
    assert_ends(
        &world,
        &gate("sh hello.sh"),
        &[("echo ecko >hello.sh", Fails("status 127"))],
    );
}

#[test]
fn a_judge_that_is_out_of_reach_is_not_the_workers_failure() {
    let world = World::new();
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    world.config(&format!(
        "[models.m]\napi = 'openai'\nbase-url = 'http://{closed}'"
    ));
    let kdl = r#"gate "review" type="llm" { model "m/x"; tools "read"; token-budget 999; time-limit "1s"; prompt "Good?" }"#;
    world.gated("touch a", kdl, "--worktree --attempts 2");
    assert!(
        world.item("worker")["question"]
            .as_str()
            .unwrap()
            .contains("outage")
    );
    assert_eq!(world.show("w")["attempt"], 1);
}
