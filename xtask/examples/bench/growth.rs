//! Work that could grow with the square of its size, beside a tenth of it. And a large file that no task touches.

use std::fs::{self, File};
use std::io::{self, Read};

use anyhow::Result;

use super::Measurement;
use super::harness::{Harness, alternate, alternate_exiting, measure, ratio};

const ROUNDS: usize = 5;
const LIMIT: f64 = 12.0;

pub(super) fn run(harness: &Harness) -> Result<Vec<Measurement>> {
    Ok(vec![
        hard_links(harness)?,
        overlap(&harness.another()?)?,
        large_file(&harness.another()?)?,
        too_many_steps(&harness.another()?)?,
        fan_in(harness)?,
    ])
}

fn hard_links(harness: &Harness) -> Result<Measurement> {
    let guarded = |files: usize| {
        let harness = harness.another()?;
        fs::create_dir_all(harness.path("project/own/from"))?;
        for file in 0..files {
            harness.file(&format!("project/own/from/{file}"), "")?;
        }
        let script = harness.file("task.sh", "true")?;
        let start = ["--task", &script, "--agent", "sh", "--owns", "own"];
        measure(harness.st(&["worker", "start"]).args(start))?;
        measure(&mut harness.st(&["worker", "wait", "w1"]))?;
        anyhow::Ok(move |_| {
            let _ = fs::remove_dir_all(harness.path("project/own/to"));
            let mut guard = harness.st(&["__guard"]);
            guard.arg(harness.path(".local/share/st/logs/project/w1/bounds.json"));
            guard.args(["sh", "-c", "cp -al own/from own/to && chmod -R g+w own"]);
            Ok(guard)
        })
    };
    let costs = alternate(ROUNDS, guarded(5_000)?, guarded(500)?)?;
    Ok(ratio(
        "`cp -al` and `chmod -R` of 5,000 owned files under the guard, to 500",
        costs,
        LIMIT,
    ))
}

/// `worker start` compares the patterns with those of the worker beside it.
fn overlap(harness: &Harness) -> Result<Measurement> {
    let patterns = |name: &str, count| {
        Vec::from_iter((0..count).map(|n| format!("src/{name}{n}/**/*.rs"))).join(",")
    };
    let wait = format!(
        "while [ -d {:?} ]; do sleep 0.2; done",
        harness.path("project")
    );
    let script = harness.file("task.sh", &wait)?;
    let start = |name: &str, count| {
        let owns = patterns(name, count);
        harness.st(&[
            "worker", "start", "--task", &script, "--agent", "sh", "--name", name, "--owns", &owns,
        ])
    };
    let beside = |count| {
        move |_| {
            harness.st(&["run", "cancel"]).status()?;
            harness.st(&["run", "rm", "project", "--force"]).status()?;
            measure(&mut start("a", count))?;
            Ok(start("b", count))
        }
    };
    let costs = alternate(ROUNDS, beside(1_000), beside(100))?;
    measure(&mut harness.st(&["run", "cancel"]))?;
    Ok(ratio(
        "`worker start` with 1,000 patterns beside a worker with as many, to 100",
        costs,
        LIMIT,
    ))
}

fn large_file(harness: &Harness) -> Result<Measurement> {
    harness.file(
        ".gitconfig",
        "[user]\nname = Bench\nemail = bench@localhost\n",
    )?;
    let mut noise = File::open("/dev/urandom")?.take(20_000_000);
    io::copy(
        &mut noise,
        &mut File::create(harness.path("project/large"))?,
    )?;
    harness.file("task.sh", "echo $ST_WORKER >$(basename $ST_WORKER)")?;
    let shell = |script: String| {
        let mut shell = harness.command("sh");
        shell.args(["-ec", &script]).env("ST", &harness.st);
        Ok(shell)
    };
    measure(&mut shell("git add large; git commit -qm Large".into())?)?;
    let ours = |n| {
        shell(format!(
            "$ST worker clean --spares; $ST worker start --name w{n} --task ../task.sh --agent sh --worktree
            $ST worker wait w{n}; $ST worker merge w{n} --commit; $ST worker clean w{n}"
        ))
    };
    let by_hand = |n| {
        shell(format!(
            "git worktree add -b p{n} ../p{n}; (cd ../p{n}; echo {n} >p{n}; git add -A; git commit -m Work)
            git merge p{n}; git worktree remove ../p{n}; git branch -d p{n}"
        ))
    };
    let what = "A task from start to clean beside an untouched file of 20 MB, to git by hand";
    Ok(ratio(what, alternate(2 * ROUNDS + 1, ours, by_hand)?, 1.5))
}

fn too_many_steps(harness: &Harness) -> Result<Measurement> {
    let step = |n| format!("step \"s{n}\" {{ goal \"x\" }}\n");
    let file = harness.file("huge.kdl", &String::from_iter((0..500_000).map(step)))?;
    let check = |_| Ok(harness.st(&["mission", "check", &file]));
    let [cost, _] = alternate_exiting(2, 3, check, |_| harness.git_version())?;
    let what = "Memory to refuse a mission of 500,000 steps";
    Ok(Measurement::at_most(what, cost.peak_mb, 500.0, " MB")
        .with_note(format_args!("{:.1?}", cost.time)))
}

fn fan_in(harness: &Harness) -> Result<Measurement> {
    let of = |steps: usize| {
        let mut kept = Vec::new();
        move |_| {
            let harness = harness.another()?;
            let step = |n| format!("step \"s{n}\" {{ goal \"true\" }}\n");
            let need = |n| format!("step \"s{n}\"\n");
            let [each, all] = [step, need].map(|line| String::from_iter((0..steps).map(line)));
            let text = format!("{each}step \"last\" {{ goal \"true\"; depends-on {{ {all} }} }}");
            let file = harness.file("fan-in.kdl", &text)?;
            let run = harness.st(&["mission", "run", &file, "--agent", "sh"]);
            kept.push(harness);
            Ok(run)
        }
    };
    let what = "A mission in which one step depends on 5,000 others, to 500";
    Ok(ratio(what, alternate(1, of(5_000), of(500))?, LIMIT))
}
