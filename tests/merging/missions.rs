//! Missions in worktrees: what agentless steps judge, and that the merge is whole or nothing.

use st_test_support::wait_for;

use crate::world::World;

const TWO: &str = r#"
    step "a" { worktree; goal "echo a >a" }
    step "b" { worktree; goal "echo b >b; git add b; git commit -qm B" }
"#;

#[test]
fn agentless_steps_and_the_missions_gates_see_the_results_merged() {
    let world = World::new();
    let text = format!(
        r#"{TWO}
        step "only-a" {{ depends-on {{ step "a" }}; gate g {{ exec "test -f a && ! test -f b && touch litter" }} }}
        step "c" {{ worktree; goal "cp a c"; depends-on {{ step "only-a" }} }}
        gate "all" {{ exec "cat a b c && ! test -f veto"; workspace "${{ST_WORKSPACE}}" }}"#
    );
    world.st(&world.mission(&text, "")).ok();
    assert_eq!(world.git(&["status", "--porcelain"]), "");

    world.commit("veto", "");
    world.st("run merge").exits(1).says("nothing was merged");
    assert_eq!(world.git(&["ls-files"]), "README.md\nveto");
    world.git(&["rm", "--quiet", "veto"]);
    world.commit("other", "");
    world.st("run merge").ok();
    assert_eq!(world.git(&["ls-files"]), "README.md\na\nb\nc\nother");
    world.st("run rm m").ok();
    world.assert_no_worktrees();
}

#[test]
fn nothing_is_merged_unless_the_whole_mission_passed() {
    let world = World::new();
    for ending in [
        r#"gate g { exec "false" }"#,
        r#"step "c" { worktree; goal "false" }"#,
        r#"finally { step "z" { goal "false" } }"#,
        r#"step "c" { worktree; goal "echo other >a" }"#,
    ] {
        world
            .st(&world.mission(&format!("{TWO}{ending}"), "--merge"))
            .exits(1);
        world.st("run merge").exits(1).says("nothing was merged");
        assert_eq!(world.git(&["log", "--format=%s"]), "Write README.md");
    }
}

#[test]
fn a_merge_waits_in_the_inbox_for_the_users_files() {
    let world = World::new();
    let mine = world.put("a", "mine");
    let run = world.spawn(&world.mission(TWO, "--merge"));
    assert!(
        world.item("run")["question"]
            .as_str()
            .unwrap()
            .contains("would overwrite")
    );
    assert!(!world.has("b"));
    std::fs::remove_file(mine).unwrap();
    world.finish(run).ok().says("merged a into main");
    assert_eq!(world.read("a") + &world.read("b"), "a\nb\n");
}

#[test]
fn a_sign_off_is_asked_again_when_the_work_before_it_changes() {
    let world = World::new();
    let text = r#"step "a" { worktree; goal "echo one >a" }
        step "ok" { depends-on { step "a" }; gate g type="human" { reviewer "person/a" } }"#;
    let run = world.spawn(&world.mission(text, ""));
    let first = world.item("gate");
    world.commit("unrelated", "");
    world.st("worker send a 'echo two >a'").ok();
    let second = wait_for("a new question", || {
        Some(world.item("gate")).filter(|it| *it != first)
    });
    world.paste(&first["approve"], "").exits(1);
    world.paste(&second["approve"], "").ok();
    world.finish(run).ok();

    world.st("worker send a 'echo three >a'").ok();
    world.st("worker wait a").ok();
    world.st("run merge").exits(1).says("st task verify m/ok");
    world.st("task verify ok").exits(5);
    world.paste(&world.item("gate")["approve"], "").ok();
    world.until_state("ok", "done");
    world.st("run merge").ok();
    assert_eq!(world.read("a"), "three\n");
}

#[test]
fn an_accepted_task_is_merged_and_failed_work_is_not_built_on() {
    let world = World::new();
    world.task("a", "echo a >a", "--worktree --gate false --deps ''");
    world.st("task run").exits(1);
    world.st("task accept a --reason Fine.").ok();
    world.st("task run --merge").ok();
    assert!(world.has("a"));

    let text = r#"step "x" { worktree; goal "touch x"; gate g { exec "false" } }
        step "y" { worktree; goal "! test -f x"; depends-on { step "x" failed } }"#;
    world.st(&world.mission(text, "")).exits(1);
    assert_eq!(world.states(), "x=failed y=done");
}

#[test]
fn a_folder_without_git_gets_the_modes_that_each_step_chose() {
    let world = World::plain();
    let text = r#"
        step "a" { worktree; goal "echo a >a; chmod 750 a" }
        step "b" { worktree; goal "echo b >b; chmod 600 b"; depends-on { step "a" } }"#;
    world.st(&world.mission(text, "--merge")).ok();
    assert_eq!(world.sh("stat -c %a a b").out, "750\n600\n");
}
