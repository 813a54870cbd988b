//! `kill -9` between the steps of a delivery. The next `worker pr` has to finish it, with no second pull request.

use std::fs;

use st_test_support::GitHubPulls;

use super::{bases, on_github};
use crate::world::World;

/// The pull request of `a` has been squashed, so `b` has to be committed, moved, pushed and proposed.
fn before_the_delivery() -> (World, GitHubPulls) {
    let (world, github) = on_github();
    world.planned("a", "echo a >a", "");
    world.planned("b", "cp a b", "--deps a");
    world.st("task run --timeout 3m").ok();
    world.st("worker pr a").ok();
    github.state().squash(1);
    world.until_no_process_runs();
    (world, github)
}

/// Gives the exit code, and the fail points that were passed.
fn deliver(world: &World, fatal: &str) -> (i32, Vec<String>) {
    let (trace, mut command) = (world.write("trace", ""), world.st_command("worker pr b"));
    command
        .env("ST_FAIL_TRACE", &trace)
        .env("ST_FAIL_AT", fatal);
    let code = world.ran(command.output().unwrap()).code;
    let trace = fs::read_to_string(trace).unwrap();
    (code, trace.lines().map(|it| it.trim().to_owned()).collect())
}

#[test]
fn a_delivery_that_is_killed_is_finished_by_the_next() {
    let (code, points) = deliver(&before_the_delivery().0, "0");
    assert_eq!(code, 0);
    let is_thorough = std::env::var("ST_KILLS").is_ok_and(|it| it == "all");
    let is_own = |name: &str| {
        ["a worktree", "a branch", "a pull request"]
            .iter()
            .any(|it| name.starts_with(it))
    };
    let chosen = Vec::from_iter((1..).zip(&points).filter(|it| is_thorough || is_own(it.1)));
    assert!(chosen.len() >= 4, "{points:?}");
    for (fatal, name) in chosen {
        println!("a kill at point {fatal}, {name}");
        let (world, github) = before_the_delivery();
        // A supervisor's points come in between, so the numbers differ from run to run.
        if is_own(name) {
            assert_eq!(deliver(&world, &format!("1:{name}")).0, -1);
        } else {
            deliver(&world, &fatal.to_string());
        }
        world.until_no_process_runs();
        world.st("worker pr b").ok().says("/pull/2");
        assert_eq!(
            bases(&github.state().pulls),
            "st/shop/a>main st/shop/b>main"
        );
        assert_eq!(
            github
                .state()
                .git(&["log", "--format=%s", "main..st/shop/b"])
                .unwrap(),
            "Write b"
        );
        assert_eq!(
            (world.on_remote("st/shop/b", "b"), world.states()),
            ("a".into(), "a=done b=done".into())
        );
    }
}
