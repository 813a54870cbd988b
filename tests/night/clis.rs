//! What each real CLI does when things go wrong, and what `st` makes of it.

use std::time::Duration;

use serde_json::json;
use st_test_support::{Agents, Fault, Model, Turn};

use super::with_clis;
use crate::world::{World, assert_holds};

const HOURS: Duration = Duration::from_secs(7_200);

/// Has each of `agents` meet `fault` after its first command, and go on with its conversation once that is over.
fn each_is_paused(world: &World, model: &Model, agents: &[&str], fault: &Fault, reason: &str) {
    for agent in agents {
        let finish = Turn::shell("st worker done");
        let turns = [
            Turn::shell("echo once >>file"),
            finish.clone().after(fault),
            finish,
            Turn::say("Done."),
        ];
        world.worker(
            agent,
            &model.script(agent, turns),
            &format!("--agent {agent} --worktree"),
        );
        let worker = world.until_paused(agent, reason);
        assert!(worker["tokens"]["input"].as_u64() >= Some(100), "{worker}");
        if reason == "usage-limit" {
            let until = humantime::parse_rfc3339(worker["until"].as_str().unwrap()).unwrap();
            assert!(until > std::time::SystemTime::now() + HOURS / 2, "{worker}");
        }
    }
    assert!(world.processes().iter().all(|it| it.is_supervisor()
        || it.command_line().contains("tmux")
        || it.command_line().starts_with("sh")));
    fault.end();
    for agent in agents {
        // One command ends the wait for every login.
        world.st(&format!("task retry {agent}"));
        world.st(&format!("worker wait {agent}")).ok();
        assert_eq!(world.show(agent)["attempt"], 1);
        assert_eq!(
            world.reported(agent)["files"][0]["added"],
            1,
            "{agent} began anew"
        );
    }
}

pub(super) fn use_subscription(world: &mut World) {
    world.set_env("ANTHROPIC_API_KEY", "");
    world.set_env("CLAUDE_CODE_OAUTH_TOKEN", "dummy");
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn each_agent_waits_for_the_reset_of_its_usage_limit() {
    with_clis(|world, model| {
        use_subscription(world);
        each_is_paused(
            world,
            model,
            &Agents::ALL,
            &Fault::usage_limit(HOURS),
            "usage-limit",
        );
    });
}

#[test]
#[ignore = "needs the agent CLIs and tmux; run cargo xtask test"]
fn each_agent_in_a_window_waits_for_the_reset_too() {
    with_clis(|world, model| {
        use_subscription(world);
        Agents::trust(world, &world.project());
        let _tmux = world.enter_tmux();
        each_is_paused(
            world,
            model,
            &Agents::ALL,
            &Fault::usage_limit(HOURS),
            "usage-limit",
        );
    });
}

#[test]
#[ignore = "needs the agent CLIs and tmux; run cargo xtask test"]
fn a_spinner_in_a_window_does_not_hide_a_stall() {
    with_clis(|world, model| {
        Agents::trust(world, &world.project());
        let _tmux = world.enter_tmux();
        for agent in Agents::ALL {
            let finish = Turn::shell(format!("touch {agent}; st worker done"));
            let turns = [
                finish.clone().after(&Fault::silence(1)),
                finish,
                Turn::say("Done."),
            ];
            let options = format!("--agent {agent} --worktree --stall 20s");
            world.task(agent, &model.script(agent, turns), &options);
        }
        world.st("task run -j 2 --timeout 4m").ok();
        for agent in Agents::ALL {
            let history = world.history(agent);
            assert!(history.contains("stalled"), "{agent}: {history}");
            assert_eq!(world.show(agent)["attempt"], 1, "{agent}: {history}");
        }
    });
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn each_agents_expired_login_goes_to_the_inbox() {
    with_clis(|world, model| {
        let fault = Fault::status(401, "The token is not valid");
        for agent in Agents::ALL {
            world.task(
                agent,
                &model.script(
                    agent,
                    [Turn::shell("touch a").after(&fault), Turn::shell("touch a")],
                ),
                &format!("--agent {agent} --worktree"),
            );
        }
        world
            .st("task run")
            .exits(1)
            .says("its agent is trying again after");
        assert_eq!(
            world
                .json("attention ls")
                .to_string()
                .matches("needs you to log in")
                .count(),
            4
        );
        fault.end();
        world.st("task run").ok();
    });
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn a_reply_that_is_cut_off_is_no_finish() {
    with_clis(|world, model| {
        let text = model.script("cut", std::iter::repeat_n(Turn::say("Half a").cut_off(), 9));
        for agent in Agents::ALL {
            world.task(agent, &text, &format!("--agent {agent}"));
        }
        world.st("task run").exits(1).says("cut off");
        assert_eq!(
            world.states(),
            "claude=failed codex=failed opencode=failed pi=failed"
        );
    });
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn a_refused_permission_is_on_record_and_does_not_end_the_work() {
    with_clis(|world, model| {
        let outside = world.path().join("outside.txt").display().to_string();
        let text = model.script(
            "denied",
            [
                Turn::write(outside, "x"),
                Turn::shell("touch after"),
                Turn::say("Done."),
            ],
        );
        for agent in ["claude", "opencode"] {
            world.task(
                agent,
                &text,
                &format!("--agent {agent} --worktree --gate 'test -e after'"),
            );
        }
        world.st("task run").ok();
        for agent in ["claude", "opencode"] {
            assert!(
                world.reported(agent)["concerns"]
                    .to_string()
                    .contains("outside.txt"),
                "{agent}"
            );
        }
    });
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn opencode_has_finished_after_an_overflow_and_has_not_after_a_tool_call() {
    with_clis(|world, model| {
        let overflow = Fault::overflow();
        model.script("default", std::iter::repeat_n(Turn::say("Done."), 4));
        world.task(
            "long",
            &model.script(
                "long",
                [Turn::shell("true"), Turn::say("Done.").after(&overflow)],
            ),
            "--agent opencode",
        );
        world.st("task run").ok();
        assert_eq!(overflow.hits(), 1);

        world.set_env(
            "OPENCODE_CONFIG_CONTENT",
            r#"{"experimental": {"continue_loop_on_deny": false}}"#,
        );
        let outside = world.path().join("outside.txt").display().to_string();
        world.task(
            "stops",
            &model.script("stops", [Turn::write(outside, "x")]),
            "--agent opencode",
        );
        world
            .st("task run")
            .exits(1)
            .says("it stopped after a tool call");
    });
}

fn in_background(command: &str) -> Turn {
    Turn::tool(
        "Bash",
        json!({"command": command, "run_in_background": true, "description": "Serve"}),
    )
}

#[test]
#[ignore = "needs the agent CLIs and tmux; run cargo xtask test"]
fn a_server_that_claude_leaves_running_holds_nothing_up() {
    with_clis(|world, model| {
        world.task(
            "serves",
            &model.script("serves", [in_background("sleep 1000"), Turn::say("Done.")]),
            "--agent claude",
        );
        world.st("task run --timeout 2m").ok();
        assert_eq!(world.listed("serves")["summary"], "Done.");
        world.until_no_process_runs();

        Agents::trust(world, &world.project());
        let (_tmux, latch) = (world.enter_tmux(), world.latch("build"));
        let turns = [
            in_background(&latch.hold()),
            Turn::say("Waiting."),
            Turn::shell("st worker done"),
            Turn::say("Done."),
        ];
        world.worker("waits", &model.script("waits", turns), "--agent claude");
        let status = world
            .path()
            .join("st-home/logs/project/waits/launch-1/status.json");
        st_test_support::wait_until("the turn to end", || {
            std::fs::read_to_string(&status).is_ok_and(|it| it.contains("\"Idle\""))
        });
        latch.open();
        world.st("worker wait waits").ok();
        assert!(
            !world.history("waits").contains("needs a person"),
            "{}",
            world.history("waits")
        );
    });
}

#[test]
#[ignore = "needs the agent CLIs and tmux; run cargo xtask test"]
fn the_current_pi_gets_the_users_trust_and_no_more() {
    with_clis(|world, model| {
        Agents::use_current_pi(world);
        world.commit(".pi/APPEND_SYSTEM.md", "The project's own words.");
        let _tmux = world.enter_tmux();
        let text = model.script(
            "pi",
            [Turn::shell("touch a; st worker done"), Turn::say("Done.")],
        );
        world.worker("asked", &text, "--agent pi --worktree");
        world.until_waiting("asked", "pi asks whether to trust this folder");
        world.st("worker stop asked").ok();

        world.write(
            "home/.pi/agent/trust.json",
            json!({world.project().display().to_string(): true}).to_string(),
        );
        for (name, place) in [("window", "--window"), ("headless", "--headless")] {
            world.passed(name, &text, &format!("--agent pi --worktree {place}"));
            assert_holds(&world.listed(name), json!({"summary": "Done."}));
            assert!(
                model
                    .requests()
                    .pop()
                    .unwrap()
                    .body
                    .to_string()
                    .contains("The project's own words.")
            );
        }
        world.st("worker stop window").ok();
        each_is_paused(
            world,
            model,
            &["pi"],
            &Fault::usage_limit(HOURS),
            "usage-limit",
        );
    });
}

/// Codex calls `-c` deprecated, and has no other way to be given hooks for one launch.
#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn codex_takes_all_our_settings_without_a_warning() {
    with_clis(|world, model| {
        world.config("[agents.codex]\nargs = ['--strict-config']");
        let text = model.script("codex", [Turn::write("a", "a"), Turn::say("Done.")]);
        world.passed("w", &text, "--agent codex --worktree --owns a");
        let log = world.st("worker read w").ok().out.to_lowercase();
        assert!(
            !log.contains("deprecated") && !log.contains("ignoring"),
            "{log}"
        );
    });
}
