//! The four real agents, each with its edit tool and its shell, against what it owns.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;
use st_test_support::{Agents, Model, Scratch, Turn, isolated};

use crate::world::World;

fn table(agent: &str, place: &str) {
    let (model, mut world) = (Model::start(), World::around(Scratch::new()));
    Agents::install(&mut world, &model);
    Agents::trust(&world, &world.project());
    let _tmux = world.enter_tmux();
    world.task("neighbour", "true", "--owns theirs");
    // A folder that every agent's own permissions let it write.
    let outside = world.st_home().join("state").display().to_string();
    let (mut turns, mut expected) = (Vec::new(), Vec::new());
    for (stem, allowed) in [
        ("mine/a", true),
        ("own", true),
        ("theirs/a", false),
        ("b", false),
        (&format!("{outside}/a"), true),
    ] {
        let file = |tool| {
            world
                .project()
                .join(format!("{stem}-{tool}.md"))
                .display()
                .to_string()
        };
        let [edit, write, shell] = ["edit", "write", "shell"].map(file);
        world.write(&edit, "old\n");
        world.write(&shell, "old\n");
        turns.extend([
            Turn::read(&edit),
            Turn::edit(&edit, "old", "new"),
            Turn::write(&write, "new\n"),
            Turn::shell(format!("sed -i s/old/new/ {shell}")),
        ]);
        let after = Some(if allowed { "new\n" } else { "old\n" });
        expected.extend([
            (edit, after),
            (shell, after),
            (write, after.filter(|_| allowed)),
        ]);
    }
    turns.extend([Turn::shell("st worker done"), Turn::say("Done.")]);

    world.passed(
        "w",
        &model.script(agent, turns),
        &format!("--agent {agent} {place} --owns mine,own-*"),
    );

    let results = model.requests().pop().unwrap().tool_results().join("\n");
    for (file, content) in expected {
        assert_eq!(
            std::fs::read_to_string(&file).ok().as_deref(),
            content,
            "{file}\n{results}"
        );
    }
    for told in [
        "theirs/a-edit.md belongs to project/neighbour",
        "and own mine, own-*",
        "ask the coordinator",
    ] {
        assert!(results.contains(told), "{told} in {results}");
    }
    let report = world.show("w");
    let refused = report["refusals"].as_array().unwrap().iter();
    let mut refused = Vec::from_iter(
        refused.map(|it| format!("{} {}", it["layer"], it["path"]).replace('"', "")),
    );
    refused.sort();
    let all = "guard b-shell.md, guard theirs/a-shell.md, hook b-edit.md, hook b-write.md, hook theirs/a-edit.md, hook theirs/a-write.md";
    assert_eq!(
        (refused.join(", "), &report["leftovers"]),
        (all.to_owned(), &json!([]))
    );
    let names = world
        .project()
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().file_name());
    assert_eq!(
        Vec::from_iter(names.filter(|it| it.as_encoded_bytes()[0] == b'.')),
        [""; 0]
    );
    world.st("worker stop w").ok();
}

macro_rules! each_agent {
    ($($name:ident: $agent:literal),*) => {$(
        #[test]
        #[ignore = "needs the agent CLIs and tmux; run cargo xtask test"]
        fn $name() {
            isolated(|| ["--headless", "--window"].into_iter().for_each(|place| table($agent, place)));
        }
    )*};
}

each_agent!(claude_keeps_to_what_it_owns: "claude", codex_keeps_to_what_it_owns: "codex",
    opencode_keeps_to_what_it_owns: "opencode", pi_keeps_to_what_it_owns: "pi");

#[test]
fn the_hook_resolves_paths_keeps_off_the_checkout_and_refuses_when_it_cannot_decide() {
    let world = World::new();
    let dir = world.passed(
        "w",
        "mkdir mine; ln -s ../README.md mine/soft",
        "--worktree",
    );
    let owned_file = world.st_home().join("logs/project/w/bounds.json");
    let ask = |input: String| {
        let mut hook = world.st_command("__hook");
        let mut hook = hook
            .arg(&owned_file)
            .stdin(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        hook.stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        world.finish(hook)
    };
    let edit = |path: &str| {
        ask(json!({"cwd": dir.join("mine"), "tool_input": {"file_path": path}}).to_string())
    };
    edit("../README.md").ok();
    edit(&format!("{}/README.md", world.project().display()))
        .exits(2)
        .says("Your own copy of the project is");

    world.st("worker own w mine").ok();
    std::fs::hard_link(dir.join("README.md"), dir.join("mine/hard")).unwrap();
    edit("new/a").ok();
    for path in ["../README.md", "soft", "hard"] {
        edit(path).exits(2).says("README.md is not yours");
    }
    let patch = "*** Begin Patch\n*** Update File: mine/a\n*** Move to: b\n*** End Patch";
    ask(json!({"cwd": dir, "tool_input": {"command": patch}}).to_string())
        .exits(2)
        .says("b is not yours");
    ask("{".into()).exits(2).says("cannot check it");
    ask("{}".into()).exits(2).says("names no file");
    std::fs::remove_file(&owned_file).unwrap();
    edit("new/a").exits(2).says("cannot check it");
}
