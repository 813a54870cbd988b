//! Submodules and nested repositories, whose work no tree of the project can hold.

use std::fs;

use st_worktree::{Checkout, DiffFormat, Error, Worktree};

use crate::project::*;

fn with_submodule() -> (Project, Worktree) {
    let project = Project::new();
    git(&project.top, "init -q -b main library");
    commit(&project.top.join("library"), &[("code", "code\n")]);
    git(&project.root, "submodule add -q ../library vendor/lib");
    commit(&project.root, &[]);
    let worktree = project.worktree("w");
    (project, worktree)
}

/// Asserts that the work at `path` is named, and that `look` prints the same there after a trip to the trash.
#[track_caller]
fn assert_saved(worktree: &Worktree, path: &str, look: &str) {
    assert_eq!(worktree.unsaved(&[]).unwrap().submodules, paths(&[path]));
    let before = git(&worktree.path().join(path), look);
    assert!(!before.is_empty());
    worktree.remove("w", false).unwrap();
    worktree.restore("w").unwrap();
    assert_eq!(git(&worktree.path().join(path), look), before);
}

#[test]
fn a_tidy_submodule_is_cleaned() {
    let (project, worktree) = with_submodule();
    assert!(worktree.unsaved(&[]).unwrap().is_empty());
    git(worktree.path(), "submodule update -q --init");
    let inner = Checkout::discover(project.root.join("vendor/lib"))
        .unwrap()
        .unwrap();
    assert_eq!(
        inner.common_dir(),
        project.root.join(".git/modules/vendor/lib")
    );
    assert!(worktree.unsaved(&[]).unwrap().is_empty());
    assert_eq!(worktree.snapshot().unwrap().uncommitted, paths(&[]));
    worktree.remove("w", false).unwrap();
    project.assert_no_worktrees();
}

#[test]
fn a_submodule_can_be_the_checkout() {
    let (project, _) = with_submodule();
    let inner = Checkout::discover(project.root.join("vendor/lib"))
        .unwrap()
        .unwrap();
    let worktree = inner
        .worktree(project.top.join("inner"), "st/inner")
        .unwrap();
    worktree.create(&inner.head().unwrap()).unwrap();
    write(worktree.path(), "code", "edit");
    assert_eq!(worktree.snapshot().unwrap().uncommitted, paths(&["code"]));
    worktree.remove("inner", false).unwrap();
    assert_eq!(read(inner.root(), "code"), "code\n");
}

#[test]
fn work_in_a_submodule_is_named_and_saved() {
    let (project, worktree) = with_submodule();
    let inner = worktree.path().join("vendor/lib");
    write(&inner, "code", "edit\n");
    assert_saved(&worktree, "vendor/lib", "diff");
    refused!(worktree.snapshot(), Error::NestedWork { .. });

    git(&inner, "stash -q");
    assert_saved(&worktree, "vendor/lib", "stash show -p");
    assert_eq!(worktree.snapshot().unwrap().uncommitted, paths(&[]));

    git(&inner, "stash pop -q");
    let edit = commit(&inner, &[("code", "edit\n")]);
    assert_saved(&worktree, "vendor/lib", "rev-parse HEAD");
    assert_eq!(
        worktree.snapshot().unwrap().uncommitted,
        paths(&["vendor/lib"])
    );
    git(
        &project.root.join("vendor/lib"),
        &format!("cat-file -e {edit}"),
    );

    worktree.remove("w", false).unwrap();
    let (epoch, now) = (std::time::UNIX_EPOCH, std::time::SystemTime::now());
    project.checkout.expire("w", epoch, now).unwrap();
    assert!(!project.root.join(".git/st/trash/w").exists());
}

#[test]
fn a_submodules_commit_outlives_a_folder_that_was_deleted_by_hand() {
    let (_project, worktree) = with_submodule();
    let inner = worktree.path().join("vendor/lib");
    commit(&inner, &[("code", "edit\n")]);
    fs::remove_dir_all(worktree.path()).unwrap();
    assert_eq!(
        worktree.unsaved(&[]).unwrap().submodules,
        paths(&["vendor/lib"])
    );
    worktree.remove("w", false).unwrap();
    worktree.restore("w").unwrap();
    assert_eq!(read(&inner, "code"), "edit\n");
}

#[test]
fn a_submodule_that_the_user_lacks_stays_empty_and_cannot_take_a_commit() {
    let (project, _) = with_submodule();
    git(&project.root, "submodule deinit -q --all");
    let worktree = project.worktree("other");
    let inner = worktree.path().join("vendor/lib");
    write(&inner, "never-initialised", "");
    refused!(worktree.snapshot(), Error::NestedWork { .. });
    worktree.remove("w", false).unwrap();
    worktree.restore("w").unwrap();
    fs::remove_file(inner.join("never-initialised")).unwrap();

    git(&project.root, "submodule init -q");
    worktree.sync().unwrap();
    git(worktree.path(), "submodule update -q");
    commit(&inner, &[("code", "edit\n")]);
    refused!(worktree.snapshot(), Error::NestedWork { .. });
}

#[test]
fn a_nested_repository_is_never_dropped_in_silence() {
    let project = Project::new();
    let worktree = project.worktree("w");
    git(worktree.path(), "init -q app");
    write(worktree.path(), "app/main", "work");
    write(worktree.path(), "new", "");
    assert_saved(&worktree, "app", "ls-files --cached --others");
    refused!(worktree.snapshot(), Error::NestedWork { .. });
    let mut out = Vec::new();
    worktree
        .diff(&project.head(), DiffFormat::Stat, &mut out)
        .unwrap();
    assert!(out.starts_with(b" new") && out.ends_with(b"nested repository \"app\"\n"));

    commit(&worktree.path().join("app"), &[("main", "work")]);
    git(worktree.path(), "add -A");
    assert_saved(&worktree, "app", "ls-files --cached --others");
    refused!(worktree.snapshot(), Error::NestedWork { .. });
}
