//! Finding a checkout and asking about it.

use st_worktree::{Checkout, CommitId, Error, MergeStyle, Worktree};

use crate::project::*;

#[test]
fn a_subfolder_of_a_linked_worktree_is_the_same_project() {
    let project = Project::new();
    git(&project.root, "worktree add -q ../linked");
    std::os::unix::fs::symlink("linked", project.top.join("link")).unwrap();
    let linked = Checkout::discover(project.top.join("link/src"))
        .unwrap()
        .unwrap();
    assert_eq!(linked.root(), project.top.join("linked"));
    assert_eq!(linked.common_dir(), project.checkout.common_dir());
    assert_eq!(linked.git_dir(), project.root.join(".git/worktrees/linked"));
    assert_eq!(linked.branch().unwrap().as_deref(), Some("linked"));
    assert_eq!(Checkout::discover(&project.top).unwrap(), None);
}

#[test]
fn a_broken_git_file_is_not_stepped_over() {
    let project = Project::new();
    write(&project.root, "src/.git", "gitdir: /nonexistent\n");
    refused!(
        Checkout::discover(project.root.join("src")),
        Error::Unlinked { .. }
    );
}

#[test]
fn a_repository_without_a_commit_says_so() {
    let project = Project::empty();
    refused!(project.checkout.head(), Error::NoCommit);
    assert_eq!(project.checkout.branch().unwrap().as_deref(), Some("main"));
    assert_eq!(project.checkout.tip("main").unwrap(), None);
}

#[test]
fn a_bare_repository_with_linked_worktrees_starts_merges_and_cleans() {
    let project = Project::new();
    git(&project.root, "clone -q --bare . ../bare.git");
    let bare = project.top.join("bare.git");
    git(&bare, "worktree add -q ../main main");
    assert_eq!(Checkout::discover(&bare).unwrap(), None);
    let checkout = Checkout::discover(project.top.join("main"))
        .unwrap()
        .unwrap();
    assert_eq!(checkout.common_dir(), bare);

    let worktree = checkout
        .worktree(project.top.join("w"), "st/run/w")
        .unwrap();
    worktree.create(&checkout.head().unwrap()).unwrap();
    write(worktree.path(), "a", "new\n");
    // This clone has no identity.
    let result = worktree
        .record(&worktree.snapshot().unwrap(), "work")
        .unwrap();
    let lock = checkout.lock_for_merge().unwrap();
    lock.prepare(&result, "merge", MergeStyle::Commit)
        .unwrap()
        .unwrap()
        .apply()
        .unwrap();
    assert_eq!(read(checkout.root(), "a"), "new\n");

    // The worktree outlives the checkout that it was made from.
    git(&bare, "worktree remove ../main");
    worktree.remove("w", false).unwrap();
    assert_eq!(git(&bare, "branch --format=%(refname:short)"), "main");
}

#[test]
fn sha256_repositories_work() {
    let project = Project::new();
    git(&project.top, "init -q --object-format=sha256 long");
    let start = commit(&project.top.join("long"), &[("a", "a")]);
    let checkout = Checkout::discover(project.top.join("long"))
        .unwrap()
        .unwrap();
    let worktree = checkout.worktree(project.top.join("w"), "st/w").unwrap();
    worktree.create(&start).unwrap();
    git(worktree.path(), "checkout -q --detach");
    assert!(Checkout::discover(worktree.path()).unwrap().is_some());
    assert_eq!(worktree.snapshot().unwrap().head, start);
    worktree.remove("w", false).unwrap();
}

#[test]
fn uncommitted_lists_all_three_kinds() {
    let project = Project::new();
    git(&project.root, "mv a moved");
    write(&project.root, "b", "edit");
    write(&project.root, "new/deep/ü", "");
    write(&project.root, "x.local", "");
    assert_eq!(
        project.checkout.uncommitted().unwrap(),
        paths(&["a", "b", "moved", "new/deep/ü"])
    );
}

#[test]
fn combine_skips_forwards_merges_and_names_conflicts() {
    let project = Project::new();
    let (base, checkout) = (project.head(), &project.checkout);
    let one = project.work("one", &[("a", "one\n")]);
    let two = project.work("two", &[("b", "two\n")]);
    let rival = project.work("rival", &[("a", "rival\n")]);
    let combine = |base: &CommitId, others: &[&CommitId]| {
        checkout.combine(
            base,
            &others.iter().copied().cloned().collect::<Vec<_>>(),
            "combine",
        )
    };
    assert_eq!(combine(&base, &[]).unwrap(), base);
    assert_eq!(combine(&base, &[&base]).unwrap(), base);
    assert_eq!(combine(&one, &[&base]).unwrap(), one);
    assert_eq!(combine(&base, &[&one, &one]).unwrap(), one);
    let both = combine(&base, &[&one, &two]).unwrap();
    assert_eq!(
        git(&project.root, &format!("show {both}:a {both}:b")),
        "one\ntwo"
    );
    assert!(checkout.contains(&both, &two).unwrap() && !checkout.contains(&two, &both).unwrap());
    assert_eq!(
        refused!(combine(&base, &[&one, &rival]), Error::Conflict { files } => files),
        paths(&["a"])
    );
    assert_eq!(project.head(), base);
}

#[test]
fn forget_covers_whole_names_only() {
    let project = Project::new();
    for name in ["run/a/1", "run/a/2", "run/ab"] {
        project.checkout.keep(name, &project.head()).unwrap();
    }
    for prefix in ["run/a", "run/a/", "run/*"] {
        project.checkout.forget(prefix).unwrap();
    }
    refused!(project.checkout.forget(""), Error::Invalid { .. });
    assert_eq!(
        git(&project.root, "for-each-ref --format=%(refname) refs/st"),
        "refs/st/run/ab"
    );
}

#[test]
fn values_survive_being_stored() {
    let project = Project::new();
    let stored = serde_json::to_string(&(project.worktree("w"), project.head())).unwrap();
    assert!(stored.ends_with(&format!(",\"{}\"]", project.head())));
    let (worktree, head): (Worktree, CommitId) = serde_json::from_str(&stored).unwrap();
    assert_eq!(worktree.snapshot().unwrap().head, head);
    assert!(serde_json::from_str::<CommitId>("\"--all\"").is_err());
}
