//! The user drops, amends or rebases commits that a worker has.

use crate::world::World;

const WORK: &str =
    "echo one >own; git add own; git commit -qm One; echo two >>own; git commit -qam Two";
const DROP: &str = "git reset -q --hard HEAD~1";
const AMEND: &str = "echo better >draft; git commit -qa --amend --no-edit";
const REBASE: &str = "git switch -qc new HEAD~1; touch below; git add below; git commit -qm Below
    git switch -q main; git rebase -q new";

fn with_draft() -> World {
    let world = World::new();
    world
        .sh("echo draft >draft; git add draft; git commit -qm Draft")
        .ok();
    world
}

/// Runs `merge`, and gives the subjects of the commits and the names of the files that it brought.
fn landed(world: &World, merge: &str) -> [String; 2] {
    let before = world.git(&["rev-parse", "HEAD"]);
    world.st(merge).ok();
    let subjects = world.git(&[
        "log",
        "--reverse",
        "--no-merges",
        "--format=%s",
        &format!("{before}.."),
    ]);
    [subjects, world.git(&["diff", "--name-only", &before])].map(|it| it.replace('\n', " "))
}

#[test]
fn only_the_workers_commits_land_however_either_side_went_on() {
    let reactions = [
        "true",
        "git merge -q main || { git checkout main -- draft; git commit -q; }",
        "git rebase -q main || git rebase --skip",
        "git rebase -q --onto main HEAD~2",
    ];
    for rewrite in [DROP, AMEND, REBASE] {
        for reaction in reactions {
            let world = with_draft();
            let script = format!("{WORK}; {}; {reaction}", world.latch("w").hold());
            world.worker("w", &script, "--worktree --owns own --gate 'grep two own'");
            world.latch("w").until_reached();
            world.sh(rewrite).ok();
            world.latch("w").open();
            world.st("worker wait w").ok();
            let shown = world.st("worker diff w --stat").ok().says("1 file changed");
            let case = format!("{rewrite}\n{reaction}\n{shown}");
            assert_eq!(
                landed(&world, "worker merge w"),
                ["One Two", "own"],
                "{case}"
            );
            assert_eq!(landed(&world, "worker merge w"), ["", ""], "{case}");
            world.st("worker clean w").ok();
        }
    }
}

#[test]
fn a_commit_that_came_and_went_while_the_worker_ran_stays_away() {
    for (first, second) in [
        ("git merge -q main", "true"),
        ("git merge -q main", "git rebase -q main"),
        ("git rebase -q main", "true"),
    ] {
        let world = World::new();
        let [came, went] = ["came", "went"].map(|name| world.latch(name));
        let script = format!(
            "{WORK}; {}; {first}; {}; {second}",
            came.hold(),
            went.hold()
        );
        world.worker("w", &script, "--worktree --owns own");
        came.until_reached();
        world.commit("secret", "");
        came.open();
        went.until_reached();
        world.sh(DROP).ok();
        went.open();
        world.st("worker wait w").ok();
        world.st("worker diff w --stat").says("1 file changed");
        assert_eq!(
            landed(&world, "worker merge w"),
            ["One Two", "own"],
            "{first}; {second}"
        );
    }
}

#[test]
fn later_work_lands_once_whether_a_merge_was_replayed_reworded_or_undone() {
    for (before, after, expected) in [
        (DROP, "true", "Three"),
        ("true", "git rebase -q -f --signoff HEAD~2", "Three"),
        ("true", "git reset -q --hard HEAD~1", "One Two Three"),
        ("true", "git reset -q --hard HEAD~2", "One Two Three"),
    ] {
        let world = with_draft();
        world.passed("w", WORK, "--worktree");
        world.sh(before).ok();
        world.st("worker merge w").ok();
        world.sh(after).ok();
        world
            .st("worker send w 'echo three >own; git commit -qam Three'")
            .ok();
        world.st("worker wait w").ok();
        assert_eq!(
            landed(&world, "worker merge w"),
            [expected, "own"],
            "{before}; {after}"
        );
    }
}

#[test]
fn a_dependent_starts_without_the_dropped_commit_and_brings_its_dependency_once() {
    for (rewrite, draft) in [(DROP, "test ! -e draft"), (AMEND, "grep better draft")] {
        for merges_first in [false, true] {
            let world = with_draft();
            world.task("a", WORK, "--worktree");
            let script = format!("{draft} && echo three >own && git commit -qam Three");
            world.task("b", &script, "--worktree --deps a");
            world.st("task start a").ok();
            world.st("worker wait a").ok();
            world.sh(rewrite).ok();
            world.st("task run").ok();
            let expected = if merges_first {
                assert_eq!(landed(&world, "worker merge a"), ["One Two", "own"]);
                "Three"
            } else {
                "One Two Three"
            };
            assert_eq!(landed(&world, "worker merge b"), [expected, "own"]);
            world.sh(draft).ok();
        }
    }
}

#[test]
fn a_squash_and_a_pick_leave_it_out_and_work_that_needs_it_is_refused() {
    let world = with_draft();
    world.passed("squashed", "touch a", "--worktree");
    world.passed("edits", "echo more >>draft", "--worktree");
    world.passed("needs", "touch c", "--worktree --gate 'test -e draft'");
    let text = world.text("fan", "touch b");
    world
        .st(&format!("worker start --name f --fan 2 --task {text}"))
        .ok();
    world.st("worker wait f").ok();
    world.sh(DROP).ok();
    world
        .st("worker merge edits --commit")
        .exits(1)
        .says("conflict")
        .says("draft");
    world
        .st("worker merge needs --commit")
        .exits(1)
        .says("test -e draft");
    assert_eq!(landed(&world, "worker pick f-1 --commit")[1], "b");
    assert_eq!(
        landed(&world, "worker merge squashed --commit --squash"),
        ["", "a"]
    );
}

#[test]
fn a_dropped_commit_that_the_worker_folded_into_its_own_is_out_of_bounds() {
    let world = with_draft();
    world.passed(
        "w",
        "touch own; git add own; git commit -q --amend -m Both",
        "--worktree --owns own",
    );
    world.sh(DROP).ok();
    world.st("worker merge w").exits(1).says("draft");
}

#[test]
fn a_conflict_with_an_amended_commit_is_resolved_once() {
    let world = with_draft();
    world.passed("w", "echo mine >draft; git commit -qam Mine", "--worktree");
    world.sh(AMEND).ok();
    world.st("worker merge w").exits(1).says("conflict");
    world
        .st("worker send w 'git merge main; echo better, mine >draft; git commit -qa'")
        .ok();
    world.st("worker wait w").ok();
    world.st("worker diff w").says("-better\n+better, mine\n");
    assert_eq!(landed(&world, "worker merge w")[1], "draft");
    assert_eq!(world.read("draft"), "better, mine\n");
    assert_eq!(
        world.git(&["log", "--format=%s"]).matches("Draft").count(),
        1
    );
}

#[test]
fn a_mission_lands_each_step_once() {
    let world = with_draft();
    let kdl = r#"
        step "a" { worktree; goal "echo one >own; git add own; git commit -qm One" }
        step "b" { worktree; goal "echo two >own; git commit -qam Two"; depends-on { step "a" } }
        step "c" { worktree; goal "touch other; git add other; git commit -qm Other" }"#;
    world.st(&world.mission(kdl, "")).ok();
    world.sh(AMEND).ok();
    let [subjects, files] = landed(&world, "run merge");
    let mut subjects = Vec::from_iter(subjects.split(' '));
    subjects.sort();
    assert_eq!(
        (subjects, &*files),
        (vec!["One", "Other", "Two"], "other own")
    );
}
