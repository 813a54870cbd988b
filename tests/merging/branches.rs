//! Where a run's work starts, and which branch it goes to.

use crate::world::World;

fn files(world: &World, branch: &str) -> String {
    world
        .git(&["ls-tree", "--name-only", branch])
        .replace('\n', " ")
}

#[test]
fn a_run_is_merged_into_its_branch_and_the_checkout_is_left_alone() {
    let world = World::new();
    world.git(&["tag", "v1"]);
    world.commit("later", "");
    world.put("a", "mine");
    world.st("run new fix --base v1 --into release/1").ok();
    world.task(
        "a",
        "test ! -e later && touch a",
        "--gate 'test ! -e later'",
    );
    world.task("b", "cp a b", "--deps a");
    world.task("f", "touch f", "--fan 2");
    let head = world.git(&["rev-parse", "HEAD"]);
    world
        .st("task run --merge")
        .ok()
        .says("merged into release/1");

    assert_eq!(files(&world, "release/1"), "README.md a b f");
    assert_eq!(world.git(&["rev-parse", "HEAD"]), head);
    assert_eq!(
        (world.git(&["status", "--porcelain"]), world.read("a")),
        ("?? a".into(), "mine".into())
    );
    world.st("task revert b").ok();
    assert_eq!(files(&world, "release/1"), "README.md a f");
    world.st("worker clean --merged").ok();
    world.assert_no_worktrees();
}

#[test]
fn the_working_tree_that_has_the_branch_gets_the_files() {
    let world = World::new();
    world.st("run new --into feature").ok();
    world.passed("a", "touch a", "");
    world.passed("b", "touch b", "");
    world.git(&["worktree", "add", "--quiet", "../linked", "feature"]);
    world.write("linked/a", "mine");
    world
        .st("worker merge a --commit")
        .exits(1)
        .says("would overwrite");
    world.sh("rm ../linked/a; st worker merge a --commit && test -f ../linked/a && git worktree remove ../linked").ok();
    assert!(!world.has("a"));

    world.git(&["switch", "--quiet", "feature"]);
    world.st("worker merge b --commit").ok();
    assert!(world.has("b"));
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_branch_that_is_being_rebased_is_not_moved() {
    let world = World::new();
    world.commit("second", "");
    world.st("run new --into main").ok();
    world.passed("a", "touch a", "");
    world
        .sh("git rebase -q --exec false HEAD~1; test -d .git/rebase-merge")
        .ok();
    world
        .st("worker merge a --commit")
        .exits(1)
        .says("unfinished rebase");
    assert_eq!(files(&world, "main"), "README.md second");
}

#[test]
fn a_base_gives_the_branch_only_the_work() {
    let world = World::new();
    world.sh("git switch -qc side; touch side; git add side; git commit -qm Side; git switch -q main").ok();
    world.commit("later", "");
    world.st("run new --base side").ok();
    world.task("a", "test -e side && test ! -e later && touch a", "");
    world.task("b", "test -e side && test ! -e later && cp a b", "--deps a");
    world.st("task run --merge").ok();
    assert_eq!(files(&world, "main"), "README.md a b later");
}

#[test]
fn a_mission_takes_both_options_and_its_gates_judge_that_branch() {
    let world = World::new();
    world.git(&["tag", "v1"]);
    world.commit("later", "");
    let mission = r#"step "first" { gate "old" { exec "test ! -e later" } }
        step "a" { depends-on { step "first" }; goal "touch a" }
        gate "whole" { exec "test -e a && test ! -e later" }"#;
    world
        .st(&world.mission(mission, "--base v1 --into fix --merge"))
        .ok();
    assert_eq!(files(&world, "fix"), "README.md a");
    assert!(!world.has("a"));
}

#[test]
fn bad_branches_are_refused_and_nothing_is_made() {
    let world = World::new();
    world.git(&["tag", "v1"]);
    world.st("run new taken").ok();
    for (options, why) in [
        ("--base nowhere --into new", "git knows no such commit"),
        ("--base=--all", "git knows no such commit"),
        ("--into 'a b'", "no such name"),
        ("--into st/project/a", "those of workers"),
        ("--into v1", "pass it as --base"),
        ("taken --into new", "exists already"),
    ] {
        world.st(&format!("run new {options}")).exits(2).says(why);
    }
    world.st(&world.mission("step {", "--into new")).exits(2);
    assert_eq!(world.git(&["branch"]), "* main");
    assert_eq!(world.json("run list").as_array().unwrap().len(), 1);
    World::plain()
        .st("run new --into new")
        .exits(2)
        .says("without git");
}

#[test]
fn work_is_not_merged_into_a_branch_that_the_user_has_switched_to() {
    let world = World::new();
    world.task("a", "touch a", "--worktree");
    world.task("b", "touch b", "--worktree");
    world.st("task run").ok();
    world.passed("f", "touch f", "--fan 2");
    world.git(&["switch", "--quiet", "-c", "other"]);
    for line in [
        "worker merge a --commit",
        "run merge",
        "task run --merge",
        "worker pick f-1 --commit",
    ] {
        assert_eq!(world.st(line).exits(1).hint(), "git switch main", "{line}");
    }
    assert_eq!(files(&world, "other"), "README.md");

    world.st("worker merge a --commit --into other").ok();
    world.st("worker pick f-1 --commit --into new").ok();
    assert_eq!(
        [files(&world, "other"), files(&world, "new")],
        ["README.md a", "README.md f"]
    );
    world.git(&["branch", "--quiet", "-D", "main"]);
    world
        .sh(&world.st("run merge").exits(1).says("which is gone").hint())
        .ok();
    assert!(world.has("b"));
}

#[test]
fn a_task_in_the_shared_folder_waits_for_the_branch_that_has_its_dependency() {
    let world = World::new();
    world.task("a", "touch a", "--worktree");
    world.task("b", "cp a b", "--deps a");
    world.st("task run").exits(1);
    world.st("run merge --into other").ok();
    world.sh(&world.st("task start b").exits(1).hint()).ok();
    world.st("task run").ok();
}

#[test]
fn the_branch_of_a_task_that_is_done_holds_its_result() {
    for work in [
        "touch a",
        "git switch -q --detach; touch a; git add a; git commit -qm Away",
    ] {
        let world = World::new();
        world.passed("w", work, "--worktree");
        assert_eq!(files(&world, "st/project/w"), "README.md a");
        world.st("worker send w 'touch b'").ok();
        world.st("worker wait w").ok();
        world.st("worker diff w --stat").ok().says("2 files");
        world.git(&["merge", "--quiet", "st/project/w"]);
        assert!(world.has("a") && world.has("b"));
        world.st("worker clean --merged").ok();
        world.assert_no_worktrees();
    }
}

#[test]
fn a_merge_commit_names_the_task_whose_own_commits_do_not() {
    let world = World::new();
    world.passed(
        "w",
        "# Add a\ntouch a; git add a; git commit -qm Own",
        "--worktree",
    );
    world.st("worker merge w").ok();
    let format = "--format=%s|%(trailers:key=St-Task,valueonly,separator=%x20)";
    assert_eq!(
        world.git(&["log", "--topo-order", "-2", format]),
        "Merge w: Add a|project/w\nOwn|"
    );
}
