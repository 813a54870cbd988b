//! Commands among 100,000 tasks and 1,000,000 log entries, beside the same among a tenth of both.

use anyhow::Result;

use super::Figure;
use super::lab::{Lab, cost, in_turns, ratio};

const TASKS: usize = 100_000;
const ROUNDS: usize = 40;

pub(super) fn run(large: &Lab) -> Result<Vec<Figure>> {
    let small = &large.another()?;
    for (lab, tasks) in [(large, TASKS), (small, TASKS / 10)] {
        lab.fill(tasks)?;
        // Making a task logs seven entries. The rest are copies of those.
        let missing = format!("(SELECT max(0, {} - count(*)) FROM log)", tasks * 10);
        let copy = format!(
            "INSERT INTO log (at, subject, kind, data) SELECT at, subject, kind, data FROM log LIMIT {missing}"
        );
        cost(&mut lab.sqlite(&copy)?)?;
        lab.file("task.sh", "true")?;
    }
    let both = |rounds, line: &str| {
        let command = |lab: &Lab, round: usize| {
            let mut command = lab.st(&[]);
            command.args(line.replace('N', &round.to_string()).split(' '));
            Ok(command)
        };
        in_turns(
            rounds,
            |round| command(large, round),
            |round| command(small, round),
        )
    };
    let mut figures = Vec::new();
    for (name, line) in [
        ("task show", "task show t5000"),
        (
            "task create",
            "task create newN --task ../task.sh --deps t5000",
        ),
        ("task cancel", "task cancel tN"),
        ("task retry", "task retry tN"),
        ("task start", "task start tN --agent sh"),
    ] {
        figures.push(ratio(
            &format!("`{name}` among 100,000 tasks, to 10,000"),
            both(ROUNDS, line)?,
            1.5,
        ));
    }
    // Linear, within the same margin.
    figures.push(ratio(
        "`task list` of 100,000 tasks, to 10,000",
        both(5, "task list")?,
        15.0,
    ));
    Ok(figures)
}
