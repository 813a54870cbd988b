//! `--rounds`.

use super::rounds_in;
use crate::world::{World, with_machine};

const ROUNDS: &str = "100:start 90:kept 95:discarded 60:kept -:failed 70:discarded";

/// Each round leaves a file with the cost that it started from. The fourth breaks the gate.
const WORK: &str = "cp cost from-$ST_LOOP_ROUND; echo 90 95 60 10 70 | cut -d' ' -f$ST_LOOP_ROUND >cost; \
    [ $ST_LOOP_ROUND != 4 ] || touch broken";

fn project(world: &World) {
    for (path, text) in [("cost", "100\n"), ("bench.sh", "cat cost\n")] {
        world.put(path, text);
        if world.has(".git") {
            world.commit(path, text);
        }
    }
}

fn five_rounds(world: &World, options: &str) {
    project(world);
    world.task(
        "fast",
        WORK,
        &format!("--rounds 5 --score 'sh bench.sh' --gate 'test ! -e broken' {options}"),
    );
}

#[track_caller]
fn assert_only_the_best_is_merged(world: &World) {
    assert_eq!(rounds_in(&world.show("fast")), ROUNDS);
    assert_eq!(
        world.sh("ls").out,
        "README.md\nbench.sh\ncost\nfrom-1\nfrom-3\n"
    );
    assert_eq!(world.sh("cat from-1 from-3 cost").out, "100\n90\n60\n");
}

#[test]
fn only_rounds_that_pass_and_improve_are_merged() {
    for world in [World::new(), World::plain()] {
        five_rounds(&world, "");
        world.st("task run --merge --timeout 3m").ok();
        assert_only_the_best_is_merged(&world);
        let report = world.json("run report");
        assert_eq!(report["tasks"].as_array().unwrap().len(), 1);
        assert_eq!(rounds_in(&report["tasks"][0]), ROUNDS);
        world
            .st("run report")
            .ok()
            .says("round 2: 95, discarded: it does not beat 90");
        world
            .st("task show fast")
            .ok()
            .says("round 3: 60, kept, the best");
        assert_eq!(world.json("attention ls").to_string(), "[]");
        world.until_no_process_runs();
        world.assert_consistent();
        world.st("worker restore fast-r2").ok();
        world.st("worker diff fast-r2").ok().says("+95");
        world.st("run rm project --force").ok();
        world.assert_consistent();
    }
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn rounds_run_and_are_scored_on_another_machine() {
    let (world, machine) = with_machine();
    five_rounds(&world, "--machine box --gate 'test $WHERE = box'");
    world.st("task run --merge --timeout 5m").ok();
    assert_only_the_best_is_merged(&world);
    world.st("worker clean fast").ok();
    machine.until_cleaned_up();
}

#[cfg(feature = "fail-points")]
#[test]
fn a_kill_in_any_round_changes_nothing() {
    let (begin, end, score) = (
        "a round is about to begin",
        "a round's work has ended",
        "a round has been scored",
    );
    let (best, over) = (
        "a loop's worktree has its best round",
        "a loop's rounds are over",
    );
    for (number, point) in [
        (1, score),
        (2, begin),
        (2, end),
        (3, score),
        (2, best),
        (4, end),
        (5, begin),
        (4, score),
        (1, over),
    ] {
        let world = World::new();
        five_rounds(&world, "");
        let trace = world.write("trace", "");
        let mut doomed = world.st_command("task run --merge --timeout 3m");
        doomed
            .env("ST_FAIL_TRACE", &trace)
            .env("ST_FAIL_AT", format!("{number}:{point}"))
            .output()
            .unwrap();
        let passed = std::fs::read_to_string(trace).unwrap();
        assert!(passed.matches(point).count() >= number, "{point}");
        world.st("task run --merge --timeout 3m").ok();
        assert_only_the_best_is_merged(&world);
        world.until_no_process_runs();
        world.assert_consistent();
    }
}

#[test]
fn a_round_is_told_what_was_tried_and_cannot_edit_its_scorer() {
    let world = World::new();
    project(&world);
    let heard = world.path().join("heard").display().to_string();
    world.agent("a", &format!("cp $1 {heard}; case $ST_LOOP_ROUND in \
        1) echo 'echo 999' >bench.sh;; 2) echo 50 >cost; st worker done --summary 'Tried a cache.';; 3) ;; 4) echo 120 >cost;; esac"));
    world.task(
        "more",
        "Raise it.",
        "--agent a --rounds 4 --score 'sh bench.sh' --score-higher",
    );
    world.st("task run --merge --timeout 3m").ok();
    let rounds = rounds_in(&world.show("more"));
    assert!(
        rounds.starts_with("100:start -:failed 50:discarded -:") && rounds.ends_with(" 120:kept"),
        "{rounds}"
    );
    assert_eq!(
        world.read("bench.sh") + &world.read("cost"),
        "cat cost\n120\n"
    );
    world
        .sh("cat ../heard")
        .ok()
        .says("Tried a cache.")
        .says("50")
        .says("bench.sh");
}

#[test]
fn each_round_of_a_fan_gives_its_best_worker() {
    let world = World::new();
    project(&world);
    let work = "case $ST_WORKER in *r1-1) echo 80;; *r1-2) echo 70;; *r2-1) touch broken; echo 5;; *) echo 75;; esac >cost";
    world.task(
        "fast",
        work,
        "--rounds 2 --fan 2 --score 'sh bench.sh' --gate 'test ! -e broken'",
    );
    world.task("after", "cp cost seen", "--worktree --deps fast");
    world.st("task run --merge --timeout 3m").ok();
    assert_eq!(
        rounds_in(&world.show("fast")),
        "100:start 70:kept 75:discarded"
    );
    assert_eq!(world.read("seen"), "70\n");
    assert_eq!(world.trees(), "fast after");
}

#[test]
fn a_loop_that_keeps_nothing_fails_and_a_retry_has_more_rounds() {
    let world = World::new();
    project(&world);
    world.task(
        "fast",
        "echo $((102 - ST_LOOP_ROUND)) >cost; touch tried",
        "--rounds 2 --score 'sh bench.sh'",
    );
    world.st("task run --merge").exits(1);
    world.st("task show fast").ok().says("none was kept");
    world.st("task verify fast").exits(1).says("is a loop");
    world.st("worker send fast true").exits(1).says("is a loop");
    assert!(!world.has("tried"));
    world.st("task retry fast").ok();
    world.st("task run --merge").ok();
    assert_eq!(world.read("cost"), "98\n");
}

#[test]
fn accepting_a_loop_at_work_takes_the_best_so_far() {
    let world = World::new();
    project(&world);
    let latch = world.latch("second");
    let work = format!(
        "echo $((10 - ST_LOOP_ROUND)) >cost; [ $ST_LOOP_ROUND = 1 ] || {}",
        latch.hold()
    );
    world.worker("fast", &work, "--rounds 9 --score 'sh bench.sh'");
    latch.until_reached();
    world.until_waiting("fast", "fast-r2");
    world.st("task accept fast --reason Enough.").ok();
    world.st("worker merge fast --commit").ok();
    assert_eq!(world.read("cost"), "9\n");
    world.until_no_process_runs();
}

#[test]
fn options_that_cannot_loop_are_refused() {
    let world = World::new();
    for (options, why) in [
        ("--rounds 3", "--score"),
        ("--rounds 101 --score x", "100"),
        ("--rounds 0 --score x", "--rounds"),
    ] {
        world
            .st(&format!("task create a --text x {options}"))
            .exits(2)
            .says(why);
    }
    world.task("a", "touch a", "--rounds 3 --score no-such-program");
    world.st("task run").exits(1).says("no-such-program");
    assert_eq!(rounds_in(&world.show("a")), "");
}
