//! What a worker's own use of git may not do.

use crate::world::World;

#[test]
fn a_git_hooks_variables_do_not_reach_a_worker_its_setup_or_its_gate() {
    let mut world = World::new();
    world.commit(
        "st.toml",
        "worktree.setup = 'git commit -q --allow-empty -m Setup'",
    );
    let (main, git_dir) = (
        world.git(&["rev-parse", "main"]),
        world.project().join(".git"),
    );
    world.set_env("GIT_INDEX_FILE", git_dir.join("index"));
    world.set_env("GIT_DIR", git_dir);
    let gate = "--gate 'test -z \"$GIT_DIR\"'";
    world.passed(
        "w",
        "touch new; git add new; git commit -qm Work",
        &format!("--worktree {gate}"),
    );
    assert_eq!(world.git(&["rev-parse", "main"]), main);
    assert_eq!(world.git(&["status", "--porcelain"]), "");

    // The merge's gate and setup run under the command itself, not under a supervisor.
    world.commit("later", "");
    world.st("worker merge w").ok();
    assert_eq!(
        world.git(&["log", "--format=%s"]).matches("Setup").count(),
        1
    );
}

#[test]
fn no_editor_waits_for_a_headless_worker() {
    let mut world = World::new();
    for variable in ["GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "EDITOR", "VISUAL"] {
        world.set_env(variable, "false");
    }
    let rebase =
        "set -e; git switch -qc side; echo side >README.md; git commit -qam Side; git switch -q -
        echo own >README.md; git commit -qam Own
        git rebase -i side || { echo both >README.md; git add README.md; git rebase --continue; }
        $EDITOR README.md";
    world.passed("w", rebase, "--worktree --gate 'grep both README.md'");
}

#[test]
fn a_commit_left_on_a_detached_head_is_named_and_saved() {
    let world = World::new();
    let script =
        "git switch -q --detach; git commit -q --allow-empty -m Experiment; git switch -q -";
    world.passed("w", script, "--worktree");
    world.st("worker clean w").exits(1).says("Experiment");
    world.st("worker clean w --force").ok();
    assert!(
        world
            .git(&["log", "--glob=refs/st/trash", "--format=%s"])
            .contains("Experiment")
    );

    world.passed(
        "only-looks",
        "git switch -q --detach; git switch -q -",
        "--worktree",
    );
    world.st("worker clean only-looks").ok();
}

#[test]
fn a_change_to_a_file_that_git_was_told_to_overlook_counts_like_any_other() {
    for flag in ["--skip-worktree", "--assume-unchanged"] {
        let world = World::new();
        world.commit("edited", "old\n");
        world.commit("deleted", "old\n");
        let script =
            format!("git update-index {flag} edited deleted; echo new >edited; rm deleted");
        world.passed(
            "w",
            &script,
            "--worktree --gate 'grep new edited && test ! -e deleted && touch by-gate'",
        );
        world.commit("later", "");
        world.st("worker merge w --commit").ok();
        assert_eq!(world.git(&["show", "main:edited"]).trim(), "new", "{flag}");
        assert_eq!(world.git(&["ls-tree", "main", "deleted"]), "", "{flag}");
        world.st("worker clean w").ok();
    }
}
