//! The plan of `cargo xtask demo`.

use crate::world::World;

#[test]
#[ignore = "builds a crate many times; run cargo xtask test"]
fn the_demo_catches_a_deleted_test_and_a_bug() {
    let world = World::new();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/tally");
    world
        .sh(&format!(
            "cp -r {example:?}/. . && git add . && git commit -qm Start"
        ))
        .ok();
    for (name, deps) in [
        ("unicode", ""),
        ("rank", "unicode"),
        ("chart", "unicode"),
        ("top", "rank,chart"),
    ] {
        world
            .st(&format!(
                "task create {name} --task plan/{name}.sh --deps={deps} --worktree --attempts 2"
            ))
            .ok();
    }
    let ran = world.st("task run --merge").ok();
    ran.says("letters_of_any_script_make_words failed at the start, and was removed")
        .says("equal_counts_are_in_alphabetical_order");
    assert_eq!(world.show("unicode")["proof"], "fixed");
}
