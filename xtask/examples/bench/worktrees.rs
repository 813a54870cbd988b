//! What worktrees cost on 20,000 files, beside plain git. Ours is the whole of `worker start`, up to a
//! running agent.

use std::fs::{self, File};
use std::io::{self, Read};
use std::process::Command;

use anyhow::{Context, Result};

use super::Measurement;
use super::harness::{Harness, alternate, measure, ratio, speed_up};

const FOLDERS: usize = 400;
const FILES: usize = 50;
const ROUNDS: usize = 5;
const SLOW_ROUNDS: usize = 3;
const CHANGE: &str = "echo more >>d1/f1; echo more >>d2/f2; echo new >new";

pub(super) fn in_a_repository(harness: &Harness) -> Result<Vec<Measurement>> {
    generate(harness)?;
    measure(&mut shell(
        harness,
        "git add -A && git commit -qm All && git gc -q",
    ))?;
    let add = |count: usize| {
        move |_| {
            settle(harness, "rm -rf ../plain; git worktree prune")?;
            let add = "git worktree add -q -B plain/$n ../plain/$n || exit";
            Ok(shell(
                harness,
                &format!("for n in $(seq {count}); do {add}; done"),
            ))
        }
    };
    let first = alternate(ROUNDS, |_| cold(harness, &[]), add(1))?;
    let recycled = alternate(ROUNDS, |_| start(harness, CHANGE, &[]), add(1))?;
    let moved = |round| {
        settle(
            harness,
            &format!("echo {round} >>d3/f3; git commit -qam More"),
        )?;
        start(harness, CHANGE, &[])
    };
    let moved = alternate(ROUNDS, moved, add(1))?;
    let worktrunk = harness.tools()?.peer("worktrunk@0.67.0", "wt");
    let switch = |_| {
        settle(
            harness,
            "rm -rf ../project.wt; git worktree prune; git branch -qD wt; true",
        )?;
        let mut command = harness.command(worktrunk.as_ref().context("worktrunk")?);
        command.args(["switch", "--create", "wt"]);
        Ok(command)
    };
    let (switch_name, switched) = match worktrunk {
        Some(_) => (
            "`wt switch --create`",
            alternate(ROUNDS, |_| start(harness, CHANGE, &[]), switch)?,
        ),
        None => ("worktrunk did not build; `git worktree add`", recycled),
    };
    settle(harness, "rm -rf ../project.wt")?;
    let fan = alternate(SLOW_ROUNDS, |_| cold(harness, &["--fan", "8"]), add(8))?;

    settle(
        harness,
        &format!("for d in ../plain/*; do (cd $d; {CHANGE}); done"),
    )?;
    let look = "for d in ../plain/*; do git -C $d status && git -C $d diff --stat || exit; done";
    let compare = alternate(
        3 * ROUNDS,
        |_| Ok(harness.st(&["worker", "fan"])),
        |_| Ok(shell(harness, look)),
    )?;
    // Both now see the same eight.
    settle(harness, "rm -rf ../plain; git worktree prune")?;
    let (list_name, listed) = match &worktrunk {
        Some(wt) => {
            let list = |_| {
                let mut command = harness.command(wt);
                command.arg("list");
                Ok(command)
            };
            (
                "`wt list`",
                alternate(3 * ROUNDS, |_| Ok(harness.st(&["worker", "fan"])), list)?,
            )
        }
        None => ("worktrunk did not build; that loop", compare),
    };
    Ok(vec![
        ratio("A first worktree, to `git worktree add`", first, 1.0),
        ratio("A recycled one", recycled, 0.15),
        ratio("A recycled one, after a new commit", moved, 0.15),
        ratio("A fan of 8, to eight of those in a row", fan, 0.7),
        ratio(
            "`worker fan` on 8, to a loop of `git status` and `git diff --stat`",
            compare,
            0.6,
        ),
        speed_up(
            &format!("{switch_name}, to a recycled worktree"),
            switched,
            5.0,
        ),
        speed_up(&format!("{list_name} on 8, to `worker fan`"), listed, 2.0),
    ])
}

pub(super) fn in_a_folder(harness: &Harness) -> Result<Vec<Measurement>> {
    fs::remove_dir_all(harness.path("project/.git"))?;
    generate(harness)?;
    let by_hand = |_| {
        settle(harness, "rm -rf ../plain ../plain.git")?;
        let git = "git --git-dir=../plain.git --work-tree=.";
        let steps = [
            "init -q",
            "add -A",
            "commit -qm All",
            "worktree add -q ../plain",
        ];
        Ok(shell(
            harness,
            &steps.map(|step| format!("{git} {step}")).join(" && "),
        ))
    };
    let from_scratch = |_| {
        let start = cold(harness, &[])?;
        measure(&mut shell(harness, "rm -rf ~/.local/share/st; sync"))?;
        Ok(start)
    };
    let first = alternate(SLOW_ROUNDS, from_scratch, by_hand)?;
    let what = "A snapshot's first worktree, to `git init`, `add`, `commit` and `worktree add`";
    let (small, large) = (
        peak_with_a_file_of(harness, 100)?,
        peak_with_a_file_of(harness, 1000)?,
    );
    let memory = "Peak memory of a snapshot and a merge with files of 1 GB, to 100 MB";
    Ok(vec![
        ratio(what, first, 0.8),
        Measurement::at_most(memory, large.max(small) / large.min(small), 1.2, "×")
            .with_note(format_args!("{large:.0} MB to {small:.0} MB")),
    ])
}

/// The most that `st`, or a git that it runs, holds to snapshot one file and to merge another.
fn peak_with_a_file_of(harness: &Harness, megabytes: u64) -> Result<f64> {
    clear(harness)?;
    measure(&mut shell(harness, "rm -rf ./* ~/.local/share/st"))?;
    let mut noise = File::open("/dev/urandom")?.take(megabytes * 1_000_000);
    io::copy(&mut noise, &mut File::create(harness.path("project/big"))?)?;
    let snapshot = measure(&mut start(harness, "echo x | cat - big >bigger", &[])?)?;
    settle(harness, "")?;
    let merge = measure(&mut harness.st(&["worker", "merge", "w", "--commit"]))?;
    Ok(snapshot.peak_mb.max(merge.peak_mb))
}

fn generate(harness: &Harness) -> Result<()> {
    harness.file(
        ".gitconfig",
        "[user]\nname = Bench\nemail = bench@localhost\n[gc]\nauto = 0\n",
    )?;
    for folder in 0..FOLDERS {
        fs::create_dir(harness.path(&format!("project/d{folder}")))?;
        for file in 0..FILES {
            let line = |n| {
                format!("pub fn item_{folder}_{file}_{n}(value: u64) -> u64 {{ value * {n} }}\n")
            };
            harness.file(
                &format!("project/d{folder}/f{file}"),
                &String::from_iter((0..10 + file).map(line)),
            )?;
        }
    }
    Ok(())
}

fn shell(harness: &Harness, script: &str) -> Command {
    let mut shell = harness.command("sh");
    shell.args(["-c", script]);
    shell
}

/// Lets the last worker end and runs `script`, so that nothing is left to slow down the next timing.
fn settle(harness: &Harness, script: &str) -> Result<()> {
    harness.file("go", "")?;
    harness.st(&["worker", "wait", "w"]).status()?;
    measure(&mut shell(harness, &format!("{script}\nsync"))).map(drop)
}

/// Removes the last worker, which leaves its worktree as a spare.
fn clear(harness: &Harness) -> Result<()> {
    settle(harness, "")?;
    harness.st(&["run", "rm", "project", "--force"]).status()?;
    Ok(())
}

fn start(harness: &Harness, script: &str, options: &[&str]) -> Result<Command> {
    clear(harness)?;
    settle(harness, "")?;
    // Like a real agent, it has nothing to verify while the others are still starting.
    fs::remove_file(harness.path("go"))?;
    let task = harness.file(
        "task.sh",
        &format!("until [ -e ~/go ]; do sleep 0.2; done; {script}"),
    )?;
    let mut start = harness.st(&[
        "worker",
        "start",
        "--name",
        "w",
        "--agent",
        "sh",
        "--worktree",
    ]);
    start.args(["--task", &task]).args(options);
    Ok(start)
}

/// As [`start`], with no spare to take.
fn cold(harness: &Harness, options: &[&str]) -> Result<Command> {
    clear(harness)?;
    measure(&mut harness.st(&["worker", "clean", "--spares"]))?;
    start(harness, CHANGE, options)
}
