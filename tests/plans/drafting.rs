//! `st plan`.

use serde_json::json;
use st_test_support::{Agents, Model, Turn, isolated};

use crate::world::{World, assert_holds};

const VALID: &str = "mission \"export\" {\n  step \"csv\" { goal \"Export.\"; owns \"src/**\"; gate \"t\" { exec \"touch ran\" } }\n}\n";

fn answer(kdl: &str) -> String {
    format!("Here it is.\n\n```kdl\n{kdl}```\n")
}

#[test]
fn the_agent_hears_each_fault_until_its_draft_is_valid() {
    let world = World::new();
    let drafts = [
        VALID.replace("goal", "gaol"),
        VALID.replace("owns \"src/**\"; ", ""),
        VALID.to_owned(),
    ];
    for (draft, number) in drafts.iter().zip(1..) {
        world.write(format!("prompt-{number}.md"), answer(draft));
    }
    world.agent("a", "touch sneaked; cat ../$(basename $1)");
    world.put("export.kdl", "mine");
    let draft = world.json("plan 'Add an export.' --agent a");
    assert_holds(
        &draft,
        json!({"mission": "export", "drafts": 3, "steps": ["csv"]}),
    );
    assert_eq!(
        (world.read("export.kdl"), world.read("export-2.kdl")),
        ("mine".to_owned(), VALID.to_owned())
    );
    assert!(!world.has("sneaked") && !world.has("ran"));
    assert_eq!(world.json("run list"), json!([]));
    world
        .sh("cat $ST_HOME/planners/*/prompt-[23].md")
        .ok()
        .says("gaol")
        .says("has no `owns`")
        .says("Add an export.");
    world.st("plan More. --agent a -o export.kdl").exits(2);
}

#[test]
fn no_valid_draft_saves_nothing() {
    let world = World::new();
    world.agent("a", "echo No idea.");
    world
        .st("plan Anything. --agent a")
        .exits(1)
        .says("nothing was saved");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn each_agent_drafts_without_changing_a_file() {
    isolated(|| {
        let (model, mut world) = (Model::start(), World::new());
        Agents::install(&mut world, &model);
        for agent in Agents::ALL {
            let turns = [
                Turn::say(answer("step \"x\" { oops }\n")),
                Turn::say(answer(VALID)),
            ];
            let goal = model.script(agent, turns);
            world
                .st(&format!("plan '{goal}' --agent {agent} -o ../{agent}.kdl"))
                .ok();
            world.st(&format!("mission check ../{agent}.kdl")).ok();
            assert!(
                model
                    .requests_for(agent)
                    .pop()
                    .unwrap()
                    .user_text()
                    .contains("oops")
            );
        }
        assert_eq!(world.git(&["status", "--porcelain"]), "");
    });
}
