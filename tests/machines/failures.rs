//! Machines that are unknown, unfit or out of reach, and connections that drop.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::json;
use st_test_support::{wait_for, wait_until};

use crate::world::{Machine, Process, Ran, World, with_machine};

fn start(world: &World, options: &str) -> Ran {
    world.st(&format!(
        "worker start --task {} {options}",
        world.text("task", "true")
    ))
}

#[track_caller]
fn until_listed(world: &World, state: &str) {
    wait_until(state, || world.listed("w")["state"] == state);
}

#[track_caller]
fn assert_nothing_made(world: &World, machine: &Machine) {
    assert_eq!(world.json("worker list"), json!([]));
    world.assert_no_worktrees();
    machine.until_cleaned_up();
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn the_connection_is_cut_in_mid_task_and_the_work_arrives_once() {
    let (world, machine) = with_machine();
    let (work, gate, steps) = (
        world.latch("work"),
        world.latch("gate"),
        world.path().join("steps"),
    );
    let script = format!(
        "echo before; {}; echo after; echo work >>result; st message send person/user Hello; st fact get a/b; \
         st worker done --summary Finished; echo agent >>{steps:?}",
        work.hold()
    );
    let kdl = format!(
        r##"gate g {{ exec #"echo gate >>{steps:?}; {}; echo checked"# }}"##,
        gate.hold()
    );
    world.gated(&script, &kdl, "--machine box");
    wait_until("its output", || world.st("worker read w").out == "before\n");

    machine.cut();
    until_listed(&world, "unreachable");
    world.st("status").ok().says("unreachable");
    world.st("worker diff w").ok().says("box is out of reach");
    work.open();
    wait_until("the agent's end", || steps.exists());
    assert_eq!(world.json("message list"), json!([]));
    machine.mend();

    gate.until_reached();
    machine.cut();
    until_listed(&world, "unreachable");
    gate.open();
    machine.mend();
    assert_eq!(world.json("worker wait w")[0]["summary"], "Finished");
    let report = world.show("w");
    assert_eq!(
        (
            &report["attempt"],
            &report["gates"][0]["evidence"]["output"]
        ),
        (&json!(1), &json!("checked\n"))
    );
    assert_eq!(fs::read_to_string(steps).unwrap(), "agent\ngate\n");
    assert_eq!(world.json("message list").as_array().unwrap().len(), 1);
    let output = world.st("worker read w").says("only it has the graph").out;
    assert!(
        output.starts_with("before\nafter\n") && output.matches("after").count() == 1,
        "{output}"
    );

    // All of it is here, so the machine is no longer needed.
    machine.cut();
    world.st("worker merge w --commit").ok();
    assert_eq!(world.read("result"), "work\n");
    world.st("worker clean w").ok();
    machine.mend();
    machine.until_cleaned_up();
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn a_connection_that_falls_silent_and_a_killed_supervisor_cost_no_attempt() {
    let (world, machine) = with_machine();
    let latch = world.latch("work");
    world.worker(
        "w",
        &format!("{}; echo work >>result", latch.hold()),
        "--machine box",
    );
    machine.fall_silent();
    until_listed(&world, "unreachable");
    let supervisor = wait_for("its supervisor", || {
        world.processes().into_iter().find(Process::is_supervisor)
    });
    supervisor.signal(Signal::SIGKILL);
    latch.open();
    machine.mend();
    assert_eq!(world.json("worker wait w")[0]["attempt"], 1);
    world.st("worker merge w --commit").ok();
    assert_eq!(world.read("result"), "work\n");
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn a_stop_and_a_forced_clean_reach_it_at_the_next_contact_and_lose_nothing() {
    let (world, machine) = with_machine();
    let (latch, pid) = (world.latch("work"), world.project().join("pid"));
    let script = format!(
        "{}; echo late >work; echo $$ >{pid:?}; {}",
        latch.hold(),
        world.latch("never").hold()
    );
    let copy = world.worker("w", &script, "--machine box");
    machine.cut();
    latch.open();
    let agent = world.process("pid");
    world
        .st("worker stop w")
        .ok()
        .says("ended at the next contact");
    world.st("worker clean w").exits(1).says("cannot reach box");
    world.st("worker clean w --force").ok();
    world
        .st("doctor --machine box")
        .exits(1)
        .says("a worktree is to be removed");
    assert!(agent.is_running());

    machine.mend();
    machine.until_cleaned_up();
    assert!(!agent.is_running());
    world.st("worker restore w").ok();
    assert_eq!(fs::read_to_string(copy.join("work")).unwrap(), "late\n");
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn an_agent_that_dies_there_or_loses_its_worktree_never_passes() {
    let (world, _machine) = with_machine();
    world.worker("w", "rm -rf \"$PWD\"", "--machine box");
    world
        .st("worker wait w")
        .exits(1)
        .says("deleted before its work was collected");

    // The agent's parent is its guard, and the guard's parent is the process that watches it there.
    let pid = world.project().join("pid");
    let script = format!(
        "cut -d' ' -f4 /proc/$PPID/stat >{pid:?}; {}",
        world.latch("never").hold()
    );
    world.worker("v", &script, "--machine box");
    let keeper = world.process("pid");
    assert!(keeper.command_line().contains("\0keep\0"));
    keeper.signal(Signal::SIGKILL);
    assert_eq!(
        world.st("--json worker wait v").exits(1).json()[0]["state"],
        "gone"
    );
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn a_name_that_is_unknown_or_an_option_is_refused_before_any_connection() {
    let (world, machine) = with_machine();
    world.config("[machines.large]\nssh = 'box'");
    start(&world, "--machine larg")
        .exits(2)
        .says("did you mean large?");
    start(&world, "--machine nowhere")
        .exits(2)
        .says("`Host nowhere`");
    start(&world, "--machine any")
        .exits(2)
        .says("no machine has slots");
    for name in ["-V", "box,-V", "a b", "box,", "any,box"] {
        start(&world, &format!("'--machine={name}'"))
            .exits(2)
            .says("cannot use the machine");
    }
    world
        .st("doctor --machine=-V")
        .exits(2)
        .says("option of ssh");
    world
        .gate_check(r#"gate g { exec "true"; host "nowhere" }"#)
        .exits(2)
        .says("no machine named");
    for (table, why) in [
        ("ssh = '-V'", "ssh-args"),
        ("slots = 0", "nonzero"),
        ("slot = 1", "did you mean `slots`"),
    ] {
        world.config(&format!("[machines.box]\n{table}"));
        start(&world, "--machine box").exits(2).says(why);
    }
    world.config("");
    world.put("st.toml", "[machines.box]\nssh = 'elsewhere'");
    start(&world, "--machine box")
        .exits(2)
        .says("a project cannot set it");
    assert_eq!(machine.logins(), 0);
    assert_eq!(world.json("run list"), json!([]));
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn a_machine_that_cannot_be_used_says_why_and_nothing_is_half_made() {
    let (world, machine) = with_machine();
    let refused = |code, why| {
        start(&world, "--machine box").exits(code).says(why);
        world.st("doctor --machine box").exits(1).says(why);
        assert_nothing_made(&world, &machine);
    };
    let with_st = |script: &str| {
        let program = world.program("it's st", &format!("#!/bin/sh\n{script}"));
        world.config(&format!("[machines.box]\nst = {program:?}"));
    };
    let other = |answer| format!("[ $1 = --version ] && exec echo st 9.0.0; {answer}; exit 78");
    with_st(&other(r#"echo '{"Protocol": "7"}'"#));
    refused(1, "its st speaks protocol 7");
    with_st(&other("true"));
    refused(1, "its st speaks another protocol");
    with_st("echo Welcome!; exec st \"$@\"");
    refused(1, "its shell prints that");
    world.config("[machines.box]\nst = '~/nowhere/st'");
    refused(1, "is not installed there");
    with_st(&format!("PATH=/nowhere exec {:?} \"$@\"", crate::world::ST));
    refused(1, "not installed");

    with_st("exec st \"$@\"");
    world.st("doctor --machine box").ok().says("git version");
    world.config("[agents.mine]\ncommand = ['no-such-program']");
    start(&world, "--machine box --agent mine")
        .exits(2)
        .says("the agent mine on box");
    world.broken_agent();
    start(&world, "--machine box --agent broken")
        .exits(1)
        .says("could not start");
    world.put(
        "st.toml",
        "worktree.setup = 'echo No such package on $WHERE; false'",
    );
    start(&world, "--machine box --fan 2")
        .exits(1)
        .says("No such package on box");
    assert_nothing_made(&world, &machine);

    machine.cut();
    refused(1, "Connection");
    machine.fall_silent();
    start(&world, "--machine box").exits(1).says("timed out");
    machine.change_host_key(&machine.scratch);
    refused(1, "Host key verification failed");
}
