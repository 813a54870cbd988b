//! Short commands in a run of 10,000 tasks: 100 chains of 100, so that 100 are ready.

use std::process::Stdio;

use anyhow::{Result, ensure};
use serde_json::json;

use super::Measurement;
use super::harness::{CHAINS, Harness, alternate, measure, ratio, speed_up};

const TASKS: usize = 10_000;
const ROUNDS: usize = 200;
const READY: &str = "SELECT name FROM subjects WHERE state = 'ready' AND name >= 'task/project/'";

pub(super) fn run(harness: &Harness) -> Result<Vec<Measurement>> {
    let text = harness.file("task.md", &"Make the change, and test it.\n".repeat(20))?;
    let create = |n: usize| {
        let mut create = harness.st(&["task", "create", &format!("t{n}"), "--task", &text]);
        create.args(
            n.checked_sub(CHAINS)
                .map(|before| format!("--deps=t{before}")),
        );
        create
    };
    harness.fill(TASKS)?;
    let (ready, peer) = (
        |_| Ok(harness.st(&["task", "list", "--ready"])),
        |_| harness.git_version(),
    );
    let list = alternate(ROUNDS, ready, peer)?;
    let floor = alternate(ROUNDS, ready, |_| harness.sqlite(READY))?;
    let beads = against_beads(harness)?;
    let added = alternate(ROUNDS, |round| Ok(create(TASKS + round)), peer)?;
    Ok(vec![
        ratio(
            "`task list --ready` among 10,000 tasks, to `git --version`",
            list,
            5.0,
        ),
        ratio("The same, to `sqlite3` with the bare query", floor, 2.0),
        beads,
        Measurement::at_most("Its memory", list[0].peak_mb, 30.0, " MB"),
        ratio(
            "`task create` among 10,000 tasks, to `git --version`",
            added,
            5.0,
        ),
        Measurement::at_most("Its memory", added[0].peak_mb, 30.0, " MB"),
    ])
}

fn against_beads(harness: &Harness) -> Result<Measurement> {
    let ours = |_| Ok(harness.st(&["task", "list", "--ready"]));
    let Some(br) = harness
        .tools()?
        .peer("beads_rust@0.7.6 --no-default-features", "br")
    else {
        return Ok(speed_up(
            "`br` did not build; `sqlite3`, to the same",
            alternate(ROUNDS, ours, |_| harness.sqlite(READY))?,
            5.0,
        ));
    };
    let br = |args: &str| {
        let mut command = harness.command(&br);
        command.args(args.split(' '));
        command
    };
    let issue = |n: usize| {
        let (id, at) = (format!("t-{n}"), "2020-01-01T00:00:00Z");
        let needs = |before| json!({"issue_id": id, "depends_on_id": format!("t-{before}"), "type": "blocks", "created_at": at});
        let needs = Vec::from_iter(n.checked_sub(CHAINS).map(needs));
        let issue = json!({"id": id, "title": id, "status": "open", "priority": 2, "issue_type": "task", "created_at": at, "updated_at": at, "dependencies": needs});
        format!("{issue}\n")
    };
    measure(&mut br("init --prefix t"))?;
    harness.file(
        "project/.beads/issues.jsonl",
        &String::from_iter((0..TASKS).map(issue)),
    )?;
    measure(&mut br("sync --import-only"))?;
    let listed = br("ready --json").stdout(Stdio::piped()).output()?.stdout;
    let listed: Vec<serde_json::Value> = serde_json::from_slice(&listed)?;
    ensure!(listed.len() == CHAINS, "br finds {} ready", listed.len());
    Ok(speed_up(
        "`br ready` on the same graph, to that",
        alternate(15, ours, |_| Ok(br("ready")))?,
        5.0,
    ))
}
