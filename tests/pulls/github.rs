//! Reading GitHub: comments, checks and logs, pages, limits and outages, and where the token goes.

use serde_json::json;
use st_test_support::{GitHubPulls, wait_until};

use super::{add_check, comment, on_github};
use crate::world::{McpClient, World};

fn with_a_pull_request() -> (World, GitHubPulls) {
    let (world, github) = on_github();
    world.planned("a", "echo turn >>a", "");
    world.st("task run --pr --timeout 3m").ok();
    (world, github)
}

#[test]
fn what_writers_ask_for_reaches_the_worker_once() {
    let (world, github) = with_a_pull_request();
    let mut state = github.state();
    for id in 1..=100 {
        state.add(
            "issues/1/comments",
            comment(
                id,
                ["reader", "stranger", "helper[bot]"][id as usize % 3],
                "NOT THIS",
            ),
        );
    }
    state.add(
        "issues/1/comments",
        comment(101, "reviewer", "On the second page."),
    );
    for (id, verdict, text) in [
        (1, "CHANGES_REQUESTED", "Rework it."),
        (2, "PENDING", "NOT THIS"),
        (3, "APPROVED", "NOT THIS"),
    ] {
        let mut review = comment(id, "reviewer", text);
        review["state"] = verdict.into();
        state.add("pulls/1/reviews", review);
        let mut on_line = comment(id, "reviewer", if id == 2 { "NOT THIS" } else { "A nit." });
        (
            on_line["path"],
            on_line["original_line"],
            on_line["pull_request_review_id"],
        ) = ("a".into(), id.into(), id.into());
        state.add("pulls/1/comments", on_line);
    }
    drop(state);

    world
        .follow_once()
        .exits(5)
        .says("#1 has 4 comments")
        .says("no write access");
    let heard = world.heard("a");
    for text in [
        "> On the second page.",
        "> Rework it.",
        "reviewer on a:1",
        "reviewer on a:3",
    ] {
        assert!(heard.contains(text), "{text} is not in {heard}");
    }
    assert!(!heard.contains("NOT THIS"), "{heard}");
    assert_eq!(world.on_remote("st/shop/a", "a"), "turn\nturn");
    world.follow_once().exits(5);
    assert_eq!(world.turns("a"), 2);
}

#[test]
fn a_failed_jobs_log_is_fetched_without_the_token_and_sent_once() {
    let (world, github) = with_a_pull_request();
    world.next_turn("a", "true");
    add_check(&github, 1, "old", "cancelled");
    add_check(&github, 1, "unit", "failure");
    let mut state = github.state();
    state.add(
        "check-runs/2/annotations",
        json!({"path": "a", "start_line": 3, "message": "It is odd."}),
    );
    state.log = format!(
        "\u{1b}[31mexpected 2\n{}\n##[error]Exit 1.\nTidying up.\n",
        GitHubPulls::TOKEN
    );
    drop(state);

    let followed = world
        .sh("ST_LOG=debug st run follow --timeout 3m")
        .exits(1)
        .says("has changed nothing for it");
    let heard = world.heard("a");
    assert!(
        heard.contains("> a:3: It is odd.") && heard.contains("expected 2"),
        "{heard}"
    );
    assert!(
        !heard.contains("Tidying") && !heard.contains("\"old\"") && !heard.contains('\u{1b}'),
        "{heard}"
    );
    assert_eq!(
        (world.turns("a"), &github.state().sent_elsewhere[..]),
        (2, &[None][..])
    );
    assert!(!followed.to_string().contains(GitHubPulls::TOKEN));
    world
        .sh(&format!(
            "grep -rs {} \"$ST_HOME\" .git -l | grep .",
            GitHubPulls::TOKEN
        ))
        .exits(1);

    world.next_turn("a", "echo mended >a");
    let pasted = world.only_need() + " --once";
    world.paste_from(&pasted, "st worker send").exits(5);
    assert_eq!(
        (
            world.on_remote("st/shop/a", "a"),
            world.json("attention ls")
        ),
        ("mended".into(), json!([]))
    );
}

#[test]
fn a_worker_is_sent_back_three_times_until_a_person_says_go_on() {
    let (world, github) = with_a_pull_request();
    for code in [5, 5, 5, 1] {
        add_check(&github, 1, "unit", "failure");
        world.follow_once().exits(code);
    }
    assert_eq!(world.turns("a"), 4);
    world
        .paste_from(&(world.only_need() + " --once"), "st worker pr")
        .exits(5)
        .says("round 1 of 3");
    assert_eq!(world.turns("a"), 5);
}

#[test]
fn a_script_gets_a_comment_as_a_file_and_never_runs_it() {
    let (world, github) = on_github();
    world.task("deaf", "echo one >deaf", "--worktree --agent sh");
    world.task(
        "reads",
        "cat \"${ST_FEEDBACK_FILE:-/dev/null}\" >reads",
        "--worktree --agent sh --deps deaf",
    );
    world.st("task run --pr --timeout 3m").ok();
    let text = "touch \"$HOME/ran\"\n$(touch \"$HOME/ran\")";
    for number in 1..=2 {
        github.state().add(
            &format!("issues/{number}/comments"),
            comment(number, "reviewer", text),
        );
    }
    world
        .follow_once()
        .exits(1)
        .says("does not read $ST_FEEDBACK_FILE");
    assert!(
        world
            .on_remote("st/shop/reads", "reads")
            .contains("> $(touch")
    );
    assert!(!world.home().join("ran").exists());

    world.write("st-home/worktrees/shop/deaf/deaf", "two\n");
    world.paste_from(&world.only_need(), "st task verify").ok();
    world.follow_once().exits(5);
    assert_eq!(world.on_remote("st/shop/reads", "deaf"), "two");
}

#[test]
fn limits_and_outages_are_waited_out() {
    let (world, github) = on_github();
    world.planned("a", "echo a >a", "");
    github.state().refusals = [
        ("GET", 503, vec![], "Down"),
        (
            "POST pulls",
            403,
            vec!["Retry-After: 1".into()],
            "You have exceeded a secondary rate limit.",
        ),
        ("POST pulls", 502, vec![], "Down"),
    ]
    .into();
    world
        .st("task run --pr --timeout 3m")
        .ok()
        .says("the work starts all the same");
    assert_eq!((github.state().pulls.len(), world.turns("a")), (1, 1));

    let mut follow = world.spawn("run follow");
    wait_until("a conditional request", || {
        github.state().answered.contains(&"GET pulls/1 304".into())
    });
    let spent = ["X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 99999999999"].map(String::from);
    github.state().refusals = [("GET", 403, spent.into(), "API rate limit exceeded")].into();
    let mut said = std::io::BufRead::lines(std::io::BufReader::new(follow.stderr.take().unwrap()));
    let line = said.find_map(|it| it.ok().filter(|it| it.contains("limits the rate")));
    follow.kill().and_then(|()| follow.wait()).unwrap();
    assert!(line.unwrap().ends_with("trying again in 1h 1m"));
    assert!(github.state().answered.last().unwrap().ends_with(" 403"));
}

#[test]
fn the_pull_request_shows_in_the_reports_and_through_mcp() {
    let (world, github) = on_github();
    world.planned(
        "a",
        "echo a >a; st worker done --summary 'Fixes #7, @everyone'",
        "",
    );
    let mut mcp = McpClient::start(&world);
    let ran = mcp.call("task_run", json!({"pr": "task", "wait_seconds": 170}));
    let url = "https://hub.test/o/r/pull/1";
    assert_eq!(
        (&ran["done"], &ran["pull_requests"][0]["url"]),
        (&true.into(), &url.into())
    );
    assert_eq!(
        mcp.call("worker_pr", json!({"id": "a", "wait_seconds": 170}))["url"],
        url
    );
    assert_eq!(
        mcp.call("run_follow", json!({"once": true, "wait_seconds": 170}))["merged"],
        false
    );
    world.st("task show a").ok().says(url);
    world.st("run report").ok().says(url);
    assert_eq!(world.st("worker pr a").ok().out, format!("{url}\n"));
    let body = github.state().pulls[0]["body"].to_string();
    assert!(
        body.contains("everyone") && !body.contains("@everyone") && !body.contains("#7"),
        "{body}"
    );
}

#[test]
fn a_mend_that_fails_is_not_pushed_and_its_retry_still_knows_the_comment() {
    let (world, github) = on_github();
    world.planned("a", "echo first >a", "--gate 'test -s a'");
    world.st("task run --pr --timeout 3m").ok();
    world.next_turn("a", "rm a; touch other");
    github
        .state()
        .add("issues/1/comments", comment(1, "reviewer", "Say please."));
    world
        .st("run follow --timeout 3m")
        .exits(1)
        .says("a is failed");
    assert_eq!(world.on_remote("st/shop/a", "a"), "first");

    world.next_turn("a", "grep -o 'Say please' \"$1\" >a");
    world.st("task retry a").ok();
    world.st("task run --pr --timeout 3m").ok();
    assert_eq!(world.on_remote("st/shop/a", "a"), "Say please");
}
