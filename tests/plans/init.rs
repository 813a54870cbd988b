//! `st init`, and `[defaults]`.

use serde_json::json;

use crate::world::{World, assert_holds};

fn project(files: &[(&str, &str)]) -> World {
    let world = World::new();
    files
        .iter()
        .for_each(|(path, text)| world.commit(path, text));
    world
}

#[test]
#[ignore = "needs npm; run cargo xtask test"]
fn three_commands_and_one_file_give_ten_merged_tasks() {
    let world = project(&[
        (
            "package.json",
            r#"{"name": "shop", "scripts": {"test": "node --test"}, "dependencies": {"sums": "file:sums"}}"#,
        ),
        (
            "sums/package.json",
            r#"{"name": "sums", "version": "1.0.0"}"#,
        ),
        ("sums/index.js", "exports.two = 2"),
        (
            "test/sums.test.js",
            "require('node:test')('two', () => require('assert').equal(require('sums').two, 2))",
        ),
    ]);
    let item = |n: usize| {
        format!(
            "- [ ] t{n}: Add part {n} (after: t{})\n  echo {n} >part{n}.js\n",
            n / 2
        )
    };
    world.put(
        "plan.md",
        format!(
            "{}- [x] t0: Start\n",
            String::from_iter((1..=10).rev().map(item))
        ),
    );

    world
        .st("init")
        .ok()
        .says("the gate is green")
        .says("node_modules/");
    world.st("task import plan.md").ok();
    world.st("task run --merge --timeout 5m").ok();

    assert_eq!(world.git(&["rev-list", "--count", "HEAD"]), "15");
    assert!(world.git(&["log", "--format=%s"]).contains("Add part 10"));
    assert_eq!(world.git(&["ls-files"]).lines().count(), 15);
    assert_eq!(
        world.git(&["status", "--porcelain"]),
        "?? plan.md\n?? st.toml"
    );
    world.assert_no_worktrees();
}

#[test]
fn it_says_why_a_gate_is_red_and_never_overwrites() {
    let world = project(&[(
        "Makefile",
        "all:\n\ttrue\ntest: all\n\ttouch test.out; test -f ready\n",
    )]);
    world.put("ready", "");
    world
        .st("init")
        .exits(1)
        .says("the gate is red")
        .says("/test.out");
    world.commit("ready", "");
    let mine = "gates = ['make test']\n[worktree]\nsetup = 'echo no network; false'\n";
    world.put("st.toml", mine);
    world
        .st("init")
        .exits(1)
        .says("no network")
        .says("left as it is");
    assert_eq!(world.read("st.toml"), mine);
    world.put("st.toml", "gates = ['make test']");
    assert_holds(
        &world.json("init"),
        json!({"green": true, "written_for": null, "ignored": []}),
    );
    assert!(!world.has("test.out"));
    world.assert_consistent();
}

#[test]
fn a_cargo_project_without_git_is_tried_in_a_snapshot() {
    let world = World::plain();
    world.st("init").exits(1).says("has no tests of");
    assert!(!world.has("st.toml"));
    world.put(
        "Cargo.toml",
        "[package]\nname = 'shop'\nedition = '2024'\n[lib]\ndoctest = false\n[workspace]\n",
    );
    world.put("src/lib.rs", "#[test]\nfn works() {}\n");
    assert_holds(
        &world.json("init"),
        json!({"green": true, "written_for": "Cargo"}),
    );
    assert!(!world.has("target"));
    world.assert_consistent();
}

#[test]
fn defaults_hold_unless_a_task_says_otherwise() {
    let world = World::new();
    world.put(
        "st.toml",
        "[defaults]\nworktree = true\nattempts = 2\nowns = 'src/**'\n",
    );
    world
        .st("task create a --text 'mkdir -p src; echo $ST_ATTEMPT >src/a' --gate 'grep 2 src/a'")
        .ok();
    world
        .st("task create b --text 'touch b' --no-worktree --owns b")
        .ok();
    world.st("task run").ok();
    assert_holds(&world.show("a"), json!({"attempt": 2, "owns": ["src/**"]}));
    assert_eq!((world.trees(), world.has("b")), ("a".to_owned(), true));
    world.st("task create c").exits(2);
    world.st("task create c --text x --task y").exits(2);
}
