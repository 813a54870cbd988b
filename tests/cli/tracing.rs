//! `ST_LOG=debug`, and what its trace proves: no other program runs while the state is locked for writing.

use std::fs;

use crate::world::{World, with_machine};

/// How a line shows that it was written within the span of the global write lock.
const UNDER_LOCK: &str = "write_lock:";

/// Whether the line names `program` as a word of its own, and not as part of a path or a module.
fn names(line: &str, program: &str) -> bool {
    let mut words = line.split(|it: char| it.is_whitespace() || "\"'`=[,".contains(it));
    words.any(|word| word == program)
}

fn supervisor_log(world: &World, task: &str) -> String {
    let path = world.st_home().join(format!("logs/{task}/supervisor.log"));
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Runs each line, which must succeed, and returns what they wrote to stderr.
#[track_caller]
fn trace_of(world: &World, lines: &[&str]) -> String {
    lines.iter().map(|line| world.st(line).ok().err).collect()
}

/// `programs` have to be in the trace, or their absence under the lock would prove nothing.
#[track_caller]
fn assert_no_program_under_the_lock(trace: &str, programs: &[&str]) {
    assert!(trace.contains(UNDER_LOCK), "no line has the span:\n{trace}");
    for program in programs {
        assert!(
            trace.lines().any(|line| names(line, program)),
            "no {program} in:\n{trace}"
        );
    }
    let runs_a_program = |line: &&str| ["git", "ssh", "tmux"].iter().any(|it| names(line, it));
    let locked = trace.lines().filter(|line| line.contains(UNDER_LOCK));
    assert_eq!(Vec::from_iter(locked.filter(runs_a_program)), [""; 0]);
}

#[test]
fn decisions_and_git_commands_go_to_stderr_and_stdout_stays_as_it_was() {
    let mut world = World::new();
    world.passed("quiet", "touch quiet", "--worktree");
    world.passed("traced", "touch traced", "--worktree");
    let quiet = world.st("--json worker merge quiet --commit").ok();
    assert_eq!(quiet.err, "merged quiet into main: 1 file\n");
    let diff = world.st("worker diff traced").ok().out;

    world.set_env("ST_LOG", "debug");
    assert_eq!(world.st("worker diff traced").ok().out, diff);
    let merge = world.st("--json worker merge traced --commit").ok();
    assert_eq!(merge.json()["merged"], true);
    let trace = merge.err;
    let is_commit = |line: &str| names(line, "git") && line.contains("commit");
    assert!(trace.lines().any(is_commit), "no git commit in:\n{trace}");
    let is_decision = |line: &str| line.contains("st_tasks") && line.contains("project/traced");
    assert!(trace.lines().any(is_decision), "no decision in:\n{trace}");
    assert!(!trace.contains('\x1b'), "colour in a pipe:\n{trace}");
}

#[test]
fn a_supervisor_writes_its_trace_among_the_workers_logs() {
    let mut world = World::new();
    world.set_env("ST_LOG", "debug");
    world.passed(
        "w",
        "echo said; touch new",
        "--worktree --gate 'test -f new'",
    );
    world.until_no_process_runs();
    let trace = supervisor_log(&world, "project/w");
    assert!(
        trace.lines().any(|line| names(line, "git")),
        "no git in:\n{trace}"
    );
    let is_decision = |line: &str| line.contains("st_tasks") && line.contains("project/w");
    assert!(trace.lines().any(is_decision), "no decision in:\n{trace}");
    let output = world.st("worker read w").ok().says("said").out;
    assert!(!output.contains("DEBUG"), "{output}");
}

#[test]
fn git_never_runs_under_the_write_lock() {
    for make in [World::new, World::plain] {
        let mut world = make();
        world.set_env("ST_LOG", "debug");
        world.put("src/old", "");
        let text = world.text("t", "touch src/$ST_STEP || touch $ST_STEP");
        let project = world.project().display().to_string();
        let mut trace = trace_of(
            &world,
            &[
                &format!("task create a --task {text} --worktree --owns 'a,src/**' --gate true"),
                &format!("task create shared --task {text} --owns src"),
                &format!("task create f --task {text} --fan 2"),
                &format!("task edit a --owns 'a,{project}/src/**' --cwd ."),
                "task start a",
                "task start shared",
                "task start f",
                "worker wait a shared f",
                "worker own a a,src,docs",
                "worker own shared src,docs",
                "task edit a --owns a,src --gate 'test -f README.md'",
                "task edit f --owns 'f*,src'",
                "worker wait a",
                "task verify a",
                "worker pick f-1 --commit",
                "worker merge a --commit",
                "worker clean a",
                "worker restore f-2",
            ],
        );
        world.until_no_process_runs();
        trace.extend(
            ["project/a", "project/shared", "project/f-1"].map(|task| supervisor_log(&world, task)),
        );
        assert_no_program_under_the_lock(&trace, &["git"]);
    }
}

#[test]
fn git_never_runs_under_the_write_lock_in_a_mission() {
    let mut world = World::new();
    world.set_env("ST_LOG", "debug");
    let text = r#"step "a" { worktree; owns "a"; goal "touch a" }
        step "check" { depends-on { step "a" }; gate g { exec "test -f a" } }"#;
    let lines = [&world.mission(text, ""), "task verify check", "run merge"];
    let mut trace = trace_of(&world, &lines);
    world.until_no_process_runs();
    trace.extend(["m/a", "m/check"].map(|task| supervisor_log(&world, task)));
    trace += &trace_of(&world, &["run rm m"]);
    assert_no_program_under_the_lock(&trace, &["git"]);
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn tmux_never_runs_under_the_write_lock() {
    let mut world = World::new();
    let tmux = world.enter_tmux();
    world.set_env("ST_LOG", "debug");
    let project = world.project().display().to_string();
    let pane = || tmux.run(&["new-window", "-dP", "-F#{pane_id}", "-c", &project, "sh"]);
    let text = world.text("t", "touch new");
    let mut trace = trace_of(
        &world,
        &[
            &format!("worker adopt {} --name adopted", pane()),
            "worker own adopted src",
            &format!("worker own {} docs", pane()),
            "worker stop adopted",
            &format!("worker start --name w --task {text} --worktree"),
            "worker wait w",
            "worker merge w --commit",
            "worker clean w",
        ],
    );
    trace += &supervisor_log(&world, "project/w");
    assert_no_program_under_the_lock(&trace, &["git", "tmux"]);
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn ssh_never_runs_under_the_write_lock() {
    let (mut world, _machine) = with_machine();
    world.set_env("ST_LOG", "debug");
    let text = world.text("t", "touch new");
    let mut trace = trace_of(
        &world,
        &[
            &format!("worker start --name w --task {text} --machine box --owns new --gate true"),
            "worker wait w",
            "worker own w new,docs",
            "task edit w --owns new",
            "task verify w",
            "worker merge w --commit",
            "worker clean w",
        ],
    );
    trace += &supervisor_log(&world, "project/w");
    assert_no_program_under_the_lock(&trace, &["git", "ssh"]);
}
