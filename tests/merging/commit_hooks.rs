//! A pre-commit hook that rewrites files as `st` commits them. What was judged is then not what would be
//! merged, so it is judged again, in a mission as for a plain task.

use std::process::Child;

use st_test_support::{wait_for, wait_until};

use crate::world::World;

const HAS_GOOD: &str = r#"gate "good" { has "file/f" "good" }"#;
const APPROVAL: &str = r#"gate "ok" type="human" { reviewer "person/a" }"#;

/// The two ways in which formatters end: they refuse the commit, or add their change to it.
const HOOK_ENDINGS: [&str; 2] = ["exit 1", "git add -A"];

/// A repository whose hook writes `text` to `file`, unless it is there already.
fn with_hook(file: &str, text: &str, ending: &str) -> World {
    let world = World::new();
    let hook = format!(
        "#!/bin/sh\ngrep -qsx '{text}' {file} && exit\necho '{text}' >{file}\n: >{:?}\n{ending}\n",
        world.path().join("rewritten")
    );
    world.program("project/.git/hooks/pre-commit", &hook);
    world
}

/// A step that leaves the file `f` uncommitted, with `more` in its block.
fn step(more: &str) -> String {
    format!("step \"a\" {{ worktree; goal \"echo good >f\"; {more} }}\n")
}

/// Once the hook has run, waits until the run has ended or `task` is held by a gate, and asserts that
/// nothing was merged.
#[track_caller]
fn until_held_back(world: &World, mut run: Child, task: &str) {
    wait_until("the hook", || world.path().join("rewritten").exists());
    let is_pending = |gate: &serde_json::Value| gate["verdict"] == "pending";
    let is_held = || {
        world.show(task)["gates"]
            .as_array()
            .unwrap()
            .iter()
            .any(is_pending)
    };
    wait_until("the run to end or wait", || {
        run.try_wait().unwrap().is_some() || is_held()
    });
    if run.try_wait().unwrap().is_none() {
        world.st("run cancel").ok();
    }
    world.finish(run).exits(1);
    assert_nothing_merged(world);
}

#[track_caller]
fn assert_nothing_merged(world: &World) {
    assert_eq!(world.git(&["log", "--format=%s"]), "Write README.md");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_plain_task_is_not_merged_past_its_predicate() {
    for ending in HOOK_ENDINGS {
        let world = with_hook("f", "bad", ending);
        let gates = world.text("gates.kdl", HAS_GOOD);
        world.task("a", "echo good >f", &format!("--worktree --gates {gates}"));
        until_held_back(&world, world.spawn("task run --merge"), "a");
    }
}

#[test]
fn a_mission_is_not_merged_past_a_steps_predicate() {
    for ending in HOOK_ENDINGS {
        let world = with_hook("f", "bad", ending);
        let run = world.spawn(&world.mission(&step(HAS_GOOD), "--merge"));
        until_held_back(&world, run, "a");
    }
}

#[test]
fn a_mission_is_not_merged_past_its_own_predicate() {
    let world = with_hook("f", "bad", "exit 1");
    let run = world.spawn(&world.mission(&(step("") + HAS_GOOD), "--merge"));
    until_held_back(&world, run, "mission");
}

#[test]
fn run_merge_refuses_a_mission_whose_predicate_no_longer_holds() {
    for text in [step(HAS_GOOD), step("") + HAS_GOOD] {
        let world = with_hook("f", "bad", "exit 1");
        world.st(&world.mission(&text, "")).ok();
        // The second finds the hook's change committed already.
        for _ in 0..2 {
            world.st("run merge").exits(1);
            assert_nothing_merged(&world);
        }
    }
}

#[test]
fn a_mission_is_not_merged_with_a_file_that_its_step_does_not_own() {
    let world = with_hook("README.md", "stamped", "exit 1");
    world
        .st(&world.mission(&step("owns \"f\""), "--merge"))
        .exits(1)
        .says("README.md");
    assert_nothing_merged(&world);
}

#[test]
fn run_merge_refuses_a_file_that_the_step_does_not_own() {
    let world = with_hook("README.md", "stamped", "git add -A");
    world.st(&world.mission(&step("owns \"f\""), "")).ok();
    world.st("run merge").exits(1).says("README.md");
    assert_nothing_merged(&world);
}

/// Missions with an approval of the step's work, each with the task that asks for it.
fn approvals() -> [(String, &'static str); 3] {
    let sign_off = format!(r#"step "sign-off" {{ depends-on {{ step "a" }}; {APPROVAL} }}"#);
    [
        (step(APPROVAL), "a"),
        (step("") + &sign_off, "sign-off"),
        (step("") + APPROVAL, "mission"),
    ]
}

#[test]
fn a_mission_is_not_merged_on_an_approval_of_other_files() {
    for (text, asker) in approvals() {
        let world = with_hook("f", "bad", "exit 1");
        let run = world.spawn(&world.mission(&text, "--merge"));
        world.paste(&world.item("gate")["approve"], "").ok();
        until_held_back(&world, run, asker);
    }
}

#[test]
fn run_merge_takes_the_rewritten_files_once_they_are_approved_too() {
    let world = with_hook("f", "formatted", "exit 1");
    let run = world.spawn(&world.mission(&step(APPROVAL), ""));
    let first = world.item("gate");
    world.paste(&first["approve"], "").ok();
    world.finish(run).ok();

    world.st("run merge").exits(1).says("st task verify m/a");
    assert_nothing_merged(&world);
    world.st("task verify a").exits(5);
    let second = wait_for("a new question", || {
        Some(world.item("gate")).filter(|it| it["id"] != first["id"])
    });
    world.paste(&second["approve"], "").ok();
    world.until_state("a", "done");
    world.st("run merge").ok();
    assert_eq!(world.read("f"), "formatted\n");
}

#[test]
fn a_rewrite_that_passes_the_gates_is_merged_unattended() {
    let plain = with_hook("f", "good, and formatted", "exit 1");
    let gates = plain.text("gates.kdl", HAS_GOOD);
    plain.task("a", "echo good >f", &format!("--worktree --gates {gates}"));
    plain.st("task run --merge").ok();
    assert_eq!(plain.read("f"), "good, and formatted\n");

    for text in [step(""), step(HAS_GOOD), step("") + HAS_GOOD] {
        let world = with_hook("f", "good, and formatted", "exit 1");
        world.st(&world.mission(&text, "--merge")).ok();
        assert_eq!(world.read("f"), "good, and formatted\n");
    }
}
