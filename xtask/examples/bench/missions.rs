//! Checking a large mission, and how soon one goes on after a fact or an approval.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Measurement;
use super::harness::{Harness, Process, alternate, measure, ratio};

const ROUNDS: usize = 11;

pub(super) fn run(harness: &Harness) -> Result<Vec<Measurement>> {
    let (large, small) = (
        harness.file("large.kdl", &chain(10_000))?,
        harness.file("small.kdl", &chain(1_000))?,
    );
    let check = |file| Ok(harness.st(&["mission", "check", file]));
    let costs = alternate(ROUNDS, |_| check(&large), |_| check(&small))?;
    let mut measurements = vec![
        ratio("`mission check` of 10,000 steps, to 1,000", costs, 12.0),
        Measurement::at_most("Its memory", costs[0].peak_mb, 200.0, " MB"),
    ];
    measurements.extend(resume_times(harness)?);
    Ok(measurements)
}

pub(super) fn chain(steps: usize) -> String {
    let step = |n: usize| {
        let before = n
            .checked_sub(1)
            .map(|n| format!("depends-on {{ step \"s{n}\" }}"));
        format!(
            "step \"s{n}\" timeout=\"40m\" {{\n  goal \"Do part {n}.\"\n  {}\n  \
             retry {{ attempts 3; backoff \"10s\" }}\n  \
             gate \"tests\" {{ exec \"make test\"; time-limit \"10m\" }}\n}}\n",
            before.unwrap_or_default()
        )
    };
    (0..steps).map(step).collect()
}

/// One queue of gates, each followed by a script that tells the benchmark that it has started.
fn resume_times(harness: &Harness) -> Result<Vec<Measurement>> {
    let (started, parent) = (harness.pipe("started")?, harness.path("parent"));
    let round = |n| {
        format!(
            r#"step "fact-{n}" {{ produces {{ resource "r{n}" }} }}
            step "a{n}" {{ goal "echo >'{started}'" }}
            step "ask-{n}" {{
                gate "pid" {{ exec "echo $PPID >'{}'" }}
                gate "ok" type="human" {{ reviewer "person/p" }}
            }}
            step "b{n}" {{ goal "echo >'{started}'" }}
            "#,
            parent.display()
        )
    };
    let text = format!(
        "queue \"q\" {{ {} }}",
        String::from_iter((0..ROUNDS).map(round))
    );
    let mission = harness.file("releases.kdl", &text)?;
    let mut run = harness
        .st(&["mission", "run", &mission, "--agent", "sh"])
        .spawn()?;
    let release = |args: &[&str]| -> Result<Duration> {
        let start = Instant::now();
        measure(&mut harness.st(args))?;
        fs::read(&started)?;
        Ok(start.elapsed())
    };
    let (mut facts, mut approvals, mut wake_ups) = (Vec::new(), Vec::new(), 0.0);
    for n in 0..ROUNDS {
        until(harness, &["task", "show", &format!("fact-{n}")], |it| {
            it["gates"][0]["verdict"] == "pending"
        })?;
        facts.push(release(&["fact", "set", &format!("resource/r{n}")])?);
        let inbox = until(harness, &["attention", "ls"], |it| it[0]["kind"] == "gate")?;
        if n == 0 {
            for pid in [run.id().to_string(), fs::read_to_string(&parent)?] {
                wake_ups += Process::new(&pid).wake_ups()?;
            }
        }
        let id = inbox[0]["id"].as_str().context("an item has an id")?;
        approvals.push(release(&["attention", "approve", id, "--as", "p"])?);
    }
    ensure!(run.wait()?.success(), "the mission failed");
    let median = |what: &str, mut times: Vec<Duration>| {
        times.sort();
        let what = format!("From starting `{what}` to the next step's script");
        Measurement::at_most(what, times[ROUNDS / 2].as_secs_f64() * 1e3, 100.0, " ms")
    };
    let idle = "Wake-ups in 3 s of `mission run` and a supervisor that wait for a person";
    Ok(vec![
        median("fact set", facts),
        median("attention approve", approvals),
        Measurement::at_most(idle, wake_ups, 0.0, ""),
    ])
}

/// A command's JSON, once `reached` holds of it.
fn until(harness: &Harness, args: &[&str], reached: impl Fn(&Value) -> bool) -> Result<Value> {
    let start = Instant::now();
    loop {
        let output = harness
            .st(args)
            .arg("--json")
            .stdout(Stdio::piped())
            .output()?;
        let data = serde_json::from_slice(&output.stdout).unwrap_or_default();
        std::thread::sleep(Duration::from_millis(50));
        if reached(&data) {
            return Ok(data);
        }
        ensure!(
            start.elapsed().as_secs() < 60,
            "st {args:?} still gives {data}"
        );
    }
}
