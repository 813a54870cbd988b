//! The main job, end to end, with the real agent CLIs against the scripted model.

use st_test_support::{Agents, Model, Scratch, Turn, isolated};

use crate::world::World;

fn clone_this_repository(model: &Model) -> World {
    let mut world = World::around(Scratch::new());
    let repository = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    world.git(&["clone", "--quiet", repository, "."]);
    world.git(&["switch", "--quiet", "-C", "main"]);
    Agents::install(&mut world, model);
    world
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn four_agents_finish_a_diamond_and_a_false_claim_is_caught() {
    isolated(|| {
        let model = Model::start();
        let world = clone_this_repository(&model);
        let deps = [
            "",
            "--deps claude",
            "--deps claude",
            "--deps codex,opencode",
        ];
        for (agent, deps) in Agents::ALL.into_iter().zip(deps) {
            let first = if agent == "codex" { "wrong" } else { "right" };
            let commit = format!(
                "[ $ST_ATTEMPT = 1 ] || echo right > {agent}.txt; \
                 git add . && git commit -m 'By {agent}' && st worker list"
            );
            let turns = [
                Turn::write(format!("{agent}.txt"), format!("{first}\n")),
                Turn::shell(commit),
                Turn::say(format!("{agent} is complete.")),
            ];
            let gate = format!("grep -x right {agent}.txt || ! echo found $(cat {agent}.txt)");
            let options = format!("--agent {agent} --worktree --attempts 2 --gate '{gate}' {deps}");
            world.task(agent, &model.script(agent, turns), &options);
        }

        world.st("task run -j 2 --merge --timeout 5m").ok();

        let last_request = |agent| model.requests_for(agent).pop().unwrap();
        let subjects = world.git(&["log", "--format=%s"]);
        for agent in Agents::ALL {
            assert_eq!(world.git(&["show", &format!("main:{agent}.txt")]), "right");
            assert!(subjects.contains(&format!("By {agent}")));
            let worker = world.listed(agent);
            assert_eq!(worker["attempt"], if agent == "codex" { 2 } else { 1 });
            assert_eq!(worker["summary"], format!("{agent} is complete."));
            assert!(worker["tokens"]["input"].as_u64() >= Some(300), "{worker}");
            let results = last_request(agent).tool_results().concat();
            assert!(
                results.contains("WORKER"),
                "{agent} could not call st: {results}"
            );
        }
        assert_eq!(world.git(&["status", "--porcelain"]), "");
        assert!(last_request("codex").user_text().contains("found wrong"));
        assert!(
            last_request("pi")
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
        let mut world = clone_this_repository(&model);
        Agents::trust(&world, &world.project());
        let _tmux = world.enter_tmux();
        for agent in Agents::ALL {
            let turns = [
                Turn::write("made.txt", "made\n"),
                Turn::shell("st worker done --summary 'Made it.'"),
                Turn::say("Reported."),
            ];
            let options = format!("--agent {agent} --worktree --gate 'test -f made.txt'");
            world.passed(agent, &model.script(agent, turns), &options);

            let worker = world.listed(agent);
            assert!(worker["pane"].is_string(), "{worker}");
            assert_eq!(worker["summary"], "Made it.");
            assert!(worker["tokens"]["output"].as_u64() > Some(0), "{worker}");
            world.st(&format!("worker stop {agent}")).ok();
        }
    });
}
