//! The trash, and worktrees whose worker is long done.

use std::fs;

use serde_json::json;
use st_test_support::wait_until;

use crate::world::{World, names_in};

const WORK: &str =
    "echo 1 >a; git add a; git commit -qm A; echo 2 >b; git add b; echo 3 >b; echo 4 >c";

#[test]
fn an_item_outlives_its_run_and_its_snapshot() {
    for world in [World::new(), World::plain()] {
        let dir = world.passed("w", WORK, "--worktree");
        world.st("run rm project --force").ok();
        assert!(!dir.exists());
        assert_eq!(world.stored("shadow"), 0);
        let items = world.st_in("..", "--json worker restore").ok().json();
        assert_eq!(names_in(&items), "w");
        assert!(items[0]["expires"].as_str() > items[0]["removed"].as_str());

        world.st_in("..", "worker restore project/w").ok();

        let status = world.git(&["-C", dir.to_str().unwrap(), "status", "--porcelain"]);
        assert_eq!(status, "AM b\n?? c");
        assert_eq!(world.json("worker restore"), json!([]));
        world.st("worker merge w --commit --no-gates").ok();
        assert_eq!(
            ["a", "b", "c"].map(|it| world.read(it)).concat(),
            "1\n3\n4\n"
        );
    }
}

#[test]
fn an_item_expires_at_its_stated_time_and_not_before() {
    for world in [World::new(), World::plain()] {
        let kept = world.passed("kept", WORK, "--worktree");
        world.passed("brief", WORK, "--worktree");
        world.st("worker clean kept --force").ok();
        world.config("trash = '1s'");
        world.st("worker clean brief --force").ok();

        wait_until("the item to expire", || {
            names_in(&world.json("worker restore")) == "kept"
        });

        world
            .st("worker restore brief")
            .exits(1)
            .says("the trash holds nothing named project/brief");
        world.st("worker restore kept").ok();
        assert_eq!(fs::read_to_string(kept.join("c")).unwrap(), "4\n");
    }
}

#[test]
fn a_project_cannot_shorten_the_trash() {
    let world = World::new();
    let start = format!("worker start --task {}", world.text("t", "true"));
    world.config("trash = 'soon'");
    world.st(&start).exits(2).says("line 2").says("30d");
    world.config("");
    world.put("st.toml", "trash = '1s'");
    world.st(&start).exits(2).says("a project cannot set it");
}

#[test]
fn the_ids_of_trees_work_from_any_folder() {
    for world in [World::new(), World::plain()] {
        world.passed("w", "echo x >a", "--worktree");
        let elsewhere = |line: &str| world.st_in("../home", line).ok();
        elsewhere("worker trees").says("project/w");
        elsewhere("worker diff project/w").says("+x");
        elsewhere("worker ask project/w 'cat a'").says("x");
        elsewhere("worker merge project/w --commit");
        elsewhere("worker clean project/w");
        assert_eq!((&*world.read("a"), &*world.trees()), ("x\n", ""));
    }
}
