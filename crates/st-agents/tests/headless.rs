//! The headless host, with `sh` and custom agents.

mod common;

use std::fs;

use common::{AWKWARD, Run, is_running, launch, pid_in, script};
use st_agents::{Agent, Error, Event, Exit, Host, Launch, MAX_PROMPT_BYTES, end_launch};
use st_test_support::Scratch;

fn run(launch: Launch) -> Run {
    Run::start(launch, &Host::Headless)
}

fn custom(words: &[&str]) -> Agent {
    Agent::custom("mine", words.iter().map(|word| word.to_string()).collect()).unwrap()
}

fn refusal(launch: Launch) -> Error {
    launch.start(&Host::Headless, "", drop).unwrap_err()
}

#[test]
fn a_script_saved_on_windows_runs_and_stays_intact() {
    let scratch = Scratch::new();
    let text = "\u{feff}if true; then\r\n  echo one > out\r\nfi\r\necho last\r\necho\r\necho noise >&2\r\n";
    let launch = script(&scratch, text);
    let file = launch.prompt_file.clone();
    let run = run(launch);
    run.exit();
    assert_eq!(
        run.events(),
        [
            Event::Working,
            Event::Said("last".into()),
            Event::Exited(Exit::Success)
        ]
    );
    assert_eq!(
        fs::read_to_string(scratch.project().join("out")).unwrap(),
        "one\n"
    );
    assert_eq!(fs::read_to_string(file).unwrap(), text);
    assert!(run.log().contains("noise"));
    assert!(matches!(
        run.running().send("hello"),
        Err(Error::CannotSend)
    ));
    assert!(Run::rejoin(&run.dir).running.is_none());
}

#[test]
fn a_failure_names_the_status_and_the_end_of_the_output() {
    let scratch = Scratch::new();
    let exit = run(script(&scratch, "echo no such table >&2; exit 3")).exit();
    assert_eq!(exit, Exit::Failed("exit status 3: no such table".into()));
    let exit = run(script(&scratch, "echo one; echo '  two'; echo; exit 1")).exit();
    assert_eq!(exit, Exit::Failed("exit status 1: two\none\n  two".into()));
    let exit = run(script(&scratch, "kill -KILL $$")).exit();
    assert_eq!(exit, Exit::Failed("ended by signal: 9 (SIGKILL)".into()));
}

#[test]
fn placeholders_are_filled_once_and_stay_text() {
    let scratch = Scratch::new();
    let prompt = format!("-x {{model}} {AWKWARD}");
    let agent = custom(&[
        "sh",
        "-c",
        r#"printf '%s|%s|' "$1" "$2"; cat "$3" -"#,
        "sh",
        "{prompt}",
        "--model={model}",
        "{task_file}",
    ]);
    let mut with_model = launch(&scratch, agent.clone(), &prompt);
    with_model.model = Some("big".into());
    let run = run(with_model);
    assert_eq!(run.exit(), Exit::Success);
    assert_eq!(run.log(), format!("{prompt}|--model=big|{prompt}"));
    assert!(
        refusal(launch(&scratch, agent, "hi"))
            .to_string()
            .contains("no model was given")
    );
}

#[test]
fn a_large_prompt_comes_on_stdin_or_as_a_pointer() {
    let scratch = Scratch::new();
    let prompt = format!("{AWKWARD}\r\n").repeat(50_000);
    let on_stdin = run(launch(&scratch, custom(&["cat"]), &prompt));
    assert_eq!(on_stdin.exit(), Exit::Success);
    assert!(on_stdin.log() == prompt);

    let as_argument = launch(&scratch, custom(&["echo", "{prompt}"]), &prompt);
    let file = as_argument.prompt_file.display().to_string();
    let as_argument = run(as_argument);
    assert_eq!(as_argument.exit(), Exit::Success);
    assert!(as_argument.said().contains(&file));
}

#[test]
fn bad_launches_name_their_cause() {
    let scratch = Scratch::new();
    assert!(
        Agent::custom("empty", vec![])
            .unwrap_err()
            .to_string()
            .contains("names no program")
    );

    let mut missing = launch(&scratch, Agent::builtin("codex").unwrap(), "hi");
    missing.env.push(("PATH".into(), scratch.project().into()));
    let advice = "codex is not installed; install it with `npm install -g @openai/codex`";
    assert_eq!(refusal(missing).to_string(), advice);

    let mut nowhere = script(&scratch, "true");
    nowhere.cwd.push("gone");
    assert!(refusal(nowhere).to_string().contains("project/gone"));

    let huge = script(&scratch, vec![b'#'; MAX_PROMPT_BYTES + 1]);
    assert!(refusal(huge).to_string().contains("limit of 8 MiB"));
}

#[test]
fn the_log_of_a_flood_keeps_its_head_and_tail() {
    let scratch = Scratch::new();
    let run = run(script(
        &scratch,
        "echo first; head -c 40000000 /dev/zero; echo; echo last",
    ));
    assert_eq!(run.exit(), Exit::Success);
    let log = run.log();
    assert!(log.starts_with("first\n") && log.ends_with("\nlast\n"));
    assert!(log.contains(" bytes left out]\n") && log.len() < 33 << 20);
    assert_eq!(run.events().len(), 3);
}

/// Starts three processes that are hard to find or to end.
const STRAYS: &str = r#"
setsid sh -c 'trap "" TERM; echo $$ > stubborn; exec sleep 600' &
(env -i sh -c 'echo $$ > bare; exec sleep 600' &)
(setsid sh -c 'echo $$ > daemon; exec sleep 600' &)
until [ -s stubborn ] && [ -s bare ] && [ -s daemon ]; do sleep 0.01; done
"#;

fn strays(scratch: &Scratch) -> [u32; 3] {
    ["stubborn", "bare", "daemon"].map(|file| pid_in(scratch, file))
}

#[test]
#[cfg(target_os = "linux")]
fn what_an_agent_leaves_running_ends_before_its_exit_is_reported() {
    let scratch = Scratch::new();
    assert_eq!(run(script(&scratch, STRAYS)).exit(), Exit::Success);
    assert_eq!(strays(&scratch).map(is_running), [false; 3]);
}

#[test]
#[cfg(target_os = "linux")]
fn stopping_ends_the_whole_tree_and_no_neighbour() {
    let scratch = Scratch::new();
    let neighbour = run(script(&scratch, "echo $$ > neighbour; sleep 600"));
    let mut stopped = run(script(&scratch, format!("{STRAYS}sleep 600; touch ran-on")));
    let strays = strays(&scratch);
    stopped.stop();
    assert!(matches!(
        stopped.events().last(),
        Some(Event::Exited(Exit::Failed(_)))
    ));
    assert_eq!(strays.map(is_running), [false; 3]);
    assert!(!scratch.project().join("ran-on").exists());

    let pid = pid_in(&scratch, "neighbour");
    end_launch(&stopped.dir).unwrap();
    end_launch(&scratch.path().join("never-launched")).unwrap();
    assert!(is_running(pid));
    end_launch(&neighbour.dir).unwrap();
    assert!(!is_running(pid));
}

#[test]
#[cfg(target_os = "linux")]
fn a_process_that_drops_the_mark_is_spared_and_its_pipe_hangs_nobody() {
    let scratch = Scratch::new();
    let text = format!(
        "env -u {} setsid sh -c 'echo $$ > free; while [ -e free ]; do sleep 0.1; done' &
        until [ -s free ]; do sleep 0.01; done",
        st_agents::LAUNCH_MARK
    );
    assert_eq!(run(script(&scratch, text)).exit(), Exit::Success);
    assert!(is_running(pid_in(&scratch, "free")));
}

#[test]
fn an_agent_whose_environment_cannot_be_seen_is_ended_with_its_children() {
    let scratch = Scratch::new();
    let script = "sleep 1000 & echo $! >child; wait";
    let run = run(launch(
        &scratch,
        custom(&["env", "-i", "/bin/sh", "-c", script]),
        "",
    ));
    let child = pid_in(&scratch, "child");
    end_launch(&run.dir).unwrap();
    assert!(!is_running(child));
}
