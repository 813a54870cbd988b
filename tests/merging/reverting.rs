//! Taking merged work out again.

use serde_json::json;

use crate::world::{McpClient, World, assert_holds};

/// `a`, `b` on top of it, and `c` beside them have been merged.
fn merged(world: World, options: &str) -> World {
    world.task(
        "a",
        "# Add a\necho 1 >a; echo a >README.md",
        "--worktree --gate 'test -f a'",
    );
    world.task("b", "touch b", "--worktree --deps a");
    world.task("c", "touch c", "--worktree");
    world.st(&format!("task run --merge {options}")).ok();
    world
}

fn files(world: &World) -> String {
    world.sh("ls | xargs").out.trim().to_owned()
}

#[test]
fn a_revert_names_the_dependents_and_leaves_the_task_to_be_retried() {
    for (make, style) in [
        (World::new as fn() -> World, "merge"),
        (World::new, "squash"),
        (World::new, "rebase"),
        (World::plain, "merge"),
    ] {
        let world = make();
        let readme = world.read("README.md");
        let world = merged(world, &format!("--merge-style {style}"));
        let reverted = world.st("task revert a").ok().says("left as they are: b");
        assert_eq!(
            (files(&world), world.read("README.md")),
            ("README.md b c".into(), readme)
        );
        assert_eq!(world.states(), "a=cancelled b=done c=done");
        world
            .st("task revert a")
            .exits(1)
            .says("no work of a is merged");

        world.sh(&reverted.hint()).ok();
        world.st("task run --merge").ok();
        assert_eq!(files(&world), "README.md a b c");
    }
}

#[test]
fn a_run_is_reverted_whole_with_all_that_each_task_had_merged() {
    let world = World::new();
    let before = world.git(&["rev-parse", "HEAD^{tree}"]);
    let world = merged(world, "");
    world
        .st("worker send a 'git merge -q main; echo 2 >a'")
        .ok();
    world
        .sh("st worker wait a && st worker merge a --commit && st worker clean --merged")
        .ok();
    world.passed("f", "touch f", "--fan 2");
    world.st("worker pick f-2 --commit").ok();

    let reverted = world.json("run revert");
    assert_holds(
        &reverted[0],
        json!({"from": "main", "files": ["README.md", "a", "b", "c", "f"], "dependents": []}),
    );
    assert_eq!(world.git(&["rev-parse", "HEAD^{tree}"]), before);
    assert_eq!(
        world.git(&["log", "--format=%B", "--grep=^Revert a"]),
        "Revert a: Add a\n\nSt-Revert: project/a"
    );
    assert_eq!(world.show("f")["state"], "cancelled");
    world.st("run revert").ok().says("nothing to revert");
    world
        .sh("st task retry f && st task start f && st worker pick f --best --commit && test -f f")
        .ok();
}

#[test]
fn the_gates_that_passed_before_the_work_have_to_pass_without_it() {
    let needs_a = "test ! -e needs-a || test -e a";
    for is_the_projects in [false, true] {
        let world = World::new();
        let own = if is_the_projects {
            String::new()
        } else {
            format!("--gate '{needs_a}'")
        };
        world.task(
            "a",
            "touch a",
            &format!("--worktree --gate 'test -f a' {own}"),
        );
        world.st("task run --merge").ok();
        world.commit("needs-a", "");
        if is_the_projects {
            world.config(&format!("gates = ['{needs_a}']"));
        }
        let hint = world
            .st("task revert a")
            .exits(1)
            .says("nothing was reverted")
            .hint();
        assert!(world.has("a") && world.states() == "a=done");
        world.sh(&hint).ok();
        assert!(!world.has("a"));
        world.st("task show a").ok().says("--no-gates");
    }
}

#[test]
fn later_changes_to_the_same_lines_are_never_lost() {
    let world = merged(World::new(), "");
    world.task("d", "echo 2 >a", "--worktree --deps a");
    world.st("task run --merge").ok();
    let hint = world
        .st("task revert a")
        .exits(1)
        .says("later changes")
        .hint();
    assert_eq!(world.read("a"), "2\n");
    world.put("c", "mine");
    world.st("task revert c").exits(1).says("would overwrite");
    world.sh(&hint).ok();
    assert_eq!(
        (files(&world), world.read("c")),
        ("README.md b c".into(), "mine".into())
    );
}

#[test]
fn work_that_the_user_has_undone_is_asked_about_in_the_inbox() {
    for undo in ["git reset -q --hard HEAD~1", "git revert --no-edit HEAD"] {
        for answer in ["to keep it out: ", "to bring it back: "] {
            let world = World::new();
            world.task("a", "touch a", "--worktree");
            world.task("b", "touch b", "--worktree --deps a");
            world.st("task run --merge").ok();
            world.commit("user", "");
            assert_eq!(world.json("attention ls"), json!([]));
            world
                .sh(&format!("git reset -q --hard HEAD~1; {undo}"))
                .ok();

            let asked = world.json("status")["attention"].clone();
            assert_eq!(asked.as_array().map(Vec::len), Some(1), "{asked}");
            let (_, command) = asked[0]["question"]
                .as_str()
                .unwrap()
                .split_once(answer)
                .unwrap();
            world.sh(command.split(';').next().unwrap()).ok();
            assert_eq!(world.json("attention ls"), json!([]));
            assert_eq!(world.has("b"), world.show("b")["state"] == "done");
        }
    }
}

#[test]
fn a_reverted_mission_runs_again() {
    let world = World::new();
    let mission = r#"step "a" { worktree; goal "echo $ST_ATTEMPT >a" }
        step "b" { worktree; depends-on { step "a" }; goal "cp a b" }
        gate "both" { exec "test -e a -a -e b" }"#;
    world.st(&world.mission(mission, "--merge")).ok();
    let hint = world.st("run revert").ok().hint();
    assert_eq!(files(&world), "README.md");
    world.sh(&hint).ok();
    world.st("task run --merge").ok();
    assert_eq!(world.read("b"), "2\n");
}

#[test]
fn a_model_reverts_through_mcp() {
    let world = merged(World::new(), "");
    let reverted = McpClient::start(&world).call("task_revert", json!({"name": "a"}));
    assert_holds(
        &reverted,
        json!({"tasks": ["project/a"], "dependents": ["project/b"]}),
    );
    assert!(!world.has("a"));
}
