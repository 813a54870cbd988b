//! Ownership as the coordinator sees it: declaring and changing it, refusals, the audit, the order.

use serde_json::json;

use crate::world::{World, assert_holds};

/// Turns the guard off, as on a system that has none.
const UNGUARDED: &str = "[agents.sh]\nguard = false";

#[test]
fn an_empty_pattern_is_bad_input() {
    let world = World::new();
    let task = world.text("t", "true");
    world.passed("w", "true", "--owns a");
    for globs in ["''", "' '", "a,", "a,,b"] {
        world
            .st(&format!("task create t --task {task} --owns {globs}"))
            .exits(2)
            .says("is empty");
        world.st(&format!("worker own w {globs}")).exits(2);
    }
    world.st("worker own w").exits(2);
    world
        .st(&world.mission("step a { goal x; owns \"a,\" }", ""))
        .exits(2)
        .says("is empty");
    assert_eq!(
        (world.states(), world.listed("w")["owns"].clone()),
        (String::new(), json!(["a"]))
    );
}

#[test]
fn own_takes_effect_at_once_wider_and_narrower() {
    let world = World::new();
    world.task("other", "true", "--owns '*.md'");
    let latches = ["narrow", "wide", "clear"].map(|name| world.latch(name));
    let round = |(n, latch): (usize, &crate::world::Latch)| {
        format!(
            "{}; echo {n} >>a.txt; echo {n} >>'b, c.md'; echo {n} >>d.rs; st worker own w . \n",
            latch.hold()
        )
    };
    world.worker(
        "w",
        &(String::from_iter(latches.iter().enumerate().map(round)) + "true"),
        "",
    );

    latches[0].until_reached();
    world.st("worker own w a.txt").ok();
    latches[0].open();
    let report = world.until("w", |it| it["refusals"][1].is_object());
    assert_holds(
        &report["refusals"][0],
        json!({"path": "b, c.md", "layer": "guard", "owners": ["project/other"]}),
    );
    let status = world.st("status").ok().out;
    insta::assert_snapshot!(status.split_once("Refused").unwrap().1, @r"
    writes:
     w: b, c.md (owned by other)
       st worker own project/w 'a.txt,b? c.md'
     w: d.rs
       st worker own project/w 'a.txt,d.rs'
    ");
    world.paste(&report["refusals"][0]["allow"], "").ok();
    latches[1].open();
    latches[2].until_reached();
    world.st("worker own w --clear").ok();
    latches[2].open();

    world.st("worker wait w").ok();
    assert_eq!(
        ["a.txt", "b, c.md", "d.rs"].map(|file| world.read(file)),
        ["0\n1\n2\n", "1\n2\n", "2\n"]
    );
    world.st("task show w").says("b, c.md (owned by other)");
}

#[test]
fn tasks_in_one_folder_run_together_only_if_no_path_matches_both() {
    let world = World::new();
    let latch = world.latch("a");
    world.task("a", &latch.hold(), "--owns 'src/**'");
    world.task("b", "true", "--owns '**/*.md'");
    world.task("c", "true", "--owns 'srcs,*.rs'");
    let run = world.spawn("task run --timeout 3m");
    world.until_state("c", "done");
    assert_eq!(world.states(), "a=running b=ready c=done");
    let start = |owns| {
        world
            .st(&format!(
                "worker start --task {} --owns {owns}",
                world.text("t", "true")
            ))
            .ok()
    };
    assert!(!start("docs").err.contains("warning"));
    start("src/a.rs").says("warning: w2 may overwrite the files of project/a");
    latch.open();
    world.finish(run).ok().says("b: waits for a");
}

#[test]
fn a_worktree_is_guarded_whole_and_the_checkout_is_off_limits() {
    let world = World::new();
    world.commit("web/a", "old");
    let project = world.project().display().to_string();
    let other = world.passed(
        "free",
        &format!("! echo x >{project}/README.md"),
        "--worktree",
    );
    let script = format!(
        "echo x >a && echo x >../lib.rs && ! echo x >../README.md && ! echo x >{project}/web/a && \
         ! echo x >{}/README.md && ! git rm ../README.md && git reset -q && git add -A .. && git commit -m A",
        other.display()
    );
    world.passed(
        "w",
        &script,
        &format!("--worktree --cwd web --owns a,{project}/lib.rs"),
    );
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    assert_holds(
        &world.show("free")["refusals"][0],
        json!({"path": format!("{project}/README.md"), "allow": []}),
    );
    world.st("worker merge w").ok();
    assert_eq!(world.read("lib.rs"), "x\n");
}

#[test]
fn merge_and_rebase_work_in_a_worktree_and_what_they_bring_is_not_the_workers() {
    for bring in ["git merge -X ours -m M main", "git rebase -X theirs main"] {
        let world = World::new();
        world.task("first", "echo 1 >first", "--worktree --owns first");
        world.task(
            "w",
            "echo mine >a; git add a; git commit -m A",
            "--worktree --owns a --deps first",
        );
        world.st("task run").ok();
        world.commit("a", "theirs\n");
        world.commit("README.md", "changed\n");
        world.st("worker merge w").exits(1).says("conflicts");
        world.st(&format!("worker send w '{bring}'")).ok();
        assert_eq!(
            world.st("worker wait w").code,
            0,
            "{}",
            world.st("task show w")
        );
        world.st("worker merge w").ok();
        assert_eq!(
            world.read("a") + &world.read("README.md"),
            "mine\nchanged\n"
        );
    }
}

#[test]
fn the_audit_needs_no_guard_and_names_the_files() {
    let world = World::new();
    world.config(UNGUARDED);
    let task = world.text(
        "t",
        "mkdir mine; git mv README.md mine/; git commit -m Move; echo x >new",
    );
    world
        .st(&format!(
            "worker start --name w --task {task} --worktree --owns mine"
        ))
        .says("the audit still finds");
    world
        .st("worker wait w")
        .exits(1)
        .says("changed 2 files that it does not own: README.md, new");
    world.st("task verify w").exits(1);

    world.st("worker own w mine,README.md,new").ok();
    world.st("task verify w").ok();
    world.st("worker own w mine").ok();
    insta::assert_snapshot!(world.st("worker merge w --commit"), @r"
    error: w changed 2 files that it does not own
      README.md
      new
    hint: have it undo that, or allow it: st worker own project/w 'mine,README.md,new'
    [exit 1]
    ");
    assert!(world.has("README.md"));
}

#[test]
fn what_the_setup_and_the_gates_write_is_not_held_against_the_worker() {
    let world = World::new();
    world.commit("st.toml", "[worktree]\nsetup = 'echo x >>lock'");
    world.passed(
        "w",
        "echo $ST_ATTEMPT >a",
        "--worktree --owns a --attempts 2 --gate 'touch report; grep 2 a'",
    );
}

#[test]
fn only_a_dependencys_owned_files_must_be_committed_before_a_worktree_starts() {
    let world = World::new();
    world.task(
        "a",
        "echo x >a; git add a; git commit -m A",
        "--owns a --gate 'touch neighbours'",
    );
    world.task("b", "test -f a", "--worktree --deps a");
    world.st("task run").ok();
}
