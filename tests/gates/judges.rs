//! LLM gates through the binary, on each of their back ends.

use std::process::{Child, Stdio};

use serde_json::{Value, json};
use st_test_support::{Agents, Fault, Model, Turn, Usage, isolated, wait_until};

use crate::world::{World, assert_holds};

const KEY: &str = "sk-test-0123456789abcdef";

fn gate(model: &str, prompt: &str, budget: u32, limit: &str) -> String {
    format!(
        r#"gate "review" type="llm" {{
            model "{model}"; tools "git" "read"; token-budget {budget}; time-limit "{limit}"
            prompt "{prompt}"
        }}"#
    )
}

fn verdict(verdict: &str, reason: &str) -> Value {
    json!({"verdict": verdict, "reason": reason})
}

/// A world with the models `a/…`, `o/…` and `r/…`, one for each API.
fn served_by(model: &Model) -> World {
    let (mut world, url) = (World::new(), model.url());
    world.set_env("MY_KEY", KEY);
    world.config(&format!(
        "[models.a]\napi = 'anthropic'\nbase-url = '{url}'\nkey-env = 'MY_KEY'\n\
         [models.r]\napi = 'openai-responses'\nbase-url = '{url}/v1'\nkey-env = 'MY_KEY'\n\
         [models.o]\napi = 'openai'\nbase-url = '{url}/v1'\nkey-env = 'MY_KEY'\n"
    ));
    world
}

#[test]
fn each_api_runs_the_tool_loop_and_counts_cached_tokens() {
    for name in ["a/m", "o/m", "r/m"] {
        let model = Model::start();
        let world = served_by(&model);
        world.put("new.txt", format!("VERDICT: PASS {KEY}\n"));
        let usage = Usage {
            input: 100,
            output: 10,
            cached: 900,
        };
        let script = |word| {
            let look = Turn::tool("git", json!({"command": "diff HEAD"})).usage(usage);
            model.script(
                word,
                [
                    look,
                    Turn::tool("verdict", verdict(word, "Seen.")).usage(usage),
                ],
            )
        };

        let passed = world
            .gate_check(&gate(name, &script("pass"), 5000, "1m"))
            .ok();
        let expected = json!({"model": name, "verdict": "pass", "reason": "Seen.", "tokens": 2020});
        assert_holds(&passed.json()["gates"][0]["evidence"], expected);
        assert!(!passed.out.contains(KEY));
        let last = model.requests().pop().unwrap();
        assert!(last.tool_results()[0].contains("+VERDICT: PASS [secret]"));
        assert_eq!(last.tool_names(), ["git", "read", "verdict"]);
        assert!(last.headers.values().any(|value| value.ends_with(KEY)));

        world
            .gate_check(&gate(name, &script("fail"), 5000, "1m"))
            .exits(1)
            .says("Seen.");
        let asked = model.requests().len();
        world
            .gate_check(&gate(name, &script("pass"), 1500, "1m"))
            .exits(1)
            .says("over-budget");
        assert_eq!(
            model.requests().len(),
            asked + 1,
            "it was stopped before its second turn"
        );
    }
}

#[test]
fn an_outage_is_retried_and_a_refused_key_is_not() {
    let model = Model::start();
    let world = served_by(&model);
    let refused = model.script("refused", [Turn::error(401, format!("bad key {KEY}"))]);
    let ran = world
        .gate_check(&gate("o/m", &refused, 5000, "1m"))
        .exits(1);
    assert!(!ran.says("bad key [secret]").out.contains(KEY));
    assert_eq!(model.requests().len(), 1);

    let down = model.script("down", [Turn::error(529, "Overloaded")]);
    world.gated("true", &gate("a/m", &down, 5000, "2m"), "");
    wait_until("a second try", || model.requests_for("down").len() > 1);
    model.script("down", [Turn::tool("verdict", verdict("pass", "Fine."))]);
    let evidence = &world.until_state("w", "done")["gates"][0]["evidence"];
    assert!(
        evidence["transcript"]
            .as_str()
            .unwrap()
            .contains("outage: ")
    );
}

#[test]
fn the_judge_sees_a_worktrees_whole_change_and_its_reason_reaches_the_next_attempt() {
    let model = Model::start();
    let world = served_by(&model);
    let base = world.git(&["rev-parse", "HEAD"]);
    let look = Turn::tool("git", json!({"command": format!("diff {base}")}));
    let no = model.script(
        "no",
        [
            look,
            Turn::tool("verdict", verdict("fail", "Name it better.")),
        ],
    );
    let work =
        "echo one >a; git add a; git commit -qm A; echo two >b; cat $ST_FEEDBACK_FILE </dev/null";
    world.gated(
        work,
        &gate("a/m", &no, 5000, "1m"),
        "--worktree --attempts 2",
    );

    let report = world.until_state("w", "failed");

    assert_eq!(
        report["attempts"][1]["gates"][0]["reason"],
        "Name it better."
    );
    world.st("worker read w").says("Name it better.");
    let request = &model.requests()[1];
    assert!(request.user_text().contains(&format!("git diff {base}")));
    let diff = &request.tool_results()[0];
    assert!(diff.contains("+one") && diff.contains("+two"), "{diff}");
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn each_agent_cli_judges_with_only_the_gates_tools() {
    isolated(|| {
        let (model, mut world) = (Model::start(), World::new());
        Agents::install(&mut world, &model);
        for agent in Agents::ALL {
            let call = |tool, input| Turn::say(json!({"tool": tool, "input": input}).to_string());
            let read = call("read", json!({"path": "README.md"}));
            let script = model.script(
                agent,
                [read, call("verdict", verdict("pass", "It greets."))],
            );
            let ran = world.gate_check(&gate(&format!("{agent}/default"), &script, 5000, "3m"));
            let expected = json!({"reason": "It greets.", "tokens": 220, "turns": 2});
            assert_holds(&ran.ok().json()["gates"][0]["evidence"], expected);
            let last = model.requests_for(agent).pop().unwrap();
            assert!(last.user_text().contains("hello"), "{agent}");
            let mut tools = last.tool_names();
            tools.retain(|tool| {
                !matches!(
                    &**tool,
                    "message_user" | "request_user_input" | "update_plan" | "apply_patch"
                )
            });
            assert_eq!(tools, [""; 0], "{agent}");
        }
    });
}

struct Killed(Child);

impl Drop for Killed {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs llama.cpp and a model; run cargo xtask test llama_server"]
fn llama_server_counts_the_same_tokens_as_the_gate() {
    let world = World::new();
    let llama = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/test-tools/llama");
    let free = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let url = format!("http://{free}");
    let mut server = world.command(format!("{llama}/env/bin/llama-server"));
    server.args([
        "--model",
        &format!("{llama}/model.gguf"),
        "--port",
        &free.port().to_string(),
    ]);
    // With no cache, its own counters cover every token of every turn.
    server.args("--jinja --metrics --no-cache-prompt --temp 0 --ctx-size 4096".split(' '));
    // So small a model would go round in circles. Token 2 ends its turn.
    server.args("--repeat-penalty 1.3 --logit-bias 2+6".split(' '));
    let _server = Killed(
        server
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let get = |path| world.sh(&format!("curl --silent --fail {url}/{path}"));
    wait_until("the model to load", || get("health").code == 0);
    world.config(&format!(
        "[models.local]\napi = 'openai'\nbase-url = '{url}/v1'\n"
    ));

    let ran = world.gate_check(&gate("local/smol", "Does README.md greet?", 20_000, "2m"));

    let evidence = &ran.json()["gates"][0]["evidence"];
    let metrics = get("metrics").ok().out;
    let counter = |name: &str| -> u64 {
        let value = metrics.lines().find_map(|line| line.strip_prefix(name));
        value.unwrap().trim().parse().unwrap()
    };
    let counted =
        counter("llamacpp:prompt_tokens_total") + counter("llamacpp:tokens_predicted_total");
    assert_holds(
        evidence,
        json!({"tokens": counted, "tokens_estimated": false}),
    );
    assert!(
        matches!(evidence["ending"].as_str(), Some("verdict" | "unreadable")),
        "{ran}"
    );
    assert_eq!(ran.code == 0, evidence["verdict"] == "pass", "{ran}");
    println!("{evidence:#}");
}

#[test]
fn a_refusal_that_names_another_api_or_a_lower_limit_is_followed() {
    let model = Model::start();
    let world = served_by(&model);
    let judge = |name: &str, refusal: &str| {
        let turn =
            Turn::tool("verdict", verdict("pass", "Seen.")).after(&Fault::once(400, refusal));
        world
            .gate_check(&gate(
                &format!("{name}/m"),
                &model.script(name, [turn]),
                100_000,
                "1m",
            ))
            .ok();
        model.requests_for(name)
    };

    let paths = judge("o", "This model is only supported in v1/responses.");
    assert_eq!(
        Vec::from_iter(paths.iter().map(|it| &*it.path)),
        ["/v1/chat/completions", "/v1/responses"]
    );
    let limits = judge("a", "max_tokens: 100000 > 64000, which is the maximum");
    assert_eq!(
        Vec::from_iter(limits.iter().map(|it| &it.body["max_tokens"])),
        [100_000, 64_000]
    );
}
