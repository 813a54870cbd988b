//! What supervisors cost while their workers idle, and after a worker and a gate print 1 GB.

use std::fs;

use anyhow::{Context, Result};

use super::Measurement;
use super::harness::{Harness, Process, measure};

/// A worker's parent is its guard, and that one's is the supervisor.
const PARENTS: &str = "echo $PPID $(cut -d' ' -f4 /proc/$PPID/stat)";

pub(super) fn many(harness: &Harness) -> Result<Vec<Measurement>> {
    let reached = harness.pipe("reached")?;
    let script = harness.file(
        "task.sh",
        &format!("{PARENTS} > '{reached}'; exec sleep 600"),
    )?;
    let mut all = Vec::new();
    for _ in 0..64 {
        measure(&mut harness.st(&["worker", "start", "--agent", "sh", "--task", &script]))?;
        all.extend(
            fs::read_to_string(&reached)?
                .split_whitespace()
                .map(Process::new),
        );
    }
    let (wake_ups, memory) = (
        Process::wake_ups_of(&all),
        all.iter().map(Process::share_mb).sum::<Result<f64>>(),
    );
    measure(&mut harness.st(&["run", "cancel"]))?;
    Ok(vec![
        Measurement::at_most(
            "The supervisors and guards of 64 idle workers",
            memory?,
            300.0,
            " MB",
        ),
        Measurement::at_most("Their wake-ups in 3 s", wake_ups?, 0.0, ""),
    ])
}

pub(super) fn run(harness: &Harness) -> Result<Vec<Measurement>> {
    let (reached, go_on) = (harness.pipe("reached")?, harness.pipe("go-on")?);
    let pause = format!("{PARENTS} > '{reached}'; cat '{go_on}'");
    let flood = "yes 'a line of output' | head -c 1000000000";
    let script = harness.file("task.sh", &format!("{pause}\n{flood}\n{pause}\n"))?;
    let gate = format!("{flood}; {pause}");
    measure(&mut harness.st(&[
        "worker", "start", "--agent", "sh", "--task", &script, "--gate", &gate,
    ]))?;

    let parents = fs::read_to_string(&reached)?;
    let (guard, supervisor) = parents.split_once(' ').context("two process ids")?;
    let [guard, supervisor] = [guard, supervisor].map(Process::new);
    let mut measurements = vec![
        Measurement::at_most(
            "Wake-ups of an idle supervisor and its guard in 3 s",
            supervisor.wake_ups()? + guard.wake_ups()?,
            0.0,
            "",
        ),
        memory("The supervisor's memory", &supervisor)?,
    ];
    for printer in ["worker", "gate"] {
        fs::write(&go_on, "")?;
        fs::read(&reached)?;
        let what = format!("Its peak once the {printer} has printed 1 GB");
        measurements.push(memory(&what, &supervisor)?);
    }
    fs::write(&go_on, "")?;
    measure(&mut harness.st(&["worker", "wait", "w1"]))?;
    Ok(measurements)
}

fn memory(what: &str, process: &Process) -> Result<Measurement> {
    let own = format!("{:.2} MB of its own", process.own_mb()?);
    Ok(Measurement::at_most(what, process.peak_mb()?, 10.0, " MB").with_note(own))
}
