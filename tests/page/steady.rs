//! Updates take nothing from the reader, move nothing under the pointer, and say when they stop.

use st_test_support::{Browser, isolated};

use super::{HUMAN, browse_at, button};
use crate::world::World;

fn ask_about(world: &World, name: &str) {
    world.worker(
        name,
        "touch $ST_STEP",
        &format!("--worktree --gates {}", world.text("gates.kdl", HUMAN)),
    );
    world.until_waiting(name, "an answer");
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn one_click_is_one_answer_and_items_keep_their_places() {
    isolated(|| {
        let world = World::new();
        let latch = world.latch("early");
        world.gated(&latch.hold(), HUMAN, "--worktree");
        ["a", "b"].into_iter().for_each(|it| ask_about(&world, it));
        browse_at(&world, "/inbox?", |browser| {
            let approve = ".item >> text=Approve";
            browser.hover(approve);
            let place = browser.corner(approve);
            // It is older, so the server lists it first.
            latch.open();
            browser.sees(".item:nth-child(3)", "project/w");
            assert_eq!(browser.corner(approve), place);

            browser.click_here(1);
            browser.click_here(2);
            browser.sees(".item.closed", "project/a");
            browser.click_here(1);
            assert_eq!(browser.corner(approve), place);
            world.until_state("a", "done");
        });
        assert_eq!(world.json("attention ls").as_array().unwrap().len(), 2);
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn a_typed_reason_and_a_selection_outlast_updates() {
    isolated(|| {
        let world = World::new();
        let (first, second) = (world.latch("first"), world.latch("second"));
        world.gated(
            &format!(
                "echo early; {}; echo late; {}; touch a",
                first.hold(),
                second.hold()
            ),
            HUMAN,
            "--worktree",
        );
        browse_at(&world, "/task?id=w", |browser| {
            browser.sees("#output", "early");
            browser.evaluate("{ const text = document.getElementById('output').firstChild; getSelection().setBaseAndExtent(text, 0, text, 5); }");
            first.open();
            browser.sees("#output", "late");
            assert_eq!(browser.evaluate("String(getSelection())"), "early");

            second.open();
            browser.fill("role=textbox[name='Reason']", "Half a thought");
            world.st("worker send w 'touch b'").ok();
            browser.sees(".item.closed + .item", "Are the totals right?");
            assert_eq!(
                browser.value(".item:not(.closed) textarea"),
                "Half a thought"
            );
        });
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn the_page_says_why_it_is_out_of_date() {
    isolated(|| {
        let world = World::new();
        ask_about(&world, "a");
        let ((server, url), mut browser) = (world.web(), Browser::start(&world));
        browser.open(&url.replace("/?", "/task?id=project/a&"));
        browser.fill("role=textbox[name='Reason']", "Kept");
        world.config("persno = 'x'");
        browser.sees("#link", "unknown key `persno`");
        browser.sees("button[aria-disabled]", "Approve");
        world.config("");
        browser.lacks("#link > *");
        assert_eq!(browser.value("role=textbox[name='Reason']"), "Kept");
        browser.sees(&button("Approve"), "");

        world.st("run cancel").ok();
        world.st("run rm project --force").ok();
        browser.sees("#link", "project");
        drop(server);
        browser.sees("#link", "st web does not answer");
        let port = url.split([':', '/']).nth(4).unwrap();
        let mut again = world.keep_running(&format!("web --port {port}"));
        again.line();
        browser.sees("#link", "st web was started again");
        browser.assert_no_problems();
    });
}
