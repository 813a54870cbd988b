//! The real agent CLIs in pods.

use serde_json::json;
use st_test_support::{Agents, Browser, Model, Scratch, Tmux, Turn, wait_until};

use crate::world::{Ci, World, assert_holds, with_cluster};

/// Gives the pods the agents' keys as a Secret, and their settings by way of the setup.
fn set_up_agents(world: &World, ci: &Ci<'_>, model: &Model) {
    let (mut there, bare) = (Scratch::plain(), Scratch::plain());
    Agents::install(&mut there, model);
    let added = there
        .env()
        .iter()
        .filter(|(name, _)| !bare.env().contains_key(*name));
    let keys = Vec::from_iter(
        added.map(|(name, value)| format!("--from-literal={}={}", name.display(), value.display())),
    );
    let create = ["create", "secret", "generic", "keys"].into_iter();
    ci.admin(&Vec::from_iter(
        create.chain(keys.iter().map(String::as_str)),
    ));

    let home = ci.shared().join("home");
    world
        .sh(&format!(
            "cp -r {:?} {home:?} && chmod -R a+rX {home:?}",
            there.home()
        ))
        .ok();
    let setup = format!("[worktree]\nsetup = 'cp -r {}/. $HOME'", home.display());
    // Codex's own sandbox needs user namespaces, which a pod may not make.
    let more =
        format!("secrets = ['place', 'keys']\n{setup}\n[agents.codex]\nskip-permissions = true");
    ci.configure(world, "test/agents:1", &more);
}

#[test]
#[ignore = "needs Kubernetes; run cargo xtask test"]
fn a_plan_with_a_fan_is_merged_though_a_pod_is_deleted_and_the_api_server_restarts() {
    with_cluster(|world, ci| {
        let model = Model::start();
        set_up_agents(world, ci, &model);
        let (first, second) = (ci.latch("first"), ci.latch("second"));
        const FINISH: &str = "grep -qx $WHERE base || echo $WHERE >>base";
        let turns = [
            Turn::write("base", "one\n"),
            Turn::shell(first.hold()),
            // A resumed conversation gets a turn of the CLI's own, for which the script skips one.
            Turn::shell(FINISH),
            Turn::shell(FINISH),
            Turn::say("Done."),
        ];
        let options = "--machine ci --agent claude --attempts 1";
        world.task(
            "base",
            &model.script("base", turns),
            &format!("{options} --gate 'grep -x $WHERE base'"),
        );
        let turns = [
            Turn::shell(second.hold()),
            Turn::shell("cp base top"),
            Turn::say("Done."),
        ];
        let fan = format!("{options} --fan 2 --deps base --gate 'cmp base top'");
        world.task("top", &model.script("top", turns), &fan);
        let run = world.spawn("--json task run --merge --timeout 8m");

        first.until_reached();
        ci.admin(&["delete", "pod", &ci.pod_name("base"), "--wait=false"]);
        world.until("base", |it| {
            it.to_string().contains("its pod on ci was deleted")
        });
        first.open();

        second.until_reached();
        ci.stop_api();
        wait_until("a worker to be unreachable", || {
            world.st("worker list").out.contains("unreachable")
        });
        second.open();
        wait_until("an agent to end meanwhile", || {
            model
                .requests_for("top")
                .iter()
                .any(|it| it.tool_results().len() == 2)
        });
        ci.start_api();

        let ran = world.finish(run).ok();
        assert_eq!(ran.json()["done"], true);
        ci.assert_no_job();
        assert_eq!(
            (world.read("base"), world.read("top")),
            ("one\nci\n".into(), "one\nci\n".into())
        );
        assert_eq!(world.git(&["status", "--porcelain"]), "");
        for worker in world.json("worker list").as_array().unwrap() {
            assert_holds(worker, json!({"attempt": 1, "machine": "ci"}));
        }
        // It was told, in the conversation that it had had.
        let last = model.requests_for("base").pop().unwrap();
        assert!(
            last.user_text()
                .contains("You were interrupted: its pod on ci was deleted")
        );
        assert_eq!(
            model
                .requests_for("base")
                .iter()
                .filter(|it| it.tool_results().is_empty())
                .count(),
            1
        );
        ci.until_empty();
    });
}

#[test]
#[ignore = "needs Kubernetes; run cargo xtask test"]
fn each_agent_is_guarded_there_and_goes_on_in_a_new_pod() {
    with_cluster(|world, ci| {
        let model = Model::start();
        set_up_agents(world, ci, &model);
        for agent in Agents::ALL {
            let turns = [
                Turn::shell(format!("echo x >README.md; echo one >{agent}")),
                Turn::say("The first answer."),
            ];
            let text = model.script(agent, turns);
            world.passed(
                agent,
                &text,
                &format!("--machine ci --agent {agent} --owns {agent}"),
            );
            assert_holds(
                &world.show(agent)["refusals"][0],
                json!({"path": "README.md", "layer": "guard"}),
            );
            ci.until_empty();

            let name = format!("{agent}-more");
            let more = model.script(
                &name,
                [
                    Turn::shell(format!("echo $WHERE >>{agent}")),
                    Turn::say("Added."),
                ],
            );
            world.st(&format!("worker send {agent} '{more}'")).ok();
            assert_eq!(
                world.json(&format!("worker wait {agent} --timeout 2m"))[0]["summary"],
                "Added."
            );
            let request = model.requests_for(&name).pop().unwrap();
            assert!(
                request.user_text().contains(&text),
                "{agent} has forgotten its task"
            );
            // OpenCode keeps its conversations in a database, which stays behind.
            assert_eq!(
                format!("{request:?}").contains("The first answer."),
                agent != "opencode",
                "{agent}"
            );
        }
        world.hide_program("claude");
        world.passed("plain", "seq 2 >lines", "--machine ci");
        let question = model.script("ask", [Turn::say("It adds two lines.")]);
        world
            .st(&format!("worker ask plain --agent claude '{question}'"))
            .ok()
            .says("It adds two lines.");
        ci.assert_no_job();

        let ((_server, url), mut browser) = (world.web(), Browser::start(world));
        browser.open(&url);
        browser.click("aside a.delta[title$='by claude']");
        browser.sees("role=article[name='claude']", "claude on ci");
        browser.click("role=article[name='claude'] >> button.primary");
        browser.sees("role=article[name='claude'] >> .merged", "Merged into");
        assert_eq!(world.read("claude"), "one\nci\n");
    });
}

#[test]
#[ignore = "needs Kubernetes; run cargo xtask test"]
fn a_window_there_is_read_typed_into_and_attached() {
    with_cluster(|world, ci| {
        let script = ci.shared().join("agent");
        std::fs::write(
            &script,
            "echo Ready on $WHERE; read line; echo \"$line\" >heard",
        )
        .unwrap();
        ci.configure(
            world,
            "test/agents:1",
            &format!(
                "secrets = ['place']\n[agents.chat]\ncommand = ['sh', {script:?}, '{{task_file}}']"
            ),
        );
        let tmux: Tmux = world.enter_tmux();
        world.worker("w", "Listen.", "--machine ci --agent chat");
        wait_until("its screen", || {
            world.st("worker read w").out.contains("Ready on ci")
        });

        let pane = tmux.run(&[
            "new-window",
            "-P",
            "-F",
            "#{pane_id}",
            "-c",
            world.project().to_str().unwrap(),
            "st worker attach w",
        ]);
        wait_until("its window here", || {
            tmux.capture(&pane).contains("Ready on ci")
        });
        world.st("worker send w \"it's me\"").ok();
        world.st("worker wait w --timeout 2m").ok();
        world.st("worker diff w").ok().says("+it's me");
        ci.until_empty();
        world.st("worker attach w").exits(1);
    });
}
