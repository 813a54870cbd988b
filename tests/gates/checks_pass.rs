//! `checks-pass`, against a mock of GitHub's REST API.

use serde_json::{Value, json};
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

/// A record of Actions that has concluded as `state`, or has that status.
fn record(id: u64, state: &str) -> Value {
    let ended = !["queued", "in_progress"].contains(&state);
    json!({
        "id": id,
        "status": if ended { "completed" } else { state },
        "conclusion": ended.then_some(state),
        "app": {"id": 1, "slug": "github-actions", "name": "Actions"},
        "created_at": "2020-01-01T00:00:00Z",
    })
}

/// Gives the head a suite for each of `suites`: its workflow, its state, and the state of its job `build` if it has one.
fn set_suites(github: &GitHub, suites: &[(u64, &str, Option<&str>)]) {
    let mut pull = github.pull();
    (pull.suites, pull.whole_runs) = (Vec::new(), Vec::new());
    let mut workflows = Vec::new();
    for (id, &(workflow, state, job)) in (1..).zip(suites) {
        pull.suites.push(record(id, state));
        let mut run = record(id, state);
        (run["workflow_id"], run["check_suite_id"]) = (workflow.into(), id.into());
        workflows.push(run);
        if let Some(job) = job {
            let mut run = record(id, job);
            (run["name"], run["check_suite"]) = ("build".into(), json!({"id": id}));
            pull.whole_runs.push(run);
        }
    }
    pull.workflows = Some(workflows);
}

#[test]
fn ci_that_has_not_run_does_not_pass() {
    let (world, github) = world();
    github.pull().runs = vec![("aaa", "skipped"); 2];
    world.gate_check(GATE).exits(5).says("was skipped");

    github.pull().statuses = vec![("aaa", "success")];
    for (state, job, code) in [
        ("queued", None, 5),
        ("action_required", None, 5),
        ("in_progress", Some("success"), 5),
        ("startup_failure", None, 1),
        ("failure", None, 1),
        ("cancelled", None, 1),
    ] {
        set_suites(&github, &[(1, state, job)]);
        world
            .gate_check(GATE)
            .exits(code)
            .says(&format!("Actions ({state})"));
    }

    set_suites(&github, &[(1, "queued", None)]);
    github.pull().suites[0]["app"] = json!({"id": 2, "slug": "idle", "name": "Idle"});
    world.gate_check(GATE).ok();
    github.pull().suites[0]["created_at"] = "2200-01-01T00:00:00Z".into();
    world.gate_check(GATE).exits(5).says("Idle (queued)");
}

#[test]
fn a_cancelled_run_counts_until_its_own_workflow_runs_again() {
    let (world, github) = world();
    let (cancelled, green) = (
        (1, "cancelled", Some("cancelled")),
        (1, "success", Some("success")),
    );
    for (suites, code, code_without_actions) in [
        ([cancelled, green], 0, 1),
        ([(1, "cancelled", None), green], 0, 1),
        ([cancelled, (1, "in_progress", Some("queued"))], 5, 5),
        ([cancelled, (1, "queued", None)], 5, 5),
        ([(1, "cancelled", Some("failure")), green], 0, 1),
        ([cancelled, (2, "success", Some("success"))], 1, 1),
        ([cancelled, (1, "skipped", Some("skipped"))], 1, 1),
        ([green, cancelled], 1, 1),
        ([(1, "failure", Some("failure")), green], 1, 1),
    ] {
        set_suites(&github, &suites);
        world.gate_check(GATE).exits(code);
        github.pull().workflows = None;
        world.gate_check(GATE).exits(code_without_actions);
    }
}

#[test]
fn what_the_token_may_not_read_leads_to_no_pass() {
    let (world, github) = world();
    let runs = [
        (1, "cancelled", Some("cancelled")),
        (1, "success", Some("success")),
    ];
    set_suites(&github, &runs);
    github.pull().workflows = None;
    world
        .gate_check(GATE)
        .exits(1)
        .says("needs to read Actions");

    // Another app has no workflows, so its newer check of the same name is the same check.
    let app = json!({"id": 2, "slug": "builder", "name": "Builder"});
    for at in 0..2 {
        github.pull().suites[at]["app"] = app.clone();
        github.pull().whole_runs[at]["app"] = app.clone();
    }
    world.gate_check(GATE).ok();
    github.pull().hides_suites = true;
    world.gate_check(GATE).exits(1).says("could not check");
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
    // These are for github.com.
    world.set_env("GH_TOKEN", "right-token");
    world.set_env("GITHUB_TOKEN", "right-token");
    world
        .gate_check(GATE)
        .exits(1)
        .says("set GH_ENTERPRISE_TOKEN");
    world.program("bin/gh", "#!/bin/sh\necho $GH_TOKEN\n");
    world
        .gate_check(GATE)
        .exits(1)
        .says("set GH_ENTERPRISE_TOKEN");
    world.program(
        "bin/gh",
        "#!/bin/sh\n[ \"$*\" = 'auth token --hostname 127.0.0.1' ] && echo right-token\n",
    );
    world.gate_check(GATE).ok();
    world.set_env("GITHUB_ENTERPRISE_TOKEN", "wrong-token");
    let refused = world.gate_check(GATE).exits(1).says("Bad credentials");
    assert!(!refused.to_string().contains("wrong-token"));
    world.set_env("GH_ENTERPRISE_TOKEN", "right-token");
    world.gate_check(GATE).ok();
}
