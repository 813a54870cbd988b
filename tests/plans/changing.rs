//! Changing a plan of tasks: dependencies, removal, order, optional tasks and splitting.

use serde_json::json;

use crate::world::{World, assert_holds};

fn plan(list: &str) -> World {
    let world = World::new();
    world.write("list", list.replace("NOTE", &world.note_step()));
    world.st("task import ../list").ok();
    world
}

#[test]
fn new_dependencies_apply_at_once_and_a_cycle_is_shown() {
    let world = plan("- [ ] a: NOTE\n- [ ] b: NOTE (after: a)\n- [ ] c: NOTE");
    world.st("task edit a --deps c").ok().says("waiting");
    world
        .st("task edit c --deps b --text false")
        .exits(2)
        .says("c -> b -> a -> c");
    world.st("task edit c --deps c").exits(2);
    world.st("task edit c --deps nobody").exits(2);
    assert_eq!(world.graph(), "c a<c b<a");
    world.st("task edit b --deps ''").ok().says("ready");
    world.st("task run -j 1").ok();
    assert_eq!(world.steps(), "c a b");
    world.st("task edit b --deps a").exits(1).says("done");
}

#[test]
fn a_failed_task_keeps_its_change_on_top_of_a_new_dependency() {
    for world in [World::new(), World::plain()] {
        world.task(
            "api",
            "[ -e api ] || echo $ST_ATTEMPT >api",
            "--worktree --gate 'test -f schema'",
        );
        world.st("task run").exits(1);
        world.task("schema", "touch schema", "--worktree");
        world.st("task edit api --deps schema").ok();
        world.st("task retry api").ok();
        world.st("task run --merge").ok();
        assert_eq!(world.read("api"), "1\n");
    }
}

#[test]
fn a_running_plan_takes_up_every_change() {
    let world = World::new();
    let latch = world.latch("a");
    world.task("a", &latch.hold(), "--worktree");
    for name in ["b", "c", "d"] {
        world.task(name, &world.note_step(), "--deps a");
    }
    let run = world.spawn("task run -j 1 --timeout 2m");
    latch.until_reached();
    world.task("new", &world.note_step(), "");
    world.st("task edit b --deps new").ok();
    world.st("task edit d --priority 1").ok();
    world.st("task rm c").ok();
    world.st("task edit a --deps new").exits(1).says("running");
    latch.open();
    world.finish(run).ok();
    assert_eq!(world.steps(), "d new b");
}

#[test]
fn removing_names_the_dependents_and_loses_no_work() {
    let world = World::new();
    world.task("first", "true", "");
    world.task("mid", "echo mine >mid; false", "--worktree --deps first");
    world.task("last", "true", "--deps mid");
    world.st("task run").exits(1);
    let refused = world.st("task rm mid").exits(1).says("  last");
    assert_eq!(world.trees(), "mid");
    let removed = world.sh(refused.hint().split(" lets").next().unwrap()).ok();
    assert_eq!(world.graph(), "first last<first");
    assert_eq!(world.states(), "first=done last=ready");
    world.assert_no_worktrees();
    world
        .sh(removed.hint().split(" brings").next().unwrap())
        .ok();
    world.st("worker diff mid").ok().says("+mine");
}

#[test]
fn work_at_work_or_built_upon_is_not_removed_by_accident() {
    let world = World::new();
    let latch = world.latch("b");
    world.task("a", "touch a", "--worktree");
    world.task(
        "b",
        &format!("touch b; {}", latch.hold()),
        "--fan 2 --deps a",
    );
    let run = world.spawn("task run --timeout 2m");
    latch.until_reached();
    world.st("task rm b").exits(1).says("--force");
    world.st("task rm b-1").exits(1).says("works for b");
    world
        .st("task rm a --force")
        .exits(1)
        .says("built on its work");
    assert_eq!(
        world.json("task rm a b --force")["removed"],
        json!(["a", "b"])
    );
    world.finish(run);
    world.until_no_process_runs();
    world.assert_no_worktrees();
    world.task("b", "true", "--fan 2");
}

#[test]
fn names_run_only_those_and_what_they_need() {
    let world =
        plan("- [ ] a: NOTE\n- [ ] b: NOTE (after: a)\n- [ ] c: false\n- [ ] d: NOTE (after: b)");
    world.st("task run nobody").exits(2);
    world.st("task run b").ok();
    assert_eq!(world.states(), "a=done b=done c=ready d=ready");
    world.st("task run c").exits(1);
    world.st("task run d --merge").ok();
}

#[test]
fn priority_goes_first_and_then_the_longest_chain() {
    let world = plan(
        "- [ ] alone: NOTE\n- [ ] low: NOTE\n- [ ] a: NOTE\n- [ ] b: NOTE (after: a)\n- [ ] c: NOTE (after: b)\n- [ ] urgent: NOTE",
    );
    world.st("task edit urgent --priority 5").ok();
    world.st("task edit low --priority -1").ok();
    assert_eq!(world.st("task wait").ok().out, "urgent\n");
    world.st("task run -j 1").ok();
    assert_eq!(world.steps(), "urgent a b alone c low");
}

#[test]
fn an_optional_task_that_fails_holds_nothing_back_and_is_not_merged() {
    let world = World::new();
    world.task("base", "touch base", "--worktree");
    world.task(
        "extra",
        "touch extra",
        "--worktree --gate false --deps base",
    );
    world.task(
        "last",
        "test -f base && test ! -e extra && touch last",
        "--worktree --deps extra",
    );
    world.st("task run").exits(1);
    world.st("task edit extra --optional").ok();
    world.st("task run --merge").ok();
    assert!(world.has("last") && !world.has("extra"));
    assert_holds(
        &world.json("run report")["tasks"][0],
        json!({"name": "extra", "state": "failed", "optional": true}),
    );
    world.st("task wait").exits(3);
    world.st("task edit extra --required").ok();
    world.st("task run").exits(1);
}

#[test]
fn what_a_cancelled_optional_task_needed_still_comes_first() {
    let world = plan("- [ ] a: NOTE\n- [ ] b: NOTE (after: a)\n- [ ] c: NOTE (after: b)");
    world.st("task edit b --optional").ok();
    world.st("task cancel b").ok();
    assert_eq!(world.states(), "a=ready b=cancelled c=waiting");
    world.st("task run").ok();
    assert_eq!(world.steps(), "a c");
}

#[test]
fn a_failed_task_is_split_into_parts_that_start_from_its_files() {
    for world in [World::new(), World::plain()] {
        world.agent(
            "a",
            &format!("cat $1 >>{}", world.path().join("heard").display()),
        );
        world.task("base", "touch base", "--worktree");
        world.task(
            "all",
            "echo good >one; echo bad >two",
            "--worktree --deps base --gate 'grep good two'",
        );
        world.st("task run").exits(1);
        world.st("task create one --from all --text Check. --agent a --owns one --gate 'test -f base -a ! -e two'").ok();
        world.st("task create two --from all --text 'sed -i s/bad/mended/ two' --owns two --deps one").ok();
        world.st("task create three --from two --text x").exits(1);
        world.st("task rm all").ok();
        world.st("task run").ok();
        world.st("task edit one --gate 'test -f one'").ok();
        world.st("task run --merge").ok();
        assert_eq!(world.read("one") + &world.read("two"), "good\nmended\n");
        world.sh("grep 'the task all, which failed' ../heard").ok();
    }
}
