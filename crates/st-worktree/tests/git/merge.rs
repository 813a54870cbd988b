//! Merging into the user's checkout.

use std::fs;
use std::time::Duration;

use st_worktree::{CommitId, Error, MergeStyle, Result};

use crate::project::*;

fn merge(project: &Project, theirs: &CommitId, style: MergeStyle) -> Result<()> {
    project
        .checkout
        .lock_for_merge()?
        .prepare(theirs, "Merge work", style)?
        .expect("something to merge")
        .apply()
}

/// What a refusal must leave as it is.
fn fingerprint(project: &Project) -> impl PartialEq + std::fmt::Debug + use<> {
    let index = project.root.join(".git/index").metadata().unwrap();
    (
        index.modified().unwrap(),
        project.head(),
        status(&project.root),
    )
}

#[test]
fn the_users_changes_survive_every_style() {
    for (style, diverged, parents) in [
        (MergeStyle::Commit, false, 1),
        (MergeStyle::Commit, true, 2),
        (MergeStyle::Squash, true, 1),
    ] {
        let project = Project::new();
        let root = &project.root;
        let theirs = project.work("w", &[("a", "theirs\n"), ("dir/new", "")]);
        if diverged {
            commit(root, &[("other", "")]);
        }
        let head = project.head();
        write(root, "a", "a\n");
        write(root, "b", "staged\n");
        git(root, "add b");
        write(root, "c", "unstaged\n");
        write(root, "dir/mine", "untracked\n");
        project.hook("post-merge", "echo $1 > hook.local");

        let lock = project.checkout.lock_for_merge().unwrap();
        let before = fingerprint(&project);
        let merge = lock.prepare(&theirs, "Merge work", style).unwrap().unwrap();
        assert_eq!(fingerprint(&project), before);
        assert_eq!(merge.files(), paths(&["a", "dir/new"]));
        let result = merge.commit().clone();
        assert_eq!(&project.checkout.tree_of(&result).unwrap(), merge.tree());
        assert_eq!(
            read(
                project
                    .checkout
                    .scratch(project.top.join("s"), &result)
                    .unwrap()
                    .path(),
                "a"
            ),
            "theirs\n"
        );
        merge.apply().unwrap();

        assert_eq!(
            ["a", "b", "c"].map(|name| read(root, name)),
            ["theirs\n", "staged\n", "unstaged\n"]
        );
        assert_eq!(git(root, "log -1 --format=%P").split(' ').count(), parents);
        if style == MergeStyle::Squash {
            assert_eq!(status(root), "M  a\nM  b\n M c\nA  dir/new\n?? dir/mine");
            assert_eq!(
                (project.head(), read(root, "hook.local")),
                (head, "1\n".into())
            );
        } else {
            assert_eq!(status(root), "M  b\n M c\n?? dir/mine");
            assert_eq!(project.checkout.tip("main").unwrap(), Some(result));
            assert!(lock.prepare(&theirs, "again", style).unwrap().is_none());
        }
    }
}

#[test]
fn everything_in_the_way_is_named() {
    let project = Project::new();
    let root = &project.root;
    let names = [
        "a",
        "b",
        "c",
        "new",
        "env.local",
        "file",
        "folder/x",
        "staged/x",
    ];
    let theirs = project.work("w", &names.map(|name| (name, "theirs\n")));
    git(root, "update-index --assume-unchanged c");
    let mine = [
        "a",
        "b",
        "c",
        "env.local",
        "file/inner.local",
        "folder",
        "new",
        "staged",
    ];
    for name in mine {
        write(root, name, "mine\n");
    }
    git(root, "add a staged");
    let before = fingerprint(&project);
    assert_eq!(
        refused!(merge(&project, &theirs, MergeStyle::Commit), Error::InTheWay { files } => files),
        paths(&mine)
    );
    assert_eq!(fingerprint(&project), before);
    assert_eq!(mine.map(|name| read(root, name)), ["mine\n"; 8]);
}

#[test]
fn tracked_files_and_folders_can_trade_places() {
    let project = Project::new();
    let worktree = project.worktree("w");
    git(worktree.path(), "rm -q -r a src");
    let theirs = commit(worktree.path(), &[("a/inner", "inner"), ("src", "file")]);
    merge(&project, &theirs, MergeStyle::Commit).unwrap();
    assert_eq!(
        ["a/inner", "src"].map(|name| read(&project.root, name)),
        ["inner", "file"]
    );
    assert_eq!(status(&project.root), "");
}

#[test]
fn a_conflict_merges_nothing_until_the_worker_resolves_it() {
    let project = Project::new();
    let worktree = project.worktree("w");
    let theirs = commit(worktree.path(), &[("a", "theirs\n"), ("b", "theirs\n")]);
    commit(&project.root, &[("a", "mine\n")]);
    let before = fingerprint(&project);
    assert_eq!(
        refused!(merge(&project, &theirs, MergeStyle::Commit), Error::Conflict { files } => files),
        paths(&["a"])
    );
    assert_eq!(fingerprint(&project), before);

    try_git(&project.root, ["merge", "--ff", "st/run/w"]);
    refused!(
        merge(&project, &theirs, MergeStyle::Commit),
        Error::Unfinished { .. }
    );
    git(&project.root, "merge --abort");

    try_git(worktree.path(), ["merge", "--ff", "main"]);
    let resolved = commit(worktree.path(), &[("a", "both\n")]);
    merge(&project, &resolved, MergeStyle::Commit).unwrap();
    assert_eq!(read(&project.root, "a"), "both\n");
}

#[test]
fn a_failing_signer_or_no_identity_refuses_a_merge_commit_but_not_a_squash() {
    let project = Project::new();
    let theirs = project.work("w", &[("a", "theirs\n")]);
    commit(&project.root, &[("b", "mine\n")]);
    let before = fingerprint(&project);
    git(&project.root, "config commit.gpgSign yes");
    git(&project.root, "config gpg.program false");
    refused!(
        merge(&project, &theirs, MergeStyle::Commit),
        Error::CommitRefused { .. }
    );
    git(&project.root, "config commit.gpgSign no");
    git(&project.root, "config --unset user.email");
    refused!(
        merge(&project, &theirs, MergeStyle::Commit),
        Error::CommitRefused { .. }
    );
    assert_eq!(fingerprint(&project), before);
    merge(&project, &theirs, MergeStyle::Squash).unwrap();
    assert_eq!(status(&project.root), "M  a");
}

#[test]
fn apply_looks_again() {
    let project = Project::new();
    let theirs = project.work("w", &[("env.local", "theirs\n")]);
    let lock = project.checkout.lock_for_merge().unwrap();
    let prepare = || {
        lock.prepare(&theirs, "merge", MergeStyle::Commit)
            .unwrap()
            .unwrap()
    };
    for command in [
        "switch -q -c other",
        "commit -q --allow-empty -m moved",
        "switch -q --detach",
    ] {
        let merge = prepare();
        git(&project.root, command);
        refused!(merge.apply(), Error::Moved);
    }
    let merge = prepare();
    write(&project.root, "env.local", "mine\n");
    refused!(merge.apply(), Error::InTheWay { .. });
    fs::remove_file(project.root.join("env.local")).unwrap();
    prepare().apply().unwrap();
    assert_eq!(read(&project.root, "env.local"), "theirs\n");
}

#[test]
fn a_failure_halfway_puts_everything_back() {
    let project = Project::new();
    let root = &project.root;
    commit(
        root,
        &[(".gitattributes", "z filter=broken\n"), ("z", "z\n")],
    );
    let worktree = project.worktree("w");
    git(worktree.path(), "rm -q -r b c src");
    let theirs = commit(
        worktree.path(),
        &[
            ("a", "theirs\n"),
            ("c/x", ""),
            ("dir/new", ""),
            ("src", ""),
            ("z", "theirs\n"),
        ],
    );
    for setting in ["smudge false", "clean cat", "required true"] {
        git(root, &format!("config filter.broken.{setting}"));
    }
    let head = project.head();
    refused!(
        merge(&project, &theirs, MergeStyle::Commit),
        Error::Git { .. }
    );
    assert_eq!(
        (project.head(), status(root)),
        (head.clone(), String::new())
    );
    assert!(!root.join("dir").exists());

    git(root, "config filter.broken.smudge cat");
    project.hook("reference-transaction", "exit 1");
    refused!(
        merge(&project, &theirs, MergeStyle::Commit),
        Error::Git { .. }
    );
    assert_eq!((project.head(), status(root)), (head, String::new()));
    project.hook("reference-transaction", "exit 0");
    merge(&project, &theirs, MergeStyle::Commit).unwrap();
    assert_eq!((project.head(), status(root)), (theirs, String::new()));
}

#[test]
fn a_merge_killed_before_the_branch_moved_is_finished_by_the_next() {
    let project = Project::new();
    let worktree = project.worktree("w");
    git(worktree.path(), "rm -q -r b c src");
    let theirs = commit(
        worktree.path(),
        &[("a", "theirs\n"), ("c/x", ""), ("new", ""), ("src", "")],
    );
    git(&project.root, &format!("read-tree -m -u HEAD {theirs}"));
    // The worker has gone on since.
    git(worktree.path(), "rm -q .gitignore");
    let theirs = commit(worktree.path(), &[("newer", "")]);
    merge(&project, &theirs, MergeStyle::Commit).unwrap();
    assert_eq!(
        (project.head(), status(&project.root)),
        (theirs, String::new())
    );
}

#[test]
fn a_merge_waits_for_someone_elses_lock() {
    for name in ["index.lock", "refs/heads/main.lock"] {
        let project = Project::new();
        let theirs = project.work("w", &[("a", "theirs\n")]);
        let git_lock = project.root.join(".git").join(name);
        fs::write(&git_lock, "").unwrap();
        assert_eq!(project.checkout.uncommitted().unwrap(), paths(&[]));
        let lock = project.checkout.lock_for_merge().unwrap();
        let merge = lock
            .prepare(&theirs, "merge", MergeStyle::Commit)
            .unwrap()
            .unwrap();
        std::thread::scope(|scope| {
            let applying = scope.spawn(|| merge.apply());
            // This is the other program at work; the outcome does not depend on how long it takes.
            std::thread::sleep(Duration::from_millis(500));
            assert_eq!(read(&project.root, "a"), "a\n");
            fs::remove_file(&git_lock).unwrap();
            applying.join().unwrap().unwrap();
        });
        assert_eq!(project.head(), theirs);
    }
}

#[test]
fn a_lock_that_stays_is_reported_and_left() {
    let project = Project::new();
    let theirs = project.work("w", &[("a", "theirs\n")]);
    write(&project.root, ".git/index.lock", "");
    assert!(
        refused!(merge(&project, &theirs, MergeStyle::Commit), Error::Locked { path } => path)
            .exists()
    );
    assert_eq!(read(&project.root, "a"), "a\n");
}

#[test]
fn merges_take_turns() {
    let project = Project::new();
    let lock = project.checkout.lock_for_merge().unwrap();
    assert!(project.checkout.try_lock_for_merge().unwrap().is_none());
    drop(lock);
    assert!(project.checkout.try_lock_for_merge().unwrap().is_some());

    let names = ["w1", "w2", "w3", "w4"];
    let results = names.map(|name| project.work(name, &[(name, name)]));
    std::thread::scope(|scope| {
        for theirs in &results {
            scope.spawn(|| merge(&project, theirs, MergeStyle::Commit).unwrap());
        }
    });
    assert_eq!(names.map(|name| read(&project.root, name)), names);
    assert_eq!(status(&project.root), "");
}
