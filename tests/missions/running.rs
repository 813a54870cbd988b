//! Running missions: order, seats, inputs, retries, conditions and `finally`.

use serde_json::json;
use st_test_support::wait_until;

use crate::world::{World, assert_holds};

#[test]
fn steps_run_by_how_their_dependencies_ended_and_a_retry_revives_the_rest() {
    let world = World::new();
    let text = r#"mission "m" {
        step "after" { goal "echo after >>log"; depends-on { step "try" } }
        step "mend" { goal "echo mend >>log"; depends-on { step "try" failed } }
        step "always" { goal "true"; depends-on { step "try" terminal } }
        step "try" { goal "echo try$ST_ATTEMPT >>log; test -f fixed"; retry { attempts 2; backoff "50ms" } }
        gate "whole" { exec "echo whole >>log" }
        finally { step "tidy" { goal "echo tidy >>log" } }
    }"#;
    world
        .st(&world.mission(text, ""))
        .exits(1)
        .says("after: cancelled, because try is failed");
    assert_eq!(
        world.states(),
        "try=failed after=cancelled mend=done always=done mission=cancelled tidy=done"
    );
    assert_eq!(world.read("log"), "try1\ntry2\nmend\ntidy\n");
    world
        .st("task retry after")
        .exits(1)
        .says("st task retry m/try");

    world.put("fixed", "");
    world.st("task retry try").ok();
    world.st("task run").ok();
    assert!(world.read("log").ends_with("tidy\ntry3\nafter\nwhole\n"));

    world.st(&world.mission(text, "")).ok();
    assert_eq!(
        world.states(),
        "try=done after=done mend=cancelled always=done mission=done tidy=done"
    );
    world.st("task wait").exits(3);
}

#[test]
fn an_input_is_data_in_goals_and_gates() {
    let world = World::new();
    let text = r#"mission "shop/m" {
        input "x"
        queue "q" {
            step "a" { goal "printf %s ${input.x} >a" }
            step "b" { gate "g" { exec "echo '${input.x}' ${ST_MISSION} ${ST_MISSION_RUN} $ST_STEP ${ST_ATTEMPT} >b" } }
        }
    }"#;
    world
        .st(&world.mission(text, "--input 'x=$(touch y) ${PATH}'"))
        .ok();
    assert_eq!(world.read("a"), "$(touch y) ${PATH}");
    assert_eq!(world.read("b"), "$(touch y) ${PATH} shop/m shop-m b 1\n");
    assert!(!world.has("y"));
    assert_eq!(world.json("task list")[1]["worker"], json!(null));
}

#[test]
fn a_seat_does_one_step_at_a_time_and_is_free_while_one_verifies() {
    let world = World::new();
    let (latch, log) = (world.latch("b"), world.write("log", ""));
    let text = format!(
        r#"mission "m" {{
            assigned-to "agent/one"
            step "a" {{
                worktree; goal "echo a$ST_ATTEMPT >>{log}"
                gate "ok" type="human" mode="feedback" {{ reviewer "person/a" }}
            }}
            step "b" {{ worktree; goal "{hold}; echo b >>{log}" }}
        }}"#,
        log = log.display(),
        hold = latch.hold(),
    );
    let run = world.spawn(&world.mission(&text, ""));
    latch.until_reached();
    world.paste(&world.item("gate")["reject"], "").ok();
    world.until_waiting("a", "its seat");
    latch.open();
    world.paste(&world.item("gate")["approve"], "").ok();
    world.finish(run).ok();
    assert_eq!(std::fs::read_to_string(log).unwrap(), "a1\nb\na2\n");
}

#[test]
fn a_step_takes_any_free_seat_with_that_seats_agent_and_the_missions_brief() {
    let world = World::new();
    let latch = world.latch("first");
    world.agent("scribe", "cp \"$1\" prompt");
    let text = format!(
        r#"agent "second" {{ harness "scribe" }}
        mission "m" {{
            goal "Ship it."; constraint "No new crates."
            available-to "agent/x/first" "agent/x/second"
            step "a" {{ worktree; goal "{}" }}
            step "b" {{ title "Docs"; goal "Write in ${{ST_STEP}}."; owns "docs/**" "prompt"; fresh-context }}
            completion {{ when "all-steps-exhausted" }}
        }}"#,
        latch.hold()
    );
    let run = world.spawn(&world.mission(&text, ""));
    latch.until_reached();
    world.until_state("b", "done");
    latch.open();
    world.finish(run).ok();
    let prompt = world.read("prompt");
    for part in [
        "Docs\n\nWrite in b.",
        "aim is: Ship it.",
        "No new crates.",
        "docs/**",
    ] {
        assert!(prompt.contains(part), "{part} in {prompt}");
    }
}

#[test]
fn a_condition_stays_met_and_a_baseline_must_hold_at_the_start() {
    let world = World::new();
    let text = r#"mission "m" {
        baseline "open" { exists "r/open" }
        step "a" { goal "true" }
        step "b" {
            goal "true"
            depends-on { step "a"; field "go" "r/x" is "yes" }
            baseline "clean" { lacks "file/README.md" "hello" }
        }
    }"#;
    world
        .st(&world.mission(text, "").replace("3m", "0s"))
        .exits(5);
    world
        .st("task start a")
        .exits(1)
        .says(r#"the baseline "open": needs r/open"#);
    world.st("fact set r/x go=yes").ok();
    world.st("fact set r/x go=no").ok();
    let run = world.spawn("task run --timeout 3m");
    assert!(
        world.item("run")["question"]
            .as_str()
            .unwrap()
            .contains("r/open")
    );
    world.st("fact set r/open").ok();
    let report = world.until_waiting("b", "it has it");
    assert_eq!(report["waiting_for"].as_array().unwrap().len(), 1);
    world.put("README.md", "bye");
    world.finish(run).ok();
    assert_eq!(world.json("attention ls"), json!([]));
}

#[test]
fn finally_runs_after_a_cancel_with_no_scheduler_and_after_a_timeout() {
    let world = World::new();
    let text = |header| {
        format!(
            r#"mission "m" {header} {{
            step "a" {{ gate "never" {{ exists "r/never" }} }}
            finally {{ step "tidy" {{ gate "g" {{ exec "touch ${{ST_MISSION_RUN}}" }} }} }}
        }}"#
        )
    };
    world
        .st(&world.mission(&text(""), "").replace("3m", "0s"))
        .exits(5);
    world.st("run cancel").ok();
    world.until_state("tidy", "done");
    assert!(world.has("m"));

    world
        .st(&world.mission(&text("timeout=\"300ms\""), ""))
        .exits(1)
        .says("the mission timed out");
    assert_eq!(world.states(), "a=cancelled tidy=done");

    world
        .st(&world
            .mission(&text("timeout=\"2s\""), "")
            .replace("3m", "0s"))
        .exits(5);
    wait_until("finally, with no command", || world.has("m-3"));
}

#[test]
fn a_mission_leaves_a_busy_run_current_and_waits_for_its_own_products() {
    let world = World::new();
    world.task("mine", "true", "");
    let text = r#"step "a" { goal "st fact set resource/r state=draft" }
                  produces { resource "r" { state "published" } }"#;
    let run = world.spawn(&world.mission(text, ""));
    world.until_waiting("m/mission", r#"state is "draft""#);
    assert_eq!(world.states(), "mine=ready");
    world.st("fact set resource/r state=published").ok();
    world.finish(run).ok().says("--run m");
    assert_holds(
        &world.show("m/mission"),
        json!({"state": "done", "deps": ["a"]}),
    );
}
