//! What becomes of worktrees once they are merged.

use crate::world::{World, with_machine};

const CLEAN: &str = "[merge]\nclean = true\n[worktree]\nsetup = 'mkdir -p node_modules; touch node_modules/set-up'\n";

fn with_clean(world: World) -> World {
    world.put("st.toml", CLEAN);
    if world.has(".git") {
        world.commit(".gitignore", "node_modules\nst.toml\n");
    }
    world
}

fn is_recycled_and_still_answers(world: &World, options: &str) {
    world.task("a", "echo one >a", &format!("--worktree {options}"));
    world.task("b", "cp a b", &format!("--worktree --deps a {options}"));
    assert!(world.json("task run --merge")["space"].is_null());
    assert_eq!(world.trees(), "");
    world.st("worker diff a").ok().says("+one");

    world
        .st("worker send a 'test -f node_modules/set-up && cat b >>a'")
        .ok();
    world.st("worker wait a").ok();
    world.st("worker merge a --commit").ok();
    assert_eq!(
        (world.read("a"), world.trees()),
        ("one\none\n".into(), String::new())
    );
}

#[test]
fn a_merged_worktree_becomes_a_spare_and_a_message_brings_it_back() {
    for make in [World::new, World::plain] {
        let world = with_clean(make());
        is_recycled_and_still_answers(&world, "");
        assert_ne!(world.stored("spares"), 0);
        world.until_no_process_runs();
        world.assert_consistent();
    }
}

#[test]
fn so_does_one_on_another_machine() {
    let (world, machine) = with_machine();
    let world = with_clean(world);
    is_recycled_and_still_answers(&world, "--machine box");
    machine.until_cleaned_up();
}

#[test]
fn missions_and_fans_are_cleaned_too_and_unmerged_work_is_not() {
    let world = with_clean(World::new());
    let mission = r#"step "a" { worktree; goal "touch a" }; step "f" { fan 2; goal "touch f" }"#;
    world.st(&world.mission(mission, "--merge")).ok();
    assert_eq!(world.trees(), "");
    world.st("run new plain").ok();
    world.task("g", "touch g", "--fan 2");
    world.st("task run --merge").ok();
    world.passed("h", "touch h", "--fan 2");
    world.st("worker pick h-2 --commit").ok();
    assert!(world.has("g") && world.has("h") && world.trees().is_empty());
    world.passed(
        "w",
        "touch part; git add part; git commit -qm Part; touch rest",
        "--worktree",
    );
    world.st("worker merge w").ok();
    assert_eq!(world.trees(), "w");
}

#[test]
fn without_that_a_run_ends_with_the_space_used_and_how_to_free_it() {
    let world = World::new();
    world.task("a", "head -c 3000000 /dev/urandom >a", "--worktree");
    world.task("b", "touch b", "--worktree");
    let ran = world
        .st("task run --merge")
        .ok()
        .says("MB in 2 merged worktrees");
    assert!(world.json("task run --merge")["space"]["bytes"].as_u64() > Some(3_000_000));
    world.sh(&ran.hint()).ok();
    world.assert_no_worktrees();
}
