//! `run rm` leaves none of the run's text on disk, and all of the other runs'.

use crate::world::World;

/// The files that hold `text` among the logs and the state, which is the database and its write-ahead log.
fn files_with(world: &World, text: &str) -> Vec<String> {
    // A supervisor on its way out removes files, and moves the log into the database. So the log is read first.
    let search =
        format!("cd \"$ST_HOME\" && LC_ALL=C grep -rlF -D skip {text} state/st.db-wal state logs");
    let ran = world.sh(&search);
    let mut faults = ran
        .err
        .lines()
        .filter(|it| !it.ends_with("No such file or directory"));
    assert_eq!(faults.next(), None);
    ran.out.lines().map(String::from).collect()
}

/// Runs `remove`, before which each of `texts` is in the database, and after which it is nowhere.
#[track_caller]
fn assert_erased_by(world: &World, remove: &str, texts: &[&str]) {
    for text in texts {
        let files = files_with(world, text);
        assert!(
            files.iter().any(|it| it.starts_with("state/st.db")),
            "{text} is only in {files:?}"
        );
    }
    world.st(remove).ok();
    for text in texts {
        assert_eq!(files_with(world, text), [""; 0], "{text} is left");
    }
}

/// Fills the run `doomed` with text of each kind, and returns the word that marks each.
fn fill_a_run(world: &World) -> [&'static str; 7] {
    world.st("run new doomed").ok();
    // Long enough to need pages of its own in the database.
    world.task(
        "a",
        &"# first-draft\n".repeat(5_000),
        "--gate 'echo gate-output'",
    );
    let text = world.text("new", "st worker done --summary the-summary # edited-text");
    world.st(&format!("task edit a --task {text}")).ok();
    world.task("b", "false", "--deps a");
    world.st("task run").exits(1);
    world.st("worker send a 'true the-message'").ok();
    world.st("worker wait a").ok();
    world.st("task retry b --feedback the-feedback").ok();
    world.st("task accept b --reason the-reason").ok();
    [
        "first-draft",
        "edited-text",
        "gate-output",
        "the-summary",
        "the-message",
        "the-feedback",
        "the-reason",
    ]
}

#[test]
fn its_text_is_gone_and_the_other_runs_are_whole() {
    let world = World::new();
    world.task("a", "echo kept-text", "--gate 'echo kept-output'");
    world.task("later", "true", "--deps a");
    world.st("task start a").ok();
    world.st("worker wait a").ok();
    let kept = world.show("project/a");

    let texts = fill_a_run(&world);
    assert_erased_by(&world, "run rm doomed", &texts);

    assert_eq!(world.show("project/a"), kept);
    world.st("worker read a").ok().says("kept-text");
    world.st("task run").ok();
    assert_eq!(world.states(), "a=done later=done");
}

#[test]
fn its_text_is_gone_while_another_run_has_the_database_open() {
    let world = World::new();
    let latch = world.latch("busy");
    world.task("busy", &latch.hold(), "");
    let run = world.spawn("task run");
    latch.until_reached();

    let texts = fill_a_run(&world);
    assert_ne!(
        world
            .st_home()
            .join("state/st.db-wal")
            .metadata()
            .unwrap()
            .len(),
        0
    );
    assert_erased_by(&world, "run rm doomed", &texts);

    latch.open();
    world.finish(run).ok();
    assert_eq!(world.states(), "busy=done");
}

#[test]
fn the_text_of_a_mission_is_gone() {
    let world = World::new();
    let text = r#"mission "m" {
        goal "mission-goal"
        input "x"
        step "a" { goal "true step-goal ${input.x}" }
    }"#;
    world.st(&world.mission(text, "--input x=input-value")).ok();
    assert_erased_by(
        &world,
        "run rm m",
        &["mission-goal", "step-goal", "input-value"],
    );
}

#[test]
fn the_text_of_a_fan_is_gone_and_its_files_stay_in_the_trash() {
    let world = World::new();
    world.passed("f", "echo work >file # fan-text", "--fan 2");
    assert_erased_by(&world, "run rm project --force", &["fan-text"]);
    world.st("worker restore project/f-2").ok();
    world.st("worker diff project/f-2").ok().says("+work");
}

#[test]
fn a_run_that_is_refused_keeps_its_text() {
    let world = World::new();
    world.passed("w", "touch unmerged # its-text", "--worktree");
    world.st("run rm project").exits(1);
    world.st("task show w").ok().says("its-text");
}
