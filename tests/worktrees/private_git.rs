//! A worktree's private git: what stays the user's, and what still works inside.

use st_test_support::wait_until;

use crate::world::World;

const USERS_STATE: &str =
    "git for-each-ref | grep -v -e 'refs/st/' -e 'refs/heads/st/'; git stash list
    cat .git/config .git/info/exclude ~/.gitconfig; ls .git/hooks; git status --porcelain";

fn with_habits() -> World {
    let world = World::new();
    world.config("[agents.sh]\nguard = false");
    let habits = "set -e; git clone -q --bare . ../origin.git; git remote add origin \"$PWD/../origin.git\"; git fetch -q
        git branch mine; git tag v1; echo mine >>README.md; git stash -q";
    world.sh(habits).ok();
    world
}

#[test]
fn a_worker_its_setup_and_its_gate_change_nothing_of_the_users() {
    let world = with_habits();
    let users = world.project().display().to_string();
    let mischief = world.text(
        "mischief",
        &format!(
            "git commit -q --allow-empty -m Sneaked; git update-ref refs/heads/main HEAD; git branch -D mine
            git tag -f v1; git stash pop; git stash clear; git config user.email a@b.c; git config --global user.name A
            git remote remove origin; echo '*' >>$(git rev-parse --git-path info/exclude)
            touch $(git rev-parse --git-path hooks/pre-commit); git gc --prune=now
            git -C {users} branch -D mine; git -C {users} config a.b c; git push -f {users} HEAD:mine; true"
        ),
    );
    world.commit("st.toml", &format!("worktree.setup = 'sh {mischief}'"));
    let before = world.sh(USERS_STATE).out;
    let script = format!("sh {mischief}; touch new");
    let dir = world.passed("w", &script, &format!("--worktree --gate 'sh {mischief}'"));
    assert_eq!(world.sh(USERS_STATE).out, before);
    assert!(
        !std::fs::read_to_string(dir.join("README.md"))
            .unwrap()
            .contains("mine")
    );
    (world.st("worker read w").ok()).says("st keeps a worker's git in its own worktree");

    // What it has set counts neither for what is merged, nor for who commits that.
    world.st("worker merge w --commit --fresh-gates").ok();
    assert!(world.has("new"));
    let author = world.git(&["log", "-1", "--format=%an %ae", "--", "new"]);
    assert_eq!(
        author,
        world.git(&["log", "-1", "--format=%an %ae", "mine"])
    );
    assert_eq!(world.git(&["stash", "show", "--name-only"]), "README.md");
}

#[test]
fn a_push_may_make_a_branch_but_not_move_one_of_the_users() {
    let world = with_habits();
    let script =
        "git commit -q --allow-empty -m Work; ! git push origin HEAD:main && git push origin HEAD";
    world.passed("w", script, "--worktree");
    world
        .st("worker read w")
        .says("refs/heads/main is the user's");
    let pushed = world.git(&[
        "-C",
        "../origin.git",
        "log",
        "--format=%s",
        "main..st/project/w",
    ]);
    assert_eq!(pushed, "Work");
}

#[test]
fn two_workers_each_get_their_own_stash_back() {
    let (world, names) = (with_habits(), ["a", "b"]);
    let dirs = names.map(|name| {
        let hold = world.latch(name).hold();
        let script = format!("echo {name} >README.md; git stash -q; {hold}; git stash pop -q");
        let dir = world.worker(name, &script, "--worktree");
        world.latch(name).until_reached();
        dir
    });
    // The user's own housekeeping does not know those stashes, and must not take them.
    wait_until("the stashes to be kept", || {
        world
            .git(&["for-each-ref", "refs/st/private"])
            .lines()
            .count()
            == 2
    });
    world.git(&["gc", "-q", "--prune=now"]);
    for (name, dir) in names.iter().zip(dirs) {
        world.latch(name).open();
        world.st(&format!("worker wait {name}")).ok();
        assert_eq!(
            std::fs::read_to_string(dir.join("README.md"))
                .unwrap()
                .trim(),
            *name
        );
    }
}

#[test]
fn the_branch_is_visible_and_the_users_is_current_in_any_repository() {
    for prepare in [
        "true",
        "git pack-refs --all",
        "git config core.hooksPath .hooks",
        "git refs migrate --ref-format=reftable || { rm -r .git/logs; git refs migrate --ref-format=reftable; }",
    ] {
        let world = World::new();
        let remote =
            "git clone -q --bare . ../origin.git; git remote add origin \"$PWD/../origin.git\"";
        // Before 2.46, git cannot make a reftable, and this tries ref files once more.
        world.sh(&format!("{remote}; {prepare}"));
        let script = format!(
            "set -e; touch own; git add own; git commit -qm Own; {}
            until git cat-file -e main:later; do sleep 0.02; done
            git merge -q main; git rebase -q main st/$ST_WORKER; git fetch -q; git rev-parse origin/main
            ! git switch main",
            world.latch("w").hold()
        );
        world.worker("w", &script, "--worktree --gate 'test -e later'");
        world.latch("w").until_reached();
        wait_until("the worker's commit", || {
            world.git(&["log", "-1", "--format=%s", "st/project/w"]) == "Own"
        });
        world.commit("later", "");
        world.git(&["gc", "-q"]);
        world.latch("w").open();
        world.st("worker wait w --timeout 1m").ok();
        assert_eq!(
            world.git(&["log", "--format=%s", "main..st/project/w"]),
            "Own"
        );
        assert_eq!(world.git(&["for-each-ref", "refs/remotes"]), "");
        world.st("worker merge w").ok();
        world.st("worker clean w").ok();
        world.assert_no_worktrees();
    }
}

#[test]
fn a_stash_and_a_side_branch_are_named_saved_and_restored() {
    let world = World::new();
    let script = "git switch -qc side; git commit -q --allow-empty -m Aside; git switch -q -
        echo idea >README.md; git stash -qm Idea";
    let dir = world.passed("w", script, "--worktree");
    world
        .st("worker clean w")
        .exits(1)
        .says("Aside")
        .says("Idea");
    world.st("worker clean w --force").ok();
    assert_eq!(world.git(&["for-each-ref", "refs/st/private"]), "");
    world.git(&["gc", "-q", "--prune=now"]);
    world.st("worker restore w").ok();
    let look = format!("cd {dir:?}; git log -1 --format=%s side; git stash pop -q; cat README.md");
    assert_eq!(world.sh(&look).ok().out, "Aside\nidea\n");
}

#[test]
fn a_worktree_can_be_the_checkout_of_another() {
    let world = World::new();
    let inner = world.text("inner", "touch inner; git add inner; git commit -qm Inner");
    let dir = world.passed("outer", "true", "--worktree");
    world
        .st_in(
            &dir,
            &format!("worker start --name below --worktree --task {inner}"),
        )
        .ok();
    world.st_in(&dir, "worker wait below").ok();
    world.st_in(&dir, "worker merge below").ok();
    assert!(dir.join("inner").exists() && !world.has("inner"));
    assert_eq!(
        world.git(&["log", "-1", "--format=%s", "st/project/outer^2"]),
        "Inner"
    );
}

/// The two steps of `git pack-refs`, with a sync between them.
#[test]
fn the_users_branch_stays_when_its_file_goes_after_it_was_packed() {
    let world = World::new();
    let dir = world.worker("w", &world.latch("w").hold(), "--worktree");
    world.latch("w").until_reached();
    let has = |name: &str| {
        world
            .sh(&format!("git -C {dir:?} rev-parse --verify -q {name}"))
            .code
            == 0
    };
    world
        .sh("git branch other && git pack-refs --all --no-prune")
        .ok();
    wait_until("the sync", || has("other"));
    world.sh("rm .git/refs/heads/main").ok();
    wait_until("the user's branch", || has("main"));
}
