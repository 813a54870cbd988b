//! Gates that run on another machine.

use serde_json::json;
use st_test_support::{Model, Turn};

use crate::world::{Machine, World, with_machine};

fn on(host: &str, command: &str) -> String {
    format!("gate \"on {host}\" {{ exec #\"{command}\"#; host \"{host}\" }}\n")
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn a_gate_judges_the_work_there_and_the_merged_result_too() {
    let (world, machine) = with_machine();
    world.commit(
        "st.toml",
        "worktree.setup = 'echo $WHERE >$(git rev-parse --git-dir)/built'",
    );
    let gate = on(
        "box",
        "grep -x box \"$(git rev-parse --git-dir)/built\" && cat new && ! test -f veto && touch litter",
    );
    let dir = world.gated("echo uncommitted >new", &gate, "--worktree");
    world.st("worker wait w").ok();
    let evidence = &world.show("w")["gates"][0]["evidence"];
    assert_eq!(
        (&evidence["host"], &evidence["output"]),
        (&json!("box"), &json!("box\nuncommitted\n"))
    );
    assert!(!dir.join("litter").exists());

    world.commit("veto", "");
    world
        .st("worker merge w --commit")
        .exits(1)
        .says("nothing was merged");
    world.git(&["rm", "--quiet", "veto"]);
    world.commit("other", "");
    machine.cut();
    world.st("worker merge w").exits(1).says("cannot reach box");
    assert!(!world.has("new"));
    machine.mend();
    world.st("worker merge w").ok();
    machine.until_cleaned_up();
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn a_shared_folder_is_sent_as_it_is_with_or_without_git() {
    for mut world in [World::new(), World::plain()] {
        let machine = Machine::new(&mut world, "box");
        world.put("src/draft", "unsaved\n");
        let gates = r#"
            gate a { exec "cat draft >copy"; workspace "src"; host "box" }
            gate b { exec "echo $WHERE $ST_STEP $X $(cat src/copy)"; host "box"; env { X "it's" } }"#;
        let checked = world.gate_check(gates).ok().json();
        assert_eq!(
            checked["gates"][1]["evidence"]["output"],
            "box gates it's unsaved\n"
        );
        world
            .gate_check(&on("box", "exit 3"))
            .exits(1)
            .says("status 3");
        world
            .gate_check(r#"gate slow { exec "sleep 600"; time-limit "1s"; host "box" }"#)
            .exits(1)
            .says("within 1s");

        world.gated(
            "echo edited >src/draft",
            &on("box", "grep edited src/draft"),
            "",
        );
        world.st("worker wait w").ok();
        assert!(!world.has("src/copy"));
        assert_eq!(world.stored("shadow"), 0);
        machine.until_cleaned_up();
    }
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn a_steps_commands_run_beside_it_unless_they_name_a_host() {
    let (mut world, _box) = with_machine();
    let _other = Machine::new(&mut world, "other");
    let check = |place| format!("test $WHERE = {place} && grep -x box made && touch litter");
    let text = format!(
        r#"input "where"
        step "make" {{ machine "${{input.where}}"; goal "echo $WHERE >made"; gate beside {{ exec "{}" }}; {} {} }}
        step "use" {{ worktree; goal "cp made used"; depends-on {{ step "make" }} }}
        {}"#,
        check("box"),
        on("local", &check("here")),
        on("other", &check("other")),
        on("box", "cmp made used"),
    );
    world
        .st(&world.mission(&text, "--merge --input where=bax"))
        .exits(2)
        .says("no machine named bax");
    assert_eq!(world.json("run list"), json!([]));
    world
        .st(&world.mission(&text, "--merge --input where=box"))
        .ok();
    assert_eq!(world.git(&["ls-files"]), "README.md\nmade\nused");
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn a_judge_looks_at_the_change_there_with_the_machines_own_key() {
    let (model, mut world) = (Model::start(), World::new());
    let _machine = Machine::with(&mut world, "box", |scratch| {
        scratch.set_env("BOX_KEY", "sk-box-0123456789")
    });
    world.config(&format!(
        "[models.m]\napi = 'openai'\nbase-url = '{}/v1'\nkey-env = 'BOX_KEY'",
        model.url()
    ));
    let look = Turn::tool("shell", json!({"command": "echo on $WHERE; git diff HEAD"}));
    let prompt = model.script(
        "judge",
        [
            look,
            Turn::tool("verdict", json!({"verdict": "pass", "reason": "Seen."})),
        ],
    );
    let gate = format!(
        r#"gate review type="llm" {{ model "m/x"; tools "shell"; token-budget 90000; time-limit "1m"; prompt "{prompt}"; host "box" }}"#
    );
    world.gated("echo change >new", &gate, "--worktree");
    world.st("worker wait w").ok();
    let report = world.show("w");
    let transcript = report["gates"][0]["evidence"]["transcript"]
        .as_str()
        .unwrap();
    assert!(
        transcript.contains("on box") && transcript.contains("+change"),
        "{transcript}"
    );
}
