//! Usage limits, outages and logins, as an agent of the user's own reports them.

use serde_json::json;

use crate::world::{World, assert_holds, with_machine};

/// An agent that says `message` and exits 75 until the file `mended` is there, and else runs its prompt's `DO` line.
fn limited_agent(world: &World, message: &str, settings: &str) {
    let (launches, mended) = (world.outside("launches"), world.outside("mended"));
    let script = format!(
        "echo $ST_WORKER >>{launches}; cp $1 {}\n[ -e {mended} ] || {{ echo half >>half; echo '{message}'; exit 75; }}\ntouch ${{ST_WORKER#*/}}",
        world.outside("prompt")
    );
    let command = json!(["sh", world.write("agents/own", script), "{task_file}"]);
    let other = json!(["sh", "-c", "cat >prompt-of-other"]);
    world.config(&format!(
        "[agents.other]\ncommand = {other}\n[agents.own]\ncommand = {command}\n{settings}"
    ));
}

#[test]
fn a_limit_costs_no_attempt_and_keeps_other_workers_of_the_agent_from_starting() {
    let world = World::new();
    limited_agent(&world, "Limit reached, try again in 2 hours", "");
    for name in ["a", "b"] {
        world.task(name, "Work.", "--agent own --worktree --attempts 3");
    }
    world.task("free", "touch free", "--worktree");
    let run = world.spawn("task run -j 1");

    let worker = world.until_paused("a", "usage-limit");
    world.until_state("free", "done");
    assert_eq!(world.states(), "a=running b=ready free=done");
    world.st("status").ok().says("until 20");
    assert_holds(
        &worker,
        json!({"attempt": 1, "needs": null, "tokens_complete": false}),
    );
    assert!(worker["until"].is_string());
    assert_eq!(world.json("attention ls"), json!([]));
    world.worker("by-hand", "Work.", "--agent own --worktree");
    world.until_paused("by-hand", "usage-limit");
    assert_eq!(world.lines("launches"), ["project/a"]);

    world.write("mended", "");
    world.st("task retry a").ok();
    world.finish(run).ok();
    world.st("worker wait by-hand").ok();
    assert_eq!(world.show("a")["attempt"], 1);
    world.st("worker diff a").ok().says("+half");
}

#[test]
fn work_goes_on_by_itself_at_the_reset_also_on_another_machine_and_in_a_fan() {
    let (world, _machine) = with_machine();
    let script = format!(
        "mkdir {} && {{ echo 'try again in 2s'; exit 75; }}; touch done",
        world.outside("limited")
    );
    world.agent("own", &script);
    world.task("far", "Work.", "--agent own --machine box --fan 2");
    world.st("task run --merge").ok();
    assert!(world.has("done"));
    let histories = world.history("far-1") + &world.history("far-2");
    assert!(
        histories.contains("usage limit of own on box") && !histories.contains("attempt 2"),
        "{histories}"
    );
}

#[test]
fn with_no_time_given_it_waits_half_a_minute_and_a_killed_supervisor_keeps_the_wait() {
    let world = World::new();
    limited_agent(&world, "503 Overloaded", "");
    world.worker("w", "Work.", "--agent own");
    let until = world.until_paused("w", "outage")["until"].clone();
    let end = humantime::parse_rfc3339(until.as_str().unwrap()).unwrap();
    let began =
        humantime::parse_rfc3339(world.show("w")["attempts"][0]["started"].as_str().unwrap())
            .unwrap();
    assert!((30..90).contains(&end.duration_since(began).unwrap().as_secs()));

    world
        .processes()
        .iter()
        .for_each(|it| it.signal(nix::sys::signal::Signal::SIGKILL));
    world.until_no_process_runs();
    world.st("worker send w 'Use the blue one.'").ok();
    assert_eq!(world.until_paused("w", "outage")["until"], until);
    world.write("mended", "");
    world.st("task retry w").ok();
    world.st("worker wait w").ok();
    assert!(
        world
            .lines("prompt")
            .contains(&"Use the blue one.".to_owned())
    );
    assert_eq!(world.show("w")["attempt"], 1);
}

#[test]
fn a_login_goes_to_the_inbox_and_the_next_run_tries_again() {
    let world = World::new();
    limited_agent(&world, "401 Your token has expired", "");
    for name in ["a", "b"] {
        world.task(name, "Work.", "--agent own --worktree");
    }
    assert_eq!(
        world.st("--json task run -j 1").exits(1).json()["paused"],
        json!(["project/a"])
    );
    assert!(
        world.item("worker")["question"]
            .as_str()
            .unwrap()
            .contains("token has expired")
    );
    world.st("worker wait a").exits(1);
    world.write("mended", "");
    world.st("task run -j 1").ok();
    assert_eq!(world.lines("launches").len(), 3);
    assert_eq!(world.json("attention ls"), json!([]));
}

#[test]
fn a_fallback_takes_over_with_the_whole_task_and_the_files() {
    let world = World::new();
    limited_agent(&world, "401 Log in again", "fallback = 'other'");
    for name in ["a", "b"] {
        world.task(name, "Paint the shed.", "--agent own --worktree");
    }
    world
        .st("task run -j 1")
        .ok()
        .says("handed on from own to other");
    assert_eq!(world.lines("launches"), ["project/a"]);
    assert_holds(&world.listed("a"), json!({"agent": "other", "attempt": 1}));
    world
        .st("worker diff a")
        .ok()
        .says("+half")
        .says("+Paint the shed.");
    assert!(
        world.item("run")["question"]
            .as_str()
            .unwrap()
            .contains("own needs you to log in")
    );
}

#[test]
fn a_fallback_that_cannot_work_is_refused_at_once() {
    for (fallback, why) in [
        ("nobody", "no agent named nobody"),
        ("sh", "a script is no task"),
    ] {
        let world = World::new();
        limited_agent(&world, "", &format!("fallback = '{fallback}'"));
        let text = world.text("a", "Work.");
        world
            .st(&format!("task create a --task {text} --agent own"))
            .exits(2)
            .says(why);
    }
}

#[test]
fn a_script_that_exits_75_has_failed() {
    let world = World::new();
    world.task("a", "exit 75", "");
    world.st("task run").exits(1).says("exit status 75");
}

#[test]
fn a_step_that_waits_gives_up_its_seat() {
    let world = World::new();
    world.agent("own", "case $ST_WORKER in */one) [ -n \"$ST_ANSWER\" ] || exec st worker block --question Which; esac; touch ${ST_WORKER#*/}");
    let kdl = r#"mission "m" { agent "dev" { harness "own" }; step "one" { assigned-to "agent/dev"; goal "A."; }; step "two" { assigned-to "agent/dev"; goal "B."; } }"#;
    world
        .sh(&format!(
            "st mission run {}",
            world.write("m.kdl", format!("version 2\n{kdl}")).display()
        ))
        .exits(1);
    assert_eq!(world.states(), "one=running two=done");
    world.st("attention answer one This").ok();
    world.st("task run").ok();
}
