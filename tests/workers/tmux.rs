//! Workers in the windows and panes of a private tmux server.

use std::fs;

use insta::assert_snapshot;
use serde_json::json;
use st_test_support::{Agents, Model, Tmux, Turn, isolated, wait_until};

use crate::world::{World, states_in};

fn in_tmux() -> (World, Tmux) {
    let mut world = World::new();
    let tmux = world.enter_tmux();
    (world, tmux)
}

fn pane(world: &World, worker: &str) -> String {
    world.listed(worker)["pane"].as_str().unwrap().to_owned()
}

fn windows(tmux: &Tmux) -> String {
    tmux.run(&[
        "list-windows",
        "-a",
        "-F",
        "#{window_index}:#{window_panes}",
    ])
    .replace('\n', " ")
}

/// Defines the agent `listener`, which saves its prompt and all that is typed to it.
fn listener(world: &World) {
    world.agent(
        "listener",
        r#"me=${ST_WORKER#*/}; cp "$1" $me.prompt; echo I am $me; cat > $me.heard"#,
    );
}

#[track_caller]
fn until_heard(world: &World, worker: &str, text: &str) {
    let file = world.project().join(format!("{worker}.heard"));
    wait_until("the message", || {
        fs::read_to_string(&file).is_ok_and(|it| it == format!("{text}\n"))
    });
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn a_worker_gets_a_window_a_pane_or_neither_and_its_pane_names_it() {
    let (world, tmux) = in_tmux();
    let latch = world.latch("work");
    let text = format!("echo at work; {}; echo Finished.", latch.hold());
    world.worker("window", &text, "");
    world.task("split", &text, "");
    world.st("task start split --split").ok();
    world.worker("headless", &text, "--headless");
    assert_eq!(windows(&tmux), "0:2 1:1");
    assert_eq!(world.listed("headless")["pane"], json!(null));

    let pane = pane(&world, "split");
    wait_until("its screen", || {
        world
            .st(&format!("worker read {pane}"))
            .out
            .contains("at work")
    });
    latch.open();
    let ended = world.json("worker wait window split headless");
    assert_eq!(
        states_in(&ended),
        "window=passed split=passed headless=passed"
    );
    assert_eq!(ended[0]["summary"], "Finished.");
    world
        .st("worker read window")
        .ok()
        .says("at work\nFinished.");
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn every_byte_of_a_prompt_and_a_message_arrives_and_no_shell_sees_it() {
    let (world, tmux) = in_tmux();
    let shell = world.program("slow-shell", "#!/bin/sh\nsleep 600\n");
    tmux.run(&["set-option", "-g", "default-shell", shell.to_str().unwrap()]);
    listener(&world);
    let text = vec!["it's \"so\" $HOME `touch ran` #{pane_id} 日本語;"; 900].join("\n");
    world.worker("a", &text, "--agent listener");
    world
        .ran(
            world
                .st_command("worker send a")
                .arg(&text)
                .output()
                .unwrap(),
        )
        .ok();
    until_heard(&world, "a", &text);
    assert!(world.read("a.prompt").contains(&text) && !world.has("ran"));
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn the_third_worker_is_reached_after_windows_are_renumbered() {
    let (world, tmux) = in_tmux();
    tmux.run(&["set-option", "-g", "base-index", "1"]);
    tmux.run(&["set-option", "-g", "renumber-windows", "on"]);
    listener(&world);
    for name in ["a", "b", "c"] {
        world.worker(name, "Listen.", "--agent listener");
    }
    tmux.run(&["kill-window", "-t", &pane(&world, "a")]);
    world.st("worker wait a").exits(1);
    world.st("worker send c hello").ok();
    until_heard(&world, "c", "hello");
    world.st("worker read c").says("I am c");
    world.st("worker stop c").ok();
    assert_eq!(
        states_in(&world.json("worker list")),
        "a=gone b=running c=gone"
    );
    assert_eq!(
        (windows(&tmux).as_str(), world.read("b.heard").as_str()),
        ("1:1 2:1", "")
    );
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn a_stranger_with_the_old_pane_id_is_left_alone() {
    let (world, tmux) = in_tmux();
    world.worker("a", &world.latch("work").hold(), "");
    let pane = pane(&world, "a");
    tmux.restart();
    assert_eq!(
        tmux.run(&["new-window", "-P", "-F", "#{pane_id}", "echo stranger; cat"]),
        pane
    );
    assert_eq!(
        world.st("worker wait a --json").exits(1).json()[0]["state"],
        "gone"
    );
    assert!(!world.st("worker read a").ok().out.contains("stranger"));
    world.st("worker attach a").exits(1);
    world.st("worker stop a").ok();
    assert_eq!(windows(&tmux), "0:1 1:1");
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn attach_shows_the_window_in_a_terminal_outside_tmux() {
    let (world, tmux) = in_tmux();
    world.worker(
        "a",
        &format!("echo at work; {}", world.latch("work").hold()),
        "",
    );
    let terminal = Tmux::start(&world);
    let attach = "env -u TMUX -u TMUX_PANE st worker attach a; echo exit $?; read _";
    let screen = terminal.run(&["new-window", "-P", "-F", "#{pane_id}", attach]);
    wait_until("the worker's window", || {
        terminal.capture(&screen).contains("at work")
    });
    tmux.run(&["detach-client", "-s", "test"]);
    wait_until("attach to return", || {
        terminal.capture(&screen).contains("exit 0")
    });
    assert_eq!(world.listed("a")["state"], "running");
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn a_window_stays_after_its_report_until_it_is_merged() {
    let (world, tmux) = in_tmux();
    world.agent(
        "stays",
        "touch ${ST_WORKER#*/}; st worker done --summary Made.; cat",
    );
    world.passed("kept", "Make it.", "--agent stays --worktree");
    world.task("merged", "Make it.", "--agent stays --worktree");
    world.st("task run --merge").ok();
    assert!(world.has("merged"));
    wait_until("the merged worker's window to close", || {
        windows(&tmux) == "0:1 1:1"
    });
    world.st("worker clean kept --force").ok();
    assert_eq!(windows(&tmux), "0:1");
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn a_failed_start_leaves_no_window() {
    let (world, tmux) = in_tmux();
    world.broken_agent();
    world
        .st("worker start --task README.md --worktree --agent broken")
        .exits(1);
    assert_eq!(windows(&tmux), "0:1");
    tmux.run(&["kill-server"]);
    world
        .st("worker start --task README.md --worktree --split")
        .exits(2)
        .says("tmux");
    world.assert_no_worktrees();
    assert_eq!(world.json("worker list"), json!([]));
}

#[test]
#[ignore = "needs the agent CLIs and tmux; run cargo xtask test"]
fn a_trust_dialog_waits_for_a_person_and_gets_no_keys() {
    isolated(|| {
        let (model, (mut world, tmux)) = (Model::start(), in_tmux());
        Agents::install(&mut world, &model);
        world.worker(
            "a",
            &model.script("a", [Turn::say("Hello.")]),
            "--agent claude",
        );
        wait_until("the dialog", || world.listed("a")["state"] == "waiting");
        assert_snapshot!(world.st("status"), @r"
        run project: no tasks
        0 tokens (0 in, 0 cached, 0 out)

        WORKER  STATE    AGENT   ATTEMPT  TOKENS  NOTE
        a       waiting  claude  1        0       claude asks whether to trust this folder; st worker attach project/a

        Needs a person:
        project/a:input for person/user
          claude asks whether to trust this folder; st worker attach project/a
        [exit 0]
        ");
        let screen = tmux.capture(&pane(&world, "a"));
        world.st("worker send a 'Go on.'").ok();
        world.st("worker wait a --timeout 2s").exits(5);
        assert_eq!(tmux.capture(&pane(&world, "a")), screen);
        assert!(model.requests().is_empty());
    });
}

#[test]
#[ignore = "needs the agent CLIs and tmux; run cargo xtask test"]
fn a_turn_without_a_report_waits_for_a_message() {
    isolated(|| {
        let (model, (mut world, _tmux)) = (Model::start(), in_tmux());
        Agents::install(&mut world, &model);
        world.worker(
            "a",
            &model.script("ask", [Turn::say("Which one?")]),
            "--agent pi",
        );
        wait_until("its question", || world.listed("a")["state"] == "waiting");
        for (script, command, code) in [
            ("make", "touch made", 0),
            ("again", "st worker fail --reason No.", 1),
        ] {
            let turns = [
                Turn::shell(format!("{command}; st worker done")),
                Turn::say("Over."),
            ];
            let marker = model.script(script, turns);
            world
                .ran(
                    world
                        .st_command("worker send a")
                        .arg(marker)
                        .output()
                        .unwrap(),
                )
                .ok();
            world.st("worker wait a --timeout 2m").exits(code);
        }
        assert!(world.has("made"));
    });
}
