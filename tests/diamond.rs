//! The main job, end to end, with the real agent CLIs against the scripted model.

use serde_json::Value;
use st_test_support::{Agents, Model, Scratch, Tmux, Turn, isolated};

const AGENTS: [&str; 4] = ["claude", "codex", "opencode", "pi"];

#[track_caller]
fn st(scratch: &Scratch, args: &[&str]) -> Value {
    let output = scratch
        .command(env!("CARGO_BIN_EXE_st"))
        .args(args)
        .arg("--json")
        .output()
        .unwrap();
    let (out, err) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    assert!(output.status.success(), "st {args:?}: {out}{err}");
    serde_json::from_str(&out).unwrap()
}

fn clone_this_repository(model: &Model) -> Scratch {
    let mut scratch = Scratch::new();
    scratch.git(&[
        "clone",
        "--quiet",
        concat!(env!("CARGO_MANIFEST_DIR"), "/../.."),
        ".",
    ]);
    scratch.git(&["switch", "--quiet", "-C", "main"]);
    Agents::install(&mut scratch, model);
    scratch
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn four_agents_finish_a_diamond_and_a_false_claim_is_caught() {
    isolated(|| {
        let model = Model::start();
        let scratch = clone_this_repository(&model);
        let deps = ["", "claude", "claude", "codex,opencode"];
        for (agent, deps) in AGENTS.into_iter().zip(deps) {
            let first = if agent == "codex" { "wrong" } else { "right" };
            let marker = model.script(agent, [
                Turn::write(format!("{agent}.txt"), format!("{first}\n")),
                Turn::shell(format!("[ $ST_ATTEMPT = 1 ] || echo right > {agent}.txt; git add . && git commit -m 'By {agent}' && st worker list")),
                Turn::say(format!("{agent} is complete.")),
            ]);
            let task = scratch.write(agent, marker).display().to_string();
            let gate = format!(
                "grep -x right {agent}.txt || {{ echo found $(cat {agent}.txt); exit 1; }}"
            );
            let mut args = vec!["task", "create", agent, "--task", &task, "--agent", agent];
            args.extend(["--worktree", "--attempts", "2", "--gate", &gate]);
            if !deps.is_empty() {
                args.extend(["--deps", deps]);
            }
            st(&scratch, &args);
        }

        st(
            &scratch,
            &["task", "run", "-j", "2", "--merge", "--timeout", "5m"],
        );

        for (agent, worker) in AGENTS
            .into_iter()
            .zip(st(&scratch, &["worker", "list"]).as_array().unwrap())
        {
            assert_eq!(
                scratch.git(&["show", &format!("main:{agent}.txt")]),
                "right"
            );
            assert!(
                scratch
                    .git(&["log", "--format=%s"])
                    .contains(&format!("By {agent}"))
            );
            assert_eq!(worker["attempt"], if agent == "codex" { 2 } else { 1 });
            assert_eq!(worker["summary"], format!("{agent} is complete."));
            assert!(
                worker["tokens"]["input"].as_u64().unwrap() >= 300,
                "{worker}"
            );
            let results = model
                .requests_for(agent)
                .pop()
                .unwrap()
                .tool_results()
                .concat();
            assert!(
                results.contains("WORKER"),
                "{agent} could not call st: {results}"
            );
        }
        assert_eq!(scratch.git(&["status", "--porcelain"]), "");
        assert!(
            model
                .requests_for("codex")
                .pop()
                .unwrap()
                .user_text()
                .contains("found wrong")
        );
        assert!(
            model.requests_for("pi")[0]
                .user_text()
                .contains("opencode is complete.")
        );
    });
}

#[test]
#[ignore = "needs the agent CLIs and tmux; run cargo xtask test"]
fn each_agent_reports_from_a_tmux_window() {
    isolated(|| {
        let model = Model::start();
        let mut scratch = clone_this_repository(&model);
        Agents::trust(&scratch, &scratch.project());
        let tmux = Tmux::start(&scratch);
        for (name, value) in tmux.env() {
            scratch.set_env(name, value);
        }
        for agent in AGENTS {
            let marker = model.script(
                agent,
                [
                    Turn::write("made.txt", "made\n"),
                    Turn::shell("st worker done --summary 'Made it.'"),
                    Turn::say("Reported."),
                ],
            );
            let task = scratch.write(agent, marker).display().to_string();
            let gate = "test -f made.txt";
            let start = [
                "worker",
                "start",
                "--name",
                agent,
                "--task",
                &task,
                "--agent",
                agent,
                "--worktree",
                "--gate",
                gate,
            ];
            assert!(st(&scratch, &start)[0]["pane"].is_string());

            let worker = &st(&scratch, &["worker", "wait", agent, "--timeout", "2m"])[0];
            assert_eq!(worker["summary"], "Made it.");
            assert!(worker["tokens"]["output"].as_u64().unwrap() > 0, "{worker}");
            st(&scratch, &["worker", "stop", agent]);
        }
    });
}
