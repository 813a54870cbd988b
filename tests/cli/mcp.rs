//! An agent as the coordinator: `st mcp`, and the skills.

use serde_json::json;
use st_test_support::{Agents, GitHubPulls, Model, Turn, isolated};

use crate::world::{McpClient, World, assert_holds, in_turn, states_in};

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn claude_creates_and_finishes_a_plan_of_three_through_mcp() {
    isolated(|| {
        let (model, mut world) = (Model::start(), World::new());
        Agents::install(&mut world, &model);
        world.sh("claude mcp add st -- st mcp").ok();
        let create = |name: &str, needs: &[&str]| {
            let work = [
                Turn::shell(format!("cat README.md {} >{name}", needs.join(" "))),
                Turn::say("Written."),
            ];
            let task = json!({
                "name": name, "text": model.script(name, work), "deps": needs,
                "agent": "claude", "worktree": true, "gates": [format!("test -s {name}")],
            });
            Turn::tool("mcp__st__task_create", task)
        };
        let turns = [
            create("schema", &[]),
            create("api", &["schema"]),
            create("docs", &["schema", "api"]),
            Turn::tool(
                "mcp__st__task_run",
                json!({"merge": true, "wait_seconds": 170}),
            ),
            Turn::say("All three are merged."),
        ];
        let mut claude = world.command("claude");
        claude.args([
            "-p",
            &model.script("plan", turns),
            "--allowedTools",
            "mcp__st",
        ]);

        world
            .ran(claude.output().unwrap())
            .ok()
            .says("All three are merged.");

        let results = model.requests_for("plan").pop().unwrap().tool_results();
        assert!(
            results.last().unwrap().contains(r#""done":true"#),
            "{results:?}"
        );
        assert_eq!(world.states(), "schema=done api=done docs=done");
        assert_eq!(world.git(&["show", "main:docs"]).lines().count(), 4);
    });
}

#[test]
fn every_tool_has_a_schema_and_none_answers_or_waives_a_gate() {
    let world = World::new();
    let mut client = McpClient::start(&world);
    let listed = client.ask("tools/list", json!({}));
    let mut names = Vec::new();
    for tool in listed["result"]["tools"].as_array().unwrap() {
        names.push(tool["name"].as_str().unwrap());
        assert!(
            tool["description"].is_string() && tool["inputSchema"]["type"] == "object",
            "{tool}"
        );
        let properties = tool["inputSchema"]["properties"]
            .as_object()
            .into_iter()
            .flatten();
        properties
            .for_each(|(name, it)| assert!(it["description"].is_string(), "{name} in {tool}"));
    }
    assert_eq!(
        names.join(" "),
        "run_follow run_report status task_cancel task_create task_edit task_import task_retry task_revert task_rm task_run task_show task_start task_wait worker_clean worker_diff \
         worker_fan worker_merge worker_pick worker_pr worker_read worker_resolve worker_send worker_start worker_wait"
    );

    world.gated(
        "touch a",
        r#"gate "ok" type="human" { reviewer "person/user"; question "Fine?" }"#,
        "--worktree",
    );
    world.item("gate");
    client.refused(
        "worker_merge",
        json!({"id": "w", "commit": true}),
        "verifying",
    );
    client.refused(
        "worker_merge",
        json!({"id": "w", "commit": true, "no_gates": true}),
        "no_gates",
    );
    client.refused(
        "task_create",
        json!({"name": "a b", "text": "true"}),
        "not a valid name",
    );
    client.refused(
        "task_create",
        json!({"name": "a", "text": "true", "fan": 9}),
        "2 to 8",
    );
    assert!(!world.has("a"));
}

#[test]
fn a_fan_is_started_read_compared_and_picked() {
    let world = World::new();
    let mut client = McpClient::start(&world);
    let late = format!("{}; seq 99999 >a; echo x >b", world.latch("work").hold());
    client.call(
        "worker_start",
        json!({"name": "f", "text": in_turn(&["echo one | tee a", &late]), "fan": 2}),
    );
    assert_eq!(
        client.call("worker_wait", json!({"ids": ["f"], "wait_seconds": 0}))["outcome"],
        "still-running"
    );
    world.latch("work").open();
    assert_eq!(
        states_in(&client.call("worker_wait", json!({"ids": ["f"]}))["workers"]),
        "f-1=passed f-2=passed"
    );

    assert_eq!(
        client.call("worker_read", json!({"id": "f-1"}))["output"],
        "one\n"
    );
    assert_eq!(
        client.call("worker_fan", json!({"id": "f"}))["workers"][1]["added"],
        100_000
    );
    assert_eq!(
        client.call("worker_diff", json!({"id": "f-2"}))["cut"],
        true
    );
    let diff = client.call("worker_diff", json!({"id": "f-2", "paths": ["b"]}));
    assert!(
        diff["cut"] == false && diff["diff"].as_str().unwrap().ends_with("+x\n"),
        "{diff}"
    );
    let picked = client.call(
        "worker_pick",
        json!({"id": "f", "best": true, "commit": true}),
    );
    assert_holds(
        &picked,
        json!({"id": "project/f-1", "removed": ["project/f-2"]}),
    );
    client.call("worker_clean", json!({"id": "f"}));
    assert_eq!(world.read("a"), "one\n");
    world.assert_no_worktrees();
}

#[test]
fn a_task_is_driven_by_hand_and_merged_as_it_was_read() {
    let world = World::new();
    let mut client = McpClient::start(&world);
    let task = json!({"name": "a", "text": "echo $ST_ATTEMPT >a", "worktree": true, "gates": ["grep -v 1 a"]});
    client.call("task_create", task);
    assert_eq!(client.call("task_run", json!({}))["failed"][0]["name"], "a");
    assert_eq!(
        client.call("task_show", json!({"name": "a"}))["gates"][0]["verdict"],
        "fail"
    );
    client.call("task_retry", json!({"name": "a", "feedback": "Again."}));
    assert_eq!(client.call("task_wait", json!({}))["name"], "a");
    client.call("task_start", json!({"name": "a"}));
    assert_eq!(client.call("task_wait", json!({}))["outcome"], "done");

    let read = client.call("worker_diff", json!({"id": "a"}))["tree"].clone();
    client.call("worker_send", json!({"id": "a", "text": "echo 3 >a"}));
    client.call("worker_wait", json!({"ids": ["a"]}));
    client.refused(
        "worker_merge",
        json!({"id": "a", "commit": true, "tree": read}),
        "has changed its work",
    );
    client.call("worker_merge", json!({"id": "a", "commit": true}));
    assert_eq!(world.read("a"), "3\n");
}

#[test]
fn a_wait_blocks_no_other_call_and_the_workers_outlive_the_server() {
    let world = World::new();
    let mut client = McpClient::start(&world);
    client.call(
        "worker_start",
        json!({"name": "w", "text": world.latch("work").hold()}),
    );
    let wait = json!({"name": "worker_wait", "arguments": {"ids": ["w"], "wait_seconds": 600}});
    client
        .0
        .say(json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": wait}));
    assert_eq!(
        states_in(&client.call("status", json!({}))["workers"]),
        "w=running"
    );
    drop(client);
    world.latch("work").open();
    world.st("worker wait w").ok();
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn each_agent_finds_the_skills_that_setup_installs() {
    isolated(|| {
        for agent in Agents::ALL {
            let (model, mut world) = (Model::start(), World::new());
            Agents::install(&mut world, &model);
            world.st(&format!("setup {agent}")).ok();
            world.passed(
                "w",
                &model.script("w", [Turn::say("Seen.")]),
                &format!("--agent {agent}"),
            );
            let told = format!("{:?}", model.requests_for("w"));
            assert!(
                told.contains("st-orchestrate") && told.contains("st-worker"),
                "{agent}"
            );
        }
    });
}

#[test]
fn setup_leaves_a_skill_that_the_user_has_made_their_own() {
    let world = World::new();
    let own = world.write("home/.claude/skills/st-worker/SKILL.md", "Mine.");
    world
        .st("setup claude")
        .ok()
        .says("st-orchestrate/SKILL.md");
    let installed = world.read("../home/.claude/skills/st-orchestrate/SKILL.md");
    assert!(installed.starts_with(&world.st("skills get orchestrate").ok().out));
    world.st("setup claude --remove").ok();
    assert_eq!(std::fs::read_to_string(own).unwrap(), "Mine.");
    assert!(!world.has("../home/.claude/skills/st-orchestrate"));
    world.st("skills get other").exits(2).says("orchestrate");
}

#[test]
fn each_tool_says_whether_it_can_destroy_and_what_it_gives() {
    let mut world = World::new();
    let github = GitHubPulls::start(&mut world);
    world.set_env("GH_ENTERPRISE_TOKEN", GitHubPulls::TOKEN);
    world.config(&github.settings());
    let mut client = McpClient::start(&world);
    let listing = client.ask("tools/list", json!({}));
    let tools = listing["result"]["tools"].as_array().unwrap();
    let is_harmless = |it: &&serde_json::Value| {
        it["annotations"]["readOnlyHint"] != true && it["annotations"]["destructiveHint"] != true
    };
    assert_eq!(
        Vec::from_iter(tools.iter().filter(is_harmless).map(|it| &it["name"])),
        ["task_create", "task_import"]
    );

    world.passed("behind", "touch behind", "--worktree");
    let mut seen = std::collections::BTreeSet::new();
    let (a, fan) = (json!({"id": "a"}), json!({"id": "fan"}));
    world.git(&["push", "--quiet"]);
    for (tool, arguments) in [
        (
            "task_create",
            json!({"name": "a", "text": "touch a", "worktree": true, "budget": "1M", "stall_seconds": 600}),
        ),
        ("task_wait", json!({})),
        ("task_cancel", json!({"name": "a"})),
        ("task_retry", json!({"name": "a"})),
        ("task_retry", json!({"failed": true})),
        ("task_start", json!({"name": "a"})),
        ("task_run", json!({"budget": "2M"})),
        ("worker_send", json!({"id": "a", "text": "touch b"})),
        (
            "worker_start",
            json!({"name": "fan", "text": "touch c", "fan": 2}),
        ),
        ("worker_wait", json!({"ids": ["a", "fan"]})),
        ("task_show", json!({"name": "a"})),
        ("worker_read", a.clone()),
        ("worker_pr", a.clone()),
        ("run_follow", json!({"once": true})),
        ("worker_merge", json!({"id": "a", "commit": true})),
        ("worker_clean", a.clone()),
        ("worker_diff", a),
        ("worker_fan", fan),
        (
            "worker_pick",
            json!({"id": "fan", "best": true, "commit": true}),
        ),
        ("task_revert", json!({"name": "fan"})),
        ("worker_resolve", json!({"id": "behind"})),
        ("task_import", json!({"list": "- [ ] extra: true"})),
        ("task_edit", json!({"name": "extra", "priority": 1})),
        ("task_rm", json!({"names": ["extra"]})),
        ("status", json!({})),
        ("run_report", json!({})),
    ] {
        let schema = &tools.iter().find(|it| it["name"] == tool).unwrap()["outputSchema"];
        let result = client.call(tool, arguments);
        let described = Vec::from_iter(
            result
                .as_object()
                .unwrap()
                .iter()
                .filter_map(|(key, value)| Some((schema["properties"].get(key)?, value))),
        );
        assert!(!described.is_empty(), "{tool}");
        for (property, value) in described {
            let kinds = [
                ("null", value.is_null()),
                ("boolean", value.is_boolean()),
                ("number", value.is_number()),
                ("string", value.is_string()),
                ("array", value.is_array()),
                ("object", value.is_object()),
            ];
            assert!(
                kinds
                    .iter()
                    .any(|(kind, is_it)| *is_it && property["type"].to_string().contains(kind)),
                "{tool}: {value} is no {property}"
            );
        }
        seen.insert(tool);
    }
    assert_eq!(seen.len(), tools.len());
}
