//! What it costs to compare a pass with its start: runs of the gate, and memory for the tests' names.

use std::fs;

use anyhow::{Context, Result};

use super::Measurement;
use super::harness::{Harness, Process, measure};

const TASKS: usize = 20;

pub(super) fn run(harness: &Harness) -> Result<Vec<Measurement>> {
    for args in [
        "init --quiet",
        "config user.name bench",
        "config user.email bench@example.com",
        "commit --quiet --allow-empty --message=Start",
    ] {
        measure(harness.command(which::which("git")?).args(args.split(' ')))?;
    }
    Ok(vec![extra_runs(harness)?, memory(harness)?])
}

fn extra_runs(harness: &Harness) -> Result<Measurement> {
    let (runs, script) = (
        harness.file("runs", "")?,
        harness.file("task.sh", "echo $ST_STEP >>work")?,
    );
    let gate = format!("echo >>'{runs}'; printf '1..1\\nok 1 - a\\n'");
    for n in 0..TASKS {
        let (name, before) = (
            format!("t{n}"),
            n.checked_sub(1)
                .map(|it| format!("t{it}"))
                .unwrap_or_default(),
        );
        let options = [
            "--task",
            &script,
            "--deps",
            &before,
            "--worktree",
            "--gate",
            &gate,
        ];
        measure(harness.st(&["task", "create", &name]).args(options))?;
    }
    measure(&mut harness.st(&["task", "run", "--agent", "sh", "--merge"]))?;
    let extra = fs::read_to_string(runs)?.lines().count() as f64 - TASKS as f64;
    Ok(Measurement::at_most(
        format!("Runs of the gate in a merged chain of {TASKS} tasks, beyond one for each"),
        extra,
        1.0,
        "",
    ))
}

/// The second gate runs once the first has been compared with its baseline.
fn memory(harness: &Harness) -> Result<Measurement> {
    let (reached, go_on, script) = (
        harness.pipe("reached")?,
        harness.pipe("go-on")?,
        harness.file("task.sh", "echo >>work")?,
    );
    let tests = "seq 100000 | sed 's|.*|tests/unit/test_module.py::TestSomething::test_case_& PASSED|'; echo '100000 passed in 1.00s'";
    let pause = format!("echo $PPID >'{reached}'; cat '{go_on}'");
    let options = [
        "--agent",
        "sh",
        "--task",
        &script,
        "--worktree",
        "--gate",
        tests,
        "--gate",
        &pause,
    ];
    measure(
        harness
            .st(&["worker", "start", "--name", "many"])
            .args(options),
    )?;
    let peak = Process::new(&fs::read_to_string(&reached)?)
        .peak_mb()
        .context("the supervisor is gone");
    fs::write(go_on, "")?;
    measure(&mut harness.st(&["worker", "wait", "many"]))?;
    Ok(Measurement::at_most(
        "A supervisor's peak with 100,000 test results and their baseline",
        peak?,
        50.0,
        " MB",
    ))
}
