//! Each real agent CLI plays a script, headless, with only the scratch settings.

use std::fs;

use st_test_support::{Agents, Model, Scratch, Turn, Usage, isolated};

fn plays_a_script(agent: &str, args: &str) {
    isolated(|| {
        let model = Model::start();
        let mut scratch = Scratch::new();
        Agents::install(&mut scratch, &model);
        scratch.git(&["init"]);
        let marker = model.script(
            "greet",
            [
                Turn::write("hello.txt", "hello\nmoon\n"),
                Turn::read("hello.txt"),
                Turn::edit("hello.txt", "moon", "world"),
                Turn::shell("tr a-z A-Z < hello.txt"),
                Turn::say("ALL-DONE").usage(Usage {
                    input: 1234,
                    output: 56,
                    cached: 0,
                }),
            ],
        );
        let prompt = scratch.write("prompt", format!("Greet the world. {marker}"));

        let mut command = scratch.command(agent);
        command
            .args(args.split(' '))
            .stdin(fs::File::open(prompt).unwrap());
        let output = command.output().unwrap();

        assert!(output.status.success(), "{output:?}");
        assert!(
            String::from_utf8_lossy(&output.stdout).contains("ALL-DONE"),
            "{output:?}"
        );
        let file = fs::read_to_string(scratch.project().join("hello.txt")).unwrap();
        assert_eq!(file, "hello\nworld\n");
        let last = model.requests_for("greet").pop().unwrap();
        assert_eq!(last.turn, 4);
        assert!(last.user_text().contains("Greet the world."));
        let results = last.tool_results();
        assert!(
            results[1].contains("moon") && results[3].contains("HELLO\nWORLD"),
            "{results:?}"
        );
    });
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn claude() {
    plays_a_script(
        "claude",
        "-p --permission-mode acceptEdits --allowedTools Bash",
    );
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn codex() {
    plays_a_script("codex", "exec --sandbox workspace-write -");
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn opencode() {
    plays_a_script("opencode", "run --auto");
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn pi() {
    plays_a_script("pi", "-p");
}
