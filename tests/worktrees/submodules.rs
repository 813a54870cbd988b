//! Submodules: checked out from the user's own, and their work merged or saved.

use crate::world::World;

/// A project with the submodule `lib`, which has the submodule `deep`. Their remotes are gone.
pub(crate) fn with_submodules() -> World {
    let world = World::new();
    let setup = "set -e; git config --global protocol.file.allow always
        for name in deep lib; do
            git init -q ../$name; echo $name >../$name/code; git -C ../$name add code; git -C ../$name commit -qm Start
        done
        git -C ../lib submodule add -q ../deep; git -C ../lib commit -qm Deep
        git submodule add -q ../lib; git submodule update -q --init --recursive; git commit -qm Lib
        rm -rf ../lib ../deep";
    world.sh(setup).ok();
    world
}

#[test]
fn a_commit_inside_one_is_judged_and_merged() {
    let world = with_submodules();
    let script = "set -e; cd lib/deep; echo new >code; git commit -qam Deeper; cd ..; git commit -qam Inside";
    world.passed("w", script, "--worktree --gate 'grep new lib/deep/code'");
    assert_eq!(world.read("lib/deep/code"), "deep\n");
    world.st("worker clean w").exits(1).says("submodule lib");
    world.st("worker merge w --commit --fresh-gates").ok();
    assert_eq!(world.read("lib/deep/code"), "new\n");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    world.st("worker clean w").ok();
    world.passed("next", "true", "--worktree --gate 'grep new lib/deep/code'");
}

#[test]
fn merging_the_users_newer_pin_is_no_change_back() {
    let world = with_submodules();
    let script = format!("{}; git merge -q main; touch own", world.latch("w").hold());
    world.worker(
        "w",
        &script,
        "--worktree --owns own --gate 'grep newer lib/code'",
    );
    world.latch("w").until_reached();
    world
        .sh("echo newer >lib/code; git -C lib commit -qam Newer; git commit -qam Pin")
        .ok();
    world.latch("w").open();
    world.st("worker wait w").ok();
    world.st("worker merge w --commit").ok();
    assert_eq!(world.git(&["diff", "--name-only", "HEAD~1"]), "own");
}

#[test]
fn all_that_was_inside_comes_back_from_the_trash() {
    let world = with_submodules();
    let script =
        "git init -q app; echo app >app/main; cd lib; git commit -q --allow-empty -m Inside
        echo idea >code; git stash -q; echo edit >deep/code";
    let dir = world.worker("w", script, "--worktree");
    world.st("worker wait w").exits(1).says("app, lib");
    world.st("worker clean w").exits(1).says("--force");
    world.st("worker clean w --force").ok();
    world.assert_no_worktrees();
    world.st("worker restore w").ok();
    let look = format!(
        "cd {dir:?}; cat app/main; cd lib; git log -1 --format=%s; git stash pop -q; cat code; git -C deep diff --name-only"
    );
    assert_eq!(world.sh(&look).ok().out, "app\nInside\nidea\ncode\n");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}
