//! Free turns: a worker whose work does not go together with other work resolves that at no cost.

use serde_json::json;

use crate::world::{World, with_machine};

/// Writes its name to `README.md`. In a merge it runs `resolve`.
fn define_agent(world: &World, resolve: &str) {
    let turns = world.path().join("turns");
    let script = format!(
        "if git rev-parse -q --verify MERGE_HEAD >/dev/null; then echo $ST_STEP >>{turns:?}; cp \"$1\" {turns:?}.prompt; {resolve}
        else echo $ST_STEP >README.md; touch $ST_STEP; fi"
    );
    world.agent("dev", &script);
}

const KEEP_BOTH: &str = "grep -v '^[<=>]' README.md | sort -o README.md";

fn turns(world: &World) -> usize {
    std::fs::read_to_string(world.path().join("turns")).map_or(0, |it| it.lines().count())
}

fn change(world: &World, path: &str, content: &str) {
    world.put(path, content);
    if world.has(".git") {
        world.commit(path, content);
    }
}

/// The task `a` has passed, and conflicts with what the user has done since.
fn in_conflict(world: &World, options: &str) {
    world.task(
        "a",
        "Write your name.",
        &format!("--worktree --agent dev {options}"),
    );
    world.st("task run").ok();
    change(world, "README.md", "user\n");
    change(world, "other", "");
}

#[test]
fn a_conflict_is_resolved_in_the_same_attempt_however_far_the_agent_takes_it() {
    for (make, then, style) in [
        (World::new as fn() -> World, "true", "merge"),
        (World::new, "git add -A", "squash"),
        (World::new, "git commit -qam Resolved", "rebase"),
        (World::plain, "git add -A", "merge"),
    ] {
        let world = make();
        define_agent(&world, &format!("{KEEP_BOTH}; {then}"));
        in_conflict(&world, "--owns README.md,a --gate 'test -f a'");
        world
            .st(&format!("task run --merge --merge-style {style}"))
            .ok()
            .says("conflicts with main in README.md");
        assert_eq!(world.read("README.md"), "a\nuser\n");
        assert_eq!((turns(&world), &world.show("a")["attempt"]), (1, &json!(1)));
        assert_eq!(
            world.sh("st worker diff a --stat | grep -c other").out,
            "0\n"
        );
    }
}

#[test]
fn a_failure_of_the_combination_comes_with_its_evidence() {
    let world = World::new();
    define_agent(&world, "touch mended; git add mended");
    let gate = "--gate 'test ! -e user || test -e mended || { echo lacks the $((6 * 7)); false; }'";
    world.task(
        "a",
        "Write your name.",
        &format!("--worktree --agent dev {gate}"),
    );
    world.st("task run").ok();
    world.commit("user", "");
    world.st("task run --merge").ok();
    assert!(world.has("mended"));
    world.sh("cat ../turns.prompt").ok().says("lacks the 42");
    assert_eq!(world.show("a")["attempt"], 1);
}

#[test]
fn work_that_builds_on_a_dropped_commit_is_told_how_to_do_without() {
    let world = World::new();
    world.commit("README.md", "draft\n");
    let redo = "eval \"$(grep -o 'git rebase --onto [0-9a-f ]*' \"$1\")\"; echo a >README.md; git add -A; git rebase --continue";
    world.agent(
        "dev",
        &format!("if [ -e a ]; then {redo}; else echo a >README.md; touch a; fi"),
    );
    world.task("a", "Write your name.", "--worktree --agent dev");
    world.st("task run").ok();
    world.git(&["reset", "--quiet", "--hard", "HEAD~1"]);
    world.st("task run --merge").ok();
    assert_eq!(world.read("README.md"), "a\n");
    assert_eq!(world.git(&["log", "--format=%s", "-Sdraft"]), "");
}

#[test]
fn a_dependent_of_resolved_work_starts_from_what_that_has_merged() {
    let world = World::new();
    define_agent(&world, KEEP_BOTH);
    world.st("run new --base main").ok();
    world.commit("README.md", "user\n");
    world.task("a", "Write your name.", "--agent dev");
    world.task("b", "cp README.md b", "--deps a");
    world.st("task run --merge").ok();
    assert_eq!(world.read("b"), "a\nuser\n");
}

#[test]
fn the_fourth_turn_is_not_free() {
    for resolve in ["true", "git merge --abort"] {
        let world = World::new();
        define_agent(&world, resolve);
        in_conflict(&world, "");
        world.st("task run --merge").exits(1);
        assert_eq!((turns(&world), world.states()), (3, "a=failed".into()));
        assert_eq!(world.read("README.md"), "user\n");
    }
}

#[test]
fn markers_or_a_side_that_nobody_chose_are_never_merged() {
    let world = World::new();
    define_agent(&world, "git add -A");
    in_conflict(&world, "");
    world
        .st("task run --merge")
        .exits(1)
        .says("conflict markers");

    let world = World::new();
    world.agent(
        "dev",
        "git rev-parse -q --verify MERGE_HEAD || printf 'a\\0' >README.md",
    );
    in_conflict(&world, "");
    world.st("task run --merge").exits(1);
    assert_eq!(world.read("README.md"), "user\n");
}

#[test]
fn the_hint_of_a_conflict_has_the_agent_resolve_it() {
    let world = World::new();
    define_agent(&world, KEEP_BOTH);
    in_conflict(&world, "");
    let begun = world
        .sh(&world.st("worker merge a --commit").exits(1).hint())
        .ok();
    world.sh(&begun.hint()).ok();
    world.st("worker resolve a").exits(1).says("has all that");
    world.st("worker merge a").ok();
    assert_eq!(world.read("README.md"), "a\nuser\n");
}

#[test]
fn a_script_gets_no_turn_and_the_hints_leave_its_conflict_to_the_user() {
    let world = World::new();
    world.task(
        "a",
        &format!("{}; echo a >README.md", world.record_start()),
        "--worktree",
    );
    world.st("task run").ok();
    world.commit("README.md", "user\n");
    world.st("task run --merge").exits(1);

    let begun = world.json("worker resolve a");
    assert_eq!(begun["conflicts"], json!(["README.md"]));
    let verify = world.st("worker resolve a").ok().hint();
    world.sh(&verify).exits(1);
    world
        .sh(&format!("cd {}; {KEEP_BOTH}", begun["by_hand"]))
        .ok();
    world.sh(&verify).ok();
    world.st("task run --merge").ok();
    assert_eq!(
        (world.read("README.md"), world.starts().len()),
        ("a\nuser\n".into(), 1)
    );
}

const SIBLINGS: &str = r#"step "a" { worktree; owns "README.md" "a"; goal "Write your name." }
    step "b" { worktree; owns "README.md" "b"; goal "Write your name." }"#;

#[test]
fn siblings_that_conflict_are_resolved_for_whatever_needs_both() {
    for needs_both in [
        r#"step "c" { worktree; depends-on { step "a"; step "b" }; goal "Write your name." }"#,
        r#"gate "both" { exec "grep a README.md && grep b README.md" }"#,
        "",
    ] {
        let world = World::new();
        define_agent(&world, KEEP_BOTH);
        world
            .st(&world.mission(&format!("{SIBLINGS}\n{needs_both}"), "--agent dev --merge"))
            .ok();
        let expected = if needs_both.starts_with("step") {
            "c\n"
        } else {
            "a\nb\n"
        };
        assert_eq!((&*world.read("README.md"), turns(&world)), (expected, 1));
        assert!(world.has("a") && world.has("b"));
    }
}

#[test]
fn a_mission_that_conflicts_with_the_branch_is_resolved_and_judged_again() {
    let world = World::new();
    define_agent(&world, KEEP_BOTH);
    let mission = r#"step "a" { worktree; goal "Write your name." }
        gate "named" { exec "grep a README.md" }"#;
    world.st(&world.mission(mission, "--agent dev")).ok();
    world.commit("README.md", "user\n");
    world.st("task run --merge").ok();
    assert_eq!(world.read("README.md"), "a\nuser\n");
}

#[test]
fn the_hints_of_a_mission_of_scripts_work_when_pasted() {
    let steps = r#"step "a" { worktree; goal "echo a >README.md" }
        step "b" { worktree; goal "echo b >README.md" }"#;
    let dependent =
        r#"step "c" { worktree; depends-on { step "a"; step "b" }; goal "cp README.md c" }"#;
    for more in [dependent, ""] {
        let world = World::new();
        let hint = world
            .st(&world.mission(&format!("{steps}\n{more}"), "--merge"))
            .exits(1)
            .hint();
        let verify = world.sh(&hint).ok().hint();
        let id = verify.rsplit(' ').next().unwrap();
        world
            .sh(&format!("cd \"$ST_HOME/worktrees/{id}\"; {KEEP_BOTH}"))
            .ok();
        world.sh(&verify).ok();
        world.st("task run").ok();
        assert_eq!(world.read("README.md"), "a\nb\n");
    }
}

#[test]
fn a_missions_gate_that_fails_on_the_result_is_handed_to_its_last_step() {
    for by_hand in [false, true] {
        let world = World::new();
        define_agent(&world, "touch mended; git add mended");
        let mission = r#"step "a" { worktree; goal "Write your name." }
            gate "fits" { exec "test ! -e user || test -e mended" }"#;
        world.st(&world.mission(mission, "--agent dev")).ok();
        world.commit("user", "");
        if by_hand {
            let begun = world.sh(&world.st("run merge").exits(1).hint()).ok();
            world.sh(&begun.hint()).ok();
        }
        world.st("task run --merge").ok();
        assert!(world.has("mended"));
    }
}

#[test]
fn a_worker_on_another_machine_gets_the_merge_there() {
    let (world, _machine) = with_machine();
    define_agent(&world, &format!("{KEEP_BOTH}; git add -A"));
    in_conflict(&world, "--machine box --gate 'test -f a'");
    world.st("task run --merge").ok();
    assert_eq!((&*world.read("README.md"), turns(&world)), ("a\nuser\n", 1));
}
