//! The review page that `st web` serves. Most of it is tried in a real browser.

mod access;
mod acting;
mod browser;
mod diffs;
mod http;
mod random_changes;
mod reviewing;
mod runs;
mod steady;
mod truth;
mod views;

use st_test_support::Browser;

use crate::world::World;

const HUMAN: &str = r#"gate "sign-off" type="human" mode="feedback" { reviewer "person/finance"; question "Are the totals right?" }"#;
const MERGE: &str = "button:has-text('Merge into')";

/// Opens the page of `world`, and checks afterwards that the browser had nothing to complain of.
fn browse(world: &World, steps: impl FnOnce(&mut Browser)) {
    browse_at(world, "/?", steps);
}

/// As [`browse`], from an address like `/task?id=w`.
fn browse_at(world: &World, address: &str, steps: impl FnOnce(&mut Browser)) {
    let ((_server, url), mut browser) = (world.web(), Browser::start(world));
    browser.open(&url.replace("/?", &format!("{address}&")));
    steps(&mut browser);
    browser.assert_no_problems();
}

fn go(browser: &mut Browser, address: &str) {
    let url = browser
        .evaluate("location.origin + '/?token=' + new URL(location).searchParams.get('token')");
    browser.open(&url.as_str().unwrap().replace("/?", &format!("{address}&")));
}

fn card(worker: &str) -> String {
    format!("role=article[name='{worker}']")
}

fn button(name: &str) -> String {
    format!("button:text-is('{name}'):enabled:visible")
}
