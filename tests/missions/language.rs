//! The nodes that reach beyond one step and its agent: other missions and runs, commands, documents and seats.

use serde_json::json;
use st_test_support::{Agents, Model, Turn, isolated};

use crate::world::{World, assert_holds};

#[test]
fn one_of_several_missions_is_chosen_and_nested_steps_are_its_steps_work() {
    let world = World::new();
    let kdl = r#"mission "one" { step "x" { goal "false" } }
    mission "two" {
      worktree
      step "outer" {
        mission "inner" { step "a" { goal "touch a" }; step "b" { depends-on { step "a" }; goal "cp a b" } }
        gate "both" { exec "test -f b" }
      }
      step "last" { depends-on { step "outer" }; goal "cp b c" }
    }"#;
    world.st(&world.mission(kdl, "")).exits(2).says("--mission");
    world
        .st("mission check ../texts/m.kdl")
        .ok()
        .says("also valid: two");
    world
        .st("mission check ../texts/m.kdl --mission tow")
        .exits(2);
    world.st(&world.mission(kdl, "--mission two --merge")).ok();
    assert_eq!(
        world.states(),
        "outer.a=done outer.b=done outer=done last=done"
    );
    assert!(world.has("c"));
}

#[test]
fn a_step_ends_as_another_run_does_and_runs_are_limited() {
    for (ending, code) in [("true", 0), ("false", 1)] {
        let world = World::new();
        let latch = world.latch("first");
        let first = format!(
            r#"mission "first" {{ concurrent-runs max=1; step "s" {{ goal "{}; {ending}" }} }}"#,
            latch.hold()
        );
        let first = format!("mission run {}", world.text("first.kdl", &first));
        let running = world.spawn(&first);
        latch.until_reached();
        world.st(&first).exits(1).says("1 unfinished run at a time");
        let waiting =
            world.spawn(&world.mission(r#"step "wait" { after-run "mission-run/first" }"#, ""));
        world.until_waiting("m/wait", "first");
        latch.open();
        world.finish(running).exits(code);
        world.finish(waiting).exits(code);
        world.st(&first).exits(code).says("opened run first-2");
    }
}

#[test]
fn completion_ends_the_mission_without_the_other_steps() {
    let world = World::new();
    let kdl = format!(
        r#"mission "m" {{
          worktree
          step "slow" {{ goal "touch slow; {}" }}
          step "bad" {{ goal "false" }}
          step "quick" {{ goal "touch quick"; depends-on {{ step "bad" terminal }} }}
          completion {{ depends-on {{ step "quick" completed }} }}
        }}"#,
        world.latch("never").hold()
    );
    world.st(&world.mission(&kdl, "--merge")).ok();
    assert!(world.has("quick") && !world.has("slow"));
    assert_eq!(world.show("slow")["state"], "cancelled");
}

#[test]
fn a_command_is_a_steps_work_and_its_exit_code_a_fact() {
    let world = World::new();
    let kdl = r#"mission "m" {
      input "word" kind="text"
      step "probe" {
        exec "probe" { command "echo \"$WORD\" >said; exit 3"; env { WORD "${input.word}" } }
        gate "it fails" { field "exit_code" "exec/${ST_MISSION_RUN}/probe" is 3 }
      }
      step "build" { depends-on { step "probe" }; exec "build" { command "exit 4" } }
    }"#;
    world
        .st(&world.mission(kdl, "--input 'word=a  $(b)'"))
        .exits(1);
    assert_eq!(world.states(), "probe=done build=failed");
    assert_eq!(world.read("said"), "a  $(b)\n");
    assert_holds(
        &world.json("fact get exec/m/build")["fields"],
        json!({"exit_code": 4, "status": "exited"}),
    );
}

#[test]
fn a_seat_gives_its_rules_its_base_and_documents_reach_the_worker() {
    let world = World::new();
    world.git(&["tag", "start"]);
    world.commit("later", "");
    world.agent("a", "test ! -e later && cp $1 heard");
    world.text("spec.md", "Prices are in cents.");
    world.text("goal.md", "\u{feff}Mind ${HOME} in ${ST_MISSION}.\r\n");
    let kdl = r#"mission "m" {
      agent "dev" { identity "agent/team/dev"; harness "a"; constraint "No new crates."; fresh-context; restart "never"; checkout base="start" branch="result" }
      step "s" { assigned-to "agent/team/dev"; goal file="goal.md"; document "doc/spec.md"; gate "g" { has "doc/spec.md" "cents" } }
    }"#;
    world.st(&world.mission(kdl, "")).ok();
    world
        .sh("git show result:heard")
        .ok()
        .says("No new crates.")
        .says("Prices are in cents.")
        .says("Mind ${HOME} in m.");
}

#[test]
fn a_deadline_fails_a_mission_that_still_waits() {
    let world = World::new();
    let kdl = r#"mission "m" { step "s" { goal "true" }; gate "soon" { exists "resource/never"; deadline "1s" } }"#;
    world
        .st(&world.mission(kdl, ""))
        .exits(1)
        .says("that time is up");
}

#[test]
fn what_needs_a_daemon_says_what_to_write_instead() {
    let world = World::new();
    for (node, help) in [
        (r#"schedule "daily" { every "1d" }"#, "cron"),
        (r#"step "t" { terminal "x" }"#, "exec"),
        (r#"step "t" { produces-mission "x" }"#, "st plan"),
        (
            r#"step "t" { gate "g" { field "n" "resource/r" is .5 } }"#,
            "0.5",
        ),
    ] {
        let file = world.text(
            "m.kdl",
            &format!("mission \"m\" {{\nstep \"s\" {{ goal \"x\" }}\n{node}\n}}"),
        );
        world
            .st(&format!("mission check {file}"))
            .exits(2)
            .says(help)
            .says("1 error");
    }
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn each_agent_takes_an_effort() {
    isolated(|| {
        let (model, mut world) = (Model::start(), World::new());
        Agents::install(&mut world, &model);
        let step = |agent: &str| {
            let goal = model.script(
                agent,
                [Turn::shell(format!("touch {agent}")), Turn::say("Done.")],
            );
            format!(
                r#"agent "{agent}" {{ harness "{agent}" {{ effort "low" }} }}; step "{agent}" {{ assigned-to "agent/{agent}"; goal "{goal}" }}"#
            )
        };
        world
            .st(&world.mission(&Agents::ALL.map(step).join("\n"), ""))
            .ok();
        assert_eq!(
            model.requests_for("codex")[0].body["reasoning"]["effort"],
            "low"
        );
    });
}
