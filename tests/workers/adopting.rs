//! `st setup`, and agents that `st` did not start.

use std::fs;

use serde_json::json;
use st_test_support::{Agents, Hold, Model, Turn, isolated, wait_until};

use crate::world::World;

#[test]
fn setup_keeps_the_users_settings_and_remove_restores_them() {
    let world = World::new();
    let theirs = "\u{feff}{\r\n\t// mine\r\n\t\"model\": \"opus\",\r\n\t\"hooks\": {\r\n\t\t\"PreToolUse\": [\r\n\t\t\t{\"matcher\": \"Bash\", \"hooks\": []}\r\n\t\t]\r\n\t}\r\n}\r\n";
    let real = world.write("dotfiles/claude.json", theirs);
    fs::create_dir(world.path().join("home/.claude")).unwrap();
    std::os::unix::fs::symlink(&real, world.path().join("home/.claude/settings.json")).unwrap();
    world.write("home/.codex/config.toml", "# mine\nmodel = \"m\"");
    let files = || {
        world
            .sh("cd ..; find home dotfiles -type f -not -path '*/st/*' | sort | xargs tail -n+1")
            .out
    };
    let before = files();
    for agent in Agents::ALL {
        assert_ne!(world.json(&format!("setup {agent}"))["changed"], json!([]));
        assert_eq!(world.json(&format!("setup {agent}"))["changed"], json!([]));
    }
    let edited = fs::read_to_string(&real).unwrap();
    assert!(
        edited.contains("// mine") && edited.contains("__hook"),
        "{edited}"
    );
    for agent in Agents::ALL {
        world.st(&format!("setup {agent} --remove")).ok();
    }
    assert_eq!(files(), before);

    fs::write(&real, "{ broken").unwrap();
    world.st("setup claude").exits(2).says("cannot edit");
    assert_eq!(fs::read_to_string(&real).unwrap(), "{ broken");
    world.st("setup sh").exits(2);
}

#[test]
#[ignore = "needs the agent CLIs and tmux; run cargo xtask test"]
fn an_agent_is_free_until_its_pane_is_owned_and_again_once_it_is_let_go() {
    isolated(|| {
        for agent in Agents::ALL {
            let (model, mut world, holds) =
                (Model::start(), World::new(), [Hold::new(), Hold::new()]);
            Agents::install(&mut world, &model);
            Agents::trust(&world, &world.project());
            world.st(&format!("setup {agent}")).ok();
            let tmux = world.enter_tmux();
            let write =
                |name: &str| Turn::write(world.project().join(name).display().to_string(), "x\n");
            let turns = [
                write("before.md"),
                write("theirs.md").held(&holds[0]),
                write("mine.md"),
                Turn::shell("st worker own w1 --clear; st worker done --summary Adopted."),
                write("after.md").held(&holds[1]),
                Turn::say("Done."),
            ];
            let state = world.st_home().join("state").display().to_string();
            let start = match agent {
                "claude" => {
                    "claude --permission-mode acceptEdits --allowedTools Bash --".to_owned()
                }
                "codex" => format!(
                    "codex --no-daemon -c allow_login_shell=false --sandbox workspace-write --add-dir {state}"
                ),
                "opencode" => "npm_config_fetch_retries=0 opencode --prompt".to_owned(),
                _ => agent.to_owned(),
            };
            let line = format!("{start} '{}'", model.script(agent, turns));
            let opened = [
                "new-window",
                "-dP",
                "-F#{pane_id}",
                "-c",
                world.project().to_str().unwrap(),
                &line,
            ]
            .map(String::from);
            let pane = tmux.run(&opened.each_ref().map(String::as_str));
            holds[0].wait_until_reached();

            let owned = world.st(&format!("--json worker own {pane} mine.md")).ok();
            assert_eq!(owned.says("st did not start it").json()["agent"], agent);
            world
                .st(&format!("worker adopt {pane}"))
                .exits(2)
                .says("already");
            holds[0].release();
            holds[1].wait_until_reached();
            let report = world.until_state("w1", "done");
            assert_eq!(
                (&report["refusals"][0]["path"], &report["owns"]),
                (&json!("theirs.md"), &json!(["mine.md"])),
                "{agent}"
            );
            world.st("worker stop w1").ok();
            holds[1].release();

            wait_until("a free write", || world.has("after.md"));
            assert!(world.has("before.md") && world.has("mine.md") && !world.has("theirs.md"));
        }
    });
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn an_adopted_shell_is_never_typed_into_and_its_end_is_seen() {
    let mut world = World::new();
    let tmux = world.enter_tmux();
    let project = world.project();
    let pane = tmux.run(&[
        "new-window",
        "-dP",
        "-F#{pane_id}",
        "-c",
        project.to_str().unwrap(),
        "sh",
    ]);
    world.st("worker adopt %99").exits(2).says("no pane %99");
    world
        .st(&format!("worker adopt {pane} --name a"))
        .ok()
        .says("no known agent");
    world.st("worker send a 'touch y'").exits(2);
    tmux.run(&["kill-pane", "-t", &pane]);
    world.st("worker wait a --timeout 2m").exits(1);
    assert_eq!(world.listed("a")["state"], "gone");
}
