//! What merges leave in the user's history.

use crate::world::World;

const TWO_COMMITS: &str = "# Add the parser
    echo 1 >a; git add a; git commit -qm One; echo 2 >>a; git commit -qam Two";

fn subjects(world: &World) -> String {
    let log = world.git(&["log", "--reverse", "--topo-order", "--format=%s"]);
    log.replace('\n', "; ")
}

fn trailers(world: &World, key: &str) -> String {
    let format = format!("--format=%(trailers:key={key},valueonly)");
    let values = world.git(&["log", "--reverse", &format]);
    Vec::from_iter(values.lines().filter(|it| !it.is_empty())).join("; ")
}

/// `a` and `b`, which builds on it, have passed, and the user has committed since.
fn two_passed() -> World {
    let world = World::new();
    world.task("a", TWO_COMMITS, "--worktree --gate 'test -f a'");
    world.task("b", "# Use it\necho 3 >a", "--worktree --deps a");
    world.st("task run").ok();
    world.commit("user", "");
    world
}

#[test]
fn squash_and_rebase_keep_one_line_that_names_each_task() {
    for (style, landed, tasks) in [
        ("squash", "Add the parser; Use it", "project/a; project/b"),
        (
            "rebase",
            "One; Two; Use it",
            "project/a; project/a; project/b",
        ),
    ] {
        let world = two_passed();
        world.st(&format!("run merge --merge-style {style}")).ok();
        assert_eq!(
            subjects(&world),
            format!("Write README.md; Write user; {landed}")
        );
        assert_eq!(trailers(&world, "St-Task"), tasks);
        assert!(trailers(&world, "St-Gate").contains("test -f a"));
        assert_eq!(world.read("a"), "3\n");

        let head = world.git(&["rev-parse", "HEAD"]);
        world.st("worker merge a").ok();
        world.st("worker diff a").ok().says("+2");
        assert_eq!(world.git(&["rev-parse", "HEAD"]), head);
        world.st("worker clean a").ok();
        world.task("c", "cp a c", "--worktree --deps a,b");
        world.st("task run --merge").ok();
        assert!(
            subjects(&world).ends_with("Use it; Finish c"),
            "{}",
            subjects(&world)
        );
        assert_eq!(world.read("c"), "3\n");
    }
}

#[test]
fn work_that_came_with_a_dependent_is_not_merged_again() {
    let world = two_passed();
    world
        .st("worker merge b --commit --merge-style squash")
        .ok();
    world.st("worker merge a --merge-style squash").ok();
    assert_eq!(subjects(&world), "Write README.md; Write user; Use it");
    assert_eq!(world.read("a"), "3\n");
}

#[test]
fn a_later_turn_adds_only_what_is_new_and_a_reset_takes_the_work_out() {
    for style in ["squash", "rebase"] {
        let world = World::new();
        world.commit("st.toml", &format!("[merge]\nstyle = '{style}'\n"));
        world.agent(
            "counts",
            "echo x >>count; git add count; git commit -qm Count",
        );
        world.task("a", "Count", "--worktree --agent counts");
        world.st("task run --merge").ok();
        world.st("worker send a More").ok();
        world.st("worker wait a").ok();
        world.st("worker merge a").ok();
        assert_eq!(
            subjects(&world),
            "Write README.md; Write st.toml; Count; Count"
        );
        assert_eq!(world.read("count"), "x\nx\n");

        world.git(&["reset", "--quiet", "--hard", "HEAD~2"]);
        world.task("b", "touch b", "--worktree --deps a");
        world
            .st("task run --merge")
            .exits(1)
            .says("you have undone");
        world.st("worker merge a").ok();
        assert_eq!(world.read("count"), "x\nx\n");
    }
}

#[test]
fn a_mission_is_squashed_step_by_step_and_still_gated_whole() {
    let world = World::new();
    let steps = r#"
        step "a" { title "First"; worktree; goal "echo a >a" }
        step "b" { title "Second"; worktree; goal "echo b >b" }
        step "c" { title "Third"; worktree; goal "cat a b >c; echo c >a"; depends-on { step "a"; step "b" } }
        gate "all" { exec "cat a b c && ! test -f veto" }"#;
    world.st(&world.mission(steps, "--merge-style squash")).ok();
    world.commit("veto", "");
    world.st("run merge").exits(1).says("nothing was merged");
    world.git(&["reset", "--quiet", "--hard", "HEAD~1"]);
    world.st("run merge").ok();
    assert_eq!(subjects(&world), "Write README.md; First; Second; Third");
    assert_eq!([world.read("a"), world.read("c")], ["c\n", "a\nb\n"]);
}

#[test]
fn the_users_hook_may_refuse_or_add_to_the_message_in_every_style() {
    for (style, subject) in [
        ("merge", "Merge a: Add the parser"),
        ("squash", "Add the parser"),
        ("rebase", "Two"),
    ] {
        let (world, hook) = (two_passed(), "project/.git/hooks/commit-msg");
        let merge = format!("worker merge a --merge-style {style}");
        world.program(hook, "#!/bin/sh\necho 'name a ticket'; exit 1\n");
        world.st(&merge).exits(1).says("name a ticket");
        assert_eq!(subjects(&world), "Write README.md; Write user");

        world.program(
            hook,
            "#!/bin/sh\ngit interpret-trailers --in-place --trailer 'Ticket: 7' \"$1\"\n",
        );
        world.st(&merge).ok();
        let message = world.git(&["log", "-1", "--format=%s%n%(trailers)"]);
        let expected =
            format!("{subject}\nSt-Task: project/a\nSt-Agent: sh\nSt-Gate: test -f a\nTicket: 7");
        assert!(message.starts_with(&expected), "{message}");
    }
}

#[test]
fn no_gate_is_named_for_work_that_did_not_pass_it() {
    for style in ["merge", "squash", "rebase"] {
        let world = World::new();
        world.task("a", "touch a", "--worktree --gate false");
        world.st("task run").exits(1);
        world
            .st(&format!(
                "worker merge a --commit --no-gates --merge-style {style}"
            ))
            .ok();
        assert_eq!(trailers(&world, "St-Task"), "project/a");
        assert_eq!(trailers(&world, "St-Gate"), "");
    }
}
