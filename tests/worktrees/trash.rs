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

#[test]
fn each_item_of_an_id_is_listed_and_can_be_restored() {
    let world = World::new();
    let dir = world.passed("w", "echo first >note", "--worktree");
    world.st("worker clean w --force").ok();
    world.st("worker restore w").ok();
    std::fs::write(dir.join("note"), "second\n").unwrap();
    world.st("worker clean w --force").ok();
    let items = world.json("worker restore");
    assert_eq!(
        [&items[0]["item"], &items[1]["item"]],
        ["project/w~1", "project/w"]
    );
    world
        .st("worker restore w~2")
        .exits(1)
        .says("holds nothing named project/w~2");
    world.st("run rm project").ok();
    world.st("worker restore project/w~1").ok();
    assert_eq!(
        std::fs::read_to_string(dir.join("note")).unwrap(),
        "first\n"
    );
}

#[test]
fn a_removed_run_leaves_refs_only_for_work_that_exists_nowhere_else() {
    let world = World::new();
    for name in ["cleaned", "merged", "unmerged"] {
        world.passed(name, &format!("touch {name}"), "--worktree");
    }
    world.passed("idle", "true", "--worktree");
    world.st("worker merge cleaned --commit").ok();
    world.st("worker clean cleaned").ok();
    world.st("worker merge merged --commit").ok();
    world.st("run rm project --force").ok();
    let refs = world.git(&[
        "for-each-ref",
        "--format=%(refname:rstrip=1)",
        "refs/st",
        "refs/heads/st",
    ]);
    assert_eq!(refs, "refs/st/trash/project/unmerged");
    for name in ["merged", "unmerged"] {
        let restored = world.json(&format!("worker restore project/{name}"));
        assert!(
            std::path::Path::new(restored[0]["path"].as_str().unwrap())
                .join(name)
                .exists()
        );
    }
}

#[test]
fn a_removed_run_leaves_its_shadow_packed() {
    let world = World::plain();
    for name in ["a", "b", "c"] {
        world.put(name, name);
        world.passed(name, &format!("echo {name} >own-{name}"), "--worktree");
    }
    world.st("run rm project --force").ok();
    let counted = world.sh("git --git-dir=$(ls -d \"$ST_HOME\"/trash/*/) count-objects -v");
    counted.ok().says("count: 0\n");
    world.st("worker restore project/b").ok();
}
