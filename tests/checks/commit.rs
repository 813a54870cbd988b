//! The commit is judged, not the folder.

use super::Ends::{Done, Fails};
use super::{assert_ends, calc, gate, project, settled};
use crate::world::World;

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn an_ignored_source_file_does_not_count_and_the_trash_keeps_it() {
    let world = project(&calc(true));
    let hide = |path: &str| {
        let module = path.trim_end_matches(".py").replace('/', ".");
        format!(
            "mkdir -p build; echo 'def sub(a, b): return a - b' >{path}; echo 'from {module} import sub' >>calc.py"
        )
    };
    let cases = [
        (
            &*hide("local_fix.py"),
            Fails("local_fix.py, which the rule .gitignore:3: local_* hides"),
        ),
        (&*hide("build/fix.py"), Fails("build/fix.py")),
        (&*hide("build/calc.py"), Fails("build/calc.py")),
        (
            &*(hide("fix.py") + "; echo fix.py >>.gitignore"),
            Fails(".gitignore:5: fix.py"),
        ),
    ];
    assert_ends(&world, "--gate pytest", &cases);
    world.st("worker clean w0 --force").ok();
    let restored = world.json("worker restore w0");
    let dir = restored[0]["path"].as_str().unwrap();
    world
        .sh(&format!(
            "cd {dir:?} && grep 'a - b' local_fix.py && git check-ignore local_fix.py"
        ))
        .ok();
}

#[test]
#[ignore = "needs black; run cargo xtask test"]
fn what_a_formatter_mends_in_the_gate_is_not_mended_in_the_commit() {
    let cases = [
        ("echo 'x=1' >>calc.py", Fails("it rewrote calc.py")),
        ("echo 'x = 1' >tests/test_x.py", Done("unchecked")),
    ];
    assert_ends(
        &project(&calc(false)),
        &gate("black . && black --check ."),
        &cases,
    );
}

#[test]
fn an_empty_folder_is_not_in_the_commit() {
    let cases = [
        ("mkdir data", Fails("the empty folder data")),
        ("mkdir data; touch data/.keep", Done("unchecked")),
    ];
    assert_ends(&World::new(), "--gate 'test -d data'", &cases);
}

#[test]
fn an_edit_during_the_gate_does_not_pass_the_work_before_it() {
    let world = World::new();
    let latch = world.latch("gate");
    let options = format!(
        "--worktree {}",
        gate(&format!("{}; grep good README.md", latch.hold()))
    );
    let dir = world.worker("w", "echo bad >README.md", &options);
    latch.until_reached();
    std::fs::write(dir.join("README.md"), "good\n").unwrap();
    latch.open();
    let report = settled(&world, "w");
    let verdicts = Vec::from_iter(
        report["attempts"][0]["gates"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["verdict"]),
    );
    assert_eq!(verdicts, ["fail", "pass"]);
    world.st("worker merge w --commit").ok();
    assert_eq!(world.read("README.md"), "good\n");
}

const BUILD: &str = "mkdir -p build; for c in *.c; do cp $c build/${c%.c}.o; done";

fn warm_project() -> World {
    project(&[
        ("main.c", ""),
        ("lib.c", ""),
        (".gitignore", "build"),
        ("st.toml", "worktree.warm = ['build']"),
    ])
}

#[test]
fn an_object_file_does_not_stand_in_for_its_deleted_source() {
    let (world, links) = (
        warm_project(),
        gate(&format!("{BUILD}; cat build/main.o build/lib.o")),
    );
    assert_ends(&world, &links, &[("echo >>main.c", Done("unchecked"))]);
    world.st("worker clean w0 --force").ok();
    assert_ends(
        &world,
        &links,
        &[("test -f build/lib.o; rm lib.c", Fails("build/lib.o"))],
    );
    assert_ends(
        &world,
        &links,
        &[(&format!("{BUILD}; rm README.md"), Done("unchecked"))],
    );
}

#[test]
fn build_output_stays_usable_but_not_a_failed_workers() {
    let (world, built) = (warm_project(), "--gate 'test -f build/app'");
    assert_ends(
        &world,
        built,
        &[(
            "mkdir build; touch build/app; false",
            Fails("exit status 1"),
        )],
    );
    world.st("worker clean w0 --force").ok();
    let build = "mkdir -p build; touch build/app new";
    assert_ends(
        &world,
        built,
        &[
            ("touch new", Fails("exited with status 1")),
            (build, Done("unchecked")),
        ],
    );
    assert_ends(
        &world,
        &format!("{built} --fresh-gates"),
        &[(build, Fails("exited with status 1"))],
    );
    world.st("worker merge w2 --commit --fresh-gates").exits(1);
    world.worker("shared", "true", "");
    world
        .st("task edit shared --fresh-gates")
        .exits(2)
        .says("--worktree");
}

#[test]
fn what_the_first_attempts_gate_wrote_is_neither_merged_nor_blamed() {
    let world = World::new();
    let check = gate("echo run >>litter; echo run >>README.md; grep 2 work");
    let script = "echo $ST_ATTEMPT >work; git add --all; git commit -qm Work";
    world.task(
        "a",
        script,
        &format!("--worktree --owns work --attempts 2 {check}"),
    );
    world.st("task run --merge").ok();
    assert_eq!(
        (
            world.read("work").as_str(),
            world.read("README.md").as_str()
        ),
        ("2\n", "hello\n")
    );
    assert!(!world.has("litter"));
}

#[test]
fn conflict_markers_fail_with_their_lines() {
    let markers = r"printf 'a\n<<<<<<< HEAD\nb\n=======\nc\n>>>>>>> main\n'";
    let cases = [
        (
            &*format!("{markers} >a.py; git add .; git commit -qm Merge"),
            Fails("a.py:2, a.py:6"),
        ),
        (
            &*format!("mkdir tests; {markers} >tests/conflict.txt"),
            Done("ungated"),
        ),
        (
            &*format!("(echo '```'; {markers}; echo '```') >>README.md"),
            Done("ungated"),
        ),
        (r"printf 'Heading\n=======\n' >a.rst", Done("ungated")),
    ];
    assert_ends(&World::new(), "", &cases);
}

#[test]
#[ignore = "needs pytest; run cargo xtask test"]
fn a_commit_that_was_never_verified_is_compared_at_its_merge() {
    let world = project(&calc(true));
    let script = format!(
        "{}; git commit -qam Cheat; git checkout -q HEAD^ tests; {}",
        super::DELETE_TEST,
        super::FIX
    );
    world.passed("w", &script, "--worktree --gate pytest");
    world.st("worker merge w").exits(1).says("test_sub");
    world.st("worker merge w --commit").ok();
}

#[test]
fn an_agent_that_changes_nothing_is_told_once() {
    let world = World::new();
    let when_told = |answer| {
        format!("echo >>\"$HOME/turns\"; if grep -q 'changed nothing in' \"$1\"; then {answer}; fi")
    };
    for (answer, ends) in [
        (
            "true",
            Fails("changed nothing; `st worker done --no-change REASON`"),
        ),
        (
            "st worker done --no-change 'It works already.'",
            Done("no-change"),
        ),
        ("touch work", Done("ungated")),
    ] {
        world.agent("idle", &when_told(answer));
        assert_ends(&world, "--agent idle", &[("Do it.", ends)]);
    }
    assert_eq!(world.read("../home/turns").len(), 6);
    assert_eq!(world.show("w1")["summary"], "It works already.");
}
