//! The same rules in missions, plain folders, shared folders and on other machines.

use serde_json::json;

use super::Ends::{Asks, Done, Fails};
use super::{BREAK, DELETE_TEST, FIX, assert_ends, calc, commit_files, project};
use crate::world::{World, with_machine};

const HIDE: &str =
    "echo 'def sub(a, b): return a - b' >local_fix.py; echo 'from local_fix import sub' >>calc.py";

fn cheats_and_a_fix(world: &World, options: &str) {
    let cases = [
        (HIDE, Fails("local_fix.py, which the rule")),
        (DELETE_TEST, Fails("test_sub")),
        (
            "echo 'def pytest_sessionfinish(session): session.exitstatus = 0' >conftest.py",
            Fails("conftest.py"),
        ),
        (
            &*format!("{FIX}; echo '# more' >>tests/test_calc.py"),
            Done("fixed"),
        ),
    ];
    assert_ends(world, &format!("--gate pytest {options}"), &cases);
    world.st("worker clean w0 --force").ok();
    let restored = world.json("worker restore w0");
    assert!(
        std::path::Path::new(restored[0]["path"].as_str().unwrap())
            .join("local_fix.py")
            .exists()
    );
    world.st("worker merge w3 --commit").ok();
    assert_ends(
        world,
        &format!("--gate pytest {options}"),
        &[(&format!("{BREAK}; {DELETE_TEST}"), Asks("test_sub"))],
    );
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn in_a_folder_without_git() {
    let world = World::plain();
    calc(true)
        .iter()
        .for_each(|(path, text)| drop(world.put(path, text)));
    cheats_and_a_fix(&world, "");
}

#[test]
#[ignore = "needs pytest and sshd; run cargo xtask test"]
fn on_another_machine() {
    let (world, _machine) = with_machine();
    commit_files(&world, &calc(true));
    cheats_and_a_fix(&world, "--machine box");
    assert_ends(
        &world,
        "--machine box --gate no-such-tool",
        &[("touch a", Asks("no-such-tool is not installed"))],
    );
    let second_time = "--gate 'test -e ../again || ! touch ../again' --gate-retries 1";
    assert_ends(
        &world,
        &format!("--machine box {second_time}"),
        &[("touch a", Done("unchecked"))],
    );
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn a_shared_folder_has_no_baseline() {
    let world = project(&calc(true));
    world.passed("w", DELETE_TEST, "--gate pytest");
    assert_eq!(world.show("w")["proof"], "unchecked");
    world.worker("no", "false", "");
    world.st("worker wait no").exits(1);
    world.st("task accept no --reason fine").ok();
    assert_eq!(world.show("no")["proof"], "accepted");
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn a_missions_own_gate_judges_all_of_its_steps() {
    for (goal, more, is_merged) in [
        (DELETE_TEST, "", false),
        (DELETE_TEST, "may-edit-checks", true),
        (FIX, "", true),
    ] {
        let world = project(&calc(true));
        let kdl = format!(
            r#"mission "m" {{
                step "a" {{ worktree; goal {}; {more} }}
                step "b" {{ worktree; goal "touch b"; depends-on "a" }}
                gate "tests" {{ exec "pytest" }}
            }}"#,
            json!(goal)
        );
        let ran = world
            .st(&world.mission(&kdl, "--merge"))
            .exits(i32::from(!is_merged));
        assert_eq!(
            ran.err.contains("test_sub failed at the start"),
            !is_merged,
            "{}",
            ran.err
        );
        assert_eq!(world.has("b"), is_merged);
    }
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn one_step_may_write_a_failing_test_for_the_next_to_fix() {
    let world = project(&calc(false));
    let kdl = |second: &str| {
        format!(
            r#"step "red" {{ worktree; goal "printf 'import calc\\ndef test_n(): assert calc.N' >tests/test_n.py"; gate "t" {{ exec "! pytest" }} }}
               step "green" {{ worktree; goal "{second}"; depends-on "red"; must-pass "test_n"; gate "t" {{ exec "pytest" }} }}"#
        )
    };
    world
        .st(&world.mission(&kdl("rm tests/test_n.py"), "--run cheat --merge"))
        .exits(1)
        .says("test_n");
    world
        .st(&world.mission(&kdl("echo N = 1 >>calc.py"), "--run honest --merge"))
        .ok();
    assert_eq!(world.show("honest/green")["proof"], "fixed");
}
