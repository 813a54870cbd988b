//! Repositories that are not set up in the default way.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::world::World;

fn add_hook(world: &World, path: &str, script: &str) {
    let file = world.write(world.project().join(path), format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(file, Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn hooks_in_an_untracked_folder_run_on_what_is_merged_and_are_not_merged_themselves() {
    for (setting, is_ignored) in [(".husky/_", true), ("./.husky/_/", false)] {
        let world = World::new();
        add_hook(
            &world,
            ".husky/_/pre-commit",
            "if test -e bad; then echo no bad files; exit 1; fi",
        );
        if is_ignored {
            world.write(world.project().join(".husky/_/.gitignore"), "*");
        }
        world.git(&["config", "core.hooksPath", setting]);

        world.passed(
            "bad",
            "touch bad; git add bad; ! git commit -qm Bad",
            "--worktree",
        );
        world
            .st("worker merge bad --commit")
            .exits(1)
            .says("no bad files");
        world.passed("good", "touch good", "--worktree");
        world.st("worker merge good --commit").ok();
        assert_eq!(world.git(&["ls-files"]).trim(), "README.md\ngood");
    }
}

fn with_reftable() -> World {
    let world = World::new();
    fs::remove_dir_all(world.project().join(".git")).unwrap();
    world.git(&[
        "init",
        "--quiet",
        "--initial-branch=main",
        "--ref-format=reftable",
    ]);
    world.git(&["add", "."]);
    world.git(&["commit", "--quiet", "--message=Start"]);
    world
}

#[test]
#[ignore = "needs git 2.47; run cargo xtask test"]
fn parallel_tasks_wait_for_a_reftables_lock() {
    let world = with_reftable();
    // Each merge holds the lock for longer than git waits by itself.
    add_hook(
        &world,
        ".git/hooks/reference-transaction",
        "test $1 != prepared || sleep 0.3",
    );
    for name in ["a", "b", "c", "d"] {
        world.task(name, &format!("touch {name}"), "--worktree --gate true");
    }
    world.st("task run --merge -j 4").ok();
    assert_eq!(world.git(&["ls-files"]).trim(), "README.md\na\nb\nc\nd");
}

#[test]
#[ignore = "needs git 2.47; run cargo xtask test"]
fn nothing_is_merged_in_the_middle_of_a_cherry_pick_or_revert_in_a_reftable() {
    for (head, operation) in [
        ("CHERRY_PICK_HEAD", "cherry-pick"),
        ("REVERT_HEAD", "revert"),
    ] {
        let world = with_reftable();
        world.passed("w", "touch new", "--worktree");
        world.git(&["update-ref", head, "HEAD"]);
        world.st("worker merge w --commit").exits(1).says(operation);
        assert_eq!(world.git(&["ls-files", "new"]), "");
    }
}
