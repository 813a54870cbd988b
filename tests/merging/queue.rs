//! The merge queue: batches, their bisection, and the batch on top.

use std::fs;

use nix::sys::signal::Signal;
use st_test_support::wait_until;

use crate::world::{Process, World, with_machine};

/// A project whose gate notes the files `t*` of each merge's result, and runs `more` there.
fn with_gate(world: World, more: &str) -> World {
    let (log, setups) = (world.path().join("tested"), world.path().join("setups"));
    let gate = format!("case $PWD in */.merging/*) echo t* >>{log:?}; {more};; esac");
    let setup = format!("case $PWD in */.merging/*) echo $PWD >>{setups:?};; esac");
    let [gate, setup] = [gate, setup].map(|it| serde_json::json!(it));
    world.config(&format!("gates = [{gate}]\n[worktree]\nsetup = {setup}"));
    world
}

fn lines(world: &World, log: &str) -> Vec<String> {
    let text = fs::read_to_string(world.path().join(log)).unwrap_or_default();
    text.lines().map(String::from).collect()
}

/// The tasks `t0` and so on have passed, each with a file of its name, and the user has moved on.
fn pass(world: &World, count: usize, options: impl Fn(usize) -> &'static str) {
    for n in 0..count {
        world.task(
            &format!("t{n}"),
            &format!("touch t{n}"),
            &format!("--worktree {}", options(n)),
        );
    }
    world.st("task run").ok();
    world.put("user", "");
    if world.has(".git") {
        world.commit("user", "");
    }
}

fn until_queued(world: &World, count: usize) {
    wait_until("the queue to fill", || {
        let queued = world.sh("cat \"$ST_HOME\"/state/queues/* 2>/dev/null").out;
        queued.matches("\"head\"").count() == count
    });
}

fn merged(world: &World) -> String {
    world.sh("echo t*").out.trim().to_owned()
}

#[test]
fn what_is_ready_is_gated_once_together() {
    for (make, style) in [
        (World::new as fn() -> World, "merge"),
        (World::new, "squash"),
        (World::plain, "merge"),
    ] {
        let world = make();
        let latch = world.latch("gate");
        let world = with_gate(world, &latch.hold());
        pass(&world, 6, |_| "");
        let run = world.spawn(&format!("task run --merge -j 1 --merge-style {style}"));
        latch.until_reached();
        until_queued(&world, 6);
        latch.open();
        world.finish(run).ok();

        let tested = lines(&world, "tested");
        assert!(tested.len() <= 2, "{tested:?}");
        assert_eq!(tested.last().unwrap(), "t0 t1 t2 t3 t4 t5");
        assert_eq!(lines(&world, "setups").len(), tested.len());
        assert_eq!(merged(&world), "t0 t1 t2 t3 t4 t5");
        assert_eq!(world.stored("merge-spares"), 1, "one checkout serves all");
        let last = world.show("t5")["gates"][0].clone();
        assert_eq!(
            (&last["verdict"], &last["merged"]),
            (&"pass".into(), &true.into())
        );
        world.until_no_process_runs();
        world.assert_consistent();
    }
}

/// `t0` is held in the gate on its result, and `t1` has been tested on top of it meanwhile.
fn with_batch_on_top(verdict: &str) -> World {
    let world = World::new();
    let [first, work, second] = ["first", "work", "second"].map(|it| world.latch(it));
    let world = with_gate(world, &format!("[ -e t1 ] || {}; {verdict}", first.hold()));
    world.task("t0", &format!("{}; touch t0", work.hold()), "--worktree");
    world.task("t1", &format!("{}; touch t1", second.hold()), "--worktree");
    let run = world.spawn("task run --merge -j 2");
    work.until_reached();
    second.until_reached();
    world.commit("user", "");
    work.open();
    first.until_reached();
    second.open();
    wait_until("the second batch", || lines(&world, "tested").len() == 2);
    assert_eq!(lines(&world, "tested"), ["t0", "t0 t1"]);
    assert_eq!(merged(&world), "t*");
    first.open();
    world.finish(run);
    world
}

#[test]
fn the_next_batch_is_tested_on_top_meanwhile() {
    let world = with_batch_on_top("true");
    assert_eq!(merged(&world), "t0 t1");
    assert_eq!(lines(&world, "tested").len(), 2);
}

#[test]
fn a_batch_on_top_of_one_that_fails_is_tested_again_without_it() {
    let world = with_batch_on_top("[ -e t1 ]");
    assert_eq!(world.states(), "t0=failed t1=done");
    assert_eq!(merged(&world), "t1");
    assert_eq!(lines(&world, "tested").last().unwrap(), "t1");
}

#[test]
fn the_culprit_of_a_batch_gets_the_evidence_and_the_rest_land() {
    for jobs in [1, 8] {
        let world = World::new();
        let latch = world.latch("gate");
        let world = with_gate(
            world,
            &format!(
                "{}; [ ! -e t3 ] || {{ echo clashes with user; false; }}",
                latch.hold()
            ),
        );
        pass(&world, 7, |_| "");
        let run = world.spawn(&format!("task run --merge -j {jobs}"));
        until_queued(&world, 7);
        latch.open();
        world.finish(run).exits(1);

        assert_eq!(merged(&world), "t0 t1 t2 t4 t5 t6");
        assert_eq!(world.show("t3")["state"], "failed");
        world.st("task show t3").ok().says("clashes with user");
        let (tested, tips) = (
            lines(&world, "tested"),
            world.git(&["reflog", "--format=%H", "--grep-reflog=^st:", "main"]),
        );
        for tip in tips.lines() {
            let files = world
                .sh(&format!("git ls-tree --name-only {tip} | grep ^t | xargs"))
                .out;
            assert!(
                tested.contains(&files.trim().to_owned()),
                "{files} is not in {tested:?}"
            );
        }
    }
}

#[test]
fn a_task_that_breaks_the_gate_of_another_in_its_batch_cannot_come_back_alone() {
    let world = World::new();
    pass(
        &world,
        3,
        |n| if n == 0 { "--gate 'test ! -e t1'" } else { "" },
    );
    world
        .st("run merge")
        .exits(1)
        .says("once t1 is merged with main, t0's gate");
    assert_eq!(merged(&world), "t0 t2");
    world.st("task run --merge").exits(1);
    assert_eq!(
        (merged(&world), world.states()),
        ("t0 t2".into(), "t0=done t1=failed t2=done".into())
    );
}

#[test]
fn run_merge_takes_a_batch_too_and_holds_back_only_what_is_built_on_a_culprit() {
    let world = with_gate(World::new(), "[ ! -e t1 ]");
    pass(&world, 5, |n| ["", "", "--deps t1", "", "--deps t3"][n]);
    let refused = world
        .st("run merge")
        .exits(1)
        .says("merged t3 into main: 1 file");
    assert_eq!(refused.hint(), "st worker resolve project/t1");
    assert_eq!(merged(&world), "t0 t3 t4");
    assert_eq!(lines(&world, "tested")[0], "t0 t1 t3");

    let world = with_gate(World::new(), "true");
    pass(&world, 4, |_| "");
    world.st("run merge").ok();
    assert_eq!(lines(&world, "tested"), ["t0 t1 t2 t3"]);
}

#[test]
fn a_dependent_does_not_bring_in_work_whose_merge_has_failed() {
    let world = World::new();
    pass(&world, 3, |n| {
        ["--gate 'test ! -e user'", "--deps t0", "--deps t1"][n]
    });
    world.st("task run --merge").exits(1);
    assert_eq!(
        (merged(&world), world.states()),
        ("t*".into(), "t0=failed t1=failed t2=failed".into())
    );
}

#[test]
fn a_dependent_may_change_what_the_gate_of_its_dependency_checks() {
    let world = World::new();
    world.task("a", "touch draft", "--worktree --gate 'test -e draft'");
    world.task("b", "mv draft final", "--worktree --deps a");
    world.st("task run").ok();
    world.commit("user", "");
    world.st("task run --merge").ok();
    assert!(world.has("final") && !world.has("draft"));
}

#[test]
fn a_command_that_asks_for_its_task_runs_for_each() {
    const CHECK: &str = "test $ST_STEP != t0 || test ! -e t1";
    for is_in_script in [false, true] {
        let world = World::new();
        world.commit("check", if is_in_script { CHECK } else { "" });
        world.config(&format!(
            "gates = ['{}']",
            if is_in_script { "sh check" } else { CHECK }
        ));
        pass(&world, 3, |_| "");
        world.st("run merge").exits(1).says("t0's gate");
        assert_eq!(merged(&world), "t0 t2");
    }
}

#[test]
fn a_pass_is_shared_only_after_the_same_commands() {
    let world = World::new();
    let check = "--gate 'test ! -e user || test ! -e made'";
    world.commit(".gitignore", "made\n");
    world.task(
        "a",
        "touch a",
        &format!("--worktree --gate 'rm -f made' {check}"),
    );
    world.task(
        "b",
        "touch b",
        &format!("--worktree --gate 'touch made' {check}"),
    );
    world.st("task run").ok();
    world.commit("user", "");
    world.st("run merge").exits(1);
    assert!(world.has("a") && !world.has("b"));
}

#[test]
fn a_task_that_is_cancelled_in_a_batch_is_not_merged() {
    let world = World::new();
    let latch = world.latch("gate");
    let world = with_gate(world, &latch.hold());
    pass(&world, 4, |_| "");
    let run = world.spawn("task run --merge");
    latch.until_reached();
    until_queued(&world, 4);
    let first = lines(&world, "tested")[0]
        .split(' ')
        .next_back()
        .unwrap()
        .to_owned();
    world.st(&format!("task cancel {first}")).ok();
    latch.open();
    world.finish(run).exits(1);
    assert!(!world.has(&first));
    assert_eq!(merged(&world).split(' ').count(), 3);
}

#[test]
fn a_worker_that_gives_up_in_the_queue_is_not_merged() {
    let world = World::new();
    let latch = world.latch("gate");
    let world = with_gate(world, &latch.hold());
    pass(&world, 1, |_| "");
    let run = world.spawn("task run --merge");
    latch.until_reached();
    world
        .sh("ST_WORKER=project/t0 st worker fail --reason 'on second thoughts'")
        .ok();
    latch.open();
    world.finish(run).exits(1).says("on second thoughts");
    assert!(!world.has("t0"));
}

#[test]
fn a_member_outlives_the_supervisor_that_leads_its_batch() {
    let world = World::new();
    let latch = world.latch("gate");
    let pid = world.path().join("pid");
    let world = with_gate(world, &format!("echo $$ >{pid:?}; {}", latch.hold()));
    pass(&world, 3, |_| "");
    world.st("task run --merge -j 1 --timeout 1ms");
    latch.until_reached();
    until_queued(&world, 3);
    let gate = world.process("../pid");
    Process(gate.0).supervisor().signal(Signal::SIGKILL);
    // No command runs meanwhile, so it is the others that replace it.
    wait_until("the gate of the killed leader to end", || {
        !gate.is_running()
    });
    latch.open();
    wait_until("all to be merged", || merged(&world) == "t0 t1 t2");
    world.until_no_process_runs();
    world.st("status").ok();
    world.assert_consistent();
}

#[test]
fn workers_on_another_machine_share_a_run_there() {
    let (world, _machine) = with_machine();
    let log = world.path().join("tested");
    world.config(&format!(
        "gates = ['test ! -e user || {{ echo t* >>{log:?}; test ! -e t2; }}']"
    ));
    pass(&world, 4, |_| "--machine box");
    world.st("run merge").exits(1);
    assert_eq!(merged(&world), "t0 t1 t3");
    assert_eq!(
        lines(&world, "tested"),
        ["t0 t1 t2 t3", "t0 t1", "t0 t1 t2", "t0 t1 t3"]
    );
}

#[test]
fn the_users_changes_hold_up_only_the_task_that_they_are_in_the_way_of() {
    let world = with_gate(World::new(), "true");
    pass(&world, 4, |_| "");
    world.put("t1", "mine");
    let run = world.spawn("task run --merge");
    for name in ["t0", "t2", "t3"] {
        wait_until("the others to be merged", || world.has(name));
    }
    assert_eq!(world.item("worker")["task"], "project/t1");
    assert_eq!(world.read("t1"), "mine");
    fs::remove_file(world.project().join("t1")).unwrap();
    world.finish(run).ok();
    assert_eq!(world.git(&["ls-files", "t*"]), "t0\nt1\nt2\nt3");
}

#[test]
fn a_commit_of_the_users_during_a_batch_has_it_tested_again() {
    let world = World::new();
    let latch = world.latch("gate");
    let world = with_gate(world, &format!("{}; [ ! -e veto ]", latch.hold()));
    pass(&world, 2, |_| "");
    let run = world.spawn("task run --merge");
    latch.until_reached();
    world.commit("veto", "");
    latch.open();
    world.finish(run).exits(1);
    assert_eq!(
        (merged(&world), world.states()),
        ("t*".into(), "t0=failed t1=failed".into())
    );
}
