//! The four real CLIs, in both hosts, against the scripted model.

mod common;

use std::fs;

use common::fixture::Fixture;
use common::{AWKWARD, Run};
use serde_json::json;
use st_agents::{Error, Event, Exit, Host, Tokens};
use st_test_support::{Hold, Scratch, Turn, Usage, isolated, wait_until};

fn awkward(start: &str, newline: &str, bytes: usize) -> String {
    let line = format!("{AWKWARD}{newline}  ");
    format!("{start} {}the end;", line.repeat(bytes / line.len()))
}

fn works_commits_and_resumes(fixture: &Fixture, host: &Host) {
    let feedback = fixture.scratch.write("logs/feedback.md", "mind the gap");
    let port = fixture.model.url().rsplit(':').next().unwrap();
    let marker = fixture.model.script(
        "work",
        [
            Turn::read(feedback.to_str().unwrap()),
            Turn::write("new.txt", "hello\n"),
            Turn::shell("git add new.txt && git commit -m Added"),
            Turn::shell(format!(
                "bash -c ': </dev/tcp/127.0.0.1/{port}' && echo online > {}",
                fixture.path("state/note").display()
            )),
            Turn::say("All done.").usage(Usage {
                input: 1000,
                output: 50,
                cached: 7,
            }),
        ],
    );
    let mut first = fixture.turn(fixture.launch(&format!("Do it. {marker}")), host);
    assert_eq!(
        fixture.scratch.git(&["log", "-1", "--format=%s", "tree"]),
        "Added"
    );
    assert_eq!(
        fs::read_to_string(fixture.path("state/note")).unwrap(),
        "online\n"
    );
    let results = fixture.last_request().tool_results();
    assert!(results[0].contains("mind the gap"), "{results:?}");
    assert_eq!(first.said(), "All done.");
    assert_eq!(
        first.usage(),
        Tokens {
            input: 1400,
            output: 90,
            cached: 7
        }
    );
    first.stop();
    assert!(first.log().contains("git commit -m Added") && first.log().contains("All done."));
    assert!(!first.log().contains(r#"{"type""#));

    let again = fixture.model.script(
        "again",
        [
            Turn::shell("git commit --allow-empty -m More"),
            Turn::say("Again."),
        ],
    );
    let mut launch = fixture.launch(&format!("Once more. {again}"));
    launch.resume = Some(first.session());
    let second = fixture.turn(launch, host);
    assert!(fixture.last_request().user_text().contains("Do it."));
    assert_eq!(
        fixture.scratch.git(&["log", "-1", "--format=%s", "tree"]),
        "More"
    );
    assert_eq!(
        (second.session(), second.said()),
        (first.session(), "Again.".into())
    );
    assert_eq!(
        second.usage(),
        Tokens {
            input: 200,
            output: 20,
            cached: 0
        }
    );
}

fn headless_work(agent: &'static str) {
    works_commits_and_resumes(&Fixture::new(agent), &Host::Headless);
}

fn window_work(agent: &'static str) {
    let fixture = Fixture::new(agent);
    works_commits_and_resumes(&fixture, &fixture.window());
}

fn headless_model_error_outside_git(agent: &'static str) {
    let fixture = Fixture::untrusted(agent);
    let marker = fixture
        .model
        .script("broken", [Turn::error(400, "the model broke")]);
    let mut launch = fixture.launch(&format!("Try. {marker}"));
    let plain = Scratch::plain();
    launch.cwd = plain.project();
    let exit = Run::start(launch, &Host::Headless).exit();
    assert!(
        matches!(&exit, Exit::Failed(why) if why.contains("the model broke")),
        "{exit:?}"
    );
}

fn headless_large_prompts(agent: &'static str) {
    let fixture = Fixture::new(agent);
    fixture.model.script("default", [Turn::say("Read.")]);
    let large = awkward("/help", "\r\n", 1_000_000);
    let run = fixture.turn(fixture.launch(&large), &Host::Headless);
    assert!(fixture.arrived_inline(&run, &large));

    let huge = awkward("@all", "\r\n", 4 << 20);
    let launch = fixture.launch(&huge);
    let file = launch.dir.join("instructions.md").display().to_string();
    let read = match agent {
        "claude" => Turn::tool("Read", json!({"file_path": file, "limit": 5})),
        _ => Turn::read(file),
    };
    fixture.model.script("default", [read, Turn::say("Read.")]);
    let run = fixture.turn(launch, &Host::Headless);
    assert!(!fixture.arrived_inline(&run, &huge));
    assert!(fixture.last_request().tool_results()[0].contains(AWKWARD));
}

fn window_unusual_prompts(agent: &'static str) {
    let fixture = Fixture::new(agent);
    fixture.model.script("default", [Turn::say("Read.")]);
    for prompt in [
        awkward("/help", "\r\n", 1000),
        awkward("@all", "\n", 1_000_000),
    ] {
        let run = fixture.turn(fixture.launch(&prompt), &fixture.window());
        fixture.arrived_inline(&run, &prompt);
    }
}

fn window_conversation(agent: &'static str) {
    let fixture = Fixture::new(agent);
    let marker = fixture.model.script("first", [Turn::say("First.")]);
    let prompt = awkward(&format!("--help {marker}"), "\n\t", 40_000);
    let run = fixture.turn(fixture.launch(&prompt), &fixture.window());
    assert!(fixture.arrived_inline(&run, &prompt));

    let marker = fixture.model.script("second", [Turn::say("Second.")]);
    let message = awkward(&format!("/exit {marker}"), "\n", 40_000);
    fixture.tmux.run(&["copy-mode", "-t", run.pane().id()]);
    run.running().send(&message).unwrap();
    run.idle(2);
    assert!(fixture.arrived_inline(&run, &message));

    let rejoined = Run::rejoin(&run.dir);
    rejoined.idle(1);
    let usage = Tokens {
        input: 200,
        output: 20,
        cached: 0,
    };
    let state = [
        Event::Session(run.session()),
        Event::Usage(usage),
        Event::Said("Second.".into()),
        Event::Idle,
    ];
    let mut events = rejoined.events();
    assert!(matches!(events.remove(1), Event::Model(_)));
    assert_eq!(events, state);

    let escaping = "one\x1b[201~\r/exit\r\ttwo";
    rejoined.running().send(escaping).unwrap();
    run.idle(3);
    assert!(!fixture.arrived_inline(&run, escaping));

    let hold = Hold::new();
    let slow = [Turn::say("Slow.").held(&hold)];
    run.running()
        .send(&format!(
            "{} Wait for @",
            fixture.model.script("slow", slow)
        ))
        .unwrap();
    hold.wait_until_reached();
    let broken = fixture
        .model
        .script("broken", [Turn::error(400, "the model broke")]);
    run.running().send(&format!("Then fail. {broken}")).unwrap();
    hold.release();
    wait_until("the failed turn to end", || {
        run.said().contains("the model broke") && run.phase() == Some(Event::Idle)
    });

    fixture.tmux.run(&["kill-pane", "-t", run.pane().id()]);
    assert_eq!(run.exit(), Exit::Vanished);
}

/// `keys` are what a person presses to trust the folder, each once the screen shows its text.
fn trust_dialog(agent: &'static str, keys: &[(&str, &str)]) {
    let fixture = Fixture::untrusted(agent);
    let prompt = format!("Go. {}", fixture.model.script("go", [Turn::say("Went.")]));
    let run = Run::start(fixture.launch(&prompt), &fixture.window());
    assert_eq!(
        run.needs_person(),
        format!("{agent} asks whether to trust this folder")
    );
    assert!(matches!(
        run.running().send("hello there"),
        Err(Error::AtDialog(_))
    ));
    assert!(fixture.model.requests().is_empty());
    for (key, choice) in keys {
        wait_until(choice, || run.pane().capture().unwrap().contains(choice));
        fixture.press(&run, key);
    }
    wait_until("the first turn", || run.events().contains(&Event::Working));
    run.idle(1);

    // The answer holds for the repository, so the next worktree does not ask.
    fixture.scratch.git(&["worktree", "add", "-q", "../other"]);
    let mut launch = fixture.launch(&prompt);
    launch.cwd = fixture.path("other");
    assert_eq!(fixture.turn(launch, &fixture.window()).said(), "Went.");
}

/// `asking` is a step that the agent may not take unasked.
fn permission_prompt(agent: &'static str, asking: fn(String) -> Turn) {
    let fixture = Fixture::new(agent);
    let outside = fixture.path("outside.txt");
    let steps = [asking(outside.display().to_string()), Turn::say("Allowed.")];
    let prompt = format!("Go. {}", fixture.model.script("ask", steps));
    let run = Run::start(fixture.launch(&prompt), &fixture.window());
    let why = run.needs_person();
    assert!(
        why.starts_with(&format!("{agent} asks for permission: ")),
        "{why}"
    );
    assert!(matches!(
        run.running().send("hello there"),
        Err(Error::AtDialog(_))
    ));
    assert!(!outside.exists());
    wait_until("the answer to be taken", || {
        fixture.press(&run, "Enter");
        !matches!(run.phase(), Some(Event::NeedsPerson(_)))
    });
    run.idle(1);
    assert!(outside.exists());

    fs::remove_file(&outside).unwrap();
    run.running().send(&prompt).unwrap();
    wait_until("the prompt", || {
        matches!(run.phase(), Some(Event::NeedsPerson(_)))
    });
    wait_until("the prompt to be drawn", || {
        let screen = run.pane().capture().unwrap();
        screen.contains("esc to cancel") || screen.contains("Allow once")
    });
    fixture.press(&run, "Escape");
    wait_until("the refusal to end the turn", || {
        run.phase() == Some(Event::Idle)
    });
    assert!(!outside.exists());
}

fn open_picker(agent: &'static str) {
    let fixture = Fixture::new(agent);
    let prompt = format!("Go. {}", fixture.model.script("go", [Turn::say("Went.")]));
    let run = fixture.turn(fixture.launch(&prompt), &fixture.window());
    let (command, offer, menu) = match agent {
        "claude" => ("/model", "Switch model", "Select model"),
        "codex" => ("/model", "choose what model", "Select Model and Effort"),
        "opencode" => ("/models", "Switch model", "Select model"),
        _ => ("/model", "Select model", "Model Name"),
    };
    for (keys, text) in [(command, offer), ("Enter", menu)] {
        fixture.press(&run, keys);
        wait_until(text, || run.pane().capture().unwrap().contains(text));
    }
    let refusal = run.running().send("hello there").unwrap_err();
    assert!(matches!(refusal, Error::AtDialog(why) if why == "a dialog is open"));
    assert!(!run.pane().capture().unwrap().contains("hello there"));
}

fn login(agent: &'static str) {
    let fixture = Fixture::new(agent);
    for settings in [
        ".codex/config.toml",
        ".pi/agent/models.json",
        ".pi/agent/settings.json",
    ] {
        fs::remove_file(fixture.scratch.home().join(settings)).unwrap();
    }
    let mut launch = fixture.launch("Go on.");
    launch
        .env
        .retain(|(name, _)| !name.to_string_lossy().ends_with("_API_KEY"));
    let run = Run::start(launch, &fixture.window());
    assert_eq!(run.needs_person(), format!("{agent} asks you to log in"));
}

fn only_skips_permissions_when_asked(agent: &'static str) {
    let fixture = Fixture::new(agent);
    let outside = fixture.path("outside.txt");
    let steps = [
        Turn::write(outside.to_str().unwrap(), "x\n"),
        Turn::say("Tried."),
    ];
    let prompt = format!("Go. {}", fixture.model.script("go", steps));
    for skip in [false, true] {
        let mut launch = fixture.launch(&prompt);
        launch.skip_permissions = skip;
        // Tests may run as root, whom Claude Code allows the flag only in a sandbox such as theirs.
        launch.env.push(("IS_SANDBOX".into(), "1".into()));
        if agent == "codex" {
            // Its sandbox leaves /tmp open, and this repository may lie there.
            launch.extra_args = ["-c", "sandbox_workspace_write.exclude_slash_tmp=true"]
                .map(String::from)
                .into();
        }
        Run::start(launch, &Host::Headless).exit();
        assert_eq!(outside.exists(), skip);
    }
}

fn opencode_inline_config() {
    let fixture = Fixture::new("opencode");
    let config = r#"{ // mine
        "permission": "allow", "agent": {"build": {"prompt": "Speak like a pirate."}},
    }"#;
    let outside = fixture.path("outside.txt");
    let steps = [
        Turn::write(outside.to_str().unwrap(), "x\n"),
        Turn::say("Arr."),
    ];
    let mut launch = fixture.launch(&format!("Go. {}", fixture.model.script("go", steps)));
    launch
        .env
        .push(("OPENCODE_CONFIG_CONTENT".into(), config.into()));
    fixture.turn(launch, &fixture.window());
    assert!(
        fixture
            .last_request()
            .body
            .to_string()
            .contains("Speak like a pirate.")
    );
    assert!(outside.exists());
}

macro_rules! cases {
    ($($name:ident: $body:expr;)*) => {$(
        #[test]
        #[ignore = "needs the agent CLIs and tmux; run cargo xtask test"]
        fn $name() {
            isolated(|| $body);
        }
    )*};
}

macro_rules! for_each_agent {
    ($($agent:ident),*) => {$(
        mod $agent {
            use super::*;

            const AGENT: &str = stringify!($agent);

            cases! {
                works_commits_and_resumes_headless: headless_work(AGENT);
                works_commits_and_resumes_in_a_window: window_work(AGENT);
                fails_after_a_model_error_outside_git: headless_model_error_outside_git(AGENT);
                gets_large_prompts_intact: headless_large_prompts(AGENT);
                gets_crlf_and_large_prompts_in_a_tmux_pane: window_unusual_prompts(AGENT);
                gets_no_keys_while_a_picker_is_open: open_picker(AGENT);
                takes_messages_in_a_window: window_conversation(AGENT);
            }
        }
    )*};
}

for_each_agent!(claude, codex, opencode, pi);

cases! {
    claude_waits_for_a_login: login("claude");
    codex_waits_for_a_login: login("codex");
    pi_waits_for_a_login: login("pi");
    claude_skips_permissions_only_when_asked: only_skips_permissions_when_asked("claude");
    codex_skips_permissions_only_when_asked: only_skips_permissions_when_asked("codex");
    opencode_skips_permissions_only_when_asked: only_skips_permissions_when_asked("opencode");
    opencode_keeps_the_users_inline_config: opencode_inline_config();
    claude_waits_at_its_trust_dialog: trust_dialog("claude", &[("Down", "❯ No"), ("Enter", "❯ Yes")]);
    codex_waits_at_its_trust_dialog: trust_dialog("codex", &[("Enter", "› 1. Trust")]);
    claude_waits_at_a_permission_prompt: permission_prompt("claude", |path| Turn::write(path, "x"));
    opencode_waits_at_a_permission_prompt: permission_prompt("opencode", |path| Turn::write(path, "x"));
    codex_waits_at_a_permission_prompt: permission_prompt("codex", |path| {
        let call = json!({
            "cmd": format!("touch {path}"),
            "sandbox_permissions": "require_escalated",
            "justification": "May I?",
        });
        Turn::tool("exec_command", call)
    });
}
