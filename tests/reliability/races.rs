//! Many processes at once: one winner for each step, and nobody trips over a lock.

use std::sync::Barrier;
use std::thread;

use st_test_support::wait_for;

use crate::world::{Ran, World};

const TASKS: usize = 16;
const RIVALS: usize = 4;

/// Whether the command won. If not, `refusal` has to be the reason.
#[track_caller]
fn won(ran: Ran, refusal: &[&str]) -> bool {
    assert!(
        ran.code == 0 || refusal.iter().any(|it| ran.err.contains(it)),
        "{ran}"
    );
    ran.code == 0
}

#[test]
fn sixty_four_processes_create_start_report_approve_and_merge() {
    let world = World::new();
    let text = world.text(
        "task",
        &format!(
            "{}; echo 1 >$ST_STEP; st worker done & st worker done; wait $!",
            world.record_start()
        ),
    );
    let gates = world.text(
        "gates.kdl",
        r#"gate a { exec "test -s $ST_STEP" }; gate b type="human" { reviewer "person/user" }"#,
    );
    let together = Barrier::new(TASKS * RIVALS);
    let race = |name: String| {
        together.wait();
        let create = world.st(&format!(
            "task create {name} --task {text} --gates {gates} --worktree"
        ));
        let created = won(create, &["already has a task"]);
        let started = won(world.st(&format!("task start {name}")), &["cannot start"]);
        // The first to approve ends the wait of the others.
        let approve = wait_for("the question", || {
            let report = world.show(&name);
            let asked = report["waiting_for"]
                .as_array()?
                .iter()
                .find_map(|it| it.as_str()?.strip_prefix("an answer: `")?.split('`').next());
            asked
                .map(|it| Some(it.to_owned()))
                .or((report["state"] == "done").then_some(None))
        });
        let approved = approve.is_some_and(|command| won(world.sh(&command), &["no longer open"]));
        world.st(&format!("worker wait {name}")).ok();
        let merged = world.json(&format!("worker merge {name} --commit"))["merged"] == true;
        [created, started, approved, merged].map(usize::from)
    };
    let wins = thread::scope(|scope| {
        let racers = Vec::from_iter(
            (0..TASKS * RIVALS).map(|n| scope.spawn(move || race(format!("t{}", n / RIVALS)))),
        );
        Vec::from_iter(racers.into_iter().map(|racer| racer.join().unwrap()))
    });

    for rivals in wins.chunks(RIVALS) {
        assert_eq!(
            [0, 1, 2, 3].map(|step| rivals.iter().map(|it| it[step]).sum::<usize>()),
            [1; 4]
        );
    }
    world.until_no_process_runs();
    world.assert_consistent();
    assert_eq!(
        (
            world.starts().len(),
            world.git(&["ls-files", "t*"]).lines().count()
        ),
        (TASKS, TASKS)
    );
    assert_eq!(
        world
            .sh("git status --porcelain; cat $ST_HOME/logs/*/*/supervisor.log")
            .out,
        ""
    );
}

#[test]
fn two_schedulers_start_nothing_twice() {
    let world = World::new();
    for n in 0..20_usize {
        let deps = n
            .checked_sub(5)
            .map(|before| format!("--deps t{before}"))
            .unwrap_or_default();
        world.task(
            &format!("t{n}"),
            &format!("{}; touch $ST_STEP", world.record_start()),
            &format!("--worktree {deps}"),
        );
    }
    for run in [
        world.spawn("task run --merge"),
        world.spawn("task run --merge"),
    ] {
        world.finish(run).ok();
    }
    world.until_no_process_runs();
    world.assert_consistent();
    assert_eq!(
        (
            world.starts().len(),
            world.git(&["ls-files", "t*"]).lines().count()
        ),
        (20, 20)
    );
}
