//! Snapshots, commits and diffs of a worktree.

use std::fs;
use std::path::Path;

use st_worktree::{Change, CommitId, DiffFormat, Error, Worktree};

use crate::project::*;

fn diff(worktree: &Worktree, against: &CommitId, format: DiffFormat) -> String {
    let mut out = Vec::new();
    worktree.diff(against, format, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn a_snapshot_holds_everything_and_touches_nothing() {
    let project = Project::new();
    let worktree = project.worktree("w");
    let dir = worktree.path();
    git(dir, "update-index --assume-unchanged b");
    git(dir, "update-index --skip-worktree c");
    git(dir, "update-index --split-index");
    for name in ["b", "c", ":(glob)*", "line\nbreak", "x.local"] {
        write(dir, name, "x\n");
    }
    fs::remove_file(dir.join("a")).unwrap();
    let git_dir = worktree.git_dir().unwrap();
    write(&git_dir, "index.lock", "");
    let index = fs::read(git_dir.join("index")).unwrap();

    let snapshot = worktree.snapshot().unwrap();
    assert_eq!(
        snapshot.uncommitted,
        paths(&[":(glob)*", "a", "b", "c", "line\nbreak"])
    );
    assert_eq!(worktree.unsaved(&[]).unwrap().files, snapshot.uncommitted);
    let recorded = worktree.record(&snapshot, "result").unwrap();
    assert_eq!(project.checkout.tree_of(&recorded).unwrap(), snapshot.tree);
    assert_eq!(
        project.checkout.tip(worktree.branch()).unwrap(),
        Some(project.head())
    );
    assert_eq!(fs::read(git_dir.join("index")).unwrap(), index);
}

#[test]
#[cfg(target_os = "linux")]
fn names_need_not_be_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let name = Path::new(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    let project = Project::new();
    let worktree = project.worktree("w");
    write(worktree.path(), name, "theirs\n");
    worktree.remove("w", false).unwrap();
    worktree.restore("w").unwrap();
    let snapshot = worktree.snapshot().unwrap();
    assert_eq!(snapshot.uncommitted, [name]);
    assert_eq!(worktree.changes(&project.head()).unwrap()[0].path, name);

    write(&project.root, name, "mine\n");
    let (result, lock) = (
        worktree.record(&snapshot, "work").unwrap(),
        project.checkout.lock_for_merge().unwrap(),
    );
    let merge = lock.prepare(&result, "merge", st_worktree::MergeStyle::Commit);
    assert_eq!(refused!(merge, Error::InTheWay { files } => files), [name]);
}

#[test]
fn a_broken_worktree_never_reaches_the_repository_above() {
    let project = Project::new();
    let worktree = project
        .checkout
        .worktree(project.root.join("build/w"), "st/w")
        .unwrap();
    worktree.create(&project.head()).unwrap();
    write(worktree.path(), "notes", "keep");
    let snapshot = worktree.snapshot().unwrap();
    fs::remove_file(worktree.path().join(".git")).unwrap();
    write(&project.root, "a", "mine");

    assert!(!worktree.exists());
    refused!(worktree.snapshot(), Error::Unlinked { .. });
    refused!(worktree.commit(&snapshot, "work"), Error::Unlinked { .. });
    assert_eq!(worktree.unsaved(&[]).unwrap().files, paths(&["notes"]));
    worktree.remove("w", false).unwrap();
    refused!(worktree.snapshot(), Error::Missing { .. });
    worktree.restore("w").unwrap();
    assert_eq!(worktree.snapshot().unwrap(), snapshot);
    assert_eq!(status(&project.root), " M a");
}

#[test]
fn commit_takes_exactly_the_snapshot() {
    let project = Project::new();
    project.hook(
        "commit-msg",
        "git diff --cached --name-only -- 'n*' >> \"$1\"",
    );
    let worktree = project.worktree("w");
    let dir = worktree.path();
    write(dir, "new", "judged\n");
    let snapshot = worktree.snapshot().unwrap();
    write(dir, "new", "later\n");
    write(dir, "later", "");
    let commit = worktree.commit(&snapshot, "#1 work\n\n").unwrap();
    assert_eq!(project.checkout.tree_of(&commit).unwrap(), snapshot.tree);
    assert_eq!(
        project.checkout.tip(worktree.branch()).unwrap(),
        Some(commit)
    );
    assert_eq!(git(dir, "log -1 --format=%B"), "#1 work\nnew");
    assert_eq!(status(dir), " M new\n?? later");
    refused!(worktree.commit(&snapshot, "again"), Error::Moved);
}

#[test]
fn a_refused_commit_changes_nothing_and_recording_still_works() {
    let project = Project::new();
    let worktree = project.worktree("w");
    let dir = worktree.path();
    write(dir, "a", "staged\n");
    git(dir, "add a");
    write(dir, "new", "");
    let snapshot = worktree.snapshot().unwrap();
    let refused_for = |cause: &str| {
        let output =
            refused!(worktree.commit(&snapshot, "work"), Error::CommitRefused { output } => output);
        assert!(output.contains(cause), "{output}");
        assert_eq!(worktree.snapshot().unwrap(), snapshot);
        assert_eq!(status(dir), "M  a\n?? new");
        worktree.record(&snapshot, "private").unwrap();
    };
    project.hook("pre-commit", "echo lint failed; exit 1");
    refused_for("lint failed");
    project.hook("pre-commit", "git rm -q --cached b");
    refused_for("a hook changed what was to be committed: b");
    project.hook("pre-commit", "true");
    git(&project.root, "config commit.gpgSign true");
    git(&project.root, "config gpg.program false");
    refused_for("sign");
    git(&project.root, "config --unset user.email");
    refused_for("email");
}

#[test]
fn a_worker_on_another_branch_never_moves_it() {
    let project = Project::new();
    let worktree = project.worktree("w");
    let dir = worktree.path();
    git(dir, "switch -q -c develop");
    let develop = commit(dir, &[("a", "develop\n")]);
    write(dir, "new", "");
    let snapshot = worktree.snapshot().unwrap();
    assert_eq!(snapshot.head, develop);
    let commit = worktree.commit(&snapshot, "work").unwrap();
    assert_eq!(git(dir, "rev-parse develop"), develop.as_str());
    assert_eq!(
        project.checkout.tip(worktree.branch()).unwrap(),
        Some(commit)
    );
}

#[test]
fn adopt_moves_the_branch_and_index_only() {
    let project = Project::new();
    let worktree = project.worktree("w");
    assert_eq!(
        worktree
            .record(&worktree.snapshot().unwrap(), "none")
            .unwrap(),
        project.head()
    );
    write(worktree.path(), "new", "judged");
    let recorded = worktree
        .record(&worktree.snapshot().unwrap(), "work")
        .unwrap();
    write(worktree.path(), "b", "later");
    assert!(worktree.adopt(&recorded).unwrap());
    assert!(!worktree.adopt(&recorded).unwrap());
    assert_eq!(
        project.checkout.tip(worktree.branch()).unwrap(),
        Some(recorded)
    );
    assert_eq!(status(worktree.path()), " M b");
}

#[test]
fn diffs_count_from_the_merge_base() {
    let project = Project::new();
    let worktree = project.worktree("w");
    let dir = worktree.path();
    commit(dir, &[("a", "committed\n")]);
    git(dir, "mv src/lib moved");
    write(dir, "b", "b\nunstaged\n");
    write(dir, "ü", "\0");
    let main = commit(&project.root, &[("c", "main\n")]);

    let change = |path: &str, from: Option<&str>, lines: Option<(u64, u64)>| Change {
        path: path.into(),
        renamed_from: from.map(Into::into),
        added: lines.map(|lines| lines.0),
        removed: lines.map(|lines| lines.1),
    };
    let expected = [
        change("a", None, Some((1, 1))),
        change("b", None, Some((1, 0))),
        change("moved", Some("src/lib"), Some((0, 0))),
        change("ü", None, None),
    ];
    assert_eq!(worktree.changes(&main).unwrap(), expected);
    let patch = diff(&worktree, &main, DiffFormat::Patch);
    assert!(
        patch.starts_with("diff --git a/a b/a\n")
            && patch.contains("\n+unstaged\n")
            && patch.contains("b/ü"),
        "{patch}"
    );
    assert!(
        diff(&worktree, &main, DiffFormat::Stat)
            .ends_with("4 files changed, 2 insertions(+), 1 deletion(-)\n")
    );
    refused!(
        worktree.diff(&main, DiffFormat::Patch, &mut [0_u8; 8].as_mut_slice()),
        Error::Io { .. }
    );
}

#[test]
fn mid_conflict_has_a_diff_and_a_trash_item_but_no_snapshot() {
    let project = Project::new();
    let worktree = project.worktree("w");
    commit(worktree.path(), &[("a", "worker\n")]);
    let main = commit(&project.root, &[("a", "main\n"), ("c", "main\n")]);
    assert!(
        !try_git(worktree.path(), ["merge", "--ff", "main"])
            .status
            .success()
    );
    refused!(
        worktree.snapshot(),
        Error::Unfinished {
            operation: "merge",
            ..
        }
    );
    let patch = diff(&worktree, &main, DiffFormat::Patch);
    assert!(
        patch.contains("+<<<<<<<") && !patch.contains("b/c"),
        "{patch}"
    );
    git(worktree.path(), "merge --quit");
    refused!(
        worktree.snapshot(),
        Error::Unfinished {
            operation: "conflict",
            ..
        }
    );
    worktree.remove("w", false).unwrap();
    worktree.restore("w").unwrap();
    assert!(read(worktree.path(), "a").starts_with("<<<<<<<"));
}
