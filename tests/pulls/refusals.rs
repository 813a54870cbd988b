//! What cannot have pull requests is refused before any work starts.

use super::on_github;
use crate::world::World;

#[test]
fn a_project_without_a_forge_is_refused() {
    let plain = World::plain();
    plain.task("a", "true", "--worktree");
    plain
        .st("task run --pr")
        .exits(2)
        .says("a folder without git");

    let world = World::new();
    world.task("a", "true", "--worktree");
    let refused = |text| world.st("task run --pr").exits(2).says(text);
    refused("git remote add origin");
    world.git(&["remote", "add", "origin", "../elsewhere"]);
    refused("origin can have no pull requests");
    world.git(&[
        "remote",
        "set-url",
        "origin",
        "https://me:hunter2@git.test:8443/o/r.git",
    ]);
    assert!(
        !refused("add [forges.\"git.test:8443\"]")
            .err
            .contains("hunter2")
    );
    world.config("[forges.\"git.test\"]\nkind = 'gitea'");
    refused("no `token-env` or `token-command`");
    world.config("[forges.\"git.test\"]\nkind = 'gitea'\ntoken-env = 'UNSET_TOKEN'");
    refused("UNSET_TOKEN holds none");
    world.config("[forges.\"git.test\"]\nkind = 'gitea'\ntoken-command = 'echo hunter2; exit 3'");
    assert!(
        !refused("failed with exit status: 3")
            .err
            .contains("hunter2")
    );
    world.git(&[
        "remote",
        "set-url",
        "--push",
        "origin",
        "https://git.test/fork/r.git",
    ]);
    refused("forks are not supported");
    world.git(&["switch", "--quiet", "--detach"]);
    refused("detached HEAD");

    world
        .st("task run --pr --merge")
        .exits(2)
        .says("cannot be used with");
    world.st("task run --pr=each").exits(2).says("write task");
    world.st("run follow").exits(2).says("has no pull requests");
    assert_eq!(world.states(), "a=ready");
    world.put(
        "st.toml",
        "[forges.\"git.test\"]\nurl = 'https://other.test'",
    );
    world
        .st("task run --pr")
        .exits(2)
        .says("a project cannot set it");
}

#[test]
fn a_wrong_token_or_another_servers_is_refused() {
    let (mut world, github) = on_github();
    let gh = world.program(
        "bin/gh",
        "#!/bin/sh\necho \"$GH_TOKEN$GH_ENTERPRISE_TOKEN\"\n",
    );
    world.prepend_path(gh.parent().unwrap());
    world.planned("a", "echo a >a", "");
    world
        .sh("GH_HOST=other.test st task run --pr")
        .exits(2)
        .says("there is no token for hub.test");
    world
        .sh("GH_TOKEN=$GH_ENTERPRISE_TOKEN GH_ENTERPRISE_TOKEN= st task run --pr")
        .exits(2)
        .says("set GH_ENTERPRISE_TOKEN");
    assert_eq!(github.state().answered, [""; 0]);
    world
        .sh("GH_ENTERPRISE_TOKEN=wrong st task run --pr")
        .exits(1)
        .says("Bad credentials");

    let elsewhere = format!("Location: {}/api/v3/repos/o/r", github.logs_url());
    github.state().refusals = [("GET", 301, vec![elsewhere], "Moved")].into();
    world
        .st("task run --pr")
        .exits(1)
        .says("it leads to another server");
    assert_eq!(
        (github.state().sent_elsewhere.len(), world.states()),
        (0, "a=ready".into())
    );
}

#[test]
fn a_task_in_the_shared_folder_or_a_base_that_is_not_there_is_refused() {
    let (world, github) = on_github();
    world.next_turn("a", "echo a >a");
    world.task("a", "Write a", "");
    let refused = world
        .st("task run --pr")
        .exits(2)
        .says("a works in the shared folder");
    world.paste_from(&refused.err, "st task edit").ok();

    world.git(&["switch", "--quiet", "--create", "next"]);
    let refused = world
        .st("task run --pr")
        .exits(1)
        .says("origin has no branch next");
    world.paste_from(&refused.err, "git -C").ok();
    world.st("task run --pr --timeout 3m").ok();
    assert_eq!(super::bases(&github.state().pulls), "st/shop/a>next");
    world
        .st("task run --pr=run")
        .exits(2)
        .says("is delivered with --pr");
}

#[test]
fn a_run_goes_into_the_branch_that_it_was_given_and_publishes_no_other_base() {
    let (world, github) = on_github();
    world.git(&["push", "--quiet", "origin", "main:release"]);
    world.commit("draft", "mine\n");
    world
        .st("run new fix --base origin/release --into release")
        .ok();
    world.planned("a", "echo a >a", "");
    world.st("task run --pr --timeout 3m").ok();
    assert_eq!(super::bases(&github.state().pulls), "st/fix/a>release");
    github.state().squash(1);
    world.follow_once().ok();
    world
        .st("task revert a")
        .exits(1)
        .says("revert that on the forge");

    // Main has the draft, and this run leaves it out.
    world.st("run new clean --base origin/main").ok();
    world.planned("b", "echo b >b", "");
    world.st("task run --pr --timeout 3m").ok();
    assert_eq!(
        github
            .state()
            .git(&["ls-tree", "--name-only", "st/clean/b"])
            .unwrap(),
        "README.md\nb"
    );

    world.st("run new draft --base main --into release").ok();
    world.planned("c", "cp draft c", "");
    world
        .st("task run --pr")
        .exits(1)
        .says("which has 1 commit that origin/release lacks");
    world.st("task run --timeout 3m").ok();
    world.st("worker pr c").exits(1).says("which has 1 commit");
}
