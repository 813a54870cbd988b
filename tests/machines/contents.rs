//! Submodules and Git LFS, on the way to another machine and back.

use crate::worktrees::with_submodules;
use crate::world::{Machine, World, with_machine};

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn submodules_go_over_and_a_commit_in_one_comes_back() {
    let mut world = with_submodules();
    let machine = Machine::new(&mut world, "box");
    let script = "set -e; cd lib/deep; grep deep code; echo new >code; git commit -qam Deeper; cd ..; git commit -qam Inside";
    world.passed("w", script, "--machine box --gate 'grep new lib/deep/code'");
    world.st("worker diff w").ok().says("Subproject commit");
    world.st("worker merge w --commit --fresh-gates").ok();
    assert_eq!(world.read("lib/deep/code"), "new\n");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    world.st("worker clean w").ok();
    machine.until_cleaned_up();

    world
        .sh("echo newer >lib/code; git -C lib commit -qam Newer; git commit -qam Pin")
        .ok();
    world
        .gate_check(
            r#"gate g { exec "grep newer lib/code && grep new lib/deep/code"; host "box" }"#,
        )
        .ok();
    world.worker("dirty", "echo left >lib/code", "--machine box");
    world.st("worker wait dirty").exits(1).says("lib");
}

fn with_lfs() -> (World, Machine) {
    let (world, machine) = with_machine();
    let setup =
        "set -e; git lfs install; git lfs track '*.bin'; head -c 2000000 /dev/urandom >old.bin
        git add .; git commit -qm Old; head -c 2000000 /dev/urandom >old.bin; sha256sum old.bin >sum
        git add .; git commit -qm New";
    world.sh(setup).ok();
    (world, machine)
}

#[test]
#[ignore = "needs sshd and git-lfs; run cargo xtask test"]
fn lfs_files_go_over_once_and_each_version_that_a_worker_commits_comes_back() {
    let (world, machine) = with_lfs();
    let script = "set -e; sha256sum -c sum; echo first >new.bin; git add .; git commit -qm First
        echo second >new.bin; git commit -qam Second; echo loose >loose.bin";
    world.passed("w", script, "--machine box --gate 'sha256sum -c sum'");
    let sent = machine.bytes_in();
    assert!((2_000_000..3_000_000).contains(&sent), "{sent}");
    world.passed("v", "sha256sum -c sum", "--machine box");
    assert!(machine.bytes_in() - sent < 200_000);

    machine.cut();
    world.st("worker merge w --commit").ok();
    assert_eq!(
        (world.read("new.bin"), world.read("loose.bin")),
        ("second\n".into(), "loose\n".into())
    );
    assert!(world.git(&["show", "HEAD:new.bin"]).contains("oid sha256:"));
    assert_eq!(
        world
            .sh("git show $(git rev-parse :/First):new.bin | git lfs smudge")
            .ok()
            .out,
        "first\n"
    );
}

#[test]
#[ignore = "needs sshd and git-lfs; run cargo xtask test"]
fn a_file_that_the_user_has_only_as_a_pointer_stays_one() {
    let (world, _machine) = with_lfs();
    let forget = "set -e; id=$(cut -c1-64 sum); git show HEAD:old.bin >old.bin; find .git/lfs -name $id -delete
        git config lfs.skipDownloadErrors true; git add old.bin";
    world.sh(forget).ok();
    world.passed(
        "w",
        "grep 'oid sha256:' old.bin && touch seen",
        "--machine box",
    );
    assert!(
        !world
            .st("worker diff w")
            .ok()
            .says("seen")
            .out
            .contains("old.bin")
    );
}
