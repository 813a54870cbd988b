//! One run whose tasks work in different repositories. Each merges into the branch of its own.

use std::process::Child;

use serde_json::json;
use st_test_support::wait_until;

use crate::world::{World, in_turn};

/// The project on `main`, and beside it the repository `../other` on `trunk`.
fn two_repositories() -> World {
    let world = World::new();
    world
        .sh("git init -q -b trunk ../other && git -C ../other commit -q --allow-empty -m Start")
        .ok();
    world
}

fn files_on_trunk(world: &World) -> String {
    world.git(&["-C", "../other", "ls-tree", "--name-only", "trunk"])
}

/// Asserts that the run succeeds, and fails at once if it asks for a person instead.
#[track_caller]
fn ends_unattended(world: &World, mut run: Child) {
    wait_until("the run's end", || {
        assert_eq!(world.json("attention ls"), json!([]));
        run.try_wait().unwrap().is_some()
    });
    world.finish(run).ok();
}

#[test]
fn each_task_merges_into_its_own() {
    let world = two_repositories();
    world.task("a", "touch a", "--worktree");
    world.task("b", "touch b", "--worktree --cwd ../other");
    world.task("c", "cp b c", "--worktree --cwd ../other --deps b");
    ends_unattended(&world, world.spawn("task run --merge"));
    assert_eq!(world.git(&["ls-files"]), "README.md\na");
    assert_eq!(files_on_trunk(&world), "b\nc");
}

#[test]
fn a_later_merging_run_takes_up_both() {
    let world = two_repositories();
    world.task("b", "touch b", "--worktree --cwd ../other");
    world.task("a", "touch a", "--worktree");
    world.st("task run").ok();
    ends_unattended(&world, world.spawn("task run --merge"));
    assert_eq!(world.git(&["ls-files"]), "README.md\na");
    assert_eq!(files_on_trunk(&world), "b");
}

#[test]
fn a_fan_is_picked_into_its_own() {
    let world = two_repositories();
    world.task("a", "touch a", "--worktree");
    world.task(
        "f",
        &in_turn(&["touch f", "false"]),
        "--fan 2 --cwd ../other",
    );
    ends_unattended(&world, world.spawn("task run --merge"));
    assert!(world.has("a"));
    assert_eq!(files_on_trunk(&world), "f");
}

#[test]
fn a_folder_without_git_does_not_decide_the_branch_of_a_repository() {
    let world = World::plain();
    world
        .sh(
            "git init -q -b trunk ../other && cd ../other && git config user.name Test && \
             git config user.email test@example.com && git commit -q --allow-empty -m Start",
        )
        .ok();
    world.task("a", "touch a", "--worktree");
    world.task("b", "touch b", "--worktree --cwd ../other");
    ends_unattended(&world, world.spawn("task run --merge"));
    assert!(world.has("a"));
    assert_eq!(files_on_trunk(&world), "b");
}

#[test]
fn the_second_repository_is_held_to_the_branch_that_the_run_began_on() {
    let world = two_repositories();
    let latch = world.latch("a");
    world.task("a", &format!("{}; touch a", latch.hold()), "--worktree");
    world.task("b", "touch b", "--worktree --cwd ../other");
    // With one job, `b` starts only after the switch.
    let run = world.spawn("task run -j 1 --merge");
    latch.until_reached();
    world.git(&["-C", "../other", "switch", "--quiet", "-c", "experiment"]);
    latch.open();

    let item = world.item("worker");
    assert!(
        item["question"].as_str().unwrap().contains("switch trunk"),
        "{item:#}"
    );
    world.git(&["-C", "../other", "switch", "--quiet", "trunk"]);
    world.finish(run).ok();
    assert_eq!(files_on_trunk(&world), "b");
    assert_eq!(world.git(&["-C", "../other", "ls-tree", "experiment"]), "");
}
