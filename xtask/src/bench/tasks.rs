//! Short commands in a run of 10,000 tasks: 100 chains of 100, so that 100 are ready.

use anyhow::Result;

use super::Figure;
use super::lab::{Lab, cost, in_turns, ratio};

const TASKS: usize = 10_000;
const CHAINS: usize = 100;
const ROUNDS: usize = 200;

pub(super) fn run(lab: &Lab) -> Result<Vec<Figure>> {
    let text = lab.file("task.md", &"Make the change, and test it.\n".repeat(20))?;
    let create = |n: usize| {
        let mut create = lab.st(&["task", "create", &format!("t{n}"), "--task", &text]);
        create.args(
            n.checked_sub(CHAINS)
                .map(|before| format!("--deps=t{before}")),
        );
        create
    };
    for n in 0..TASKS {
        cost(&mut create(n))?;
    }
    let peer = |_| lab.git_version();
    let list = in_turns(ROUNDS, |_| Ok(lab.st(&["task", "list", "--ready"])), peer)?;
    let added = in_turns(ROUNDS, |round| Ok(create(TASKS + round)), peer)?;
    Ok(vec![
        ratio(
            "`task list --ready` among 10,000 tasks, to `git --version`",
            list,
            5.0,
        ),
        Figure::at_most("Its memory", list[0].peak_mb, 30.0, " MB"),
        ratio(
            "`task create` among 10,000 tasks, to `git --version`",
            added,
            5.0,
        ),
        Figure::at_most("Its memory", added[0].peak_mb, 30.0, " MB"),
    ])
}
