//! What `st` adds to each task: 200 of them, each after the one before, that do nothing in a shell.

use anyhow::Result;

use super::Figure;
use super::lab::{Lab, cost, in_turns, ratio};

const TASKS: usize = 200;
const ROUNDS: usize = 5;

pub(super) fn run(lab: &Lab) -> Result<Vec<Figure>> {
    let before = |n: usize| {
        n.checked_sub(1)
            .map(|it| format!("t{it}"))
            .unwrap_or_default()
    };
    // Without the semicolon, make would start no shell.
    let rules = (0..TASKS)
        .rev()
        .map(|n| format!("t{n}: {}\n\ttrue;\n", before(n)));
    lab.file("project/Makefile", &String::from_iter(rules))?;
    let script = lab.file("task.sh", "true;")?;
    let ours = |_| {
        cost(&mut lab.st(&["run", "new"]))?;
        for n in 0..TASKS {
            cost(&mut lab.st(&[
                "task",
                "create",
                &format!("t{n}"),
                "--task",
                &script,
                "--deps",
                &before(n),
            ]))?;
        }
        Ok(lab.st(&["task", "run", "--agent", "sh"]))
    };
    let chain = in_turns(ROUNDS, ours, |_| Ok(lab.command(which::which("make")?)))?;
    Ok(vec![ratio(
        "A chain of 200 trivial `sh` tasks, to `make`",
        chain,
        10.0,
    )])
}
