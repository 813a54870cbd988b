//! Merging by hand and under `st task run --merge`.

use insta::assert_snapshot;

use crate::world::{Ran, World};

/// Waits until the worker needs a person, and returns for what.
#[track_caller]
fn until_waiting(world: &World, name: &str) -> String {
    world.until(name, |task| {
        task["waiting_for"].to_string().contains("a person")
    });
    let worker = world.listed(name);
    assert_eq!(worker["state"], "waiting");
    worker["needs"].as_str().unwrap().to_owned()
}

#[test]
fn only_what_passed_and_is_committed_is_merged_unless_asked() {
    let world = World::new();
    world.passed("loose", "touch loose", "--worktree");
    assert_snapshot!(world.st("worker merge loose"), @r"
    error: loose has only uncommitted changes; nothing was merged
      loose
    hint: st worker merge project/loose --commit
    [exit 1]
    ");
    world.worker("bad", "touch bad", "--worktree --gate false");
    world.st("worker wait bad").exits(1);
    assert_snapshot!(world.st("worker merge bad --commit"), @r"
    error: bad has not passed its gates: it is failed; nothing was merged
    hint: see `st task show project/bad`; --no-gates merges it anyway, on the record
    [exit 1]
    ");
    assert_eq!(world.git(&["ls-files"]), "README.md");

    world.st("worker merge loose --commit").ok();
    world.st("worker merge loose").ok();
    world.st("worker merge bad --commit --no-gates").ok();
    assert_eq!(world.git(&["ls-files"]), "README.md\nbad\nloose");
    world.st("task show bad").says("--no-gates");
}

#[test]
fn what_is_merged_is_what_the_gates_saw() {
    let world = World::new();
    let text = "touch part; git add .; git commit -qm Part; touch rest";
    let dir = world.passed("a", text, "--worktree --gate 'test -f rest -a ! -f bad'");
    world.st("worker merge a").exits(1);
    world.write(dir.join("bad"), "");
    world.st("worker merge a --commit").exits(1);
    assert_eq!(world.git(&["ls-files"]), "README.md");
}

#[test]
fn a_conflict_merges_nothing_and_the_worker_can_mend_it() {
    let world = World::new();
    world.passed(
        "api",
        "echo theirs | tee README.md new > other",
        "--worktree",
    );
    world.commit("README.md", "mine\n");
    world.commit("new", "mine\n");
    let head = world.git(&["rev-parse", "HEAD"]);
    assert_snapshot!(world.st("worker merge api --commit"), @r"
    error: api conflicts with main in 2 files; nothing was merged
      README.md
      new
    hint: st worker resolve project/api
    [exit 1]
    ");
    assert_eq!(world.git(&["rev-parse", "HEAD"]), head);
    assert_eq!(world.git(&["status", "--porcelain"]), "");

    world
        .st("worker send api 'git merge main; echo both | tee README.md new; git commit -am Mend'")
        .ok();
    world.st("worker wait api").ok();
    world.st("worker merge api").ok();
    assert_eq!(
        world.read("README.md") + &world.read("other"),
        "both\ntheirs\n"
    );
}

#[test]
fn the_users_changes_survive_or_are_named() {
    let world = World::new();
    world.passed("a", "echo theirs > new", "--worktree");
    world.put("staged", "1");
    world.git(&["add", "staged"]);
    world.put("README.md", "unstaged");
    world.put("new", "untracked");
    assert_snapshot!(world.st("worker merge a --commit"), @r"
    error: merging a would overwrite uncommitted changes in 1 file; nothing was merged
      new
    hint: commit, stash or move those files
    [exit 1]
    ");
    world.sh("mv new untracked").ok();
    world.st("worker merge a --commit").ok();
    assert_eq!(
        world.git(&["status", "--porcelain"]),
        " M README.md\nA  staged\n?? untracked"
    );
    assert_eq!(world.read("new"), "theirs\n");
}

/// Tasks `a` and `b`, which both start from the same commit and of which `a` is merged first.
fn race(world: &World, a: &str, b: &str, options: &str) -> Ran {
    let (first, second) = (world.latch("a"), world.latch("b"));
    world.task("a", &format!("{}; {a}", first.hold()), "--worktree");
    world.task(
        "b",
        &format!("{}; {b}", second.hold()),
        &format!("--worktree {options}"),
    );
    world.task("after", "true", "--worktree --deps b");
    let run = world.spawn("task run --merge");
    second.until_reached();
    first.open();
    world.until_state("a", "done");
    second.open();
    world.finish(run)
}

#[test]
fn a_conflict_in_a_run_costs_an_attempt_and_is_explained() {
    let world = World::new();
    let b = r#"if [ $ST_ATTEMPT = 1 ]; then echo b > README.md; else
        git merge main; echo both > README.md; git commit -am Mend; cp "$ST_FEEDBACK_FILE" told; fi"#;
    race(&world, "echo a > README.md", b, "--attempts 2").ok();
    assert_eq!(world.read("README.md"), "both\n");
    assert_snapshot!(world.read("told"), @r"
    b conflicts with main in 1 file; nothing was merged: README.md

    README.md
    Merge main into your branch, fix the conflicts and commit.
    ");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn an_unmended_conflict_is_never_merged() {
    let world = World::new();
    let b = "[ $ST_ATTEMPT = 1 ] && echo b > README.md || git merge main || true";
    race(&world, "echo a > README.md", b, "--attempts 2").exits(1);
    assert_eq!(world.read("README.md"), "a\n");
}

#[test]
fn a_gate_that_fails_only_on_the_merged_result_keeps_it_out() {
    let world = World::new();
    race(&world, "touch a", "touch b", "--gate 'test ! -f a'").exits(1);
    assert_eq!(world.states(), "a=done b=failed after=waiting");
    assert_snapshot!(world.listed("b")["failure"], @r#""once b is merged with main, gate \"test ! -f a\" failed: exited with status 1; nothing was merged""#);
    world.st("worker merge b").exits(1);
    assert_eq!(world.git(&["ls-files"]), "README.md\na");
    assert_eq!(world.git(&["worktree", "list"]).lines().count(), 3);
}

#[test]
fn a_run_waits_at_no_cost_for_a_checkout_that_is_in_the_way() {
    let world = World::new();
    world.put("README.md", "mine\n");
    world.task("a", "echo theirs > README.md", "--worktree");
    let run = world.spawn("task run --merge");
    assert_snapshot!(until_waiting(&world, "a"), @r"merging a would overwrite uncommitted changes in 1 file; nothing was merged; README.md; commit, stash or move those files");
    assert_snapshot!(world.st("status"), @r"
    run project: 1 verifying
    0 tokens (0 in, 0 cached, 0 out)

    TASK  STATE      DEPENDS ON
    a     verifying

    WORKER  STATE    AGENT  ATTEMPT  TOKENS  NOTE
    a       waiting  sh     1        0       merging a would overwrite uncommitted changes in 1 file; nothing was merged; REA…

    Needs a person:
    project/a:input for person/user
      merging a would overwrite uncommitted changes in 1 file; nothing was merged; README.md; commit, stash or move those files
    [exit 0]
    ");
    assert_eq!(world.read("README.md"), "mine\n");
    world.git(&["stash", "--quiet"]);
    world.finish(run).ok();
    assert_eq!(world.read("README.md"), "theirs\n");
    assert_eq!(world.show("a")["attempt"], 1);
}

#[test]
fn a_run_merges_only_into_the_branch_that_it_began_on() {
    let world = World::new();
    let latch = world.latch("work");
    world.task("a", &format!("{}; touch a", latch.hold()), "--worktree");
    world.task("b", "touch b; test ! -f private", "--worktree");
    let run = world.spawn("task run -j 1 --merge");
    latch.until_reached();
    world.git(&["switch", "--quiet", "-c", "experiment"]);
    world.commit("private", "");
    latch.open();
    assert_snapshot!(until_waiting(&world, "a"), @r"the checkout has left main, which a is to be merged into unless --into names another; git switch main");
    world.git(&["switch", "--quiet", "main"]);
    world.finish(run).ok();
    assert_eq!(world.git(&["ls-files"]), "README.md\na\nb");
    assert_eq!(
        world.git(&["ls-tree", "--name-only", "experiment"]),
        "README.md\nprivate"
    );
}

#[test]
fn a_task_that_starts_while_the_user_is_on_another_branch_brings_none_of_it() {
    let world = World::new();
    let latch = world.latch("work");
    world.task("a", &latch.hold(), "");
    world.task("b", "touch b", "--worktree --deps a");
    let run = world.spawn("task run --merge");
    latch.until_reached();
    world.git(&["switch", "--quiet", "-c", "experiment"]);
    world.commit("private", "");
    latch.open();
    until_waiting(&world, "b");
    world.git(&["switch", "--quiet", "main"]);
    world.finish(run).ok();
    assert_eq!(world.git(&["ls-files"]), "README.md\nb");
}

#[test]
fn a_later_merging_run_takes_up_what_passed_before() {
    let world = World::new();
    world.task("a", "touch a", "--worktree");
    world.st("task run").ok();
    world.st("task run --merge").ok();
    assert!(world.has("a"));
}

#[test]
fn run_merge_says_what_it_could_not_merge() {
    let world = World::new();
    world.task("a", "echo a > README.md", "--worktree");
    world.task("b", "echo b > README.md", "--worktree");
    world.task("failed", "touch failed; exit 1", "--worktree");
    world.st("task run").exits(1);
    world.st("run merge").exits(1).says("b conflicts with main");
    assert_eq!(world.read("README.md"), "a\n");
    assert!(!world.has("failed"));
}
