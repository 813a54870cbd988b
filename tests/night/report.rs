//! `run report`, and the change of a task that has been merged.

use serde_json::json;

use crate::world::{World, assert_holds, names_in};

#[test]
fn the_report_puts_what_needs_a_look_first_and_tells_unknown_from_zero() {
    let world = World::new();
    world.agent("own", "touch shared; echo '<b>Done</b> @all [x](y)'");
    world.task(
        "good",
        "echo 1 >one; git add one; git commit -qm 'Add one'; echo 2 >two",
        "--worktree --gate 'test -e one'",
    );
    world.task("plain", "Work.", "--agent own");
    world.task(
        "bad",
        "echo $ST_ATTEMPT >try",
        "--worktree --attempts 2 --gate false",
    );
    world.task("later", "true", "--deps bad");
    world.st("task run --merge").exits(1);

    let report = world.json("run report");
    assert_eq!(names_in(&report["tasks"]), "bad later good plain");
    assert_holds(
        &report,
        json!({"run": "project", "tokens": null, "cost_usd": null}),
    );
    let [bad, later, good, plain] = ["bad", "later", "good", "plain"].map(|it| world.reported(it));
    assert_holds(
        &good,
        json!({"state": "done", "proof": "unchecked", "merged": true, "cost_usd": 0.0, "concerns": []}),
    );
    assert_eq!(
        good["files"],
        json!([{"path": "one", "added": 1, "removed": 0}, {"path": "two", "added": 1, "removed": 0}])
    );
    assert_eq!(good["commits"][0]["subject"], "Add one");
    assert!(
        good["time"]["working"].as_f64() > Some(0.0)
            && good["time"]["verifying"].as_f64() > Some(0.0)
    );
    assert_eq!(good["time"]["waiting"], 0.0);
    assert_holds(
        &plain,
        json!({"files": null, "tokens": null, "cost_usd": null}),
    );
    assert_holds(&bad, json!({"merged": false, "commits": []}));
    assert!(
        bad["attempts"][1]["failure"]
            .as_str()
            .unwrap()
            .contains("gate \"false\" failed")
    );
    assert_eq!(later["waiting_for"], json!(["task bad, which is failed"]));

    world
        .st("run report")
        .ok()
        .says("Needs a look")
        .says("2 files (+2 -0): one, two")
        .says("tokens unknown, cost unknown");
    world
        .st("run report --format markdown")
        .ok()
        .says("### good: done (unchecked, merged, by sh)")
        .says(r"\<b\>Done\</b\> \@all \[x\](y)");
}

#[test]
fn what_was_merged_can_be_seen_after_the_merge_and_after_the_worktree_is_gone() {
    for (world, place) in [
        (World::new(), "--worktree"),
        (World::plain(), "--worktree"),
        (World::new(), "--fan 2"),
    ] {
        world.task("first", "echo before >first", "--worktree");
        world.task("a", "echo hello >file", &format!("{place} --deps first"));
        world.st("task run --merge").ok();
        for clean in ["status", "worker clean --merged"] {
            world.st(clean).ok();
            world.st("worker diff a").ok().says("+hello");
            world.st("worker diff a --stat").ok().says("1 file changed");
            assert_eq!(world.json("worker diff a")["files"][0]["path"], "file");
            assert_holds(
                &world.reported("a"),
                json!({"merged": true, "files": [{"path": "file", "added": 1, "removed": 0}]}),
            );
        }
    }
}

#[test]
fn a_worktree_that_is_gone_does_not_spoil_the_report() {
    let world = World::new();
    assert_eq!(world.json("run report")["tasks"], json!([]));
    std::fs::remove_dir_all(world.passed("w", "touch a", "--worktree")).unwrap();
    assert!(
        world.reported("w")["concerns"]
            .to_string()
            .contains("cannot be read")
    );
}
