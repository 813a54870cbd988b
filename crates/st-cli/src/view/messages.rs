//! What commands say about what they did.

use st_tasks::{Merged, RunOutcome, TaskSummary, TreeSummary, WorkerSummary};

use super::{count, counts, joined};

pub(crate) fn started(worker: &WorkerSummary) -> String {
    let pane = worker.pane.as_ref().map(|pane| format!(", in pane {pane}"));
    let (dir, pane) = (worker.dir.display(), pane.unwrap_or_default());
    format!(
        "started {} with {} in {dir}{pane}",
        worker.name, worker.agent
    )
}

pub(crate) fn held_back(lost: &[TaskSummary]) -> String {
    let names = joined(
        lost.iter()
            .map(|task| format!("{} ({})", task.name, task.state)),
    );
    let first = lost
        .first()
        .map(|task| task.name.as_str())
        .unwrap_or("NAME");
    format!("held back by {names}\nhint: st task show {first}, then st task retry {first}")
}

pub(crate) fn outcome(outcome: &RunOutcome) -> String {
    match outcome.failed.as_slice() {
        [] => counts(&outcome.counts),
        lost => format!("{}\n{}", counts(&outcome.counts), held_back(lost)),
    }
}

pub(crate) fn merged(merged: &Merged) -> String {
    let (id, name, into) = (&merged.id, merged.id.name(), &merged.into);
    let mut lines = vec![match merged.merged {
        true => format!(
            "merged {name} into {into}: {}",
            count(merged.files.len(), "file")
        ),
        false => format!("{into} has the work of {name} already"),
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
        [tree] if forced => format!(
            "cleaned {}\nhint: st worker restore {} brings it back",
            tree.id.name(),
            tree.id
        ),
        _ => format!(
            "cleaned {}",
            joined(trees.iter().map(|tree| tree.id.name()))
        ),
    }
}
