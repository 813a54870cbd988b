//! `loop` in a mission.

use super::rounds_in;
use crate::world::World;

/// A loop whose rounds have these `costs`, and a step after it.
fn looping(costs: &str, rules: &str) -> (World, String) {
    let world = World::new();
    world.commit("cost", "100\n");
    let kdl = format!(
        r#"mission "m" {{
          worktree
          loop "faster" {{
            max-rounds 5
            metric "cost" direction="lower" min-improvement=2 {{ exec "cat cost" }}
            keep-if metric="cost"
            round {{
              step "tune" {{ goal "echo {costs} | cut -d' ' -f${{loop.round}} >cost"; gate "sane" {{ exec "test $(cat cost) -gt 20" }} }}
              step "note" {{ depends-on {{ step "tune" }}; goal "echo ${{loop.feedback}} >told-$ST_LOOP_ROUND" }}
            }}
            {rules}
          }}
          step "after" {{ depends-on {{ step "faster" }}; goal "cp cost seen" }}
        }}"#
    );
    let command = world.mission(&kdl.replace("NOTE", &world.note_step()), "--merge");
    (world, command)
}

#[test]
fn kept_rounds_build_on_each_other_and_their_hooks_run() {
    let rules = r#"on-keep { step "kept" { goal "NOTE" } }; on-discard { step "dropped" { goal "NOTE" } }; on-exhausted { succeed }"#;
    let (world, run) = looping("90 89 60 10 70", rules);
    world.st(&run).ok();
    assert_eq!(
        rounds_in(&world.show("faster")),
        "100:start 90:kept 89:discarded 60:kept -:failed 70:discarded"
    );
    assert_eq!(
        world.sh("ls; cat seen").out,
        "README.md\ncost\nseen\ntold-1\ntold-3\n60\n"
    );
    assert!(world.read("told-3").contains("89"));
    assert!(world.steps().starts_with("kept dropped kept"));
}

#[test]
fn until_ends_it_early() {
    let (world, run) = looping(
        "90 50 40",
        r#"until { gate "enough" { exec "test $(cat cost) -lt 55" } }"#,
    );
    world.st(&run).ok();
    assert_eq!(world.read("seen"), "50\n");
}

#[test]
fn a_rule_that_is_reached_fails_it_and_nothing_is_merged() {
    for (costs, rule, why) in [
        (
            "90 95 96 10",
            r#"plateau metric="cost" rounds=2"#,
            "Too slow: cost did not improve in 2 rounds",
        ),
        (
            "90 1 2 50",
            "repeated-failure 2",
            "Too slow: 2 rounds in a row failed",
        ),
    ] {
        let fail = r#"on-exhausted { fail; attention "Too slow" { reviewer "person/lead"; severity "warning" } }"#;
        let (world, run) = looping(costs, &format!("stop {{ {rule} }}; {fail}"));
        world.st(&run).exits(1);
        assert_eq!(world.show("faster")["rounds"].as_array().unwrap().len(), 4);
        world.st("attention ls --as person/lead").ok().says(why);
        assert_eq!(world.read("cost"), "100\n");
    }
}

#[test]
fn a_person_may_accept_the_best_of_an_exhausted_loop() {
    let rules = r#"stop { repeated-failure 1 }; on-exhausted { gate "enough?" type="human" { reviewer "person/user" } }"#;
    let (world, run) = looping("90 1", rules);
    let run = world.spawn(&run);
    world.paste(&world.item("gate")["approve"], "").ok();
    world.finish(run).ok();
    assert_eq!(world.read("seen"), "90\n");
}

#[test]
fn in_a_shared_folder_a_metric_may_be_a_field_or_a_gate() {
    let world = World::plain();
    let kdl = r#"loop "l" {
      max-rounds 4
      metric "count" direction="higher" { field "n" "resource/result" }
      metric "there" direction="higher" { from-gate "three" }
      until { gate "three" { field "n" "resource/result" is 3 } }
      round { step "s" { goal "st fact set resource/result n:=$ST_LOOP_ROUND"; produces { resource "result" } } }
    }"#;
    world
        .st(&world.mission(&format!("mission \"m\" {{ {kdl} }}"), ""))
        .ok();
    let report = world.show("l");
    assert_eq!(rounds_in(&report), "1:kept 2:kept 3:kept");
    assert_eq!(
        [1, 2].map(|at| report["rounds"][at]["metrics"]["there"].as_f64()),
        [Some(0.0), Some(1.0)]
    );
}

#[test]
fn the_time_limit_ends_the_round_at_work() {
    let world = World::new();
    let kdl = format!(
        r#"mission "m" {{ loop "l" timeout="1s" {{ max-rounds 9; round {{ step "s" {{ worktree; goal "{}" }} }} }} }}"#,
        world.latch("never").hold()
    );
    world
        .st(&world.mission(&kdl, ""))
        .exits(1)
        .says("its time ran out");
    world.until_no_process_runs();
}
