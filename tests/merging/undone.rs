//! The user takes merged work out of their branch, and a later task depends on it.

use crate::world::World;

const RESET: &str = "git reset -q --hard HEAD~1";
const REVERT: &str = "git revert --no-edit HEAD";

/// The task `a` is merged, the user has run `afterwards`, and `b` depends on `a`.
fn world_after(afterwards: &str, options: &str) -> World {
    let world = World::new();
    world.task("a", "seq 9 >a", "--worktree --gate 'test -f a'");
    world.st("task run --merge").ok();
    world.sh(afterwards).ok();
    world.task("b", "touch b", &format!("--deps a {options}"));
    world
}

#[test]
fn a_dependent_waits_until_the_user_has_brought_the_work_back() {
    for (undo, options) in [
        (RESET, "--worktree"),
        (RESET, ""),
        (&format!("st worker clean a; {RESET}"), "--worktree"),
        (
            &format!("{RESET}; touch c; git add c; git commit -qm C"),
            "--worktree",
        ),
        (REVERT, "--worktree"),
        (REVERT, ""),
        (
            &format!("st worker clean a; {REVERT}; {REVERT}; {REVERT}"),
            "--worktree",
        ),
    ] {
        let world = world_after(undo, options);
        let refused = world
            .st("task run --merge")
            .exits(1)
            .says("you have undone");
        assert_eq!(world.states(), "a=done b=ready", "{undo}");
        world.st("attention ls").says("you have undone");
        world.sh("test -e a").exits(1);

        let refused = refused.to_string();
        let hint = refused.lines().find_map(|it| it.strip_prefix("hint: "));
        world.sh(hint.unwrap()).ok();
        world.st("task run --merge").ok();
        world.sh("test -f a && test -f b").ok();
    }
}

#[test]
fn work_that_was_only_rewritten_edited_or_left_on_its_branch_is_not_undone() {
    let unrelated = format!("touch c; git add c; git commit -qm C; {REVERT}");
    for (afterwards, options) in [
        ("git commit -q --amend -m Better", "--worktree"),
        (
            "echo more >>a; git commit -qa --amend --no-edit",
            "--worktree",
        ),
        (
            "git reset -q --soft HEAD~1; touch c; git add c; git commit -qm Both",
            "--worktree",
        ),
        ("git reset -q HEAD~1", ""),
        ("git switch -qc other HEAD~1", "--worktree"),
        (&format!("{REVERT}; {REVERT}"), "--worktree"),
        (&unrelated, "--worktree"),
        (
            &format!("git rm -q a; git commit -qm Remove; {unrelated}"),
            "--worktree",
        ),
    ] {
        let started = world_after(afterwards, options).st("task run");
        assert!(!started.to_string().contains("undone"), "{afterwards}");
        started.ok();
    }
}
