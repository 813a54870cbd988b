//! Budgets on tasks, runs and missions.

use std::time::Duration;

use serde_json::json;
use st_test_support::{Agents, Fault, Hold, Model, Turn};

use super::{tokens, with_clis};
use crate::world::{World, assert_holds};

/// Uses 3,000 tokens, and then waits at `hold`. An agent may be stopped before it has run the first command.
fn spender(model: &Model, name: &str, hold: &Hold) -> String {
    let write = Turn::shell(format!("echo kept >{name}"));
    model.script(
        name,
        [
            write.clone().usage(tokens(3_000)),
            write.clone().held(hold),
            write,
            Turn::say("Done."),
        ],
    )
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn each_agent_is_stopped_in_mid_turn_and_a_higher_budget_resumes_it() {
    with_clis(|world, model| {
        let hold = Hold::new();
        for agent in Agents::ALL {
            world.task(
                agent,
                &spender(model, agent, &hold),
                &format!("--agent {agent} --worktree --budget 2k"),
            );
        }
        world.st("task run -j 2").exits(1);
        hold.release();
        for item in world.json("attention ls").as_array().unwrap() {
            assert_eq!(item["kind"], "budget");
            world.paste_advice(item).ok();
        }
        world.st("task run -j 2 --merge").ok();
        for agent in Agents::ALL {
            assert_eq!(world.show(agent)["attempt"], 1);
            assert!(
                world.history(agent).contains("of its budget of 2k"),
                "{agent}"
            );
            assert!(
                model.requests_for(agent).pop().unwrap().turn > 0,
                "{agent} began anew"
            );
        }
    });
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn a_run_in_dollars_needs_prices_and_starts_nothing_past_its_budget() {
    with_clis(|world, model| {
        let hold = Hold::new();
        world.commit("st.toml", "budget = '2usd'\n");
        for name in ["a", "b"] {
            world.task(name, &spender(model, name, &hold), "--agent pi --worktree");
        }
        world
            .st("task run -j 1")
            .exits(1)
            .says("the price of scripted is not known");
        assert_eq!(world.json("run report")["cost_usd"], json!(null));

        world.config("[prices.scripted]\ninput = 1000\noutput = 0\n");
        world
            .st("task run -j 1")
            .exits(1)
            .says("has used 3usd of its budget of 2usd");
        assert_eq!(world.states(), "a=running b=ready");
        hold.release();
        world.st("task run --budget 9usd").ok();
        assert_holds(
            &world.json("run report"),
            json!({"budget": "9usd", "cost_usd": 6.6, "cost_complete": true}),
        );
    });
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn claude_keeps_to_dollars_by_its_own_count() {
    with_clis(|world, model| {
        let turns = [
            Turn::shell("touch a").usage(tokens(100_000)),
            Turn::shell("touch b"),
            Turn::shell("touch b"),
            Turn::say("Done."),
            Turn::say("Done."),
        ];
        world.task(
            "a",
            &model.script("a", turns),
            "--agent claude --worktree --budget 0.1usd",
        );
        world
            .st("task run")
            .exits(1)
            .says("of its budget of 0.1usd");
        let first = world.reported("a")["cost_usd"].as_f64().unwrap();
        world.st("task edit a --budget 0.3usd").ok();
        world.st("task run").ok();
        let task = world.reported("a");
        assert!(
            (first..first * 1.1).contains(&task["cost_usd"].as_f64().unwrap()),
            "{first} {task}"
        );
        assert_holds(&task, json!({"cost_complete": true}));
    });
}

fn judged_step(model: &Model, world: &World, name: &str, turn: Turn) -> String {
    world.config(&format!(
        "[models.m]\napi = 'openai'\nbase-url = '{}/v1'",
        model.url()
    ));
    let prompt = model.script(name, [turn]);
    format!(
        r#"step "{name}" {{ agentless; gate "review" type="llm" {{ model "m/x"; tools "read"; token-budget 90000; time-limit "2s"; prompt "{prompt}" }}"#
    )
}

fn pass() -> Turn {
    Turn::tool("verdict", json!({"verdict": "pass", "reason": "Fine."}))
}

#[test]
fn judges_spend_from_a_missions_budget() {
    let (model, world) = (Model::start(), World::new());
    let [one, two] =
        ["one", "two"].map(|name| judged_step(&model, &world, name, pass().usage(tokens(3_000))));
    let kdl = format!(
        "version 2\nmission \"m\" {{\nbudget \"2k\"\n{one} }}\n{two}; depends-on {{ step \"one\" completed }} }}\n}}"
    );
    world
        .st(&format!(
            "mission run {}",
            world.write("m.kdl", kdl).display()
        ))
        .exits(1);
    assert_eq!(world.states(), "one=done two=verifying");
    assert_eq!(model.requests_for("two").len(), 0);
    world.paste_advice(&world.item("budget")).ok();
    assert!(world.json("run report")["judge_tokens"].as_u64() >= Some(6_000));
}

#[test]
fn a_judges_usage_limit_is_waited_out() {
    let (model, world, limit) = (
        Model::start(),
        World::new(),
        Fault::usage_limit(Duration::from_secs(7_200)),
    );
    let step = judged_step(&model, &world, "one", pass().after(&limit));
    let run = world.spawn(&format!(
        "mission run {}",
        world
            .write("m.kdl", format!("version 2\nmission \"m\" {{ {step} }} }}"))
            .display()
    ));
    world.until_waiting("one", "usage limit of the judge m/x");
    limit.end();
    world.st("task retry one").ok();
    world.finish(run).ok();
}

#[test]
fn a_budget_that_is_none_is_refused_wherever_it_is_written() {
    let world = World::new();
    world
        .st("task run --budget 5eur")
        .exits(2)
        .says("dollars like 5usd");
    let mission = world.write(
        "m.kdl",
        "version 2\nmission \"m\" budget=\"lots\" { step \"a\" { goal \"A.\"; stall 5; } }",
    );
    world
        .st(&format!("mission check {}", mission.display()))
        .exits(2)
        .says("is not a budget")
        .says("is not a duration");
    world.config("[prices.m]\ninput = -1\noutput = 1");
    world.st("task run").exits(2).says("from 0 up");
    world.config("");
    world.put("st.toml", "task-budget = '0'");
    world.st("task run").exits(2).says("st.toml, line 1");
}
