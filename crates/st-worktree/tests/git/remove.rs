//! Removing worktrees, and getting them back from the trash.

use std::fs;
use std::os::unix::fs::symlink;

use st_worktree::Error;

use crate::project::*;

#[test]
fn commits_that_exist_nowhere_else_are_named() {
    let project = Project::new();
    let worktree = project.worktree("w");
    let dir = worktree.path();
    assert!(worktree.unsaved(&[]).unwrap().is_empty());
    let first = commit(dir, &[("one", "")]);
    git(dir, "checkout -q --detach");
    let second = commit(dir, &[("two", "")]);
    git(dir, "branch st/run/sibling");
    let both = [
        format!("{} two", second.short()),
        format!("{} one", first.short()),
    ];
    let mut commits = worktree.unsaved(&[]).unwrap().commits;
    commits.sort_by_key(|line| line.ends_with("one"));
    assert_eq!(commits, both);
    assert_eq!(worktree.unsaved(&[first]).unwrap().commits, both[..1]);
    for name in ["refs/tags/v1", "refs/remotes/origin/x", "refs/heads/mine"] {
        git(&project.root, &format!("update-ref {name} {second}"));
        assert!(worktree.unsaved(&[]).unwrap().is_empty());
        git(&project.root, &format!("update-ref -d {name}"));
    }
}

#[test]
fn everything_comes_back_even_after_gc() {
    let project = Project::new();
    let worktree = project.worktree("w");
    let dir = worktree.path();
    let tip = commit(dir, &[("on-branch", "")]);
    git(dir, "checkout -q --detach main");
    let head = commit(dir, &[("detached", "")]);
    write(dir, "a", "staged\n");
    git(dir, "add a");
    write(dir, "a", "unstaged\n");
    write(dir, "new/file", "untracked\n");
    fs::remove_file(dir.join("b")).unwrap();
    let before = status(dir);

    for _ in 0..2 {
        worktree.remove("run/w", false).unwrap();
        project.assert_no_worktrees();
    }
    git(&project.root, "reflog expire --expire=now --all");
    git(&project.root, "gc -q --prune=now");
    refused!(worktree.restore("run"), Error::NotInTrash { .. });
    worktree.restore("run/w").unwrap();
    assert_eq!(status(dir), before);
    assert_eq!(
        (git(dir, "show :a"), read(dir, "a")),
        ("staged".into(), "unstaged\n".into())
    );
    assert_eq!(worktree.snapshot().unwrap().head, head);
    assert_eq!(project.checkout.tip(worktree.branch()).unwrap(), Some(tip));
    refused!(worktree.restore("run/w"), Error::PathExists { .. });

    write(dir, "a", "latest\n");
    worktree.remove("run/w", true).unwrap();
    assert!(project.checkout.tip(worktree.branch()).unwrap().is_some());
    worktree.restore("run/w").unwrap();
    assert_eq!(read(dir, "a"), "latest\n");
}

#[test]
fn a_removal_cut_short_does_not_hide_the_files() {
    let project = Project::new();
    let worktree = project.worktree("w");
    write(worktree.path(), "notes", "keep");
    // A stale lock on the branch stops the removal after the folder has gone.
    write(&project.root, ".git/refs/heads/st/run/w.lock", "");
    refused!(worktree.remove("w", false), Error::Git { .. });
    assert!(!worktree.path().exists());
    fs::remove_file(project.root.join(".git/refs/heads/st/run/w.lock")).unwrap();
    worktree.remove("w", false).unwrap();
    project.assert_no_worktrees();
    worktree.restore("w").unwrap();
    assert_eq!(read(worktree.path(), "notes"), "keep");
}

#[test]
fn a_folder_deleted_by_hand_keeps_its_commits_and_index() {
    for pruned in [false, true] {
        let project = Project::new();
        let worktree = project.worktree("w");
        let tip = commit(worktree.path(), &[("one", "")]);
        write(worktree.path(), "a", "staged\n");
        git(worktree.path(), "add a");
        fs::remove_dir_all(worktree.path()).unwrap();
        if pruned {
            git(&project.root, "worktree prune");
        }
        let unsaved = worktree.unsaved(&[]).unwrap();
        assert_eq!(
            (unsaved.commits.len(), unsaved.files.len()),
            (1, usize::from(!pruned))
        );
        worktree.remove("w", false).unwrap();
        project.assert_no_worktrees();
        worktree.restore("w").unwrap();
        assert_eq!(worktree.snapshot().unwrap().head, tip);
        assert_eq!(
            read(worktree.path(), "a"),
            if pruned { "a\n" } else { "staged\n" }
        );
    }
}

#[test]
fn only_our_own_worktrees_are_removed() {
    let project = Project::new();
    for name in ["main", "repository"] {
        project.worktree(name).remove(name, false).unwrap();
    }
    project.assert_no_worktrees();
    assert_eq!(status(&project.root), "");

    let worktree = project.worktree("w");
    git(&project.root, "worktree lock ../trees/w");
    refused!(worktree.remove("w", false), Error::Locked { .. });
    git(&project.root, "worktree remove -f -f ../trees/w");
    git(&project.root, "worktree add -q ../trees/w st/run/w");
    refused!(worktree.remove("w", false), Error::NotOurs { .. });
    git(&project.root, "worktree move ../trees/w ../mine");
    worktree.remove("w", false).unwrap();
    assert_eq!(status(&project.top.join("mine")), "");
}

#[test]
fn links_are_only_unlinked() {
    let project = Project::new();
    let outside = project.top.join("outside");
    write(&outside, "precious", "safe");
    let holder = project.worktree("holder");
    symlink(&outside, holder.path().join("link")).unwrap();
    let replaced = project.worktree("replaced");
    fs::remove_dir_all(replaced.path()).unwrap();
    symlink(&outside, replaced.path()).unwrap();

    holder.remove("holder", false).unwrap();
    replaced.remove("replaced", false).unwrap();
    project.assert_no_worktrees();
    assert_eq!(read(&outside, "precious"), "safe");
    holder.restore("holder").unwrap();
    assert_eq!(fs::read_link(holder.path().join("link")).unwrap(), outside);
}
