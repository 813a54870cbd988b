//! A fan's workers side by side, and what a pick did.

use std::time::Duration;

use st_tasks::{FanWorker, Picked};

use super::{cell, first_of, joined, merged, proof, table, verdict, worker_state};
use crate::ui::{BOLD, DIM, GREEN, RED, YELLOW, paint};

pub(crate) fn fan(workers: &[FanWorker]) -> String {
    let row = |it: &FanWorker| {
        let (worker, none) = (&it.worker, || paint(DIM, "-"));
        let lines = it.added.zip(it.removed).map(|(added, removed)| {
            format!(
                "{} {}",
                paint(GREEN, format!("+{added}")),
                paint(RED, format!("-{removed}"))
            )
        });
        let note = [
            &worker.unreachable,
            &worker.needs,
            &worker.summary,
            &worker.checking,
        ];
        [
            if it.picked {
                paint(BOLD, format!("{} (picked)", worker.name))
            } else {
                worker.name.to_string()
            },
            super::agent(worker),
            worker_state(worker.state),
            it.files.map_or_else(none, |files| files.to_string()),
            lines.unwrap_or_else(none),
            match (it.files, it.uncommitted) {
                (None, _) => none(),
                (_, true) => paint(YELLOW, "yes"),
                (_, false) => "no".to_owned(),
            },
            if it.gates.is_empty() {
                none()
            } else {
                Vec::from_iter(
                    it.gates
                        .iter()
                        .map(|gate| gate.verdict.map_or_else(none, verdict)),
                )
                .join(" ")
            },
            worker
                .proof
                .map_or_else(none, |_| proof(worker.proof, worker.flaky)),
            humantime::format_duration(Duration::from_secs(it.seconds)).to_string(),
            super::token_count(worker),
            first_of(&note),
        ]
    };
    let heading = [
        "WORKER",
        "AGENT",
        "STATE",
        "FILES",
        "LINES",
        "UNCOMMITTED",
        "GATES",
        "PROOF",
        "TIME",
        "TOKENS",
        "SUMMARY",
    ];
    let mut text = table(heading, workers.iter().map(row));
    if let Some(first) = workers.first().filter(|first| !first.gates.is_empty()) {
        text += &format!(
            "\ngates, in order: {}\n",
            joined(first.gates.iter().map(|gate| cell(&gate.name)))
        );
    }
    for worker in workers.iter().map(|it| &it.worker) {
        text.extend((worker.failure.iter()).map(|why| format!("{}: {}\n", worker.name, cell(why))));
    }
    text
}

pub(crate) fn picked(picked: &Picked) -> String {
    let why = picked
        .why
        .as_ref()
        .map(|why| format!(", because {}", why.replace('\n', "\n  ")));
    let mut lines = vec![format!(
        "picked {}{}",
        picked.id.name(),
        why.unwrap_or_default()
    )];
    let Some(merge) = &picked.merge else {
        lines.push("it is merged once it is approved\nhint: st attention ls".to_owned());
        return lines.join("\n");
    };
    lines.push(merged(merge));
    let names = |ids: &[st_tasks::Id]| joined(ids.iter().map(|id| id.name()));
    lines.extend((!picked.also_merged.is_empty()).then(|| {
        format!(
            "warning: the work of {} was merged before, and is there too",
            names(&picked.also_merged)
        )
    }));
    lines.extend((!picked.kept.is_empty()).then(|| format!("kept {}", names(&picked.kept))));
    lines.extend(picked.removed.first().map(|first| {
        format!(
            "removed {}\nhint: st worker restore {first} brings one back",
            names(&picked.removed)
        )
    }));
    lines.join("\n")
}
