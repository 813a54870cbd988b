//! What the page shows is what is merged, and what it says of that stays true.

use st_test_support::isolated;

use super::{MERGE, browse_at, button, card, go};
use crate::world::{World, in_turn};

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn all_that_lands_is_shown_with_its_branch() {
    isolated(|| {
        let world = World::new();
        world.commit("old", "old\n");
        world.task("schema", "rm old; touch schema", "--worktree");
        world.task("api", "touch api", "--worktree --deps schema");
        world.st("task run").ok();
        world.git(&["switch", "-qc", "side"]);
        world.commit("side", "");
        world.passed("w", "touch w", "--worktree");
        world.git(&["switch", "-q", "main"]);
        browse_at(&world, "/changes?id=api", |browser| {
            assert_eq!(browser.texts(".file .path"), ["api", "old", "schema"]);
            browser.sees(
                ".unmerged",
                "main would get 3 files, with the work of schema",
            );
            browser.click(MERGE);
            browser.sees("#outcome", "Merged api into main: 3 files");
            go(browser, "/changes?id=schema");
            browser.sees(".merged", "Merged into main");

            go(browser, "/changes?id=w");
            browser.sees("button:disabled", "Merge into side");
            browser.sees(".decision", "git switch side");
            assert_eq!(browser.texts(".file .path"), ["w"]);
        });
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn what_a_commit_hook_writes_is_shown_before_it_is_merged() {
    isolated(|| {
        let world = World::new();
        world.program(
            "project/.git/hooks/pre-commit",
            "#!/bin/sh\nsed -i s/raw/neat/ a; touch stamp; git add a stamp\n",
        );
        world.passed("w", "echo raw >a", "--worktree --gate true");
        browse_at(&world, "/changes?id=w", |browser| {
            browser.click(MERGE);
            browser.sees("#outcome", "a commit hook has changed the files");
            assert!(!world.has("a"));
            browser.sees(".gates", "outdated");
            browser.click("text=Show the new changes");
            browser.sees(".added", "neat");
            assert_eq!(browser.texts(".file .path"), ["a", "stamp"]);
            browser.click(MERGE);
            browser.sees(".merged", "Merged");
        });
        assert_eq!(world.read("a"), "neat\n");
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn a_second_pick_waits_for_the_first_and_then_needs_a_word() {
    isolated(|| {
        let world = World::new();
        let (latch, slow) = (world.latch("merge"), world.path().join("slow"));
        let gate = shlex::try_quote(&format!("[ ! -e {slow:?} ] || {}", latch.hold()))
            .unwrap()
            .into_owned();
        world.passed(
            "f",
            &in_turn(&["echo 1 >one", "seq 2 >two"]),
            &format!("--fan 2 --gate {gate}"),
        );
        world.commit("later", "");
        world.write("slow", "");
        let pick = |worker| format!("{} >> text=Use this one", card(worker));
        browse_at(&world, "/changes?id=f", |browser| {
            browser.click(&pick("f-1"));
            latch.until_reached();
            browser.hover(&pick("f-2"));
            browser.click_here(1);
            latch.open();
            browser.sees("#outcome", "Merged f-1 into main");
            browser.lacks("#outcome .bad");

            browser.reload();
            browser.sees("tr:has-text('f-2')", "+2 −0");
            browser.sees(".cell:nth-child(2) .added", "2");
            browser.click(&button("Restore"));
            browser.sees(&card("f-2"), "f-1 has been merged already");
            browser.reload();
            browser.click(&pick("f-2"));
            browser.sees("label:has(input:invalid)", "I want both");
            assert!(!world.has("two"));
            browser.click("input[name=also]");
            browser.click(&pick("f-2"));
            browser.sees("#outcome", "The work of f-1 is there too");
        });
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn a_reload_tells_the_truth_after_a_conflict_an_undo_and_an_edit() {
    isolated(|| {
        let world = World::new();
        let dir = world.passed(
            "w",
            "echo theirs >README.md; git commit -qam Theirs",
            "--worktree --gate true",
        );
        world.commit("README.md", "mine\n");
        world.commit("users", "");
        world
            .sh(&format!(
                "cd {dir:?}; git merge -q main; echo both >README.md; git commit -qam Both"
            ))
            .ok();
        browse_at(&world, "/task?id=w", |browser| {
            browser.sees("#gates", "the files have changed since");
            go(browser, "/changes?id=w");
            browser.click(MERGE);
            browser.sees(".merged", "Merged");
            browser.reload();
            assert_eq!(browser.texts(".file .path"), ["README.md"]);
            browser.sees(".removed", "mine");

            world.git(&["reset", "-q", "--hard", "ORIG_HEAD"]);
            assert_eq!(world.read("README.md"), "mine\n");
            browser.reload();
            browser.sees(".decision", "has been taken out of main");
            browser.lacks(".merged");
            browser.press("p");
            browser.sees("#needs", "you have undone");
            browser.lacks("#tasks >> text=/^merged$/");
        });
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn more_work_for_a_merged_worker_is_merged_by_the_run() {
    isolated(|| {
        let world = World::new();
        let latch = world.latch("slow");
        world.task("quick", "touch quick", "--worktree");
        world.task("slow", &latch.hold(), "--worktree");
        let run = world.spawn("task run --merge --timeout 3m");
        world.until_state("quick", "done");
        browse_at(&world, "/task?id=quick", |browser| {
            browser.sees(".merged", "Merged into main");
            browser.fill("role=textbox[name='Message']", "touch more");
            browser.click(&button("Send"));
            browser.sees("#about:has(.proof)", "Not merged. main would get 1 file");
            latch.open();
            browser.sees(".merged", "Merged into main");
        });
        world.finish(run).ok();
        assert!(world.has("more"));
    });
}
