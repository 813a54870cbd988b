//! A worktree from its start to the trash.

use std::fs;

use insta::assert_snapshot;
use serde_json::json;

use crate::world::{World, assert_holds};

#[test]
fn a_worktree_starts_at_the_callers_head_and_subfolder() {
    let world = World::new();
    world.git(&["switch", "--quiet", "-c", "feature"]);
    world.commit("apps/web/index.html", "committed\n");
    world.put("apps/web/index.html", "mine\n");
    let text = world.text("text", "cat index.html");
    let start = format!("worker start --name 画面 --task {text} --worktree --json");
    let started = world.st_in("apps/web", &start).ok().json();
    let (path, branch) = (
        world.st_home().join("worktrees/project/画面"),
        "st/project/画面",
    );
    assert_holds(
        &started[0],
        json!({"dir": path.join("apps/web"), "branch": branch}),
    );
    assert_eq!(world.json("worker wait 画面")[0]["summary"], "committed");
    let trees = world.st_in(world.home(), "worker trees --json").json();
    assert_holds(
        &trees[0],
        json!({"id": "project/画面", "path": path, "branch": branch}),
    );
}

#[test]
fn included_files_and_the_setup_come_before_the_agent() {
    let world = World::new();
    world.commit(".gitignore", ".env*\nbuilt\n");
    world.commit(
        ".worktreeinclude",
        "\u{feff}.env*\r\n# not this one\r\n!.env.prod\r\n",
    );
    world.commit("st.toml", "[worktree]\nsetup = 'cat .env.local >> built'\n");
    for file in [".env.local", ".env.prod", "api/.env"] {
        world.put(file, format!("{file}\n"));
    }
    let dir = world.passed(
        "a",
        "cat built api/.env > seen",
        "--worktree --gate 'test -f built'",
    );
    assert!(!dir.join(".env.prod").exists());

    world.commit("moved-on", "");
    world.st("worker merge a --commit").ok();
    assert_eq!(world.read("seen"), ".env.local\napi/.env\n");
    assert!(!world.has("built"));
    assert_eq!(world.git(&["ls-files", "*.env*"]), "");
}

#[test]
fn diff_shows_every_kind_of_change_and_none_of_the_users() {
    let world = World::new();
    let text = "echo 1 > committed; git add .; git commit -qm One; echo 2 > staged; git add .
        echo 3 >> README.md; echo 4 > untracked";
    let dir = world.passed("a", text, "--worktree");
    world.commit("users", "later\n");
    assert_snapshot!(world.st("worker diff a --stat"), @r"
     README.md | 1 +
     committed | 1 +
     staged    | 1 +
     untracked | 1 +
     4 files changed, 4 insertions(+)
    [exit 0]
    ");
    world
        .st("worker diff a")
        .ok()
        .says("+++ b/untracked\n@@ -0,0 +1 @@\n+4\n");
    let status = world.git(&["-C", dir.to_str().unwrap(), "status", "--porcelain"]);
    assert_eq!(status, " M README.md\nA  staged\n?? untracked");
}

#[test]
fn clean_refuses_unsaved_work_and_force_can_be_undone() {
    let world = World::new();
    let commits = "for n in One Two; do touch $n; git add .; git commit -qm $n; done";
    world.passed("tidy", commits, "--worktree");
    world
        .st("worker clean tidy")
        .exits(1)
        .says("One")
        .says("Two");
    world.st("worker clean tidy --keep-branch").ok();
    assert_eq!(
        world.git(&["log", "-1", "--format=%s", "st/project/tidy"]),
        "Two"
    );

    let dir = world.passed("messy", "echo work > file", "--worktree");
    assert_snapshot!(world.st("worker clean messy"), @r"
    error: messy has work that is not merged; nothing was removed
      uncommitted file
    hint: st worker merge project/messy --commit, or st worker clean project/messy --force to put it in the trash
    [exit 1]
    ");
    assert_snapshot!(world.st("worker clean messy --force"), @r"
    cleaned messy
    hint: st worker restore project/messy brings it back
    [exit 0]
    ");
    assert!(!dir.exists());
    world
        .st("worker diff messy")
        .exits(1)
        .says("st worker restore");
    world.st("worker restore").ok().says("messy");
    world.st("worker restore messy").ok();
    assert_eq!(fs::read_to_string(dir.join("file")).unwrap(), "work\n");
}

#[test]
fn clean_merged_takes_only_what_is_merged() {
    let world = World::new();
    let latch = world.latch("work");
    for name in ["main", "project", "unmerged"] {
        world.passed(name, &format!("touch {name}.txt"), "--worktree");
    }
    world.worker("busy", &latch.hold(), "--worktree");
    world.passed("shared", "true", "");
    world.st("worker merge main --commit").ok();
    world.st("worker merge project --commit --squash").ok();
    world.git(&["commit", "--quiet", "-m", "Squashed"]);
    assert_snapshot!(world.st("worker clean --merged"), @r"
    cleaned main, project
    [exit 0]
    ");
    world.st("worker clean busy").exits(1);
    assert_snapshot!(world.st("worker trees"), @r"
    WORKER            STATE    BRANCH               PATH
    project/unmerged  passed   st/project/unmerged  $SCRATCH/st-home/worktrees/project/unmerged
    project/busy      running  st/project/busy      $SCRATCH/st-home/worktrees/project/busy
    [exit 0]
    ");
    assert!(world.has("main.txt") && world.has("project.txt"));
}

#[test]
fn a_dependent_holds_work_that_was_merged_cleaned_and_never_pushed() {
    let world = World::new();
    world.git(&["clone", "--quiet", "--bare", ".", "../origin"]);
    world.git(&["remote", "add", "origin", "../origin"]);
    world.git(&["push", "--quiet", "-u", "origin", "main"]);
    world.task("a", "touch from-a", "--worktree");
    world.st("task run --merge").ok();
    world.st("worker clean a").ok();
    world.assert_no_worktrees();
    world.task("b", "test -f from-a", "--worktree --deps a");
    world.st("task run").ok();
}

#[test]
fn twelve_workers_start_from_twelve_processes_at_once() {
    let world = World::new();
    let start = format!(
        "worker start --worktree --task {}",
        world.text("text", "touch made")
    );
    for start in [(); 12].map(|()| world.spawn(&start)) {
        world.finish(start).ok();
    }
    world
        .st("worker wait w1 w2 w3 w4 w5 w6 w7 w8 w9 w10 w11 w12")
        .ok();
    assert_eq!(
        world
            .git(&["branch", "--list", "st/project/*"])
            .lines()
            .count(),
        12
    );
    assert_eq!(world.git(&["worktree", "list"]).lines().count(), 13);
}
