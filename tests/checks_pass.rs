//! `checks-pass`, against a mock of GitHub's REST API.

use st_test_support::{GitHub, wait_until};

use crate::world::World;

const GATE: &str = r#"gate "ci" { checks-pass "o/r#7" }"#;

fn world() -> (World, GitHub) {
    let (mut world, github) = (World::new(), GitHub::start());
    world.set_env("GITHUB_API_URL", github.url());
    (world, github)
}

#[test]
fn every_run_and_status_on_every_page_counts() {
    let (world, github) = world();
    world.gate_check(GATE).exits(5).says("has no checks yet");
    github.pull().runs = [("aaa", "success"), ("aaa", "skipped"), ("aaa", "neutral")].repeat(70);
    github.pull().statuses = vec![("aaa", "success"); 120];
    world.gate_check(GATE).ok().says("330 of 330 checks");
    for (run, status, code, says) in [
        ("queued", "success", 5, "run-210 (queued)"),
        ("success", "pending", 5, "status-120 (pending)"),
        ("timed_out", "pending", 1, "run-210 (timed_out)"),
        ("queued", "error", 1, "status-120 (error)"),
    ] {
        github.pull().runs.splice(210.., [("aaa", run)]);
        github.pull().statuses.splice(120.., [("aaa", status)]);
        world.gate_check(GATE).exits(code).says(says);
    }
    let seen = &world.json("fact get github/o/r#7")["fields"];
    assert_eq!(
        (&seen["head"], &seen["state"]),
        (&"aaa".into(), &"fail".into())
    );
}

#[test]
fn the_checks_of_a_replaced_head_decide_nothing() {
    let (world, github) = world();
    for conclusion in ["success", "failure"] {
        github.pull().runs = vec![("aaa", conclusion)];
        github.pull().heads = ["aaa", "bbb"].into();
        world
            .gate_check(GATE)
            .exits(5)
            .says("at bbb has no checks yet");
    }
}

#[test]
fn a_task_waits_through_rate_limits_and_outages_for_the_new_head() {
    let (world, github) = world();
    github.pull().runs = vec![("aaa", "queued")];
    github.pull().refusals = [(429, vec!["Retry-After: 1".into()]), (502, vec![])].into();
    world.gated("true", GATE, "");
    wait_until("a conditional request", || {
        github.pull().answered.contains(&304)
    });
    world.until_waiting("w", "run-0 (queued)");

    github.pull().runs = vec![("bbb", "success"), ("aaa", "queued")];
    github.pull().heads = ["bbb"].into();
    assert_eq!(
        world.until_state("w", "done")["gates"][0]["evidence"]["head"],
        "bbb"
    );
}

#[test]
fn nothing_is_asked_until_a_rate_limit_ends() {
    let (world, github) = world();
    let spent = ["X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 99999999999"];
    github.pull().refusals = [(403, spent.map(String::from).into())].into();
    world.gated("true", &format!("{GATE}\ngate g {{ exists \"a/b\" }}"), "");
    world.until_waiting("w", "rate limit");
    world.st("fact set a/b").ok();
    world.until("w", |report| report["gates"][1]["verdict"] == "pass");
    assert_eq!(github.pull().answered, [403]);
}

#[test]
fn the_token_comes_from_the_variables_then_gh_and_is_never_shown() {
    let (mut world, github) = world();
    github.pull().token = Some("right-token");
    github.pull().runs = vec![("aaa", "success")];
    let gh = world.program("bin/gh", "#!/bin/sh\nexit 1\n");
    world.prepend_path(gh.parent().unwrap());
    world.gate_check(GATE).exits(1).says("set GH_TOKEN");
    world.program(
        "bin/gh",
        "#!/bin/sh\n[ \"$*\" = 'auth token --hostname 127.0.0.1' ] && echo right-token\n",
    );
    world.gate_check(GATE).ok();
    world.set_env("GITHUB_TOKEN", "wrong-token");
    let refused = world.gate_check(GATE).exits(1).says("Bad credentials");
    assert!(!refused.to_string().contains("wrong-token"));
    world.set_env("GH_TOKEN", "right-token");
    world.gate_check(GATE).ok();
}
