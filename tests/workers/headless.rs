//! Headless workers: what they get, how they report, and how they are steered.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use insta::assert_snapshot;
use serde_json::json;
use st_test_support::{Agents, Model, Turn, isolated, wait_for};

use crate::world::{ST, World, assert_holds, states_in, steady_snapshots};

#[test]
fn workers_are_started_listed_awaited_and_read() {
    let world = World::new();
    let started = world
        .sh("echo 'echo one; echo Fine.' | st worker start --task - --json")
        .ok()
        .json();
    let first = json!({"id": "project/w1", "name": "w1", "dir": world.project(), "branch": null});
    assert_holds(&started[0], first);
    assert_snapshot!(world.sh("echo 'echo Broken. >&2; exit 7' | st worker start --task -"), @r"
    project/w2
    started w2 with sh in $SCRATCH/project
    [exit 0]
    ");
    world.st("worker wait project/w1").ok();
    assert_snapshot!(world.st("worker wait w1 w2"), @r"
    WORKER  STATE   AGENT  ATTEMPT  TOKENS  NOTE
    w1      passed  sh     1        0       Fine.
    w2      failed  sh     1        0       the agent failed with exit status 7: Broken.
    [exit 1]
    ");
    assert_snapshot!(world.st("worker list"), @r"
    WORKER  STATE   AGENT  ATTEMPT  TOKENS  NOTE
    w1      passed  sh     1        0       Fine.
    w2      failed  sh     1        0       the agent failed with exit status 7: Broken.
    [exit 0]
    ");
    assert_holds(
        &world.listed("w1"),
        json!({"state": "passed", "agent": "sh", "summary": "Fine."}),
    );
    assert_snapshot!(world.st("worker read w1"), @r"
    one
    Fine.
    [exit 0]
    ");
    assert_snapshot!(world.st("worker attach w1"), @r"
    error: w1 has no tmux window
    hint: st worker read project/w1 --follow
    [exit 1]
    ");
    assert_eq!(world.json("task list"), json!([]));
}

#[test]
fn follow_prints_as_it_comes_and_ends_with_the_worker() {
    let world = World::new();
    let latch = world.latch("work");
    world.worker("a", &format!("echo early; {}; echo late", latch.hold()), "");
    world.st("worker wait a --timeout 50ms").exits(5);
    let mut follow = world.spawn("worker read a --follow");
    let mut lines = BufReader::new(follow.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert!(lines.any(|line| line == "early"));
    latch.open();
    assert_eq!(Vec::from_iter(lines), ["late"]);
    world.finish(follow).ok();
}

#[test]
fn a_worker_and_its_gates_get_the_environment() {
    let mut world = World::new();
    world.put("sub dir/keep", "");
    world.set_env("PATH", "/usr/bin:/bin");
    world.set_env("MINE", "kept");
    let print = r#"echo "$ST_RUN $ST_WORKER $ST_ATTEMPT $MINE ${ST_FEEDBACK_FILE-none}"
        echo "$ST_WORKSPACE"; pwd; cmp "$ST_TASK_FILE" ../print && st --version | cut -c1-2"#;
    let text = format!("{{ {print}; }} > seen; echo $ST_PORT > port; cmp $(command -v st) '{ST}'");
    world.put("print", &text);
    let gate = world.text("gate", &format!("{{ {print}; }} | diff - seen"));
    world.passed("a", &text, &format!("--cwd 'sub dir' --gate \"sh {gate}\""));
    assert_snapshot!(world.sh("cat 'sub dir/seen'"), @r"
    project project/a 1 kept none
    $SCRATCH/project/sub dir
    $SCRATCH/project/sub dir
    st
    [exit 0]
    ");
    assert_eq!(
        world.read("sub dir/port").trim(),
        world.listed("a")["port"].to_string()
    );
}

#[test]
fn the_folder_is_where_the_task_was_made_unless_one_is_named() {
    let world = World::new();
    world.put("one/keep", "");
    world.put("two/keep", "");
    let text = world.text("text", "touch ${ST_WORKER#*/}");
    for name in ["a", "b"] {
        world
            .st_in("one", &format!("task create {name} --task {text}"))
            .ok();
    }
    world.st("task start b --cwd two").ok();
    world.st("task run").ok();
    assert!(world.has("one/a") && world.has("two/b"));
}

#[test]
fn each_worker_gets_ten_free_ports() {
    let world = World::new();
    let latch = world.latch("work");
    let port = |name| u16::try_from(world.listed(name)["port"].as_u64().unwrap()).unwrap();
    world.passed("a", "true", "");
    let before = port("a");
    let _server = wait_for("the port", || {
        TcpListener::bind(("127.0.0.1", before + 3)).ok()
    });
    world
        .st(&format!(
            "worker send a {}",
            shlex::try_quote(&latch.hold()).unwrap()
        ))
        .ok();
    world.worker("b", &latch.hold(), "");
    for (one, other) in [
        (port("a"), port("b")),
        (port("a"), before),
        (port("b"), before),
    ] {
        assert!(one.abs_diff(other) >= 10, "{one} and {other}");
    }
}

#[test]
fn a_report_is_a_claim_and_the_gates_decide() {
    let world = World::new();
    for (name, text, gate, state) in [
        (
            "honest",
            "st worker done --summary 'It works.'; echo bye",
            "true",
            "passed",
        ),
        (
            "boasts",
            "st worker done --summary 'It works.'",
            "false",
            "failed",
        ),
        ("crashes", "st worker done; exit 1", "true", "failed"),
        (
            "quits",
            "st worker fail --reason 'No key.'",
            "true",
            "failed",
        ),
        (
            "wavers",
            "st worker fail --reason 'No key.'; st worker done",
            "true",
            "failed",
        ),
    ] {
        world.worker(name, text, &format!("--gate {gate}"));
        let ran = world.st(&format!("worker wait {name} --json"));
        assert_eq!(
            ran.exits((state == "failed").into()).json()[0]["state"],
            state,
            "{name}"
        );
    }
    assert_eq!(world.listed("honest")["summary"], "It works.");
    world.st("task show quits").says("No key.");
    assert_snapshot!(world.st("worker done"), @r"
    error: only a worker can report, and ST_WORKER names none
    [exit 2]
    ");
}

#[test]
fn a_worker_may_only_read_and_report() {
    let world = World::new();
    world.passed("other", "touch file", "--worktree");
    world.task("ready", "true", "");
    let refused = "task edit me --gate true, task accept me --reason x, task verify other, \
        task retry other, task cancel ready, task start ready, task run, \
        task create x --task README.md, worker start --task README.md, worker send other x, \
        worker stop other, worker merge other --commit, worker clean other --force, \
        worker clean --merged, run new, run use project, run merge, run cancel, run rm project";
    let allowed = "status, task list, task show me, task graph, worker list, worker read other, \
        worker diff other, worker trees, run list";
    let script = |lines: &str, check: &str| -> String {
        let line = |line| format!("st {line} 2>&1 >/dev/null | {check} || echo {line} >> wrong\n");
        lines.split(", ").map(line).collect()
    };
    let text =
        script(refused, "grep -q 'only read and report'") + &script(allowed, "cmp - /dev/null");
    world.passed("me", &format!(": > wrong\n{text}"), "");
    assert_eq!(world.read("wrong"), "");
    assert_eq!(world.states(), "ready=ready");
}

#[test]
fn a_later_attempt_keeps_the_folder_and_is_told_why() {
    let (world, _steady) = (World::new(), steady_snapshots());
    let text = r#"echo "== $ST_ATTEMPT" >> told; cat "${ST_FEEDBACK_FILE:-/dev/null}" >> told; echo >> told
        [ $ST_ATTEMPT != 1 ] || { echo compiling; echo out of memory; exit 9; }"#;
    let dir = world.worker(
        "a",
        text,
        "--worktree --attempts 3 --gate '! echo $((6 * 7)) tests failed'",
    );
    world.st("worker wait a").exits(1);
    assert_snapshot!(fs::read_to_string(dir.join("told")).unwrap(), @r#"
    == 1

    == 2
    the agent failed with exit status 9: out of memory

    compiling
    out of memory

    == 3
    gate "! echo $((6 * 7)) tests failed" failed: exited with status 1

    command: ! echo $((6 * 7)) tests failed
    duration_ms: N
    exit_status: 1
    output: 42 tests failed
    "#);
}

#[test]
fn a_timeout_costs_one_attempt() {
    let world = World::new();
    let text = r#"[ $ST_ATTEMPT = 2 ] || sleep 600; cp "$ST_FEEDBACK_FILE" told"#;
    world.passed("a", text, "--timeout 2s --attempts 2 --gate 'sleep 2.1'");
    assert!(world.read("told").contains("timed out after 2s"));
}

#[test]
fn stop_ends_all_that_the_worker_started() {
    let world = World::new();
    world.worker(
        "a",
        "trap '' TERM; sleep 600 & echo $! > pid; wait",
        "--attempts 2",
    );
    let child = world.process("pid");
    assert_snapshot!(world.st("worker stop a"), @r"
    stopped a
    [exit 0]
    ");
    assert!(!child.is_running());
    assert_eq!(states_in(&world.json("worker list")), "a=gone");
    world.st("worker wait a").exits(1);
    world.st("worker stop a").ok();
}

#[test]
fn a_message_waits_for_the_turn_and_a_finished_worker_is_verified_again() {
    let world = World::new();
    let latch = world.latch("work");
    world.worker(
        "a",
        &format!("{}; echo 1 >> log", latch.hold()),
        "--gate 'grep 2 log'",
    );
    latch.until_reached();
    assert_snapshot!(world.st("worker send a 'echo 2 >> log'"), @r"
    sent to a
    [exit 0]
    ");
    latch.open();
    world.st("worker wait a").ok();
    assert_eq!(world.read("log"), "1\n2\n");

    world.sh("echo 'echo 3 > log' | st worker send a -").ok();
    world.st("worker wait a").exits(1);
    assert_eq!(world.read("log"), "3\n");
}

#[test]
fn the_agent_is_the_tasks_then_the_starts_then_the_configs() {
    let world = World::new();
    world.config(
        "[agents.one]\ncommand = ['echo', 'one', '{model}']\nargs = ['$HOME']\n\
         [agents.two]\ncommand = ['echo', 'two']\n",
    );
    world.task("a", "echo sh", "--agent one --model big");
    world.task("b", "echo sh", "");
    world.task("c", "echo sh", "");
    world.st("task start a --agent two").ok();
    world.st("task start b --agent two").ok();
    world.st("task run").ok();
    world.put("st.toml", "agent = 'two'");
    world.passed("d", "echo sh", "");
    let summaries = ["a", "b", "c", "d"].map(|name| world.listed(name)["summary"].clone());
    assert_eq!(summaries, ["one big $HOME", "two", "sh", "two"]);
}

#[test]
fn the_prompt_tells_the_task_what_it_owns_its_gates_and_how_to_report() {
    let (world, _steady) = (World::new(), steady_snapshots());
    world.agent("mine", r#"cp "$1" prompt-$ST_ATTEMPT"#);
    world.task("schema", "echo Added the users table.", "--worktree");
    let options = "--agent mine --deps schema --worktree --attempts 2 --gate 'test -f prompt-2'";
    world.task("api", "Serve the users.", options);
    world.st("task run --merge").ok();
    assert_snapshot!(world.sh("cat prompt-2"), @r#"
    You are the worker project/api, one of several on this project.

    # Your task

    Serve the users.

    # What went wrong before

    This is attempt 2. The files are as the last attempt left them.

    gate "test -f prompt-2" failed: exited with status 1

    command: test -f prompt-2
    duration_ms: N
    exit_status: 1

    # What you own

    Every file in your git worktree $SCRATCH/st-home/worktrees/project/api, on the branch st/project/api. Stay on that branch, and commit when you are done. Do not change $SCRATCH/project or any other checkout, and do not push unless the task says so.

    # What your dependencies reported

    Their work is in your folder.

    - schema: Added the users table.

    # When it counts as done

    After you report, each of these is checked, the commands in your folder. Your word does not decide it. Run the commands yourself first, and never weaken what they check.

    - `test -f prompt-2` exits 0

    # What does not count

    - The commands also run with the original tests, fixtures, scripts and runner settings. Deleting, skipping or rewriting a test that fails now does not pass, and neither does changing how the tests are run. You may add tests, and update passing ones to follow your change; removing one that you broke needs a person's approval. If a test is wrong, say so and fail.
    - Your commit is judged, not your folder: a fresh clone has to pass. Do not rely on ignored files or empty folders, and commit what a formatter or a generator writes.
    - Leave no conflict markers.
    - Changing nothing fails, unless you run `st worker done --no-change "why"`.

    # How to report

    When you are done, end with a short summary of what you changed. Tasks that depend on yours will read the summary. If you cannot do the task, run `st worker fail --reason "why"`. If you need a decision that only a person can make, run `st worker block --question "what you need to know"` and end your turn; you go on with the answer. If your shell does not find st, it is $SCRATCH/st-home/logs/project/api/bin/st.
    If you start a server, use the ports from PORT to PORT.
    [exit 0]
    "#);
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn a_headless_agent_resumes_its_conversation_and_its_tokens_add_up() {
    isolated(|| {
        let (model, mut world) = (Model::start(), World::new());
        Agents::install(&mut world, &model);
        world.write("home/.config/st/config.toml", "");
        world.passed("a", &model.script("first", [Turn::say("Chose blue.")]), "");
        let tokens = || world.json("status")["tokens"]["input"].as_u64().unwrap();
        let before = tokens();

        let marker = model.script("second", [Turn::say("Made it red.")]);
        world
            .sh(&format!(
                "st worker send a - <{}",
                world.text("message", &marker)
            ))
            .ok();
        let worker = &world.json("worker wait a --timeout 2m")[0];
        assert_holds(
            worker,
            json!({"agent": "claude", "summary": "Made it red."}),
        );
        assert!(
            model.requests_for("second")[0]
                .user_text()
                .contains("# Your task")
        );
        assert!(
            before > 0 && tokens() == 2 * before,
            "{before}, then {}",
            tokens()
        );
    });
}
