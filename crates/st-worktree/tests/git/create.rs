//! Making worktrees: whole or not at all.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};

use st_worktree::{Checkout, Error};

use crate::project::*;

/// Runs the current test again in another process, where it makes one worktree.
fn creator(test: &str, project: &Project, name: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", test, "--nocapture"])
        .env("CREATE", name)
        .current_dir(&project.root)
        .stdout(Stdio::null());
    command
}

fn acted_as_creator() -> bool {
    let Ok(name) = std::env::var("CREATE") else {
        return false;
    };
    let checkout = Checkout::discover(".").unwrap().unwrap();
    let path = checkout.root().with_file_name("trees").join(&name);
    checkout
        .worktree(path, &format!("st/run/{name}"))
        .unwrap()
        .create(&checkout.head().unwrap())
        .unwrap();
    true
}

#[test]
fn twelve_processes_at_once() {
    if acted_as_creator() {
        return;
    }
    let project = Project::new();
    let worktrees: Vec<_> = (0..12)
        .map(|n| project.describe(&format!("{n}/w")))
        .collect();
    let start = |n| {
        creator(
            "create::twelve_processes_at_once",
            &project,
            &format!("{n}/w"),
        )
        .spawn()
        .unwrap()
    };
    for mut child in (0..12).map(start).collect::<Vec<_>>() {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(
        git(&project.root, "for-each-ref refs/heads/st")
            .lines()
            .count(),
        12
    );
    std::thread::scope(|scope| {
        for worktree in &worktrees {
            assert_eq!(
                git(worktree.path(), "branch --show-current"),
                worktree.branch()
            );
            assert_eq!(status(worktree.path()), "");
        }
        for worktree in &worktrees {
            scope.spawn(|| worktree.remove(worktree.branch(), false).unwrap());
        }
    });
    assert_eq!(git(&project.root, "worktree list").lines().count(), 1);
    assert_eq!(git(&project.root, "for-each-ref refs/heads/st"), "");
}

#[test]
fn a_crash_can_be_undone() {
    if acted_as_creator() {
        return;
    }
    let project = Project::new();
    let worktree = project.describe("w");
    // The hook kills the process that is creating the worktree.
    let pid_file = project.top.join("pid");
    project.hook(
        "post-checkout",
        r#"until [ -s "$PID_FILE" ]; do sleep 0.01; done; kill -9 "$(cat "$PID_FILE")""#,
    );
    let mut child = creator("create::a_crash_can_be_undone", &project, "w")
        .env("PID_FILE", &pid_file)
        .spawn()
        .unwrap();
    fs::write(pid_file, child.id().to_string()).unwrap();
    assert!(!child.wait().unwrap().success());
    assert!(worktree.path().join("a").exists() && !worktree.exists());
    for _ in 0..2 {
        worktree.undo_create(&project.head()).unwrap();
        project.assert_no_worktrees();
    }
}

#[test]
fn undoing_saves_work_and_leaves_what_is_not_ours() {
    let project = Project::new();
    let used = project.worktree("used");
    write(used.path(), "notes", "keep");
    used.undo_create(&project.head()).unwrap();
    project.assert_no_worktrees();
    used.restore("run/used").unwrap();
    assert_eq!(read(used.path(), "notes"), "keep");

    let late = project.describe("late");
    git(&project.root, "branch st/run/late");
    refused!(late.create(&project.head()), Error::BranchExists { .. });
    late.undo_create(&project.head()).unwrap();
    assert!(project.checkout.tip("st/run/late").unwrap().is_some());
}

#[test]
fn taken_and_invalid_names_are_refused() {
    let project = Project::new();
    let free = project.top.join("free");
    refused!(
        project.checkout.worktree(&free, "main"),
        Error::BranchExists { .. }
    );
    refused!(
        project.checkout.worktree(&project.root, "st/x"),
        Error::PathExists { .. }
    );
    for name in ["-f", "a..b", "a b", "", "HEAD"] {
        refused!(
            project.checkout.worktree(&free, name),
            Error::Invalid { .. }
        );
    }
}

#[test]
fn a_failing_hook_filter_or_branch_leaves_nothing() {
    let project = Project::new();
    let fails_with = |cause: &str| {
        let error = project
            .describe("w")
            .create(&project.head())
            .unwrap_err()
            .to_string();
        assert!(error.contains(cause) && !error.contains('\n'), "{error}");
    };
    project.hook("post-checkout", "echo no room; echo at all; exit 3");
    fails_with("no room");
    project.assert_no_worktrees();

    commit(&project.root, &[(".gitattributes", "b filter=broken\n")]);
    git(&project.root, "config filter.broken.smudge false");
    git(&project.root, "config filter.broken.required true");
    fails_with("broken");
    project.assert_no_worktrees();

    git(&project.root, "branch st");
    fails_with("'refs/heads/st' exists");
    git(&project.root, "branch -D st");
    project.assert_no_worktrees();
}

#[test]
fn missing_lfs_is_named() {
    let project = Project::new();
    commit(
        &project.root,
        &[
            (".gitattributes", "*.bin filter=lfs\n"),
            ("big.bin", "pointer"),
        ],
    );
    refused!(
        project.describe("w").create(&project.head()),
        Error::LfsMissing
    );
    project.assert_no_worktrees();

    git(
        &project.root,
        "config filter.lfs.process /nonexistent/git-lfs",
    );
    git(&project.root, "config filter.lfs.required true");
    refused!(
        project.describe("w").create(&project.head()),
        Error::LfsMissing
    );
    project.assert_no_worktrees();
}

#[test]
fn a_sparse_checkout_gives_a_sparse_worktree_that_deletes_nothing() {
    for index in ["--sparse-index", "--no-sparse-index"] {
        let project = Project::new();
        commit(
            &project.root,
            &[("docs/guide", "guide\n"), ("docs/other", "other\n")],
        );
        git(
            &project.root,
            &format!("sparse-checkout set --cone {index} src"),
        );
        let worktree = project.worktree("w");
        let dir = worktree.path();
        assert!(dir.join("src/lib").exists() && !dir.join("docs").exists());
        assert_eq!(worktree.snapshot().unwrap().uncommitted, paths(&[]));
        assert!(worktree.unsaved(&[]).unwrap().is_empty());

        write(dir, "docs/guide", "edited\n");
        write(dir, "beyond/new", "new\n");
        let snapshot = worktree.snapshot().unwrap();
        assert_eq!(snapshot.uncommitted, paths(&["beyond/new", "docs/guide"]));
        worktree.remove("w", false).unwrap();
        worktree.restore("w").unwrap();
        assert_eq!(worktree.snapshot().unwrap(), snapshot);

        let result = worktree.commit(&snapshot, "work").unwrap();
        assert_eq!(status(dir), "");
        let lock = project.checkout.lock_for_merge().unwrap();
        lock.prepare(&result, "merge", st_worktree::MergeStyle::Commit)
            .unwrap()
            .unwrap()
            .apply()
            .unwrap();
        assert_eq!(
            git(&project.root, "show HEAD:docs/guide HEAD:docs/other"),
            "edited\nother"
        );
        assert_eq!(status(&project.root), "");
        assert!(!project.root.join("docs").exists());
    }
}

#[test]
fn worktreeinclude_copies_ignored_files_only() {
    let project = Project::new();
    let root = &project.root;
    write(
        root,
        ".worktreeinclude",
        "\u{feff}*.local\r\n\r\n# keys\r\n!skip.local\r\n/build/keys/\r\nuntracked\r\na\r\n",
    );
    let copied = [
        "env.local",
        "src/ключ.local",
        "fresh/x.local",
        "build/deep/x.local",
        "build/keys/id",
    ];
    let left = ["skip.local", "build/out", "untracked"];
    for name in copied.iter().chain(&left).chain(&["a"]) {
        write(root, name, "mine");
    }
    fs::set_permissions(root.join("env.local"), fs::Permissions::from_mode(0o600)).unwrap();
    symlink("../nowhere", root.join("link.local")).unwrap();

    let worktree = project.worktree("w");
    let scratch = project
        .checkout
        .scratch(project.top.join("scratch"), &project.head())
        .unwrap();
    for dir in [worktree.path(), scratch.path()] {
        assert_eq!(copied.map(|name| read(dir, name)), ["mine"; 5]);
        assert_eq!(left.map(|name| dir.join(name).exists()), [false; 3]);
        assert_eq!(
            dir.join("env.local")
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            0o600
        );
        assert_eq!(
            fs::read_link(dir.join("link.local")).unwrap().to_str(),
            Some("../nowhere")
        );
        assert_eq!(status(dir), "");
    }
}

#[test]
fn included_files_stay_private_when_their_ignore_rule_is_not_committed() {
    let project = Project::new();
    for name in [".gitignore", ".worktreeinclude"] {
        write(&project.root, name, ".env\nkeys/\n");
    }
    for name in [".env", "keys/id"] {
        write(&project.root, name, "secret");
    }
    let worktree = project.worktree("w");
    let dir = worktree.path();
    assert_eq!(read(dir, "keys/id"), "secret");
    assert!(worktree.unsaved(&[]).unwrap().is_empty());
    commit(dir, &[("keys/README", "")]);
    write(dir, "keys/README", "edited");
    assert_eq!(
        worktree.snapshot().unwrap().uncommitted,
        paths(&["keys/README"])
    );
    write(dir, ".gitignore", ".env\n");
    assert_eq!(
        worktree.snapshot().unwrap().uncommitted,
        paths(&[".gitignore", "keys/README"])
    );
}

#[test]
fn scratch_replaces_its_leftovers_and_nothing_else() {
    let project = Project::new();
    let (checkout, path) = (&project.checkout, project.top.join("trees/scratch"));
    std::mem::forget(checkout.scratch(&path, &project.head()).unwrap());
    write(&path, "junk", "");
    let scratch = checkout.scratch(&path, &project.head()).unwrap();
    assert!(path.join("a").exists() && !path.join("junk").exists());
    drop(scratch);
    project.assert_no_worktrees();

    let worktree = project.worktree("w");
    for taken in [worktree.path(), &project.root] {
        refused!(
            checkout.scratch(taken, &project.head()),
            Error::PathExists { .. }
        );
        checkout.drop_scratch(taken).unwrap();
        assert_eq!(read(taken, "a"), "a\n");
    }
}

#[test]
fn a_worktree_is_registered_as_git_registers_one() {
    let project = Project::new();
    git(
        &project.root,
        "worktree add -q --no-checkout -b theirs ../other/w",
    );
    let ours = project.worktree("w");
    let (theirs, entry) = (
        project.root.join(".git/worktrees/w"),
        ours.git_dir().unwrap(),
    );
    assert!(entry.ends_with("worktrees/w1"), "{entry:?}");
    for file in fs::read_dir(&theirs).unwrap() {
        let name = file.unwrap().file_name();
        assert!(entry.join(&name).exists(), "{name:?}");
    }
    let (head, path) = (project.head(), ours.path().display());
    let listed = format!("worktree {path}\nHEAD {head}\nbranch refs/heads/st/run/w");
    assert!(git(&project.root, "worktree list --porcelain").contains(&listed));
    assert_eq!(git(&project.root, "worktree prune --dry-run --verbose"), "");
    git(&project.root, "fsck --strict");
    commit(ours.path(), &[("a", "new\n")]);
    assert_eq!(git(ours.path(), "rev-parse HEAD@{1}"), head.as_str());
}

#[test]
fn a_path_that_the_user_still_has_registered_is_refused() {
    let project = Project::new();
    git(&project.root, "worktree add -q -b theirs ../trees/w");
    fs::remove_dir_all(project.top.join("trees/w")).unwrap();
    let made = project.describe("w").create(&project.head());
    let stderr = refused!(made, Error::Git { stderr, .. } => stderr);
    assert!(stderr.contains("already registered"), "{stderr}");
}
