//! What worktrees cost on 20,000 files, beside plain git. Ours is the whole of `worker start`, up to a
//! running agent.

use std::fs::{self, File};
use std::io::{self, Read};
use std::process::Command;

use anyhow::{Context, Result};

use super::Figure;
use super::lab::{Lab, cost, in_turns, ratio, speed_up};

const FOLDERS: usize = 400;
const FILES: usize = 50;
const ROUNDS: usize = 5;
const SLOW_ROUNDS: usize = 3;
const CHANGE: &str = "echo more >>d1/f1; echo more >>d2/f2; echo new >new";

pub(super) fn in_a_repository(lab: &Lab) -> Result<Vec<Figure>> {
    generate(lab)?;
    cost(&mut shell(
        lab,
        "git add -A && git commit -qm All && git gc -q",
    ))?;
    let add = |count: usize| {
        move |_| {
            settle(lab, "rm -rf ../plain; git worktree prune")?;
            let add = "git worktree add -q -B plain/$n ../plain/$n || exit";
            Ok(shell(
                lab,
                &format!("for n in $(seq {count}); do {add}; done"),
            ))
        }
    };
    let first = in_turns(ROUNDS, |_| cold(lab, &[]), add(1))?;
    let recycled = in_turns(ROUNDS, |_| start(lab, CHANGE, &[]), add(1))?;
    let moved = |round| {
        settle(lab, &format!("echo {round} >>d3/f3; git commit -qam More"))?;
        start(lab, CHANGE, &[])
    };
    let moved = in_turns(ROUNDS, moved, add(1))?;
    let worktrunk = lab.tools()?.peer("worktrunk@0.67.0", "wt");
    let switch = |_| {
        settle(
            lab,
            "rm -rf ../project.wt; git worktree prune; git branch -qD wt; true",
        )?;
        let mut command = lab.command(worktrunk.as_ref().context("worktrunk")?);
        command.args(["switch", "--create", "wt"]);
        Ok(command)
    };
    let (switch_name, switched) = match worktrunk {
        Some(_) => (
            "`wt switch --create`",
            in_turns(ROUNDS, |_| start(lab, CHANGE, &[]), switch)?,
        ),
        None => ("worktrunk did not build; `git worktree add`", recycled),
    };
    settle(lab, "rm -rf ../project.wt")?;
    let fan = in_turns(SLOW_ROUNDS, |_| cold(lab, &["--fan", "8"]), add(8))?;

    settle(
        lab,
        &format!("for d in ../plain/*; do (cd $d; {CHANGE}); done"),
    )?;
    let look = "for d in ../plain/*; do git -C $d status && git -C $d diff --stat || exit; done";
    let compare = in_turns(
        3 * ROUNDS,
        |_| Ok(lab.st(&["worker", "fan"])),
        |_| Ok(shell(lab, look)),
    )?;
    // Both now see the same eight.
    settle(lab, "rm -rf ../plain; git worktree prune")?;
    let (list_name, listed) = match &worktrunk {
        Some(wt) => {
            let list = |_| {
                let mut command = lab.command(wt);
                command.arg("list");
                Ok(command)
            };
            (
                "`wt list`",
                in_turns(3 * ROUNDS, |_| Ok(lab.st(&["worker", "fan"])), list)?,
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

pub(super) fn in_a_folder(lab: &Lab) -> Result<Vec<Figure>> {
    fs::remove_dir_all(lab.path("project/.git"))?;
    generate(lab)?;
    let by_hand = |_| {
        settle(lab, "rm -rf ../plain ../plain.git")?;
        let git = "git --git-dir=../plain.git --work-tree=.";
        let steps = [
            "init -q",
            "add -A",
            "commit -qm All",
            "worktree add -q ../plain",
        ];
        Ok(shell(
            lab,
            &steps.map(|step| format!("{git} {step}")).join(" && "),
        ))
    };
    let afresh = |_| {
        let start = cold(lab, &[])?;
        cost(&mut shell(lab, "rm -rf ~/.local/share/st; sync"))?;
        Ok(start)
    };
    let first = in_turns(SLOW_ROUNDS, afresh, by_hand)?;
    let what = "A snapshot's first worktree, to `git init`, `add`, `commit` and `worktree add`";
    let (small, large) = (
        peak_with_a_file_of(lab, 100)?,
        peak_with_a_file_of(lab, 1000)?,
    );
    let memory = "Peak memory of a snapshot and a merge with files of 1 GB, to 100 MB";
    Ok(vec![
        ratio(what, first, 0.8),
        Figure::at_most(memory, large.max(small) / large.min(small), 1.2, "×")
            .with_note(format_args!("{large:.0} MB to {small:.0} MB")),
    ])
}

/// The most that `st`, or a git that it runs, holds to snapshot one file and to merge another.
fn peak_with_a_file_of(lab: &Lab, megabytes: u64) -> Result<f64> {
    clear(lab)?;
    cost(&mut shell(lab, "rm -rf ./* ~/.local/share/st"))?;
    let mut noise = File::open("/dev/urandom")?.take(megabytes * 1_000_000);
    io::copy(&mut noise, &mut File::create(lab.path("project/big"))?)?;
    let snapshot = cost(&mut start(lab, "echo x | cat - big >bigger", &[])?)?;
    settle(lab, "")?;
    let merge = cost(&mut lab.st(&["worker", "merge", "w", "--commit"]))?;
    Ok(snapshot.peak_mb.max(merge.peak_mb))
}

fn generate(lab: &Lab) -> Result<()> {
    lab.file(
        ".gitconfig",
        "[user]\nname = Bench\nemail = bench@localhost\n[gc]\nauto = 0\n",
    )?;
    for folder in 0..FOLDERS {
        fs::create_dir(lab.path(&format!("project/d{folder}")))?;
        for file in 0..FILES {
            let line = |n| {
                format!("pub fn item_{folder}_{file}_{n}(value: u64) -> u64 {{ value * {n} }}\n")
            };
            lab.file(
                &format!("project/d{folder}/f{file}"),
                &String::from_iter((0..10 + file).map(line)),
            )?;
        }
    }
    Ok(())
}

fn shell(lab: &Lab, script: &str) -> Command {
    let mut shell = lab.command("sh");
    shell.args(["-c", script]);
    shell
}

/// Lets the last worker end and runs `script`, so that nothing is left to slow down the next timing.
fn settle(lab: &Lab, script: &str) -> Result<()> {
    lab.file("go", "")?;
    lab.st(&["worker", "wait", "w"]).status()?;
    cost(&mut shell(lab, &format!("{script}\nsync"))).map(drop)
}

/// Removes the last worker, which leaves its worktree as a spare.
fn clear(lab: &Lab) -> Result<()> {
    settle(lab, "")?;
    lab.st(&["run", "rm", "project", "--force"]).status()?;
    Ok(())
}

fn start(lab: &Lab, script: &str, options: &[&str]) -> Result<Command> {
    clear(lab)?;
    settle(lab, "")?;
    // Like a real agent, it has nothing to verify while the others are still starting.
    fs::remove_file(lab.path("go"))?;
    let task = lab.file(
        "task.sh",
        &format!("until [ -e ~/go ]; do sleep 0.2; done; {script}"),
    )?;
    let mut start = lab.st(&[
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
fn cold(lab: &Lab, options: &[&str]) -> Result<Command> {
    clear(lab)?;
    cost(&mut lab.st(&["worker", "clean", "--spares"]))?;
    start(lab, CHANGE, options)
}
