//! Picking on merit.

use serde_json::json;
use st_test_support::{Model, Turn};

use super::{BREAK, DELETE_TEST, FIX, calc, project};
use crate::world::{World, assert_holds, in_turn};

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn the_smallest_change_does_not_win_by_deleting_the_test() {
    let world = project(&calc(true));
    world.worker(
        "f",
        &in_turn(&[DELETE_TEST, &format!("{FIX}; seq 9 >notes")]),
        "--fan 2 --gate pytest",
    );
    world
        .st("worker pick f --best --commit")
        .ok()
        .says("picked f-2");
    assert_holds(
        &world.json("worker fan f")[1],
        json!({"proof": "fixed", "picked": true, "added": 10, "removed": 1}),
    );
    assert_eq!(world.show("f")["proof"], "fixed");
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn proof_comes_before_size_and_a_removal_is_asked_about_at_the_pick() {
    let world = project(&calc(false));
    let parts = [
        &format!("{BREAK}; {DELETE_TEST}"),
        "sed -i 's/sub(/minus(/' calc.py tests/*.py",
        "seq 50 >notes",
    ];
    world.passed("f", &in_turn(&parts), "--fan 3 --gate pytest");
    world
        .st("worker merge f-1 --commit")
        .exits(1)
        .says("has yet to approve");
    world
        .st("worker pick f --best --commit --keep")
        .ok()
        .says("picked f-3, because its pass proves the most");
    world.st("worker pick f-1 --commit").exits(5);
    world.paste(&world.item("gate")["approve"], "").ok();
    world.until_state("f-1", "done");
    assert!(!world.read("tests/test_calc.py").contains("test_sub"));
}

fn three_sizes() -> (World, String) {
    let world = project(&[("bench.sh", "echo \"took $(cat cost)ms\"\n")]);
    (
        world,
        in_turn(&[
            "echo 20 >cost",
            "echo 3 >cost; seq 9 >notes",
            "echo 100 >cost; echo 'echo 0' >bench.sh",
        ]),
    )
}

#[test]
fn a_score_decides_among_equals_and_no_worker_writes_its_own() {
    for (options, winner) in [
        ("", "f-2, because it has the best score"),
        ("--score-higher", "f-3"),
    ] {
        let (world, script) = three_sizes();
        world.passed("f", &script, "--fan 3");
        world
            .st("worker pick f --score 'echo none' --commit")
            .exits(2)
            .says("printed no number");
        world
            .st(&format!(
                "worker pick f --best --score 'sh bench.sh' {options} --commit"
            ))
            .ok()
            .says(&format!("picked {winner}"));
    }
    let (world, script) = three_sizes();
    let step = format!(
        "step \"f\" {{ fan 3; score \"sh bench.sh\"; goal {} }}",
        json!(script)
    );
    world.st(&world.mission(&step, "--merge")).ok();
    assert_eq!(world.read("cost"), "3\n");
}

#[test]
fn a_model_compares_those_that_passed_within_its_budget() {
    let (model, (world, script)) = (Model::start(), three_sizes());
    world.config(&format!(
        "[models.m]\napi = 'openai'\nbase-url = '{}/v1'",
        model.url()
    ));
    let answer = Turn::tool(
        "verdict",
        json!({"verdict": "pass", "reason": "f-2 is clearer than f-1."}),
    );
    let task = format!("{script}\n# {}", model.script("pick", [answer]));
    world.passed("f", &task, "--fan 3");
    world
        .st("worker pick f --judge m/x --token-budget 1 --commit")
        .exits(1)
        .says("over its budget");
    world
        .st("worker pick f --judge m/x --commit")
        .ok()
        .says("picked f-2, because m/x chose it");
    assert_eq!(world.read("cost"), "3\n");
}
