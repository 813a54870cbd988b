//! `--pr=run`, and missions.

use super::{bases, comment, on_github};

#[test]
fn one_pull_request_holds_the_run_and_a_comment_goes_to_who_wrote_the_file() {
    let (world, github) = on_github();
    world.planned("a", "echo turn >>a", "--gate 'test -s a'");
    world.planned("b", "echo b >b", "--deps a");
    world.planned("c", "echo c >c", "--gate 'test -s c'");
    world.st("task run --pr=run --timeout 3m").ok();
    assert_eq!(bases(&github.state().pulls), "st/shop.all>main");

    let mut on_line = comment(1, "reviewer", "Again.");
    (on_line["path"], on_line["line"]) = ("a".into(), 1.into());
    github.state().add("pulls/1/comments", on_line);
    world.follow_once().exits(5);
    assert_eq!(["a", "b", "c"].map(|it| world.turns(it)), [2, 1, 1]);
    assert_eq!(
        ["a", "b", "c"].map(|it| world.on_remote("st/shop.all", it)),
        ["turn\nturn", "b", "c"]
    );

    world.st("worker pr b").ok().says("/pull/1");
    github.state().squash(1);
    world.follow_once().ok();
    world.st("worker clean --merged").ok();
    world.assert_no_worktrees();
}

#[test]
fn work_that_fails_only_together_is_not_pushed_until_it_is_mended() {
    let (world, github) = on_github();
    world.planned("a", "echo a >a", "--gate 'test ! -e clash'");
    world.planned("b", "echo b >clash", "");
    world
        .st("task run --pr=run --timeout 3m")
        .exits(1)
        .says("b did not mend that");
    assert_eq!(github.state().git(&["branch"]).unwrap(), "* main");
    assert!(world.heard("b").contains("a gate of a fails"));

    world.next_turn("b", "mv clash b");
    world.st("worker send b 'Rename it.'").ok();
    world.st("task run --pr=run --timeout 3m").ok();
    assert_eq!(
        github
            .state()
            .git(&["ls-tree", "--name-only", "st/shop.all"])
            .unwrap(),
        "README.md\na\nb"
    );
}

#[test]
fn a_conflict_between_two_tasks_goes_to_the_later() {
    let (world, _github) = on_github();
    world.planned("a", "echo a >file", "");
    world.planned(
        "b",
        "if [ -e file ]; then echo both; else echo b; fi >new; mv new file",
        "",
    );
    world
        .st("task run --pr=run --timeout 3m")
        .ok()
        .says("it conflicts with a");
    assert_eq!(world.on_remote("st/shop.all", "file"), "both");
}

const MISSION: &str = r#"mission "m" state="ready" {
    goal "Write both."
    step "a" { goal "Write a"; worktree }
    step "look" { agentless; depends-on { step "a" completed }; gate "there" { exec "test -s a" } }
    step "b" { goal "Write b"; worktree; depends-on { step "look" completed } }
    gate "sound" { exec "! grep -q bad a b" }
}"#;

#[test]
fn a_mission_is_pushed_only_while_it_passes_as_a_whole() {
    let (world, github) = on_github();
    world.next_turn("a", "echo bad >a");
    world.next_turn("b", "echo b >b");
    world
        .st(&world.mission(MISSION, "--pr --run first"))
        .exits(1);
    world
        .st("worker pr first/b")
        .exits(1)
        .says("nothing was pushed");
    assert_eq!(github.state().git(&["branch"]).unwrap(), "* main");

    world.next_turn("a", "echo good >a");
    world.st(&world.mission(MISSION, "--pr --run second")).ok();
    assert_eq!(
        bases(&github.state().pulls),
        "st/second/a>main st/second/b>st/second/a"
    );

    world.next_turn("a", "echo bad >a");
    github
        .state()
        .add("issues/1/comments", comment(1, "reviewer", "Spoil it."));
    world
        .st("run follow --run second --timeout 3m")
        .exits(1)
        .says("is failed");
    assert_eq!(world.on_remote("st/second/a", "a"), "good");
}
