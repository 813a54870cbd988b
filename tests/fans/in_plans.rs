//! Fans as tasks of a plan, and as steps of a mission.

use serde_json::json;

use crate::world::{World, assert_holds, in_turn, states_in};

#[test]
fn a_merging_run_picks_the_best_and_dependents_build_on_it() {
    for world in [World::new(), World::plain()] {
        let parts = in_turn(&["seq 5 >a", "seq 2 >a; echo Short", "true"]);
        world.task("f", &parts, "--fan 3 --gate 'test -f a'");
        world.task("next", "cp a b", "--worktree --deps f");

        world
            .st("task run --merge -j 1")
            .ok()
            .says("picked f-2, because it is the smallest change");

        assert_eq!(world.read("b"), "1\n2\n");
        assert_eq!(world.trees(), "next f-2");
        assert_holds(
            &world.show("f"),
            json!({"worker": "project/f", "summary": "Short"}),
        );
        assert_eq!(world.show("f")["gates"][0]["verdict"], "pass");
    }
}

#[test]
fn without_merge_the_task_waits_for_a_pick() {
    let world = World::new();
    world.task("f", &in_turn(&["seq 5 >a", "seq 2 >a"]), "--fan 2");
    world.task("next", "cp a b", "--deps f");
    world.task("other", "true", "--worktree");

    let outcome = world
        .st("--json task run -j 1")
        .exits(1)
        .says("st worker pick project/f")
        .json();
    assert_holds(&outcome, json!({"done": false, "picks": ["project/f"]}));
    assert_eq!(world.states(), "f=verifying next=waiting other=done");
    world.st("task wait").exits(6).says("to be picked");

    world.st("worker pick f-1 --commit").ok();
    world.st("task run").ok();
    assert_eq!(world.read("b").lines().count(), 5);
}

#[test]
fn a_later_merging_run_picks_for_a_fan_that_waits() {
    let world = World::new();
    world.task("f", &in_turn(&["seq 5 >a", "seq 2 >a"]), "--fan 2");
    world.st("task run").exits(1);
    world.st("task run --merge").ok();
    assert_eq!(world.read("a"), "1\n2\n");
}

#[test]
fn when_the_best_cannot_be_merged_the_next_is() {
    let world = World::new();
    world.task("f", &in_turn(&["echo x >README.md", "seq 9 >a"]), "--fan 2");
    world.st("task run").exits(1);
    world.commit("README.md", "mine\n");
    world
        .st("task run --merge")
        .ok()
        .says("picked f-1")
        .says("conflicts")
        .says("picked f-2");
    assert_eq!(
        (&*world.read("README.md"), world.has("a")),
        ("mine\n", true)
    );
}

#[test]
fn attempts_are_per_worker_and_a_retry_takes_up_all() {
    let world = World::new();
    let script = "echo $ST_ATTEMPT >>a; [ -z \"$ST_FEEDBACK_FILE\" ] || cp $ST_FEEDBACK_FILE told";
    world.task("f", script, "--fan 2 --attempts 2 --gate 'grep 3 a'");
    world.task("next", "true", "--deps f");
    world
        .st("task run --merge")
        .exits(1)
        .says("none of its workers passed");
    assert_eq!(world.states(), "f=failed next=waiting");
    assert_eq!(world.listed("f-2")["attempt"], 2);

    world.st("task retry f --feedback Again").ok();
    world.st("task run --merge").ok();
    assert_eq!(world.read("a"), "1\n2\n3\n");
    assert!(world.read("told").contains("Again"));
}

#[test]
fn a_fan_whose_workers_were_cleaned_starts_afresh() {
    let world = World::new();
    world.task("f", "echo x >>a", "--fan 2");
    world.st("task run").exits(1);
    world.st("worker clean f --force").ok();
    assert_eq!(world.states(), "f=cancelled");
    world.st("task retry f").ok();
    world.st("task run --merge").ok();
    assert_eq!(world.read("a"), "x\n");
}

#[test]
fn new_gates_reach_the_workers_that_have_passed() {
    let world = World::new();
    world.task("f", &in_turn(&["touch a", "touch a b"]), "--fan 2");
    world.st("task run").exits(1);
    world.st("task edit f --gate 'test -f b'").ok();
    world.st("worker wait f").exits(1);
    assert_eq!(
        states_in(&world.json("worker fan")),
        "f-1=failed f-2=passed"
    );
    world.st("task edit f --fan 3").exits(2);
}

#[test]
fn a_run_with_a_fan_can_be_cancelled_and_removed() {
    let world = World::new();
    world.task(
        "f",
        &in_turn(&["touch a", &world.latch("work").hold()]),
        "--fan 2",
    );
    world.st("task start f").ok();
    world.st("worker wait f-1").ok();
    world.st("run cancel").ok();
    assert_eq!(states_in(&world.json("worker list")), "f-1=passed f-2=gone");
    world.st("task retry f").ok();
    world.latch("work").open();
    world.st("task run").exits(1);

    world.st("run rm project").exits(1).says("not merged");
    world.st("run rm project --force").ok();
    world.assert_no_worktrees();
}

#[test]
fn a_step_fans_out_over_its_seats_and_the_mission_merges_the_best() {
    for world in [World::new(), World::plain()] {
        world.agent("other", "echo short >a");
        let mission = r#"
            step "try" {
                fan 2
                available-to "agent/sh" "agent/other"
                goal "echo ${ST_STEP} >a; seq 3 >>a"
            }
            step "check" { depends-on { step "try" }; gate "a" { exec "grep short a" } }
        "#;
        world
            .st(&world.mission(mission, "--merge"))
            .ok()
            .says("picked try-2");
        assert_eq!(world.read("a"), "short\n");
        let restored = world.json("worker restore try-1");
        let file = format!("{}/a", restored[0]["path"].as_str().unwrap());
        assert!(std::fs::read_to_string(file).unwrap().starts_with("try\n"));
    }
}

#[test]
fn a_mission_with_a_bad_fan_is_refused() {
    let world = World::new();
    let mission = r#"
        step "a" { goal "x"; fan 9 }
        step "b" { goal "x"; fan 2 }
        step "b-2" { goal "x" }
        step "c" { fan 2 }
    "#;
    let refused = world
        .st(&world.mission(mission, ""))
        .exits(2)
        .says("3 errors");
    refused
        .says("2 to 8")
        .says("`b-2` is both")
        .says("no use for `fan`");
}
