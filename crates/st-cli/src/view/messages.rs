//! What commands say about what they did.

use st_tasks::{
    Merged, MissionSummary, Problems, RunOutcome, TaskSummary, TreeSummary, WorkerSummary,
};

use super::{count, counts, joined};
use crate::ui::{RED, paint, plain};

pub(crate) fn started(workers: &[WorkerSummary]) -> String {
    let line = |worker: &WorkerSummary| {
        let pane = worker.pane.as_ref().map(|pane| format!(", in pane {pane}"));
        // Until its folder on another machine is made, there is only the copy here.
        let dir = worker
            .machine_dir
            .as_ref()
            .or(worker.machine.is_none().then_some(&worker.dir));
        let dir = dir
            .map(|it| format!(" in {}", it.display()))
            .unwrap_or_default();
        let machine = worker.machine.as_ref().map(|name| format!(" on {name}"));
        let pane = pane.or(machine).unwrap_or_default();
        let waits = worker.checking.as_ref().filter(|_| worker.paused.is_some());
        let waits = waits
            .map(|it| format!("; it waits: {it}"))
            .unwrap_or_default();
        format!(
            "started {} with {}{dir}{pane}{waits}",
            worker.name, worker.agent
        )
    };
    Vec::from_iter(workers.iter().map(line)).join("\n")
}

/// The id that stands for all the workers of one start.
pub(crate) fn started_id(workers: &[WorkerSummary]) -> String {
    let id = workers.first().map(|it| it.fan.as_ref().unwrap_or(&it.id));
    id.map(ToString::to_string).unwrap_or_default()
}

pub(crate) fn held_back(failed: &[TaskSummary]) -> String {
    let names = joined(
        failed
            .iter()
            .map(|task| format!("{} ({})", task.name, task.state)),
    );
    let first = failed
        .first()
        .map(|task| task.name.as_str())
        .unwrap_or("NAME");
    format!("held back by {names}\nhint: st task show {first}, then st task retry {first}")
}

pub(crate) fn outcome(outcome: &RunOutcome) -> String {
    let mut lines = Vec::from_iter(outcome.merged.iter().map(merged));
    lines.extend(outcome.space.iter().map(super::space));
    lines.push(counts(&outcome.counts));
    lines.extend(
        outcome
            .timed_out
            .then(|| "the mission timed out".to_owned()),
    );
    lines.extend(outcome.picks.iter().map(|fan| {
        format!("{} waits for a pick\nhint: st worker fan {fan}, then st worker pick {fan} --best --commit; --merge picks by itself", fan.name())
    }));
    lines.extend(outcome.broken.iter().map(|id| {
        format!("{} waits for a gate that cannot run\nhint: st attention ls says why; once that is mended, st task run", id.name())
    }));
    if !outcome.paused.is_empty() {
        let names = joined(outcome.paused.iter().map(|id| id.name()));
        lines.push(format!("paused until you act: {names}\nhint: st attention ls says what each needs; then st task run"));
    }
    lines.extend((!outcome.failed.is_empty()).then(|| held_back(&outcome.failed)));
    lines.join("\n")
}

pub(crate) fn checked(mission: &MissionSummary) -> String {
    let steps = count(mission.steps.len(), "step");
    let mut text = format!("{} is valid: {steps}", mission.mission);
    if mission.state != "ready" {
        text += &format!("; it is {}, and does not run", mission.state);
    }
    if !mission.others.is_empty() {
        text += &format!("\nalso valid: {}", joined(&mission.others));
    }
    text
}

pub(crate) fn problems(problems: &Problems) -> String {
    let label = paint(RED.bold(), "error:");
    let line = |line: &str| match line.strip_prefix("error:") {
        Some(rest) => format!("{label}{rest}\n"),
        None => format!("{line}\n"),
    };
    let all = count(problems.as_slice().len(), "error");
    let shown = String::from_iter(plain(problems).lines().map(line));
    format!("{shown}\n{all} in {}", plain(problems.file()))
}

pub(crate) fn merged(merged: &Merged) -> String {
    let (id, name, into) = (&merged.id, merged.id.name(), &merged.into);
    let mut lines = vec![if merged.merged {
        format!(
            "merged {name} into {into}: {}",
            count(merged.files.len(), "file")
        )
    } else {
        format!("{into} has the work of {name} already")
    }];
    if !merged.uncommitted.is_empty() {
        lines.push("left out, because they are not committed:".to_owned());
        lines.extend(merged.uncommitted.iter().map(|file| format!("  {file}")));
        lines.push(format!("hint: st worker merge {id} --commit"));
    }
    lines.join("\n")
}

pub(crate) fn cleaned(trees: &[TreeSummary], forced: bool) -> String {
    match trees {
        [] => "nothing to clean".to_owned(),
        [tree, ..] if forced => format!(
            "{}\nhint: st worker restore {} brings it back",
            cleaned(trees, false),
            tree.id
        ),
        _ => format!(
            "cleaned {}",
            joined(trees.iter().map(|tree| tree.id.name()))
        ),
    }
}
