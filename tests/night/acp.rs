//! An agent that speaks the Agent Client Protocol: OpenCode's.

use serde_json::json;
use st_test_support::{Fault, Turn};

use super::with_clis;
use crate::world::{World, assert_holds};

#[test]
#[ignore = "needs the agent CLIs and tmux; run cargo xtask test"]
fn its_edits_are_answered_from_what_it_owns_and_a_message_resumes_its_session() {
    with_clis(|world, model| {
        // Without the guard, only the answers can keep it in bounds.
        world.config("[agents.own]\nacp = ['opencode', 'acp']\nguard = false");
        let settings =
            json!({"permission": {"edit": "ask"}, "experimental": {"continue_loop_on_deny": true}});
        world.set_env("OPENCODE_CONFIG_CONTENT", settings.to_string());
        let _tmux = world.enter_tmux();
        let turns = [
            Turn::write("mine", "a\n"),
            Turn::write("theirs", "b\n"),
            Turn::say("Wrote mine."),
        ];
        let dir = world.passed(
            "w",
            &model.script("first", turns),
            "--agent own --worktree --owns mine --model scripted/scripted",
        );
        assert!(dir.join("mine").exists() && !dir.join("theirs").exists());
        assert_holds(
            &world.listed("w"),
            json!({"summary": "Wrote mine.", "pane": null}),
        );
        assert!(world.show("w")["refusals"].to_string().contains("theirs"));

        let login = Fault::status(401, "Invalid API key");
        let more = model.script(
            "more",
            [
                Turn::shell("echo c >>mine").after(&login),
                Turn::say("Added more."),
            ],
        );
        world.st(&format!("worker send w '{more}'")).ok();
        world.until_paused("w", "login");
        login.end();
        world.st("task retry w").ok();
        world.st("worker wait w").ok();
        assert_eq!(world.listed("w")["summary"], "Added more.");
        assert!(
            model
                .requests_for("more")
                .pop()
                .unwrap()
                .body
                .to_string()
                .contains("Wrote mine.")
        );
    });
}

#[test]
fn a_program_that_does_not_speak_it_fails_the_attempt() {
    let world = World::new();
    world.config("[agents.own]\nacp = ['sh', '-c', 'echo Unknown flag >&2; exit 3']\n[agents.both]\nacp = ['sh']\ncommand = ['sh']");
    world.task("a", "Work.", "--agent own");
    world.st("task run").exits(1).says("Unknown flag");
    let text = world.text("b", "Work.");
    world
        .st(&format!("task create b --task {text} --agent both"))
        .exits(2)
        .says("both `command` and `acp`");
}
