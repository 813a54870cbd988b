//! `kill -9` at each fail point of each operation, and at random under load. The next `st status` has to
//! put things right.
//!
//! A few of the points are tried, or all of them if `ST_KILLS` is `all`, as under `cargo xtask kills`.
//! `ST_KILL_SEED` chooses the few, and `cargo xtask test` sets it anew for each commit.

use std::fs;
use std::path::PathBuf;

use serde_json::json;
use st_test_support::wait_until;

use crate::world::{McpClient, World, in_turn};

const FEW: usize = 3;
/// The length of a line of the trace.
const LINE: u64 = 40;

/// Adds, changes and deletes a file, and commits only some of that.
const CHANGE: &str =
    "rm -f old; echo more >README.md; git commit -qam Some; mkdir -p src; echo new >src/new";

fn is_thorough() -> bool {
    std::env::var("ST_KILLS").is_ok_and(|it| it == "all")
}

/// It is printed, so that a failure says how to repeat it.
fn seed() -> u64 {
    let seed = std::env::var("ST_KILL_SEED").unwrap_or_else(|_| "9".to_owned());
    println!("ST_KILL_SEED={seed}");
    u32::from_str_radix(&seed, 16)
        .expect("ST_KILL_SEED is up to 8 hexadecimal digits")
        .into()
}

/// Printed if the test fails while it lives.
struct OnFailure(String);

impl Drop for OnFailure {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("{}", self.0);
        }
    }
}

struct Trace(PathBuf);

impl Trace {
    fn new(world: &World) -> Self {
        Self(world.write("trace", ""))
    }

    fn points(&self) -> u64 {
        self.0.metadata().unwrap().len() / LINE
    }
}

/// Runs `command` after `prepare` once for each fail point that it passes, with a kill there. Then the project
/// has to be consistent, and pass `check`.
fn kill_everywhere(prepare: impl Fn() -> World, command: &str, check: impl Fn(&World)) {
    let status = |world: &World| assert_eq!(world.st("status").ok().err, "");
    kill_everywhere_before(status, prepare, command, check);
}

/// As [`kill_everywhere`], with `next_command` as the one that finds what the kill left.
fn kill_everywhere_before(
    next_command: impl Fn(&World),
    prepare: impl Fn() -> World,
    command: &str,
    check: impl Fn(&World),
) {
    let run = |fatal: u64| {
        let world = prepare();
        world.until_no_process_runs();
        let trace = Trace::new(&world);
        let mut shell = world.command("sh");
        shell
            .args(["-c", command])
            .env("ST_FAIL_TRACE", &trace.0)
            .env("ST_FAIL_AT", fatal.to_string());
        let ran = world.ran(shell.output().unwrap());
        // The victim may be a supervisor that outlives the command.
        let is_dead = || (1..=trace.points()).contains(&fatal);
        wait_until("the kill", || is_dead() || world.processes().is_empty());
        let point = fs::read_to_string(&trace.0)
            .unwrap()
            .lines()
            .nth(fatal.saturating_sub(1) as usize)
            .map(|it| it.trim().to_owned());
        let _context = OnFailure(format!("the kill was at point {fatal}, {point:?}:\n{ran}"));
        // Until then the victim could still hold its locks. Its git commands and its agent may live on.
        wait_until("the supervisors' end", || {
            !world.processes().iter().any(|it| it.is_supervisor()) && !world.is_any_task_locked()
        });
        next_command(&world);
        world.until_no_process_runs();
        world.assert_consistent();
        check(&world);
        (fs::read_to_string(&trace.0).unwrap(), is_dead())
    };
    let trace = run(0).0;
    let names = Vec::from_iter(trace.lines().map(str::trim));
    let mut points = Vec::from_iter(1..=names.len() as u64);
    assert!(points.len() > FEW);
    let wanted = if is_thorough() { points.len() } else { FEW };
    fastrand::Rng::with_seed(seed()).shuffle(&mut points);
    // A `git merge` that is left without its reader is tried with every seed.
    points.sort_by_key(|&point| point < 2 || names[point as usize - 2] != "merge");
    // How many points a run passes depends on timing, so one of the last may not be reached.
    let killed = points.into_iter().filter(|&point| run(point).1);
    let kills = killed.take(wanted).count();
    assert!(kills > 0);
    println!("{kills} kills");
}

/// With a file to delete, and one that the user has not committed.
fn project(make: fn() -> World) -> World {
    let world = make();
    world.put("old", "old\n");
    if world.has(".git") {
        world.commit("old", "old\n");
    }
    world.put("mine", "mine\n");
    world.text("change", &format!("{}; {CHANGE}", world.record_start()));
    world
}

/// The worker `w` has passed, and the project has moved on, so a merge has gates to run.
fn passed(make: fn() -> World) -> World {
    let world = project(make);
    world
        .st("worker start --name w --task ../texts/change --worktree --gate 'test -f src/new'")
        .ok();
    world.st("worker wait w").ok();
    move_on(&world);
    world
}

fn move_on(world: &World) {
    world.put("later", "");
    if world.has(".git") {
        world.commit("later", "");
    }
}

/// Whether the project has the change. It has all of it or none, and the user's own file.
#[track_caller]
fn has_change(world: &World) -> bool {
    let parts = [
        !world.has("old"),
        world.has("src/new"),
        world.read("README.md") == "more\n",
    ];
    assert!(parts == [true; 3] || parts == [false; 3], "{parts:?}");
    assert_eq!(world.read("mine"), "mine\n");
    if world.has(".git") {
        assert_eq!(world.git(&["status", "--porcelain"]), "?? mine");
    }
    parts[0]
}

#[track_caller]
fn merges_and_cleans(world: &World) {
    if !has_change(world) {
        world.st("worker merge w --commit").ok();
    }
    assert!(has_change(world));
    world.st("worker clean w").ok();
    world.assert_consistent();
}

fn start(make: fn() -> World) {
    const START: &str = "worker start --name w --task ../texts/change --worktree --attempts 2 --gate 'test -f src/new'";
    kill_everywhere(
        || project(make),
        &format!("st {START}"),
        |world| {
            // It has gone ahead, or has left its name free.
            if world.trees().is_empty() {
                world.st(START).ok();
            }
            world.st("worker wait w").ok();
            merges_and_cleans(world);
        },
    );
}

#[test]
fn in_a_start_and_its_verification() {
    start(World::new);
}

#[test]
fn in_a_snapshot() {
    start(World::plain);
}

#[test]
fn in_a_report_and_under_a_gate_that_fails() {
    let command = "echo 'st worker done --summary Said.' >../say; st worker start --name w --task ../say --gate false; st worker wait w";
    kill_everywhere(World::new, command, |world| {
        assert!(!world.st("worker list").ok().out.contains("passed"));
    });
}

#[test]
fn in_a_merge() {
    kill_everywhere(
        || passed(World::new),
        "st worker merge w --commit",
        merges_and_cleans,
    );
}

#[test]
fn in_a_merge_with_mcp_as_the_next_command() {
    kill_everywhere_before(
        |world| drop(McpClient::start(world).call("status", json!({}))),
        || passed(World::new),
        "st worker merge w --commit",
        merges_and_cleans,
    );
}

#[test]
fn in_a_merge_into_a_folder() {
    kill_everywhere(
        || passed(World::plain),
        "st worker merge w --commit",
        merges_and_cleans,
    );
}

#[test]
fn in_a_plan_that_merges() {
    let prepare = || {
        let world = project(World::new);
        world.st("task create w --task ../texts/change --worktree --attempts 2 --gate 'test -f src/new'").ok();
        world.task(
            "after",
            &format!("{}; cp src/new copy", world.record_start()),
            "--worktree --attempts 2 --deps w",
        );
        world
    };
    kill_everywhere(prepare, "st task run --merge", |world| {
        has_change(world);
        world.st("task run --merge").ok();
        assert!(has_change(world) && world.has("copy"));
    });
}

#[test]
fn in_a_batch_with_a_culprit() {
    let prepare = || {
        let world = project(World::new);
        world.config("[merge]\nstyle = 'squash'\nclean = true");
        world
            .st("task create w --task ../texts/change --worktree --gate 'test ! -e bad'")
            .ok();
        world.task("bad", "touch bad", "--worktree --gate 'test ! -e src/new'");
        world.task("other", "touch other", "--worktree");
        world.st("task run").ok();
        world
    };
    kill_everywhere(prepare, "st task run --merge", |world| {
        has_change(world);
        world.st("task run --merge").exits(1);
        assert!(world.has("other") && has_change(world) != world.has("bad"));
        assert_eq!(world.git(&["rev-list", "--count", "HEAD"]), "4");
    });
}

#[test]
fn in_a_free_turn() {
    let prepare = || {
        let world = project(World::new);
        world.agent("a", &format!("if git rev-parse -q --verify MERGE_HEAD; then echo more >README.md; elif [ -e old ]; then {CHANGE}; fi"));
        world.task("w", "Change it.", "--worktree --agent a --attempts 3");
        world.st("task run").ok();
        world.commit("README.md", "mine\n");
        world
    };
    kill_everywhere(prepare, "st task run --merge", |world| {
        has_change(world);
        world.st("task run --merge").ok();
        assert!(has_change(world));
    });
}

#[test]
fn in_a_revert() {
    let prepare = || {
        let world = passed(World::new);
        world.st("worker merge w --commit").ok();
        world
    };
    kill_everywhere(prepare, "st task revert w", |world| {
        assert_eq!(world.show("w")["state"] == "done", has_change(world));
        if has_change(world) {
            world.st("task revert w").ok();
        }
        assert!(!has_change(world));
        world.st("task retry w").ok();
        world.st("task start w").ok();
        world.st("worker wait w").ok();
        merges_and_cleans(world);
    });
}

#[test]
fn in_the_merge_of_a_mission() {
    let prepare = || {
        let world = project(World::new);
        let steps = r#"step "a" { worktree; goal "rm old; echo more >README.md" }
            step "b" { worktree; goal "mkdir src; echo new >src/new" }
            gate g { exec "test -f src/new" }"#;
        world.st(&world.mission(steps, "")).ok();
        move_on(&world);
        world
    };
    kill_everywhere(prepare, "st run merge", |world| {
        has_change(world);
        world.st("run merge").ok();
        assert!(has_change(world));
        world.st("run rm m").ok();
        world.assert_consistent();
    });
}

#[test]
fn in_a_pick() {
    let prepare = || {
        let world = project(World::new);
        world.passed(
            "f",
            &in_turn(&["sh ../../../../texts/change", "echo other >other"]),
            "--fan 2",
        );
        world
    };
    kill_everywhere(prepare, "st worker pick f-1 --commit", |world| {
        assert_eq!(world.show("f")["state"] == "done", has_change(world));
        if !has_change(world) {
            assert_eq!(world.trees(), "f-1 f-2");
            world.st("worker pick f-1 --commit").ok();
        }
        assert_eq!(world.trees(), "f-1");
        world.st("worker restore f-2").ok();
        world.st("worker diff f-2").ok().says("+other");
    });
}

fn clean_and_restore(make: fn() -> World) {
    kill_everywhere(
        || passed(make),
        "st worker clean w --force && st worker restore w",
        |world| {
            if world.trees().is_empty() {
                world.st("worker restore w").ok();
            }
            merges_and_cleans(world);
        },
    );
}

#[test]
fn in_a_clean_and_a_restore() {
    clean_and_restore(World::new);
}

#[test]
fn in_a_clean_and_a_restore_without_git() {
    clean_and_restore(World::plain);
}

#[test]
fn in_a_warm_start_that_is_called_off() {
    let prepare = || {
        let world = passed(World::new);
        world.st("worker clean w --force").ok();
        world.task("t", &world.record_start(), "--worktree --attempts 2");
        world
    };
    kill_everywhere(
        prepare,
        "st task start t & until [ -e $ST_HOME/logs/project/t ] || ! kill -0 $!; do sleep 0.001; done; st task cancel t; wait",
        |world| {
            assert!(!has_change(world));
        },
    );
}

#[test]
fn git_itself_is_killed_halfway_through_the_files() {
    let world = project(World::new);
    world.commit(".gitattributes", "* filter=fatal\n");
    world.passed(
        "w",
        "sh ../../../../texts/change; echo last >zzz; git add .; git commit -qm All",
        "--worktree",
    );
    // The filter's parent is git, and that one's is the merge.
    let fatal = "test %f != \"$FATAL\" || kill -9 $(cut -d' ' -f4 /proc/$PPID/stat) $PPID; cat";
    world.git(&["config", "filter.fatal.smudge", fatal]);
    world.sh("FATAL=zzz st worker merge w");
    assert!(world.has("src/new") && !world.has("zzz"));

    world.st("status").ok();
    assert!(!has_change(&world));
    // Nothing proves whose it is.
    fs::remove_file(world.project().join(".git/index.lock")).unwrap();
    world.st("worker merge w").ok();
    assert!(has_change(&world) && world.has("zzz"));
}

/// Any process of `st` may be the victim: the scheduler, a supervisor, a guard, or a worker's own command.
#[test]
fn at_random_under_load() {
    const TASKS: usize = 12;
    let (wanted, mut kills) = (if is_thorough() { 150 } else { 5 }, 0);
    for seed in seed().. {
        let (world, mut random) = (World::new(), fastrand::Rng::with_seed(seed));
        for n in 0..TASKS {
            let needs = (n > 3).then(|| format!("t{}", random.usize(..n)));
            let (deps, look) = needs.map_or_else(Default::default, |it| {
                (format!("--deps {it}"), format!("test -f {it} &&"))
            });
            let script = format!(
                "{}; {look} echo $ST_STEP >$ST_STEP && st worker done",
                world.record_start()
            );
            world.task(
                &format!("t{n}"),
                &script,
                &format!("--worktree --attempts 99 --gate 'test -s t{n}' {deps}"),
            );
        }
        let trace = Trace::new(&world);
        loop {
            let mut run = world.st_command("task run --merge");
            let log = fs::File::create(world.path().join("log")).unwrap();
            let mut run = run
                .env("ST_FAIL_TRACE", &trace.0)
                .stderr(log)
                .spawn()
                .unwrap();
            while run.try_wait().unwrap().is_none() {
                let due = trace.points() + random.u64(1..60);
                wait_until("the plan to move on", || {
                    trace.points() >= due || run.try_wait().unwrap().is_some()
                });
                kills += usize::from(world.kill_any(&mut random));
            }
            match run.wait().unwrap().code() {
                None => {}
                Some(0) => break,
                Some(_) => panic!(
                    "seed {seed:x}: {}",
                    fs::read_to_string(world.path().join("log")).unwrap()
                ),
            }
        }
        world.until_no_process_runs();
        world.st("status").ok();
        world.assert_consistent();
        assert_eq!(world.git(&["status", "--porcelain"]), "");
        assert_eq!(world.git(&["ls-files", "t*"]).lines().count(), TASKS);
        world.st("worker clean --merged").ok();
        world.assert_no_worktrees();
        if kills >= wanted {
            return println!("{kills} kills");
        }
    }
}

#[test]
fn a_killed_git_is_not_taken_for_a_missing_identity() {
    let world = World::new();
    world.task("w", "echo w >w && st worker done", "--worktree");
    let shim = world.path().join("git");
    let script = "#!/bin/sh\ncase \"$*\" in *' GIT_AUTHOR_IDENT') : >\"$0.killed\"; kill -9 $$;; esac\nPATH=$REAL_PATH exec git \"$@\"\n";
    fs::write(&shim, script).unwrap();
    let dir = world.path().display();
    world
        .sh(&format!(
            "chmod +x '{dir}/git'; REAL_PATH=$PATH PATH='{dir}':$PATH st task run --merge"
        ))
        .ok();
    assert!(world.path().join("git.killed").exists() && world.has("w"));
}

#[test]
fn a_retry_that_catches_up_loses_nothing() {
    let prepare = || {
        let world = project(World::new);
        world.task(
            "w",
            &format!("[ $ST_ATTEMPT != 1 ] || {{ {CHANGE}; }}"),
            "--worktree --gate 'test -f fix'",
        );
        world.st("task run").exits(1);
        world.commit("fix", "");
        world
    };
    kill_everywhere(prepare, "st task retry w; st task run", |world| {
        // The kill may have come before the retry, or have cost the attempt.
        world.st("task retry --failed").ok();
        world.st("task run --merge").ok();
        assert_eq!(
            world.read("src/new") + &world.read("README.md"),
            "new\nmore\n"
        );
    });
}
