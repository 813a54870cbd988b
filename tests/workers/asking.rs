//! `worker ask`.

use std::fs;

use st_test_support::{Agents, Model, Turn, isolated, wait_until};

use crate::world::World;

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn each_agent_gets_the_diff_can_read_and_cannot_write() {
    isolated(|| {
        let (model, mut world) = (Model::start(), World::new());
        Agents::install(&mut world, &model);
        let dir = world.passed("w", "echo the change >a", "--worktree");
        let before = world.show("w");
        for agent in Agents::ALL {
            let turns = [
                Turn::write("b", "by the edit tool\n"),
                Turn::shell("echo more >>a; git add -A; st worker fail --reason no; tr a-z A-Z <a"),
                Turn::say(format!("{agent} finds it fine.")),
            ];
            let question = shlex::try_quote(&model.script(agent, turns))
                .unwrap()
                .into_owned();
            let answer = world
                .st(&format!("worker ask w --agent {agent} {question}"))
                .ok();

            assert_eq!(answer.out, format!("{agent} finds it fine.\n"));
            let last = model.requests_for(agent).pop().unwrap();
            assert!(last.user_text().contains("+the change"), "{agent}");
            let results = last.tool_results().concat();
            assert!(results.contains("THE CHANGE"), "{agent}: {results}");
            assert_eq!(
                world.git(&["-C", dir.to_str().unwrap(), "status", "--porcelain"]),
                "?? a"
            );
            assert_eq!(fs::read_to_string(dir.join("a")).unwrap(), "the change\n");
        }
        assert_eq!(world.show("w"), before);
    });
}

#[test]
#[ignore = "needs the agent CLIs and tmux; run cargo xtask test"]
fn a_reader_gets_a_window_of_its_own_until_the_worktree_goes() {
    isolated(|| {
        let (model, mut world) = (Model::start(), World::new());
        Agents::install(&mut world, &model);
        Agents::trust(&world, &world.project());
        world.passed("w", "touch a", "--worktree");
        let tmux = world.enter_tmux();
        let question = model.script("q", [Turn::say("Looks harmless.")]);
        let asked = world.json(&format!(
            "worker ask w --agent claude {}",
            shlex::try_quote(&question).unwrap()
        ));

        let pane = asked["pane"].as_str().unwrap();
        wait_until("the answer", || {
            tmux.capture(pane).contains("Looks harmless.")
        });
        world.st("worker clean w --force").ok();
        assert!(!tmux.run(&["list-windows", "-F", "#W"]).contains("ask w"));
    });
}

#[test]
fn a_reader_cannot_touch_the_project_or_speak_for_the_worker() {
    let world = World::new();
    let script = format!("echo x >a; {}", world.latch("work").hold());
    let dir = world.worker("w", &script, "--worktree");
    world.latch("work").until_reached();
    let tries = format!(
        "rm a; touch b {:?}; git branch sneaked; st worker done; git status --short; echo Read.",
        world.project().join("c")
    );
    world
        .st(&format!("worker ask w '{tries}'"))
        .ok()
        .says("may only read")
        .says("?? a")
        .says("Read.");

    assert!(dir.join("a").exists() && !dir.join("b").exists() && !world.has("c"));
    assert_eq!(world.git(&["branch", "--list", "sneaked"]), "");
    let report = world.show("w");
    assert_eq!(
        (&report["state"], &report["refusals"]),
        (&"running".into(), &serde_json::json!([]))
    );
    world
        .st("worker ask w 'exit 3'")
        .exits(1)
        .says("gave no answer");
    world.st("worker ask w").exits(2).says("--agent");
}

#[test]
fn a_long_diff_is_cut_and_kept_in_a_file() {
    let world = World::new();
    world.agent(
        "reader",
        "wc -c <$1; tail -1 $(tail -1 $1 | sed 's/.* in //; s/.$//')",
    );
    world.passed("w", "seq 100000 >a", "--worktree");
    let answer = world.st("worker ask w --agent reader").ok().says("+100000");
    assert!(answer.out.lines().next().unwrap().parse::<usize>().unwrap() < 110_000);
}
