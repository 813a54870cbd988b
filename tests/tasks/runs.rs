//! Runs, and `st task run`, which drives one to its end.

use insta::assert_snapshot;
use nix::sys::signal::Signal;
use serde_json::json;
use st_test_support::{Scratch, wait_until};

use crate::world::{Process, World, assert_holds, states_in, steady_snapshots};

#[test]
fn runs_keep_their_tasks_apart() {
    let world = World::new();
    assert_snapshot!(world.st("status"), @r"
    No run yet. `st task create` or `st worker start` opens one.
    [exit 0]
    ");
    world.task("a", "true", "");
    assert_snapshot!(world.st("run new"), @r"
    project-2
    [exit 0]
    ");
    world.st("run new 夜間").ok();
    world.task("a", "echo $ST_RUN > run", "");
    world.st("task run").ok();
    assert_eq!(world.read("run"), "夜間\n");
    assert_snapshot!(world.st("run list"), @r"
      RUN        TASKS
      project    1 ready
      project-2  no tasks
    * 夜間       1 done
    [exit 0]
    ");

    assert_eq!(states_in(&world.json("task list --run project")), "a=ready");
    assert_eq!(
        world.sh("ST_RUN=project-2 st task list --json").json(),
        json!([])
    );
    assert_eq!(
        world
            .sh("ST_RUN=project-2 st status --run project --json")
            .json()["run"],
        "project"
    );
    world.st("run use project").ok();
    assert_eq!(world.states(), "a=ready");
    world.st("worker wait 夜間/a").ok();
}

#[test]
fn run_names_are_unique_across_projects() {
    let world = World::new();
    world.task("a", "true", "");
    world.git(&["init", "--quiet", "../other/project"]);
    let other = |line| world.st_in("../other/project", line);
    assert_eq!(other("task list --json").json(), json!([]));
    other("run new project").exits(2).says("st run new");
    other("run use project").exits(2).says("another project");
    other("run new").ok().says("project-2");
    assert_eq!(world.states(), "a=ready");
}

#[test]
fn a_subfolder_of_a_linked_worktree_is_the_same_project() {
    let world = World::new();
    world.commit("apps/web/index.html", "");
    world.task("a", "true", "");
    world.git(&["worktree", "add", "--quiet", "../linked"]);
    assert_eq!(
        states_in(&world.st_in("../linked/apps/web", "task list --json").json()),
        "a=ready"
    );
}

#[test]
fn a_folder_without_git_is_a_project_too() {
    let world = World::around(Scratch::plain());
    world.put("sub/file", "");
    world.task("a", "touch made", "--gate 'test -f made'");
    world.st_in("sub", "task run").ok();
    assert!(world.has("made"));
}

#[test]
fn a_run_is_cancelled_and_removed_without_losing_work() {
    let world = World::new();
    let latch = world.latch("work");
    world.task(
        "a",
        &format!("echo work > file; {}", latch.hold()),
        "--worktree",
    );
    world.task("b", "true", "--deps a");
    world.st("task start a").ok();
    latch.until_reached();
    world.st("run rm project --force").exits(1);
    assert_snapshot!(world.st("run cancel"), @r"
    cancelled 2 tasks
    [exit 0]
    ");
    assert_eq!(world.states(), "a=cancelled b=cancelled");
    assert_snapshot!(world.st("run rm project"), @r"
    error: a has work that is not merged; nothing was removed
      uncommitted file
    hint: st worker merge project/a --commit, or st worker clean project/a --force to put it in the trash
    [exit 1]
    ");

    world.st("run rm project --force").ok();
    world.assert_no_worktrees();
    assert_eq!(world.json("run list"), json!([]));
    assert!(!world.st_home().join("logs/project").exists());
    assert!(
        world
            .git(&["log", "--glob=refs/st/trash", "-p", "-m"])
            .contains("+work")
    );
    world.task("a", "true", "--worktree");
    world.st("task run").ok();
}

#[test]
fn a_pipe_gets_plain_lines() {
    let _steady = steady_snapshots();
    let world = World::new();
    let text = r"echo $ST_ATTEMPT > n; printf '\033[31mDone\033]0;title\007.\n'";
    world.task("a", text, "--worktree --attempts 2 --gate 'grep 2 n'");
    world.task("b", "echo broken; exit 1", "--deps a");
    world.task("c", "true", "--deps b");
    let ran = world.st("task run --merge");
    assert_snapshot!(ran, @r#"
    a: started with sh
    a: reported; verifying
    a: attempt 1 failed: gate "grep 2 n" failed: exited with status 1; trying again
    a: reported; verifying
    a: merged into main
    a: done
    b: started with sh
    b: failed: the agent failed with exit status 1: broken
    SIZE in 1 merged worktree
    hint: st worker clean --merged --run project
    1 failed, 1 done, 1 waiting
    held back by b (failed)
    hint: st task show b, then st task retry b
    [exit 1]
    "#);
    assert_eq!(ran.out, "");
    for line in ["status", "worker list", "task show a"] {
        assert!(!world.st(line).ok().out.contains('\x1b'), "{line}");
    }
    assert_eq!(world.st("task run --json").exits(1).json()["done"], false);
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn a_terminal_gets_live_progress() {
    let mut world = World::new();
    let tmux = world.enter_tmux();
    let latch = world.latch("work");
    world.task("a", "true", "");
    world.task("b", &latch.hold(), "--deps a");
    let command = "st task run --headless; echo exit $?; read _";
    let pane = tmux.run(&["new-window", "-P", "-F", "#{pane_id}", command]);
    wait_until("the live view", || {
        let screen = tmux.capture(&pane);
        screen.contains("1/2") && screen.contains("running")
    });
    latch.open();
    wait_until("the end", || tmux.capture(&pane).contains("exit "));
    assert_snapshot!(tmux.capture(&pane), @r"
    a: started with sh
    a: reported; verifying
    a: done
    b: started with sh
    b: reported; verifying
    b: done
    2 done
    exit 0
    ");
}

#[test]
fn no_more_than_the_jobs_are_at_work() {
    for (flag, jobs) in [("-j 2", 2), ("", 4)] {
        let world = World::new();
        let latches = ["a", "b", "c", "d", "e"].map(|name| {
            let latch = world.latch(name);
            world.task(name, &latch.hold(), "--worktree");
            latch
        });
        let run = world.spawn(&format!("task run {flag}"));
        for (oldest, next) in latches.iter().zip(&latches[jobs - 1..]) {
            oldest.until_reached();
            next.until_reached();
            assert_eq!(world.states().matches("running").count(), jobs);
            oldest.open();
        }
        latches.iter().for_each(|latch| latch.open());
        world.finish(run).ok();
    }
}

#[test]
fn tasks_that_share_a_folder_take_turns() {
    let world = World::new();
    let latch = world.latch("work");
    world.put("sub/file", "");
    world.task("a", &latch.hold(), "");
    world.task("b", "true", "");
    world.task("inside", "true", "--cwd sub");
    world.task("apart", "true", "--worktree");
    let run = world.spawn("task run");
    world.until_state("apart", "done");
    assert_eq!(world.states(), "a=running b=ready inside=ready apart=done");
    latch.open();
    world
        .finish(run)
        .ok()
        .says("b: waits for a, which may write the same files");
}

#[test]
fn ctrl_c_and_a_timeout_leave_the_workers_running() {
    let world = World::new();
    let latch = world.latch("work");
    world.task("a", &format!("echo $$ > pid; {}", latch.hold()), "");
    world.task("b", "true", "--deps a");
    let run = world.spawn("task run");
    let agent = world.process("pid");
    Process(-run.id().cast_signed()).signal(Signal::SIGINT);
    world
        .finish(run)
        .exits(130)
        .says("st task run")
        .says("st run cancel");
    world.st("task run --timeout 50ms").exits(5);
    assert!(agent.is_running());

    latch.open();
    world.until_state("a", "done");
    assert_holds(
        &world.json("task run"),
        json!({"done": true, "counts": {"done": 2}}),
    );
    assert_eq!(world.show("a")["attempt"], 1);
}

#[test]
fn two_drivers_start_each_task_once() {
    let world = World::new();
    for name in ["a", "b", "c", "d"] {
        world.task(
            name,
            "mkdir busy && echo $ST_WORKER >> runs && rmdir busy",
            "",
        );
    }
    for run in [(); 2].map(|()| world.spawn("task run")) {
        world.finish(run).ok();
    }
    assert_eq!(
        world.read("runs"),
        "project/a\nproject/b\nproject/c\nproject/d\n"
    );
}
