//! Today's `st` carries on from what 0.1.0 left on disk. `tests/fixtures/record.sh` says how each case came
//! about.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;
use st_test_support::{isolated, wait_until};

use super::TESTS;
use crate::world::{Machine, ST, World, assert_holds, names_in, states_in};

/// Unpacks a case at `/mnt`, where it was made, as the world's project and `ST_HOME`. Call it in
/// [`isolated`].
fn unpack(case: &str) -> World {
    let mut world = World::plain();
    let archive = format!("{TESTS}/fixtures/0.1.0/stored.tar.gz");
    let unpack = format!(
        "mount -t tmpfs none /mnt && mkdir /mnt/bin && ln -s {ST:?} /mnt/bin/st &&
         tar -C /mnt -xzf {archive:?} --no-same-owner ./config.toml ./{case}"
    );
    world.sh(&unpack).ok();
    fs::remove_dir_all(world.project()).unwrap();
    symlink(format!("/mnt/{case}/project"), world.project()).unwrap();
    symlink(format!("/mnt/{case}/home"), world.st_home()).unwrap();
    world.set_env("ST_HOME", format!("/mnt/{case}/home"));
    world.set_env("ST_CONFIG", "/mnt/config.toml");
    let identity = "[user]\nname = Test\nemail = test@example.com\n";
    world.write("home/.gitconfig", identity);
    world
}

#[test]
#[ignore = "needs a mount namespace; run cargo xtask test"]
fn workers_fans_and_a_mission_go_on_after_a_power_cut() {
    isolated(|| {
        let world = unpack("work");

        // The hook and the guard come first, since any other command may write their file anew.
        let bounds = "/mnt/work/home/logs/shop/bounded/bounds.json";
        let edit = |file| {
            let input = json!({"file_path": format!("/mnt/work/project/{file}")});
            let call = json!({"tool_name": "Write", "tool_input": input, "cwd": "/"});
            world.sh(&format!("echo '{call}' | st __hook {bounds}"))
        };
        edit("mine").ok();
        edit("README.md").exits(2).says("README.md is not yours");
        let write = "echo no >README.md; echo yes >mine";
        world.st(&format!("__guard {bounds} sh -c '{write}'")).ok();
        assert_eq!(
            [world.read("README.md"), world.read("mine")],
            ["hello\n", "yes\n"]
        );

        let states = "asked=passed picked-1=passed picked-2=passed open-1=passed open-2=passed \
                      bounded=gone adopted=gone window=gone";
        wait_until(states, || states_in(&world.json("worker list")) == states);
        assert_eq!(world.show("picked")["picked"], "shop/picked-2");
        assert_eq!(world.show("asked")["gates"][0]["verdict"], "pass");
        let change = json!({"by": "person/user", "fields": {"pages": 12, "state": "draft"}});
        assert_holds(&world.json("fact log resource/spec")[0], change);
        let messages = world.json("message list");
        assert_holds(
            &messages[0],
            json!({"text": "Prices are in.", "status": "sent"}),
        );
        assert_eq!(messages[1]["status"], "read");

        world.passed("warm", "test -s cache/warm", "--worktree");
        world.st("worker send bounded 'echo again >mine'").ok();
        world.st("worker wait bounded").ok();
        world.st("worker merge asked --commit").ok();
        world.st("worker pick open --best --commit").ok();

        // One of two reviewers has approved, and is not asked again.
        assert_eq!(world.json("attention ls --as person/legal"), json!([]));
        let question = world.item("gate");
        assert_eq!(question["question"], "Is it paid?");
        world.paste(&question["approve"], "").ok();
        world.until_waiting("launch/publish", "resource/spec");
        world.st("fact set resource/spec state=published").ok();
        world.st("task run --run launch --merge").ok();
        assert_eq!(world.read("published"), "1.4\n");
        assert!(world.has("asked") && world.has("open") && world.has("../tidied"));

        assert_eq!(
            names_in(&world.json("worker restore")),
            "picked-1 scrap open-2"
        );
        let restored = world.json("worker restore gone/scrap");
        let scrap = format!("{}/scrap", restored[0]["path"].as_str().unwrap());
        assert_eq!(fs::read_to_string(scrap).unwrap(), "scrap\n");
    });
}

#[test]
#[ignore = "needs a mount namespace; run cargo xtask test"]
fn the_shadows_of_plain_folders_are_found_again() {
    isolated(|| {
        let world = unpack("folder");
        world.passed("new", "echo new >new", "--worktree");
        assert_eq!(world.stored("shadow"), 1);
        world.st("run merge").ok();
        world.st("worker merge kept --commit").ok();
        assert_eq!(world.read("kept"), "kept\n");

        world.st_in("../other", "worker restore scrap").ok();
        world.st_in("../other", "worker merge scrap --commit").ok();
        assert_eq!(world.read("../other/scrap"), "scrap\n");
    });
}

/// The repository there, the worktree of a gate and each run of a gate are found by names that are hashes.
#[test]
#[ignore = "needs a mount namespace and sshd; run cargo xtask test"]
fn work_on_another_machine_is_found_again_and_pending_requests_are_made() {
    isolated(|| {
        let mut world = unpack("machine");
        let _machine = Machine::with(&mut world, "box", |it| {
            it.set_env("ST_HOME", "/mnt/machine/box")
        });
        let there = |folder| world.sh(&format!("ls ../box/guests/{folder}")).ok().out;
        let (repositories, gate_runs) = (there("repositories"), world.read("../gate-runs"));

        world.st("worker wait gated local").ok();
        assert_eq!(world.read("../gate-runs"), gate_runs, "a gate ran again");

        wait_until("the removal", || {
            names_in(&world.json("worker restore")) == "removed"
        });
        world.st("worker restore removed").ok();
        world.st("worker diff removed").ok().says("+removed");
        world.st("worker diff stopped").ok().says("+stopped");

        world
            .st("worker send finished 'echo on $WHERE >>finished'")
            .ok();
        world.st("worker wait finished").ok();
        world.st("worker merge finished --commit").ok();
        assert_eq!(world.read("finished"), "finished\non box\n");
        world.passed("new", "true", "--machine box");
        assert_eq!(there("repositories"), repositories);

        for worker in ["finished", "gated", "stopped", "removed", "new"] {
            world.st(&format!("worker clean {worker} --force")).ok();
        }
        wait_until("the machine to be cleaned up", || there("posts").is_empty());
    });
}

/// An intent that cannot be read is dropped in silence, so each case looks for what its repair does.
#[test]
#[ignore = "needs a mount namespace; run cargo xtask test"]
fn every_kind_of_intent_of_a_killed_command_is_repaired() {
    fn has_history(world: &World, text: &str) -> bool {
        world.show("w")["history"].to_string().contains(text)
    }
    let repaired = |case: &str, is_right: fn(&World) -> bool| {
        let world = unpack(case);
        assert_ne!(world.stored("state/intents"), 0);
        assert_eq!(world.st("status").ok().err, "", "{case}");
        wait_until(case, || {
            is_right(&world) && world.stored("state/intents") == 0
        });
        world.assert_consistent();
    };
    isolated(|| {
        repaired("killed_judging", |it| {
            it.stored("worktrees/.merging") == 0 && !it.has("new")
        });
        repaired("killed_merging", |it| {
            has_history(it, "merged into main") && it.git(&["status", "--porcelain"]).is_empty()
        });
        repaired("killed_merging_folder", |it| {
            has_history(it, "merged into") && it.has("new")
        });
        repaired("killed_cleaning", |it| {
            names_in(&it.json("worker restore")) == "w"
        });
        repaired("killed_restoring", |it| it.trees() == "w");
        repaired("killed_picking", |it| {
            it.show("f")["picked"] == "project/f-1" && it.trees() == "f-1"
        });
        repaired("killed_starting", |it| {
            it.stored("shadow") == 0 && it.st("task show w").code == 2
        });
    });
}
