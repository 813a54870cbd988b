//! How soon the review page shows a large diff, in a real browser.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use st_test_support::{Browser, Scratch};

use super::Figure;
use super::lab::{Lab, cost};
use xtask::Tools;

const LINES: usize = 50_000;
const ROUNDS: usize = 5;

pub(super) fn run(lab: &Lab) -> Result<Vec<Figure>> {
    Tools::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))?.need_browser()?;
    let identity = ["-c", "user.name=Bench", "-c", "user.email=bench@localhost"];
    cost(
        lab.command("git")
            .args(identity)
            .args(["commit", "--allow-empty", "-qm", "Start"]),
    )?;
    let scratch = Scratch::plain();
    let (mut browser, mut figures) = (Browser::start(&scratch), Vec::new());
    for (name, files, spread) in [("one", 1, "one file"), ("many", 1_000, "1,000 files")] {
        fs::create_dir(lab.path(name))?;
        let line =
            |n| format!("pub fn item_{n}(text: &str) -> usize {{ text.len() * {n} }} // \"{n}\"\n");
        for file in 0..files {
            lab.file(
                &format!("{name}/{file}.rs"),
                &String::from_iter((0..LINES / files).map(line)),
            )?;
        }
        let task = lab.file("task.sh", &format!("cp ~/{name}/* ."))?;
        cost(
            lab.st(&[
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
        cost(&mut lab.st(&["worker", "wait", name]))?;
        let mut times = (0..ROUNDS)
            .map(|_| first_screen(lab, &mut browser, name))
            .collect::<Result<Vec<_>>>()?;
        times.sort();
        let what = format!("The page's first screen of a diff of 50,000 lines in {spread}");
        figures.push(Figure::at_most(
            what,
            times[ROUNDS / 2].as_secs_f64(),
            1.0,
            " s",
        ));
    }
    Ok(figures)
}

/// From asking a new server for the page until highlighted code is on it.
fn first_screen(lab: &Lab, browser: &mut Browser, worker: &str) -> Result<Duration> {
    browser.open("about:blank");
    let mut server = lab.st(&["web"]).stdout(Stdio::piped()).spawn()?;
    let url = BufReader::new(server.stdout.take().context("it is piped")?)
        .lines()
        .next();
    let url = url.context("st web printed no address")??;
    let start = Instant::now();
    browser.open(&url.replace("/?", &format!("/changes?id={worker}&")));
    browser.sees("#file-0 .added .k", "fn");
    let time = start.elapsed();
    server.kill()?;
    server.wait()?;
    Ok(time)
}
