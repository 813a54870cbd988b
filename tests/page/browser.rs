//! The review page, in a real browser.

use st_test_support::{Browser, isolated};

use super::{HUMAN, MERGE, browse, button, card};
use crate::world::{World, in_turn};

fn changes_of(browser: &mut Browser, worker: &str) {
    browser.click(&format!("aside a.delta[title$='by {worker}']"));
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn a_live_fan_of_three_is_compared_and_one_is_used() {
    isolated(|| {
        let world = World::new();
        world.commit("add.py", "def add(a, b):\n    return a - b\n");
        browse(&world, |browser| {
            browser.sees("main", "Nothing here yet");
            let late = format!(
                "{}; sed -i s/-/+/ add.py; echo Fixed",
                world.latch("work").hold()
            );
            let parts = [
                "sed -i 's/-/*/' add.py",
                &late,
                "sed -i 's/a - b/b + a/' add.py; echo x >notes",
            ];
            world.worker("fix", &in_turn(&parts), "--fan 3 --gate 'grep + add.py'");

            browser.sees("svg .worker.running", "2 · sh");
            browser.click("svg .task > a:has(.name)");
            browser.sees("tr:has-text('fix-2')", "running");
            world.latch("work").open();
            browser.sees("tr:has-text('fix-2')", "Fixed");
            world.st("worker wait fix").exits(1);
            browser.click("aside >> text=compare");
            browser.sees("tr:has-text('fix-2')", "best");
            for (cell, text) in [(1, "a + b"), (2, "b + a")] {
                browser.sees(&format!("#file-0 .cell:nth-child({cell}) .added"), text);
            }
            browser.sees("#file-0 .added .k", "return");
            browser.sees("#file-1 .cell:nth-child(1)", "Not changed");
            let [left, right] =
                [1, 2].map(|n| browser.corner(&format!("#file-1 .cell:nth-child({n})")));
            assert!(left.0 < right.0 && left.1 == right.1);

            browser.click("role=link[name='Show fix-1 on the right']");
            browser.sees("#file-0 .cell:nth-child(2) .added", "a * b");
            browser.sees(
                &format!("{} >> form:has(button:disabled)", card("fix-1")),
                "It has not passed its gates.",
            );

            browser.click(&format!("{} >> text=Use this one", card("fix-2")));
            browser.sees("#outcome", "Merged fix-2 into main");
            browser.sees(&card("fix-1"), "Its worktree is in the trash");
            browser.lacks("aside .delta");
        });
        assert!(world.git(&["show", "main:add.py"]).ends_with("a + b"));
        assert_eq!(world.trees(), "fix-2");
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn merge_acts_on_what_was_on_screen_and_shows_what_stops_it() {
    isolated(|| {
        let world = World::new();
        let dir = world.passed("w", "echo first >a", "--worktree --gate '! ls a b'");
        let head = || world.git(&["-C", dir.to_str().unwrap(), "rev-parse", "HEAD"]);
        browse(&world, |browser| {
            changes_of(browser, "w");
            browser.sees(".added", "first");
            world.st("worker send w 'echo second >a'").ok();
            world.st("worker wait w").ok();
            browser.sees(&card("w"), "It has changed since you opened this");
            browser.sees(
                "form:has(button:disabled)",
                "This is not what would be merged",
            );
            browser.sees(".added", "first");
            assert!(!world.has("a"));

            browser.click("text=Show the new changes");
            browser.sees(".added", "second");
            let before = head();
            world.commit("a", "mine\n");
            browser.sees(
                ".decision:has(button:disabled):has(pre:text-is('a'))",
                "conflicts with main",
            );
            assert_eq!((world.read("a"), head()), ("mine\n".into(), before));

            world.sh("git mv a b; git commit -qm Move").ok();
            browser.click(MERGE);
            browser.sees("#outcome:has(pre)", "once w is merged with main");
            assert!(!world.has("a"));

            world.sh("git rm -q b; git commit -qm Remove").ok();
            browser.click(MERGE);
            browser.sees(".merged", "Merged");
        });
        assert_eq!(world.git(&["show", "main:a"]), "second");
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn the_inbox_shows_the_change_and_takes_a_rejection_and_an_approval() {
    isolated(|| {
        let world = World::new();
        let script = "if [ $ST_ATTEMPT = 1 ]; then echo 41; else cat $ST_FEEDBACK_FILE; fi >total";
        browse(&world, |browser| {
            browser.press("i");
            browser.sees("main", "Nothing needs you");
            world.gated(script, HUMAN, "--worktree --gate 'echo 3 sums checked'");

            browser.sees(".question", "Are the totals right?");
            browser.sees(".item .added", "41");
            browser.click(".gates summary");
            browser.fill("role=textbox[name='Reason']", "It is 42.");
            world.passed("other", "true", "");
            browser.sees("aside", "other");
            browser.sees(".gates pre", "3 sums checked");
            assert_eq!(browser.value("role=textbox[name='Reason']"), "It is 42.");
            browser.click(&button("Reject"));

            browser.hover(".item:not(.closed) .boxed");
            browser.sees(".item:not(.closed) .added", "It is 42.");
            browser.click(&button("Approve"));
            browser.sees("#outcome", "Approved");
            browser.sees("main", "Nothing needs you");
        });
        let report = world.until_state("w", "done");
        assert_eq!(report["gates"][1]["evidence"]["reviewer"], "person/finance");
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn a_step_with_no_agent_is_approved_on_the_work_before_it() {
    isolated(|| {
        let world = World::new();
        let mission = r#"
            step "write" { worktree; goal "echo words >notes"; gate "there" { exists "file/notes" } }
            step "read" { depends-on { step "write" }; gate "ok" type="human" { reviewer "person/user"; question "Good?" } }
        "#;
        let run = world.spawn(&world.mission(mission, "--merge"));
        world.item("gate");
        browse(&world, |browser| {
            let [write, read] =
                ["write", "read"].map(|it| browser.corner(&format!("[id='task-m/{it}']")));
            assert!(write.0 < read.0);
            browser.sees("svg .task.done", "write");
            browser.click("a.notice");
            browser.sees(".item .gates", "there");
            browser.sees(".item .added", "words");
            browser.click(&button("Approve"));
            browser.sees("#outcome", "Approved");
        });
        world.finish(run).ok();
        assert_eq!(world.read("notes"), "words\n");
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn a_worker_shows_its_output_as_it_comes_and_takes_a_message_from_the_keyboard() {
    isolated(|| {
        let world = World::new();
        let (first, second) = (world.latch("first"), world.latch("second"));
        let script = format!(
            "echo x >README.md; echo early; {}; echo late; {}",
            first.hold(),
            second.hold()
        );
        world.worker("w", &script, "--owns a");
        browse(&world, |browser| {
            browser.click("aside >> text=running");
            browser.sees("#output", "early");
            browser.sees("#refusals", "st worker own project/w");
            browser.fill("role=textbox[name='Message']", "echo 'one\ntwo' >a");
            first.open();
            browser.sees("#output", "late");
            browser.press("Control+Enter");
            browser.sees("#outcome", "Queued for w");
            second.open();
            browser.sees(".heading", "done");
        });
        assert_eq!(world.read("a"), "one\ntwo\n");
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn markup_stays_text_and_odd_files_get_a_line_at_any_width() {
    isolated(|| {
        let world = World::new();
        world.commit("old", "1\n2\n3\n");
        let evil = "<img src=x onerror=alert(1)>";
        let script = format!(
            r"echo '{evil}' >'{evil}.html'; mv old renamed; printf '\0' >blob; seq 50000 >huge; echo x >$(printf 'a\377*')
              head -c 900000 /dev/zero | tr '\0' x >long; printf '\033[31m%s\n' '{evil}'"
        );
        world.passed(
            "w",
            &script,
            &format!("--worktree --gate \"echo '{evil}'\""),
        );
        browse(&world, |browser| {
            browser.look(375, 700, "dark");
            assert!(!browser.overflows());
            browser.click("aside >> text=passed");
            browser.click(".gates summary");
            for place in ["#summary", "#output", ".gates pre"] {
                browser.sees(place, evil);
            }
            assert!(!browser.overflows());
            browser.click("text=Changes");
            let expected = [
                evil,
                "x",
                "A binary file",
                "A large change of 50,000 lines",
                "more bytes",
                "Renamed from old",
            ];
            for (number, text) in expected.into_iter().enumerate() {
                browser.press("j");
                browser.sees(&format!("#file-{number}:focus .cell"), text);
            }
            browser.sees("#file-0 h3", evil);
            browser.lacks("main img");
            browser.click("text=Show more");
            browser.sees("#file-3 .added[data-n='599']", "599");
            browser.lacks("#file-3 .added[data-n='600']");
            assert!(!browser.overflows());
        });
    });
}
