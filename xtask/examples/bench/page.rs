//! How soon the review page shows a large diff and a large run, in a real browser.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use st_test_support::{Browser, Scratch};

use super::Measurement;
use super::harness::{Harness, measure};
use xtask::Tools;

const LINES: usize = 50_000;
const ROUNDS: usize = 5;

pub(super) fn run(harness: &Harness) -> Result<Vec<Measurement>> {
    Tools::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))?.need_browser()?;
    let identity = ["-c", "user.name=Bench", "-c", "user.email=bench@localhost"];
    measure(harness.command("git").args(identity).args([
        "commit",
        "--allow-empty",
        "-qm",
        "Start",
    ]))?;
    let scratch = Scratch::plain();
    let (mut browser, mut measurements) = (Browser::start(&scratch), Vec::new());
    for (name, files, spread) in [("one", 1, "one file"), ("many", 1_000, "1,000 files")] {
        fs::create_dir(harness.path(name))?;
        let line =
            |n| format!("pub fn item_{n}(text: &str) -> usize {{ text.len() * {n} }} // \"{n}\"\n");
        for file in 0..files {
            harness.file(
                &format!("{name}/{file}.rs"),
                &String::from_iter((0..LINES / files).map(line)),
            )?;
        }
        let task = harness.file("task.sh", &format!("cp ~/{name}/* ."))?;
        measure(
            harness
                .st(&[
                    "worker",
                    "start",
                    "--agent",
                    "sh",
                    "--worktree",
                    "--name",
                    name,
                ])
                .args(["--task", &task]),
        )?;
        measure(&mut harness.st(&["worker", "wait", name]))?;
        let what = format!("The page's first screen of a diff of 50,000 lines in {spread}");
        let (address, code) = (format!("/changes?id={name}&"), ("#file-0 .added .k", "fn"));
        measurements.push(median_under_a_second(what, || {
            first_screen(harness, &mut browser, &address, code)
        })?);
    }
    let large = harness.another()?;
    let item = |n: usize| format!("- [ ] t{n}: true (after: t{})\n", n / 2);
    let plan = large.file(
        "plan.md",
        &format!("- [x] t0\n{}", String::from_iter((1..=1_000).map(item))),
    )?;
    measure(&mut large.st(&["task", "import", &plan, "--agent", "sh", "--gate", "true"]))?;
    for (when, selector) in [
        ("before it starts", "svg .task"),
        ("once it has finished", "#tasks .timeline"),
    ] {
        let what = format!("The page's first screen of a run of 1,000 tasks, {when}");
        measurements.push(median_under_a_second(what, || {
            first_screen(&large, &mut browser, "/?", (selector, ""))
        })?);
        measure(&mut large.st(&["task", "run"]))?;
    }
    Ok(measurements)
}

fn median_under_a_second(
    what: String,
    mut time: impl FnMut() -> Result<Duration>,
) -> Result<Measurement> {
    let mut times = (0..ROUNDS).map(|_| time()).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(Measurement::at_most(
        what,
        times[ROUNDS / 2].as_secs_f64(),
        1.0,
        " s",
    ))
}

/// From asking a new server for the page until an element with that text is on it.
fn first_screen(
    harness: &Harness,
    browser: &mut Browser,
    address: &str,
    (selector, text): (&str, &str),
) -> Result<Duration> {
    browser.open("about:blank");
    let mut server = harness.st(&["web"]).stdout(Stdio::piped()).spawn()?;
    let url = BufReader::new(server.stdout.take().context("it is piped")?)
        .lines()
        .next();
    let url = url.context("st web printed no address")??;
    let start = Instant::now();
    browser.open(&url.replace("/?", address));
    browser.sees(selector, text);
    let time = start.elapsed();
    server.kill()?;
    server.wait()?;
    Ok(time)
}
