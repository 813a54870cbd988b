//! Commands among 100,000 tasks and 1,000,000 log entries, beside the same among a tenth of both.

use anyhow::Result;

use super::Measurement;
use super::harness::{Harness, alternate, measure, ratio};

const TASKS: usize = 100_000;
const ROUNDS: usize = 40;

pub(super) fn run(large: &Harness) -> Result<Vec<Measurement>> {
    let small = &large.another()?;
    for (harness, tasks) in [(large, TASKS), (small, TASKS / 10)] {
        harness.fill(tasks)?;
        // Making a task logs seven entries. The rest are copies of those.
        let missing = format!("(SELECT max(0, {} - count(*)) FROM log)", tasks * 10);
        let copy = format!(
            "INSERT INTO log (at, subject, kind, data) SELECT at, subject, kind, data FROM log LIMIT {missing}"
        );
        measure(&mut harness.sqlite(&copy)?)?;
        harness.file("task.sh", "true")?;
    }
    let both = |rounds, line: &str| {
        let command = |harness: &Harness, round: usize| {
            let mut command = harness.st(&[]);
            command.args(line.replace('N', &round.to_string()).split(' '));
            Ok(command)
        };
        alternate(
            rounds,
            |round| command(large, round),
            |round| command(small, round),
        )
    };
    let mut measurements = Vec::new();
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
        measurements.push(ratio(
            &format!("`{name}` among 100,000 tasks, to 10,000"),
            both(ROUNDS, line)?,
            1.5,
        ));
    }
    // Linear, within the same margin.
    measurements.push(ratio(
        "`task list` of 100,000 tasks, to 10,000",
        both(5, "task list")?,
        15.0,
    ));
    Ok(measurements)
}
