//! A worker's questions, and what else reaches the inbox and `notify`.

use serde_json::json;
use st_test_support::wait_until;

use crate::world::{World, assert_holds, with_machine};

const ASKS: &str = r#"[ -n "$ST_ANSWER" ] || { st worker block --question 'Tabs or $(spaces)?'; st worker done; exit 0; }
printf %s "$ST_ANSWER" >answer"#;

#[test]
fn a_question_frees_the_slot_and_its_answer_stays_text() {
    let world = World::new();
    world.task("asks", ASKS, "");
    world.task("next", "touch next", "");
    world
        .st("task run -j 1")
        .exits(1)
        .says("paused until you act: asks");
    assert_eq!(world.states(), "asks=running next=done");
    world.st("task wait").exits(6).says("Tabs or");
    world
        .st("task retry asks")
        .exits(1)
        .says("st attention answer");

    let item = world.item("question");
    assert_holds(
        &item,
        json!({"question": "Tabs or $(spaces)?", "task": "project/asks"}),
    );
    world.paste(&item["answer"], "'-touch $(oops); both'").ok();
    world.st("task run").ok();
    assert_eq!(world.read("answer"), "-touch $(oops); both");
    assert_eq!(world.show("asks")["attempt"], 1);
    world
        .paste(&item["answer"], "Again")
        .exits(2)
        .says("no question");
}

#[test]
fn an_answered_worker_waits_for_a_slot() {
    let world = World::new();
    let latch = world.latch("next");
    world.task("asks", ASKS, "--worktree");
    world.task("next", &latch.hold(), "--worktree");
    let run = world.spawn("task run -j 1");
    latch.until_reached();
    world.st("worker send asks Tabs.").ok();
    world.until_waiting("asks", "its slot");
    latch.open();
    world.finish(run).ok();
    world.st("worker diff asks").ok().says("+Tabs.");
}

#[test]
fn the_workers_of_a_fan_on_another_machine_ask_and_are_told_how() {
    let (world, _machine) = with_machine();
    world.agent("own", "grep -q 'st worker block --question' \"$1\" || exit 1; grep 'Answer: ' \"$1\" >answer || st worker block --question Which");
    world.task("try", "Work.", "--agent own --fan 2 --machine box");
    assert_eq!(
        world.st("--json task run --merge").exits(1).json()["paused"],
        json!(["project/try"])
    );
    for worker in ["try-1", "try-2"] {
        world.st(&format!("attention answer {worker} Blue.")).ok();
    }
    world.st("task run --merge").ok();
    assert_eq!(world.read("answer"), "Answer: Blue.\n");
}

#[test]
fn every_failed_task_is_in_the_inbox_and_notify_hears_of_the_end() {
    let world = World::new();
    world.config(&format!(
        "notify = {}",
        json!(format!(
            "echo $ST_ITEM_KIND $ST_ITEM_ID >>{}",
            world.outside("told")
        ))
    ));
    world.task("alone", &format!("test -e {}", world.outside("mended")), "");
    world.st("task run").exits(1);
    world.st("task run").exits(1);
    let told = |count| {
        wait_until("notify", || world.lines("told").len() >= count);
        let mut lines = world.lines("told");
        lines.sort();
        lines
    };
    assert_eq!(
        told(2),
        ["end project:end", "failed project/alone:failed-1"]
    );

    world.paste_advice(&world.item("failed")).ok();
    assert_eq!(world.json("attention ls"), json!([]));
    world.st("task run").exits(1);
    assert_eq!(told(4).len(), 4);
    world
        .st("attention dismiss project/alone:failed-1")
        .exits(2);
    world.st("attention dismiss project/alone:failed-2").ok();
    assert_eq!(world.json("attention ls"), json!([]));

    world.worker("stray", "false", "");
    assert_eq!(world.item("failed")["task"], "project/stray");
    world.paste_advice(&world.item("failed")).ok();
}
