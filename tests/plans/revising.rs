//! `mission apply`.

use serde_json::json;

use crate::world::{World, assert_holds};

const STEPS: &str = r#"mission "m" {
  worktree
  step "a" { goal "NOTE; echo 1 >a" }
  step "b" { goal "NOTE; echo 1 >b; touch stale"; depends-on { step "a" } }
  step "c" { goal "NOTE; cp b c"; depends-on { step "b" } }
  step "d" { goal "NOTE; touch d" }
  gate "whole" { exec "cmp b c" }
}"#;

fn save(world: &World, kdl: &str) -> String {
    world.text("m.kdl", &kdl.replace("NOTE", &world.note_step()))
}

fn after_a_first_run(world: World) -> World {
    world
        .st(&format!("mission run {} -j 1", save(&world, STEPS)))
        .ok();
    assert_eq!(world.steps(), "a b c d");
    world
}

fn revised() -> String {
    STEPS
        .replace("echo 1 >b; touch stale", "echo 2 >b")
        .replace(
            r#""d" { goal "NOTE; touch d"#,
            r#""e" { goal "NOTE; touch e"#,
        )
}

#[track_caller]
fn assert_runs_as_revised(world: &World) {
    world.st("task run -j 1 --merge --timeout 2m").ok();
    assert_eq!(world.steps(), "b c e");
    assert_eq!(world.sh("ls; cat c").out, "README.md\na\nb\nc\ne\n2\n");
}

#[test]
fn only_what_has_changed_and_what_was_built_on_it_runs_again() {
    for world in [World::new(), World::plain()].map(after_a_first_run) {
        world
            .st("mission apply ../texts/m.kdl")
            .ok()
            .says("as the file says");
        let (file, before) = (save(&world, &revised()), world.states());
        let dry = world.json(&format!("mission apply {file} --dry-run"));
        assert_holds(
            &dry,
            json!({"applied": false, "added": ["e"], "removed": ["d"], "rebuilt": ["c"]}),
        );
        assert_eq!(
            dry["changed"][0],
            json!({"name": "b", "what": ["goal"], "runs_again": true})
        );
        assert_eq!(world.states(), before);

        world
            .st(&format!("mission apply {file}"))
            .ok()
            .says("+ e")
            .says("- d");
        assert_eq!(world.show("d")["state"], "cancelled");
        world.st("worker restore").ok().says("m/b");
        assert_runs_as_revised(&world);
        world
            .st(&format!("mission apply {file}"))
            .ok()
            .says("as the file says");
    }
}

#[cfg(feature = "fail-points")]
#[test]
fn the_next_command_finishes_a_revision_that_was_killed() {
    for point in [
        "1:a mission has been revised",
        "1:outdated work is in the trash",
    ] {
        let world = after_a_first_run(World::new());
        let mut doomed = world.st_command(&format!("mission apply {}", save(&world, &revised())));
        doomed
            .env("ST_FAIL_TRACE", world.write("trace", ""))
            .env("ST_FAIL_AT", point);
        assert_eq!(doomed.output().unwrap().status.code(), None);
        assert_runs_as_revised(&world);
    }
}

#[test]
fn a_running_mission_takes_up_its_revision() {
    let world = World::new();
    let (latch, stays) = (world.latch("b"), world.latch("a"));
    let held = |kdl: &str| {
        kdl.replace("echo 1 >a", &format!("echo 1 >a; {}", stays.hold()))
            .replace(r#"; depends-on { step "a" }"#, "")
    };
    let first = held(&STEPS.replace("touch stale", &format!("touch stale; {}", latch.hold())));
    let run = world.spawn(&format!(
        "mission run {} --merge --timeout 2m",
        save(&world, &first)
    ));
    latch.until_reached();
    stays.until_reached();
    world
        .st(&format!(
            "mission apply {}",
            save(&world, &held(&revised()))
        ))
        .ok();
    stays.open();
    world.finish(run).ok();
    assert_eq!(world.sh("ls; cat c").out, "README.md\na\nb\nc\ne\n2\n");
    assert_eq!(world.show("a")["attempt"], 1);
}

#[test]
fn a_mended_gate_brings_back_a_failed_step_and_those_behind_it() {
    let world = World::new();
    let broken = STEPS.replace(
        r#"echo 1 >a""#,
        r#"echo 1 >a"; gate "g" { exec "test -f typo" }"#,
    );
    world
        .st(&format!("mission run {}", save(&world, &broken)))
        .exits(1);
    world
        .st(&format!(
            "mission apply {}",
            save(&world, &broken.replace("typo", "a"))
        ))
        .ok()
        .says("gates");
    world.st("task run --merge").ok();
    assert!(world.has("c"));
}

#[test]
fn a_worker_a_faulty_file_and_another_mission_change_nothing() {
    let world = after_a_first_run(World::new());
    let before = world.states();
    for (kdl, why) in [
        (STEPS.replace("goal", "gaol"), "gaol"),
        (STEPS.replace("\"m\"", "\"other\""), "other"),
    ] {
        world
            .st(&format!("mission apply {}", save(&world, &kdl)))
            .exits(2)
            .says(why);
    }
    let file = save(&world, &revised());
    world.passed(
        "w",
        &format!("! st mission apply {file} && ! st task rm d"),
        "",
    );
    world.st("task rm d").exits(1).says("mission apply");
    assert_eq!(world.states(), before);
    world.st("run new").ok();
    world
        .st(&format!("mission apply {file}"))
        .exits(2)
        .says("not made from a mission");
}
