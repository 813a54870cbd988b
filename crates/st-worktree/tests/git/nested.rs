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

#[track_caller]
fn assert_guarded(worktree: &Worktree, path: &str) {
    assert_eq!(worktree.unsaved(&[]).unwrap().submodules, paths(&[path]));
    assert_eq!(
        refused!(worktree.remove("w", false), Error::NestedWork { paths } => paths),
        paths(&[path])
    );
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
fn work_in_a_submodule_is_refused_and_reported() {
    let (_project, worktree) = with_submodule();
    let inner = worktree.path().join("vendor/lib");
    write(&inner, "never-initialised", "");
    assert_guarded(&worktree, "vendor/lib");
    fs::remove_file(inner.join("never-initialised")).unwrap();

    git(worktree.path(), "submodule update -q --init");
    write(&inner, "code", "edit\n");
    assert_guarded(&worktree, "vendor/lib");
    refused!(worktree.snapshot(), Error::NestedWork { .. });

    git(&inner, "stash -q");
    assert_guarded(&worktree, "vendor/lib");
    worktree.snapshot().unwrap();

    git(&inner, "stash pop -q");
    commit(&inner, &[("code", "edit\n")]);
    git(worktree.path(), "add vendor/lib");
    assert_guarded(&worktree, "vendor/lib");
    refused!(worktree.snapshot(), Error::NestedWork { .. });

    fs::remove_dir_all(worktree.path()).unwrap();
    assert_guarded(&worktree, "vendor/lib");
}

#[test]
fn a_nested_repository_is_never_dropped_in_silence() {
    let project = Project::new();
    let worktree = project.worktree("w");
    git(worktree.path(), "init -q app");
    write(worktree.path(), "app/main", "work");
    write(worktree.path(), "new", "");
    assert_guarded(&worktree, "app");
    refused!(worktree.snapshot(), Error::NestedWork { .. });
    let mut out = Vec::new();
    worktree
        .diff(&project.head(), DiffFormat::Stat, &mut out)
        .unwrap();
    assert!(out.starts_with(b" new") && out.ends_with(b"nested repository \"app\"\n"));

    commit(&worktree.path().join("app"), &[("main", "work")]);
    git(worktree.path(), "add -A");
    assert_guarded(&worktree, "app");
    refused!(worktree.snapshot(), Error::NestedWork { .. });
}
