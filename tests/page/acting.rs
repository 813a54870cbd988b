//! Acting on a task where it is read.

use st_test_support::isolated;

use super::{browse_at, button, go};
use crate::world::World;

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn a_task_is_started_answered_cancelled_retried_reverted_and_restored_by_keyboard() {
    isolated(|| {
        let world = World::new();
        let script = r#"[ -n "$ST_ANSWER" ] || { st worker block --question 'Which colour?'; exit; }; echo $ST_ANSWER >colour"#;
        world.task("paint", script, "--worktree");
        world.task("after", "true", "--deps paint");
        browse_at(&world, "/task?id=after", |browser| {
            browser.sees("form:has(button:disabled)", "It needs paint first.");
            go(browser, "/task?id=paint");
            let mut press = |selector: &str, text: &str, outcome: &str| {
                browser.tab_to(selector);
                browser.type_text(text);
                browser.press(if text.is_empty() {
                    "Enter"
                } else {
                    "Control+Enter"
                });
                if !outcome.is_empty() {
                    browser.sees("#outcome > :last-child", outcome);
                }
            };
            press("summary:text-is('Cancel…')", "", "");
            press(&button("Cancel paint"), "", "Cancelled paint");
            press(
                "role=textbox[name='Feedback']",
                "Go on.",
                "paint is ready again",
            );
            press(&button("Start"), "", "Started paint");
            press("role=textbox[name='Answer']", "blue", "Answered paint");
            world.until_state("paint", "done");
            press(".tabs >> text=Changes", "", "");
            press(super::MERGE, "", "Merged paint");
            assert_eq!(world.read("colour"), "blue\n");
            press(".tabs >> text=Activity", "", "");
            press("summary:text-is('Revert…')", "", "");
            press(&button("Revert paint"), "", "Took paint out of main");
            assert!(!world.has("colour"));
            press(&button("Restore"), "", "Restored paint");
        });
        assert_eq!(world.trees(), "paint");
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn a_gate_shows_its_file_and_a_rejection_needs_its_reason() {
    isolated(|| {
        let world = World::new();
        let gate = r#"gate "notes" type="human" mode="feedback" { reviewer "person/user"; review "file/NOTES.md" }"#;
        world.gated("echo Ship on Friday. >NOTES.md", gate, "--worktree");
        browse_at(&world, "/task?id=w", |browser| {
            browser.sees(".item pre", "Ship on Friday.");
            browser.click(&button("Reject"));
            browser.sees("#outcome", "Say what is wrong");
            browser.click(&button("Approve"));
            browser.sees(".heading", "done");
        });
        assert_eq!(world.show("w")["attempt"], 1);
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn messages_are_listed_as_queued_delivered_or_dropped() {
    isolated(|| {
        let world = World::new();
        let latch = world.latch("work");
        world.worker("w", &format!("{}; false", latch.hold()), "");
        browse_at(&world, "/task?id=w", |browser| {
            for (text, state) in [("touch early", "queued"), ("touch late", "delivered")] {
                browser.fill("role=textbox[name='Message']", text);
                browser.click(&button("Send"));
                browser.sees(&format!("#messages li:has(.{state})"), text);
                latch.open();
                browser.sees("#messages li:has(.dropped)", "touch early");
            }
            browser.sees(".heading", "done");
        });
        assert!(world.has("late") && !world.has("early"));
        world.st("task show w").ok().says("dropped: touch early");
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn a_failure_comes_first_with_the_end_of_its_output() {
    isolated(|| {
        let world = World::new();
        let claim = r#"st worker done --summary "$(yes All is well. | head -400)"; head -c 70000 /dev/zero | tr '\0' x; echo LAST"#;
        world.worker(
            "w",
            claim,
            "--worktree --gate 'yes | head -20000; echo The real $0; false'",
        );
        world.worker("fan", "true", "--fan 2 --gate false");
        world.st("worker wait w fan").exits(1);
        browse_at(&world, "/task?id=w", |browser| {
            browser.look(1366, 768, "light");
            assert!(
                browser.texts("#gates pre")[0]
                    .trim_end()
                    .lines()
                    .last()
                    .unwrap()
                    .contains("The real")
            );
            assert!(browser.is_on_screen("#gates pre"));
            assert_eq!(browser.evaluate("{ const it = document.querySelector('#gates pre'); it.scrollHeight - it.scrollTop - it.clientHeight < 2 }"), true);
            browser.sees("#output", "xxLAST");

            go(browser, "/task?id=fan");
            assert_eq!(browser.texts("#gates .state"), ["fail", "fail"]);
        });
        assert_eq!(world.show("fan")["gates"][0]["verdict"], "fail");
    });
}
