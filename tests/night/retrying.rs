//! `task retry`, and attempts that are not worth making.

use serde_json::json;

use crate::world::{World, states_in, with_machine};

#[test]
fn a_retry_gets_the_branch_and_a_new_setup_and_keeps_its_files() {
    let (remote, _machine) = with_machine();
    for (world, place) in [
        (&World::new(), "--worktree"),
        (&remote, "--machine box"),
        (&World::new(), "--fan 2"),
    ] {
        let work = "[ -e own ] || { echo a >own; git add own; git commit -qm Own; echo b >loose; }; git status --short >>seen";
        world.task(
            "a",
            work,
            &format!("{place} --owns own,loose,seen --gate 'test -e fix -a -e ready'"),
        );
        world.st("task run --merge").exits(1);
        world.commit("fix", "");
        world.commit("st.toml", "[worktree]\nsetup = 'touch ready'\n");
        world.commit(".gitignore", "ready\n");
        world.st("task retry a").ok();
        world
            .st("task run --merge")
            .ok()
            .says("brought up to date with main");
        assert_eq!(
            world.read("own") + &world.read("loose"),
            "a\nb\n",
            "{place}"
        );
        assert_eq!(world.read("seen").matches("?? loose").count(), 2, "{place}");
    }
}

#[test]
fn a_retry_follows_a_plain_folder_and_a_branch_that_dropped_a_commit() {
    let plain = World::plain();
    plain.task("a", "touch own", "--worktree --gate 'test -e fix'");
    plain.st("task run").exits(1);
    plain.put("fix", "");
    plain.st("task retry a").ok();
    plain.st("task run --merge").ok();
    assert!(plain.has("own"));

    let world = World::new();
    world.commit("bad", "");
    world.task(
        "a",
        "touch own; git add own; git commit -qm Own; true",
        "--worktree --owns own --gate '! test -e bad'",
    );
    world.st("task run").exits(1);
    world.git(&["reset", "--hard", "HEAD~"]);
    world.st("task retry a").ok();
    world.st("task run --merge").ok();
    assert!(world.has("own") && !world.has("bad"));
}

#[test]
fn a_branch_that_conflicts_leaves_the_worktree_alone_and_the_worker_is_told() {
    let world = World::new();
    world.task(
        "a",
        "[ $ST_ATTEMPT = 1 ] && echo mine >file && exit 1; cat file $ST_FEEDBACK_FILE",
        "--worktree",
    );
    world.st("task run").exits(1);
    world.commit("file", "theirs\n");
    world.st("task retry a").ok();
    world.st("task run").ok().says("it conflicts in file");
    world
        .st("worker read a")
        .ok()
        .says("mine")
        .says("Merge main into your branch");
}

#[test]
fn several_tasks_are_retried_together_or_not_at_all() {
    let world = World::new();
    for (name, script) in [
        ("a", "false"),
        ("b", "false"),
        ("c", "false"),
        ("good", "true"),
    ] {
        world.task(name, script, "");
    }
    world.st("task run").exits(1);
    world.st("task retry a good").exits(1).says("it is done");
    assert_eq!(world.states(), "a=failed b=failed c=failed good=done");
    assert_eq!(states_in(&world.json("task retry a b")), "a=ready b=ready");
    assert_eq!(states_in(&world.json("task retry --failed")), "c=ready");
    assert_eq!(world.json("task retry --failed"), json!([]));
    world.st("task retry").exits(2);
}

#[test]
fn a_start_that_failed_in_its_setup_is_retried_with_the_mended_one() {
    let world = World::new();
    world.commit("st.toml", "[worktree]\nsetup = 'false'\n");
    world.task("a", "touch a", "--worktree");
    world.st("task run").exits(1);
    world.commit("st.toml", "[worktree]\nsetup = 'true'\n");
    world.st("task retry a").ok();
    world.st("task run").ok();
}

#[test]
fn an_attempt_that_changes_nothing_and_fails_as_before_is_the_last() {
    for (world, place) in [
        (World::new(), "--worktree"),
        (World::new(), ""),
        (World::plain(), ""),
    ] {
        world.agent(
            "own",
            "case $ST_WORKER in */tries) echo $ST_ATTEMPT;; *) echo same;; esac >file",
        );
        for (name, agent) in [("repeats", "own"), ("tries", "own"), ("script", "sh")] {
            world.task(
                name,
                "true",
                &format!("{place} --agent {agent} --attempts 4 --gate false"),
            );
        }
        world
            .st("task run -j 1")
            .exits(1)
            .says("repeats: changed nothing and failed as before");
        assert_eq!(
            ["repeats", "tries", "script"].map(|it| world.show(it)["attempt"].clone()),
            [2, 4, 4]
        );
    }
}
