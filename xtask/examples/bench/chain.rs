//! What `st` adds to each task: 200 of them, each after the one before, that do nothing in a shell.

use anyhow::Result;

use super::Measurement;
use super::harness::{Harness, alternate, measure, ratio};

const TASKS: usize = 200;
const ROUNDS: usize = 5;

pub(super) fn run(harness: &Harness) -> Result<Vec<Measurement>> {
    let before = |n: usize| {
        n.checked_sub(1)
            .map(|it| format!("t{it}"))
            .unwrap_or_default()
    };
    // Without the semicolon, make would start no shell.
    let rules = (0..TASKS)
        .rev()
        .map(|n| format!("t{n}: {}\n\ttrue;\n", before(n)));
    harness.file("project/Makefile", &String::from_iter(rules))?;
    let script = harness.file("task.sh", "true;")?;
    let ours = |_| {
        measure(&mut harness.st(&["run", "new"]))?;
        for n in 0..TASKS {
            measure(&mut harness.st(&[
                "task",
                "create",
                &format!("t{n}"),
                "--task",
                &script,
                "--deps",
                &before(n),
            ]))?;
        }
        Ok(harness.st(&["task", "run", "--agent", "sh"]))
    };
    let chain = alternate(ROUNDS, ours, |_| Ok(harness.command(which::which("make")?)))?;
    Ok(vec![ratio(
        "A chain of 200 trivial `sh` tasks, to `make`",
        chain,
        10.0,
    )])
}
