//! Importing a long plan, and revising a long mission.

use anyhow::Result;

use super::Measurement;
use super::harness::{CHAINS, Cost, Harness, alternate, measure, ratio};
use super::missions::chain;

const TASKS: usize = 10_000;
const ROUNDS: usize = 7;

pub(super) fn run(harness: &Harness) -> Result<Vec<Measurement>> {
    let mut measurements = import(harness)?;
    measurements.push(apply(&harness.another()?)?);
    Ok(measurements)
}

fn import(harness: &Harness) -> Result<Vec<Measurement>> {
    // Backwards, so that each item comes before the one that it needs.
    let item = |n: usize| {
        let after = n.checked_sub(CHAINS).map(|it| format!(" (after: t{it})"));
        format!(
            "- [ ] t{n}: Do part {n}{}\n  Make the change, and test it.\n",
            after.unwrap_or_default()
        )
    };
    let list = |tasks: usize| {
        harness.file(
            &format!("{tasks}.md"),
            &String::from_iter((0..tasks).rev().map(item)),
        )
    };
    let (large, small) = (list(TASKS)?, list(TASKS / 10)?);
    let into_a_new_home = |file: &str, home: String| {
        let mut import = harness.st(&["task", "import", file]);
        import.env("ST_HOME", harness.path(&home));
        Ok(import)
    };
    let costs = alternate(
        ROUNDS,
        |round| into_a_new_home(&large, format!("large-{round}")),
        |round| into_a_new_home(&small, format!("small-{round}")),
    )?;
    let mut one_by_one = Cost {
        time: Default::default(),
        ..costs[0]
    };
    for n in 0..TASKS {
        let mut create = harness.st(&[
            "task",
            "create",
            &format!("t{n}"),
            "--text",
            "Make the change, and test it.",
        ]);
        one_by_one.time +=
            measure(create.args(n.checked_sub(CHAINS).map(|it| format!("--deps=t{it}"))))?.time;
    }
    Ok(vec![
        ratio("`task import` of 10,000 tasks, to 1,000", costs, 12.0),
        ratio(
            "The same, to 10,000 of `task create`",
            [costs[0], one_by_one],
            0.1,
        ),
    ])
}

fn apply(harness: &Harness) -> Result<Measurement> {
    let held = format!(
        "baseline \"go\" {{ exists \"resource/go\" }}\n{}",
        chain(500)
    );
    let file = harness.file("long.kdl", &held)?;
    // It ends with 5, and leaves the run.
    harness
        .st(&["mission", "run", &file, "--agent", "sh", "--timeout", "1s"])
        .output()?;
    let revise = |round: usize| {
        harness.file(
            "long.kdl",
            &held.replace("Do part 250.", &format!("Do part 250, take {round}.")),
        )?;
        Ok(harness.st(&["mission", "apply", &file]))
    };
    let costs = alternate(3 * ROUNDS, revise, |_| {
        Ok(harness.st(&["mission", "check", &file]))
    })?;
    Ok(ratio(
        "`mission apply` of one changed line among 500 steps, to `mission check`",
        costs,
        3.0,
    ))
}
