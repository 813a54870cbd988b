//! Keeping each task on top of what it builds on.

use serde_json::json;

use super::{add_check, bases, comment, on_github};

#[test]
fn a_task_on_two_open_pull_requests_goes_into_main_and_sheds_them_as_they_merge() {
    let (world, github) = on_github();
    world.planned("a", "echo a >a", "");
    world.planned("b", "echo b >b", "");
    world.planned("c", "cat a b >c", "--deps a,b");
    world.st("task run -j 1 --timeout 3m").ok();
    world.st("worker pr c").ok();
    assert_eq!(
        bases(&github.state().pulls),
        "st/shop/a>main st/shop/b>main st/shop/c>main"
    );
    assert!(
        github.state().pulls[2]["body"]
            .to_string()
            .contains("Holds the work of #2")
    );

    for (number, left) in [(1, "b\nc"), (2, "c")] {
        github.state().squash(number);
        world.follow_once().exits(5);
        assert_eq!(
            github
                .state()
                .git(&["diff", "--name-only", "main...st/shop/c"])
                .unwrap(),
            left
        );
    }
    github.state().squash(3);
    world.follow_once().ok();

    // Before the user has pulled, and after.
    for name in ["d", "e"] {
        world.planned(
            name,
            &format!("cat a b c >{name}"),
            &format!("--deps a,c --owns {name}"),
        );
        world.st("task run --pr --timeout 3m").ok();
        let change = format!("main...st/shop/{name}");
        assert_eq!(
            github
                .state()
                .git(&["diff", "--name-only", &change])
                .unwrap(),
            name
        );
        world.git(&["pull", "--quiet", "--ff-only"]);
    }
    assert_eq!(world.json("attention ls"), json!([]));
}

#[test]
fn a_dependent_that_fails_on_the_new_work_is_mended_before_it_is_pushed() {
    let (world, github) = on_github();
    world.planned(
        "a",
        "echo old >a; git add a; git commit -qm 'With a key'",
        "",
    );
    world.planned("b", "cp a b", "--deps a --owns b --gate 'cmp a b'");
    world.st("task run --pr --timeout 3m").ok();
    world.next_turn("a", "echo new >a; git commit -qa --amend -m Clean");
    // Both fail for what a did, so only a hears of it.
    add_check(&github, 1, "unit", "failure");
    add_check(&github, 2, "unit", "failure");
    world
        .follow_once()
        .exits(5)
        .says("it fails on its new base");
    assert_eq!(world.on_remote("st/shop/b", "b"), "new");
    assert!(!world.heard("b").contains("\"unit\""));
    let log = github.state().git(&["log", "st/shop/b"]).unwrap();
    assert!(
        !log.contains("With a key") && !log.contains("Replayed-from"),
        "{log}"
    );
}

#[test]
fn after_a_squash_a_dependent_is_verified_with_what_else_main_has() {
    let (world, github) = on_github();
    world.task("a", "echo a >a", "--worktree --agent sh");
    world.task(
        "b",
        "echo b >>a",
        "--worktree --agent sh --deps a --gate 'test ! -e theirs'",
    );
    world.st("task run --pr --timeout 3m").ok();
    world.colleague_pushes("main", "echo theirs >theirs", "main");
    let before = github.state().head(2);
    github.state().squash(1);
    world
        .st("run follow --timeout 3m")
        .exits(1)
        .says("it fails on its new base");
    assert_eq!(
        (github.state().head(2), world.states()),
        (before, "a=done b=failed".into())
    );
    assert_eq!(github.state().pulls[1]["base"]["ref"], "main");
}

#[test]
fn a_script_leaves_a_conflict_to_a_person() {
    let (world, github) = on_github();
    world.task("a", "echo one >file", "--worktree --agent sh");
    world.task(
        "b",
        "echo two >file",
        "--worktree --agent sh --deps a --owns file",
    );
    world.st("task run --pr --timeout 3m").ok();
    world
        .st("worker send a 'echo uno >file; echo more >more'")
        .ok();
    world
        .follow_once()
        .exits(1)
        .says("it conflicts with a in file");
    world
        .paste_from(&world.only_need(), "st task verify")
        .exits(1)
        .says("failed");
    world.write("st-home/worktrees/shop/b/file", "dos\n");
    world.paste_from(&world.only_need(), "st task verify").ok();
    assert_eq!(
        github
            .state()
            .git(&["diff", "--name-only", "st/shop/a..st/shop/b"])
            .unwrap(),
        "file"
    );
    assert_eq!(world.on_remote("st/shop/b", "file"), "dos");
}

#[test]
fn a_merge_into_the_parents_branch_is_no_merge_until_main_has_it() {
    let (world, github) = on_github();
    world.planned("a", "echo a >a", "");
    world.planned("b", "echo b >b", "--deps a");
    world.st("task run --pr --timeout 3m").ok();
    github.state().squash(2);
    world
        .follow_once()
        .exits(1)
        .says("origin/main does not have its work");
    world
        .st("worker clean --merged")
        .ok()
        .says("nothing to clean");
    github.state().squash(1);
    world.follow_once().ok();
    assert_eq!(world.json("attention ls"), json!([]));
}

#[test]
fn a_pull_request_is_not_reverted_from_here() {
    let (world, github) = on_github();
    world.planned("a", "echo a >a", "");
    world.st("task run --pr --timeout 3m").ok();
    github.state().squash(1);
    world.follow_once().ok();
    world
        .st("task revert a")
        .exits(1)
        .says("revert that on the forge");
    assert_eq!(world.states(), "a=done");
}

#[test]
fn work_after_the_merge_gets_a_pull_request_of_its_own() {
    let (world, github) = on_github();
    world.planned("a", "echo turn >>a", "");
    world.st("task run --pr --timeout 3m").ok();
    github.state().squash(1);
    github
        .state()
        .add("issues/1/comments", comment(1, "reviewer", "Too late."));
    world.st("worker send a More.").ok();
    world.st("worker pr a").ok().says("/pull/2");
    assert_eq!(
        github
            .state()
            .git(&["rev-list", "--count", "main..st/shop/a"])
            .unwrap(),
        "1"
    );
    assert_eq!(world.on_remote("st/shop/a", "a"), "turn\nturn");
    world
        .st("worker clean --merged")
        .ok()
        .says("nothing to clean");
}

#[test]
fn a_push_that_comes_too_late_for_the_merge_does_not_count_as_merged() {
    let (world, github) = on_github();
    world.planned("a", "echo turn >>a", "");
    world.st("task run --pr --timeout 3m").ok();
    let latch = world.latch("push");
    world.program(
        "project/.git/hooks/pre-push",
        &format!("#!/bin/sh\n{}", latch.hold()),
    );
    world.st("worker send a More.").ok();
    let pushing = world.spawn("worker pr a --timeout 3m");
    latch.until_reached();
    github.state().squash(1);
    latch.open();
    world.finish(pushing).ok();

    world.follow_once().exits(5).says("/pull/2");
    assert_eq!(
        github
            .state()
            .git(&["diff", "--shortstat", "main...st/shop/a"])
            .unwrap(),
        "1 file changed, 1 insertion(+)"
    );
    world
        .st("worker clean --merged")
        .ok()
        .says("nothing to clean");
}
