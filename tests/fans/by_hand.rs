//! Fans by hand: starting, comparing and picking.

use std::fs;

use insta::assert_snapshot;
use nix::sys::signal::Signal;
use serde_json::json;
use st_test_support::{Agents, Model, Scratch, Turn, isolated, wait_until};

use crate::world::{World, assert_holds, in_turn, names_in, states_in};

const COMMIT: &str = "git add -A; git commit -qm Work";

/// Starts the fan `f`, and waits until its workers have ended.
fn fan(world: &World, parts: &[&str], options: &str) {
    world.worker(
        "f",
        &in_turn(parts),
        &format!("--fan {} {options}", parts.len()),
    );
    let code = world.st("worker wait f --timeout 2m").code;
    assert!(code <= 1, "{code}");
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn of_three_agents_the_one_that_fixes_the_test_is_merged() {
    isolated(|| {
        for has_git in [true, false] {
            let model = Model::start();
            let mut world = World::around(if has_git {
                Scratch::new()
            } else {
                Scratch::plain()
            });
            world.put("add.sh", "echo $(($1 - $2))\n");
            world.put("test.sh", "[ \"$(sh add.sh 2 3)\" = 5 ]\n");
            if has_git {
                world
                    .sh("git init -q; git add .; git commit -qm Start")
                    .ok();
            }
            Agents::install(&mut world, &model);
            world.sh("sh test.sh").exits(1);
            let edits = in_turn(&["sed -i 's/-/*/' add.sh", "sed -i 's/-/+/' add.sh", "true"]);
            let task = model.script(
                "fix",
                [Turn::shell(edits), Turn::say("The test passes now.")],
            );
            world.worker(
                "fix",
                &task,
                "--fan 3 --agent claude,codex,opencode --gate 'sh test.sh'",
            );

            world
                .st("worker pick fix --best --commit")
                .ok()
                .says("picked fix-2, because it alone passed every gate");

            world.sh("sh test.sh").ok();
            let rows = world.json("worker fan fix");
            assert_eq!(states_in(&rows), "fix-1=failed fix-2=passed fix-3=failed");
            for (row, agent) in rows
                .as_array()
                .unwrap()
                .iter()
                .zip(["claude", "codex", "opencode"])
            {
                assert_holds(
                    row,
                    json!({"agent": agent, "summary": "The test passes now."}),
                );
                assert!(row["tokens"]["output"].as_u64() > Some(0), "{row}");
            }
            assert_eq!(world.trees(), "fix-2");
            assert_eq!(world.has(".git"), has_git);
        }
    });
}

#[test]
fn workers_start_from_one_commit_with_the_agents_in_turn() {
    let world = World::new();
    world.agent("other", "sh \"$ST_TASK_FILE\"");
    let text = world.text("t", "touch work; echo $ST_PORT $(git rev-parse HEAD)");
    let started = world.json(&format!(
        "worker start --task {text} --fan 3 --agent sh,other"
    ));
    world.st("worker wait w1").ok();

    assert_eq!(names_in(&started), "w1-1 w1-2 w1-3");
    assert_eq!(names_in(&world.json("worker list")), "w1-1 w1-2 w1-3");
    let mut ports = std::collections::HashSet::new();
    for (worker, agent) in started
        .as_array()
        .unwrap()
        .iter()
        .zip(["sh", "other", "sh"])
    {
        assert_holds(worker, json!({"agent": agent, "fan": "project/w1"}));
        let read = format!("worker read {}", worker["id"]);
        world.st(&read).says(&world.git(&["rev-parse", "HEAD"]));
        assert!(ports.insert(worker["port"].as_u64()));
    }
    assert_eq!(
        world
            .st(&format!("worker start --task {text} --fan 2"))
            .ok()
            .out,
        "project/w2\n"
    );
}

#[test]
fn bad_sizes_agents_and_names_make_nothing() {
    let world = World::new();
    let text = world.text("t", "true");
    let start = |options: &str| {
        world
            .st(&format!("worker start --task {text} {options}"))
            .exits(2)
    };
    for size in ["0", "1", "9", "300", "x"] {
        start(&format!("--fan {size}")).says("2 to 8");
    }
    start("--fan 2 --agent sh,nobody").says("no agent named nobody");
    start("--agent sh,sh").says("--fan");
    start(&format!("--fan 2 --name {}", "n".repeat(63))).says("not a valid name");
    assert_eq!(world.json("run list"), json!([]));

    world.task("a-2", "true", "");
    start("--fan 2 --name a").says("already has a task or worker named a-2");
    world.task("b", "true", "--fan 2");
    start("--name b-2").says("kept for a worker of the fan b");
    world.task("b-3", "true", "");
    world.st("task edit b --fan 3").exits(2).says("b-3");
    world.st("worker fan").exits(1).says("no fan");
    world.st("worker pick a-2").exits(2).says("is no fan");
    world.assert_no_worktrees();
}

#[test]
fn the_table_shows_what_each_did() {
    let world = World::new();
    let first = format!("seq 3 >a; seq 2 >README.md; {COMMIT}; echo Three lines");
    fan(
        &world,
        &[&first, "seq 5 >a; echo Five", "echo Nothing"],
        "--gate 'test -f a' --gate true",
    );

    let mut settings = insta::Settings::clone_current();
    settings.add_filter(r"\b\d+s +0 ", "Ns    0 ");
    settings.bind(|| {
        assert_snapshot!(world.st("worker fan"), @r#"
        WORKER  AGENT  STATE   FILES  LINES  UNCOMMITTED  GATES      PROOF      TIME  TOKENS  SUMMARY
        f-1     sh     passed  2      +5 -1  no           pass pass  unchecked  Ns    0       Three lines
        f-2     sh     passed  1      +5 -0  yes          pass pass  unchecked  Ns    0       Five
        f-3     sh     failed  0      +0 -0  no           fail -     -          Ns    0       Nothing

        gates, in order: test -f a, true
        f-3: gate "test -f a" failed: exited with status 1
        [exit 0]
        "#)
    });
    let rows = world.json("worker fan f-3");
    assert_holds(
        &rows[0],
        json!({"files": 2, "added": 5, "removed": 1, "uncommitted": false, "picked": false}),
    );
    assert_holds(
        &rows[1],
        json!({"files": 1, "added": 5, "removed": 0, "uncommitted": true}),
    );
    assert_eq!(rows[2]["gates"][0]["verdict"], "fail");
    world.st("worker diff f").exits(2).says("f is a fan");
}

#[test]
fn a_pick_merges_one_and_the_others_can_be_restored() {
    let world = World::new();
    let held = format!("echo three >c; {}", world.latch("work").hold());
    let parts = ["echo one >a", "echo two >b", &held];
    world.worker("f", &in_turn(&parts), "--fan 3");
    world.st("worker wait f-1 f-2").ok();
    world.latch("work").until_reached();

    world.st("worker pick f-3").exits(1).says("has not passed");
    assert_snapshot!(world.st("worker pick f-1"), @r#"
    error: f-1 would be picked without what it has not committed; nothing was merged
      a
    hint: st worker pick project/f-1 --commit
    [exit 1]
    "#);
    assert_eq!(world.trees(), "f-1 f-2 f-3");
    assert_snapshot!(world.st("worker pick f-1 --commit"), @r#"
    picked f-1
    merged f-1 into main: 1 file
    removed f-2, f-3
    hint: st worker restore project/f-2 brings one back
    [exit 0]
    "#);

    assert_eq!(world.git(&["ls-files"]), "README.md\na");
    assert_eq!(world.trees(), "f-1");
    assert_eq!(world.git(&["branch", "--list", "st/*"]).lines().count(), 1);
    assert_holds(
        &world.show("f"),
        json!({"state": "done", "picked": "project/f-1"}),
    );
    assert_eq!(names_in(&world.json("worker restore")), "f-2 f-3");
    let restored = world.json("worker restore f-3");
    let file = format!("{}/c", restored[0]["path"].as_str().unwrap());
    assert_eq!(fs::read_to_string(file).unwrap(), "three\n");
}

#[test]
fn keep_and_merge_leave_the_others() {
    let world = World::new();
    fan(&world, &["echo 1 >a", "echo 2 >b", "echo 3 >c"], "");
    let picked = world.json("worker pick f-2 --keep --commit");
    assert_holds(
        &picked,
        json!({"removed": [], "kept": ["project/f-1", "project/f-3"]}),
    );
    world.st("worker merge f-3 --commit").ok();
    assert_eq!(world.show("f")["picked"], "project/f-2");
    assert!(world.has("b") && world.has("c"));

    world.st("worker clean f").exits(1).says("uncommitted a");
    assert_eq!(world.trees(), "f-1 f-2 f-3");
    world.st("worker clean f --force").ok();
    world.assert_no_worktrees();
    assert_eq!(world.show("f")["state"], "done");
}

#[test]
fn a_pick_that_conflicts_changes_nothing() {
    let world = World::new();
    fan(&world, &["echo one >README.md", "echo two >b"], "");
    world.commit("README.md", "mine\n");
    let everything = || {
        let look = "git for-each-ref refs/heads; for d in . \"$ST_HOME\"/worktrees/project/*; do git -C \"$d\" status --porcelain; cat \"$d\"/README.md; done";
        world.sh(look).ok().out
    };
    let before = everything();

    world
        .st("worker pick f-1 --commit")
        .exits(1)
        .says("README.md")
        .says("st worker resolve project/f-1");
    assert_eq!(everything(), before);
    assert_eq!(world.show("f")["state"], "verifying");

    let mend = "git commit -qam One; git merge main; echo both >README.md; git commit -qam Both";
    world.st(&format!("worker send f-1 '{mend}'")).ok();
    world.st("worker wait f-1").ok();
    world.st("worker pick f-1").ok();
    assert_eq!(world.read("README.md"), "both\n");
}

#[test]
fn a_pick_whose_merged_result_fails_removes_nothing() {
    let world = World::new();
    fan(&world, &["touch a", "touch c"], "--gate '! ls a b'");
    world.commit("b", "");
    world
        .st("worker pick f-1 --commit")
        .exits(1)
        .says("once f-1 is merged with main");
    assert!(!world.has("a"));
    assert_eq!(world.trees(), "f-1 f-2");
}

#[test]
fn best_waits_and_takes_the_smallest_change_that_passed() {
    let world = World::new();
    let last = format!("{}; seq 2 >a", world.latch("work").hold());
    let parts = ["seq 9 >a", "touch bad", "true", r"printf '\0' >a", &last];
    world.worker("f", &in_turn(&parts), "--fan 5 --gate '! test -f bad'");
    world.st("worker wait f-1 f-2 f-3 f-4").exits(1);
    let pick = world.spawn("worker pick f --best --commit");
    world.latch("work").open();
    assert_snapshot!(world.finish(pick), @r#"
    picked f-5, because it is the smallest change that passed every gate: it changed 2 lines in 1 file
      f-1 changed 9 lines in 1 file
      f-2 failed: gate "! test -f bad" failed: exited with status 1
      f-3 changed nothing
      f-4 changed 1 binary file
    merged f-5 into main: 1 file
    removed f-1, f-2, f-3, f-4
    hint: st worker restore project/f-1 brings one back
    [exit 0]
    "#);
    assert_eq!(world.read("a"), "1\n2\n");
}

#[test]
fn nothing_that_failed_is_picked_off_the_record() {
    let world = World::new();
    fan(&world, &["touch a", "touch b"], "--gate false");
    assert_eq!(world.show("f")["state"], "failed");
    world.st("worker pick f --best").exits(1).says("f-2 failed");
    world
        .st("worker pick f-1 --commit")
        .exits(1)
        .says("--no-gates");
    world.st("task accept f --reason because").exits(2);
    assert_eq!(world.trees(), "f-1 f-2");

    world.st("worker pick f-1 --commit --no-gates").ok();
    assert!(world.has("a"));
    assert_holds(
        &world.show("f"),
        json!({"state": "done", "accepted": "picked with --no-gates"}),
    );
}

#[test]
fn of_two_picks_at_once_one_wins() {
    let world = World::new();
    fan(&world, &["touch a", "touch b"], "");
    let picks = ["f-1", "f-2"].map(|it| world.spawn(&format!("worker pick {it} --commit")));
    let codes = picks.map(|pick| world.finish(pick).code);
    assert_eq!(
        codes.map(|code| code == 0),
        [world.has("a"), world.has("b")]
    );
    assert_ne!(world.has("a"), world.has("b"));
}

#[test]
fn people_are_asked_only_about_the_pick() {
    let world = World::new();
    let gates = world.text(
        "g.kdl",
        r#"gate "ok" type="human" { reviewer "person/user"; question "Fine?" }"#,
    );
    fan(&world, &["touch a", "touch b"], &format!("--gates {gates}"));
    assert_eq!(world.json("attention ls").as_array().unwrap().len(), 1);
    assert_eq!(world.item("worker")["task"], "project/f");
    world
        .st("worker merge f-1 --commit")
        .exits(1)
        .says("a person has yet to approve");

    world.st("worker pick f-1 --commit").exits(5);
    world
        .st("worker pick f-2 --commit")
        .exits(1)
        .says("f-1 has been picked");
    world
        .paste(&world.item("gate")["reject"], "--reason no")
        .ok();
    world.until_waiting("f", "is to be picked");
    assert_eq!(world.trees(), "f-1 f-2");

    world.st("worker pick f-2 --commit").exits(5);
    assert!(!world.has("b"));
    world.paste(&world.item("gate")["approve"], "").ok();
    world.until_state("f", "done");
    assert_eq!(
        (world.has("a"), world.has("b"), &*world.trees()),
        (false, true, "f-2")
    );
}

#[test]
fn stopping_a_fan_stops_its_workers() {
    let world = World::new();
    let script = format!(
        "echo $$ >$HOME/${{ST_WORKER#*/}}; {}",
        world.latch("work").hold()
    );
    world.worker("f", &script, "--fan 2");
    let scripts = ["../home/f-1", "../home/f-2"].map(|file| world.process(file));
    world.st("worker stop f").ok();
    assert!(!scripts.iter().any(|script| script.is_running()));
    assert_eq!(states_in(&world.json("worker list")), "f-1=gone f-2=gone");
    assert_eq!(world.show("f")["state"], "cancelled");
}

#[test]
fn a_start_that_fails_for_some_goes_on_and_for_all_leaves_nothing() {
    let world = World::new();
    world.broken_agent();
    let start = format!(
        "worker start --name f --task {} --fan 2",
        world.text("t", "touch a")
    );
    world
        .st(&format!("{start} --agent broken"))
        .exits(1)
        .says("could not start");
    world.assert_no_worktrees();
    world
        .st(&format!("{start} --agent broken,sh"))
        .ok()
        .says("f-1 could not start");
    world
        .st("worker pick f --best --commit")
        .ok()
        .says("f-1 did not start");
}

#[test]
fn a_worker_whose_supervisor_is_killed_is_taken_up_by_the_fan() {
    let world = World::new();
    let gate = format!(
        "echo $$ >$HOME/${{ST_WORKER#*/}}; {}",
        world.latch("gate").hold()
    );
    world.worker("f", "touch a", &format!("--fan 2 --gate '{gate}'"));
    let first = world.process("../home/f-1");
    let id = first.0;
    first.supervisor().signal(Signal::SIGKILL);
    wait_until("the gate to run again", || {
        world.process("../home/f-1").0 != id
    });
    world.latch("gate").open();
    world.st("worker wait f").ok();
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn a_pick_closes_the_windows_of_the_others() {
    let mut world = World::new();
    let tmux = world.enter_tmux();
    let held = world.latch("work").hold();
    world.worker("f", &in_turn(&["touch a", &held, &held]), "--fan 3");
    world.st("worker wait f-1").ok();
    let windows = || tmux.run(&["list-windows", "-F", "#W"]);
    assert!(windows().contains("f-2") && windows().contains("f-3"));
    world.st("worker pick f-1 --commit").ok();
    assert!(!windows().contains("f-2") && !windows().contains("f-3"));
}
