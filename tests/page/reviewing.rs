//! Comments on lines, and what follows a review.

use st_test_support::{Agents, Model, Turn, isolated};

use super::{MERGE, browse_at, button, go};
use crate::world::{World, with_machine};

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn comments_reach_a_real_agent_as_one_review_and_its_answer_is_shown_alone() {
    isolated(|| {
        let (model, mut world) = (Model::start(), World::new());
        Agents::install(&mut world, &model);
        world.commit("add.py", "def add(a, b):\n    return 0\n");
        let turns = [
            Turn::shell("sed -i 's/return 0/return a - b/' add.py; echo Adds. >notes"),
            Turn::say("Done."),
            Turn::shell("sed -i s/-/+/ add.py"),
            Turn::say("Mended."),
        ];
        world.passed("w", &model.script("w", turns), "--worktree --agent claude");
        browse_at(&world, "/changes?id=w", |browser| {
            browser.click_left_edge("#file-0 .removed");
            browser.type_text("Was this used?");
            browser.click(&button("Add comment"));
            browser.sees(".note", "Was this used?");
            for key in ["ArrowDown", "Enter"] {
                browser.press(key);
            }
            browser.type_text("It has to <add>.");
            browser.press("Control+Enter");
            browser.sees("p.note", "It has to <add>.");
            for key in ["s", "j", "c", "c"] {
                browser.press(key);
            }
            browser.type_text("Never mind.");
            browser.press("Control+Enter");
            browser.click(".comments li:has-text('Never mind.') button");
            browser.lacks("text=Never mind.");
            browser.click("#file-1 input[name=seen]");
            browser.lacks("[aria-busy]");

            browser.reload();
            assert_eq!(
                browser.texts(".file:has(:checked) .path"),
                ["add.py", "notes"]
            );
            browser.fill("role=textbox[name='Remark']", "Nearly there.");
            browser.click(&button("Send review"));
            browser.sees(".card", "Mended.");
            browser.click("text=Show what has changed since your review");
            assert_eq!(browser.texts(".file .path"), ["add.py"]);
            browser.sees(".removed", "a - b");
            browser.click("text=Show all that would be merged");
            assert_eq!(browser.texts(".file:has(:checked) .path"), ["notes"]);
            browser.click(MERGE);
            browser.sees(".merged", "Merged");
        });
        let heard = model.requests_for("w").pop().unwrap().user_text();
        let points = [
            "Nearly there.",
            "add.py, line 2, which you removed:\n\n        return 0\n\nWas this used?",
            "add.py, line 2:\n\n        return a - b\n\nIt has to <add>.",
        ];
        assert!(
            points.iter().all(|it| heard.contains(it)) && !heard.contains("Never mind"),
            "{heard}"
        );
        assert!(world.read("add.py").contains("a + b"));
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn a_worker_on_another_machine_is_judged_by_a_model_and_merged_from_the_page() {
    isolated(|| {
        let (model, (mut world, _machine)) = (Model::start(), with_machine());
        world.set_env("MY_KEY", "dummy");
        let table = format!(
            "\n[models.a]\napi = 'anthropic'\nbase-url = '{}'\nkey-env = 'MY_KEY'\n",
            model.url()
        );
        let config = world.home().join(".config/st/config.toml");
        world.write(&config, std::fs::read_to_string(&config).unwrap() + &table);
        let prompt = model.script(
            "judge",
            [Turn::tool(
                "verdict",
                serde_json::json!({"verdict": "pass", "reason": "It names the machine."}),
            )],
        );
        let gate = format!(
            r#"gate "read" type="llm" {{ model "a/m"; tools "git"; token-budget 5000; time-limit "1m"; prompt "{prompt}" }}"#
        );
        world.gated("echo $WHERE >where", &gate, "--machine box");
        world.st("worker wait w").ok();
        browse_at(&world, "/task?id=w", |browser| {
            browser.sees("#about", "box");
            browser.click("#gates summary");
            browser.sees("#gates", "It names the machine.");
            go(browser, "/changes?id=w");
            browser.sees(".added", "box");
            browser.sees("form:has(button:disabled)", "This worker is a script");
            browser.click(MERGE);
            browser.sees(".merged", "Merged");
        });
        assert_eq!(world.read("where"), "box\n");
    });
}
