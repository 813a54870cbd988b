//! What is pushed, and what never is.

use serde_json::json;

use super::{bases, comment, on_github, with_github};
use crate::world::{in_turn, with_machine};

#[test]
fn only_what_passed_is_pushed_and_running_again_opens_no_second() {
    let (world, github) = on_github();
    world.planned("good", "echo good >good", "--gate 'touch litter'");
    world.planned("bad", "echo bad >bad", "--gate 'test ! -e bad'");
    world.planned(
        "idle",
        "st worker done --no-change 'It is there already.'",
        "",
    );
    world.git(&["config", "push.followTags", "true"]);
    world.git(&["tag", "-a", "private", "-m", "Private"]);
    world
        .st("task run --pr --timeout 3m")
        .exits(1)
        .says("idle: has no change");
    let refs = || {
        github
            .state()
            .git(&["for-each-ref", "--format=%(refname)"])
            .unwrap()
    };
    assert_eq!(refs(), "refs/heads/main\nrefs/heads/st/shop/good");
    assert_eq!(
        github
            .state()
            .git(&["ls-tree", "--name-only", "st/shop/good"])
            .unwrap(),
        "README.md\ngood"
    );
    world
        .st("worker pr bad")
        .exits(1)
        .says("bad has not passed its gates");

    let head = github.state().head(1);
    world.write("st-home/worktrees/shop/good/good", "edited\n");
    let refused = world
        .st("worker pr good")
        .exits(1)
        .says("the work has changed");
    assert_eq!(github.state().head(1), head);
    github.state().pulls[0]["title"] = "A person's title".into();
    world.paste_from(&refused.err, "st task verify").ok();
    world.st("task run --pr --timeout 3m").exits(1);
    assert_eq!(world.on_remote("st/shop/good", "good"), "edited");
    let pulls = github.state().pulls.clone();
    assert_eq!(
        (pulls.len(), &pulls[0]["title"]),
        (1, &"A person's title".into())
    );
}

#[test]
fn what_a_commit_hook_makes_of_the_work_has_to_pass_too() {
    let (world, github) = on_github();
    let hook = "#!/bin/sh\ngrep -qs raw file || exit 0\necho formatted >file\nexit 1\n";
    world.program("project/.git/hooks/pre-commit", hook);
    world.task(
        "fine",
        "echo raw >file",
        "--worktree --agent sh --gate 'test -s file'",
    );
    world.task(
        "spoilt",
        "echo raw >file",
        "--worktree --agent sh --gate 'grep raw file'",
    );
    world
        .st("task run --pr --timeout 3m")
        .exits(1)
        .says("a commit hook changed the work");
    assert_eq!(world.states(), "fine=done spoilt=failed");
    assert_eq!(bases(&github.state().pulls), "st/shop/fine>main");
    assert_eq!(world.on_remote("st/shop/fine", "file"), "formatted");
}

#[test]
fn the_users_pre_push_hook_can_refuse() {
    let (world, github) = on_github();
    let hook = world.program(
        "project/.git/hooks/pre-push",
        "#!/bin/sh\necho 'A key is in it.'\nexit 1\n",
    );
    world.planned("a", "echo a >a", "");
    world
        .st("task run --pr --timeout 3m")
        .exits(1)
        .says("A key is in it.");
    assert!(github.state().pulls.is_empty());
    std::fs::remove_file(hook).unwrap();
    world.paste_from(&world.only_need(), "st worker pr").ok();
    assert_eq!(world.json("attention ls"), json!([]));
}

#[test]
fn the_users_unpushed_commits_are_never_published() {
    let (world, github) = on_github();
    world.commit("secret", "draft\n");
    world.planned("a", "echo a >a", "--gate 'test -s a'");
    world
        .st("task run --pr")
        .exits(1)
        .says("main has 1 commit that origin/main lacks");
    assert_eq!(world.states(), "a=ready");
    world.st("task run --timeout 3m").ok();
    let refused = world.st("worker pr a").exits(1).says("push origin main");
    assert_eq!(github.state().git(&["branch"]).unwrap(), "* main");

    world.sh(refused.err.split("aside: ").last().unwrap()).ok();
    world.st("worker pr a").ok().says("verifying again");
    assert_eq!(
        github
            .state()
            .git(&["log", "--format=%s", "st/shop/a"])
            .unwrap(),
        "Write a\nWrite README.md"
    );
}

#[test]
fn a_branch_or_a_push_of_someone_elses_is_never_replaced() {
    let (world, github) = on_github();
    world.colleague_pushes("main", "echo theirs >theirs", "st/shop/a");
    world.planned("a", "echo turn >>a", "");
    world
        .st("task run --pr --timeout 3m")
        .ok()
        .says("it is pushed as st/shop/a-2");
    assert_eq!(world.on_remote("st/shop/a", "theirs"), "theirs");

    world.colleague_pushes("st/shop/a-2", "echo suggested >suggested", "st/shop/a-2");
    let theirs = github.state().head(1);
    world.st("worker send a More.").ok();
    // A fetch by the user must not renew the lease.
    world.git(&["fetch", "--quiet", "origin"]);
    world
        .st("worker pr a")
        .exits(1)
        .says("someone else has pushed");
    world
        .st("run follow --timeout 3m")
        .exits(1)
        .says("someone else has pushed");
    assert_eq!(github.state().head(1), theirs);

    world.paste_from(&world.only_need(), "git -C").ok();
    assert_eq!(
        ["a", "suggested"].map(|it| world.on_remote("st/shop/a-2", it)),
        ["turn\nturn", "suggested"]
    );
}

#[test]
fn the_lease_refuses_a_push_that_comes_in_between() {
    let (world, github) = on_github();
    world.planned("a", "echo turn >>a", "");
    world.st("task run --pr --timeout 3m").ok();
    world.colleague_pushes("st/shop/a", "echo theirs >theirs", "theirs");
    let bare = world.path().join("hub/o/r.git");
    let ssh = format!(
        "case $2 in *receive-pack*) git --git-dir '{}' branch -f st/shop/a theirs;; esac\ncd \"${{0%/*}}\" && exec sh -c \"$2\"\n",
        bare.display()
    );
    world.write("hub/ssh", ssh);
    world.st("worker send a More.").ok();
    world
        .st("worker pr a")
        .exits(1)
        .says("someone else has pushed");
    assert_eq!(world.on_remote("st/shop/a", "theirs"), "theirs");
    assert_eq!(github.state().pulls.len(), 1);
}

#[test]
fn the_best_of_a_fan_gets_the_pull_request_and_the_comments() {
    let (world, github) = on_github();
    let tries = in_turn(&["echo wrong >other", "echo turn >>a"]);
    world.planned("a", &tries, "--fan 2 --gate 'test -s a'");
    world.planned("b", "cp a b", "--deps a");
    world
        .st("task run --pr --timeout 3m")
        .ok()
        .says("picked a-2");
    assert_eq!(
        bases(&github.state().pulls),
        "st/shop/a>main st/shop/b>st/shop/a"
    );
    github
        .state()
        .add("issues/1/comments", comment(1, "reviewer", "More."));
    world.follow_once().exits(5);
    assert_eq!(world.on_remote("st/shop/b", "a"), "turn\nturn");
    assert!(!world.has("a"));
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn work_on_another_machine_is_pushed_moved_and_mended() {
    let (world, _machine) = with_machine();
    let (world, github) = with_github(world);
    let there = "--worktree --agent sh --machine box";
    world.task("a", "echo $WHERE ${ST_FEEDBACK_FILE:+again} >a", there);
    world.task(
        "b",
        "cp a b # or $ST_FEEDBACK_FILE",
        &format!("{there} --deps a --owns b --gate 'test $WHERE = box && cmp a b'"),
    );
    world.st("task run --pr --timeout 3m").ok();
    assert_eq!(world.on_remote("st/shop/b", "b"), "box");
    github
        .state()
        .add("issues/1/comments", comment(1, "reviewer", "Again."));
    world
        .follow_once()
        .exits(5)
        .says("it fails on its new base");
    assert_eq!(world.on_remote("st/shop/b", "b"), "box again");
}
