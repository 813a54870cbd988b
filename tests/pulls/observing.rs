//! Missions that wait for somebody else's pull request, and plans that are delivered in part.

use st_test_support::wait_until;

use super::{add_check, on_github};

#[test]
fn a_mission_waits_for_a_green_check_and_a_merge() {
    let (world, github) = on_github();
    world.planned("a", "touch a", "");
    world.planned("b", "touch b", "");
    world.st("task run a --pr=run").exits(2);
    world.st("task run a --pr --timeout 2m").ok();
    assert_eq!(world.states(), "a=done b=ready");
    world.st("task rm a").exits(1).says("open pull request");

    let (url, head) = (
        world.git(&["config", "remote.origin.url"]),
        github.state().head(1),
    );
    let repository = url
        .trim_end_matches(".git")
        .split_once("hub.test")
        .unwrap()
        .1[1..]
        .to_owned();
    let kdl = format!(
        r#"mission "m" {{
          resource "pr" {{ observer {{ provider "github.pull-request"; locator "{repository}#1"; field "state" }} }}
          step "ci" {{ gate "green" {{ ci-passed "build" repo="{repository}" commit="{head}" }} }}
          step "seen" {{ depends-on {{ step "ci"; field "state" "resource/pr" is "merged" }}; gate "in" {{ merged "{repository}#1" }} }}
        }}"#
    );
    let run = world.spawn(&world.mission(&kdl, ""));
    world.until_waiting("m/ci", "no result yet");
    add_check(&github, 1, "build", "success");
    wait_until("the check", || world.show("m/ci")["state"] == "done");
    assert_eq!(world.show("m/seen")["state"], "waiting");
    github.state().squash(1);
    world.finish(run).ok();
}

#[test]
fn a_loops_best_round_is_its_pull_request() {
    let (world, _github) = on_github();
    world.planned(
        "fast",
        "echo 5 3 4 | cut -d' ' -f$ST_LOOP_ROUND >cost",
        "--rounds 3 --score 'cat cost'",
    );
    let delivered = world.json("task run --pr --timeout 3m");
    assert_eq!(delivered["pull_requests"].as_array().unwrap().len(), 1);
    assert_eq!(world.on_remote("st/shop/fast", "cost"), "3");
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn the_pages_report_lists_the_pull_requests() {
    st_test_support::isolated(|| {
        let (world, _github) = on_github();
        world.planned("a", "touch a", "");
        world.st("task run --pr --timeout 2m").ok();
        let ((_server, url), mut browser) = (world.web(), st_test_support::Browser::start(&world));
        browser.open(&url);
        browser.sees("#pulls li:has(a:text-is('#1'))", "open, into main");
    });
}
