//! The engine's reports as text for people. Nothing here prints or decides.

pub(crate) mod data;
mod facts;
mod fan;
pub(crate) mod graph;
mod inbox;
mod lists;
mod merging;
mod messages;
mod plans;
mod pulls;
mod refusals;
pub(crate) mod report;
mod task;

use std::collections::BTreeMap;
use std::io::Write;

use st_tasks::{Proof, TaskState, Tokens, Verdict, WorkerState};
use tabwriter::TabWriter;

pub(crate) use self::facts::{fact, fact_log, facts, message_list};
pub(crate) use self::fan::{fan, picked};
pub(crate) use self::inbox::inbox;
pub(crate) use self::lists::{findings, runs, status, tasks, trash, trees, workers};
pub(crate) use self::merging::{resolving, reverted, space};
pub(crate) use self::messages::{
    checked, cleaned, held_back, merged, outcome, problems, started, started_id,
};
pub(crate) use self::plans::{drafted, imported, initialized, removed, revision};
pub(crate) use self::pulls::{delivered, dismissed, followed, pull_request};
pub(crate) use self::task::{gates, task, verdicts};
use crate::ui::{CYAN, DIM, GREEN, RED, YELLOW, paint, plain};

pub(crate) fn task_state(state: TaskState) -> String {
    let style = match state {
        TaskState::Done => GREEN,
        TaskState::Failed => RED,
        TaskState::Running | TaskState::Verifying => CYAN,
        TaskState::Ready => YELLOW,
        _ => DIM,
    };
    paint(style, state)
}

pub(crate) fn worker_state(state: WorkerState) -> String {
    let style = match state {
        WorkerState::Passed => GREEN,
        WorkerState::Failed | WorkerState::Gone => RED,
        WorkerState::Waiting | WorkerState::Unreachable => YELLOW,
        _ => CYAN,
    };
    paint(style, state)
}

/// `claude`, or `claude on box`.
fn agent(worker: &st_tasks::WorkerSummary) -> String {
    match &worker.machine {
        Some(machine) => cell(&format!("{} on {machine}", worker.agent)),
        None => cell(&worker.agent),
    }
}

/// `fixed`, or `fixed, flaky`.
fn proof(proof: Option<Proof>, is_flaky: bool) -> String {
    let style = match proof {
        None => return String::new(),
        Some(Proof::Fixed | Proof::KeptGreen) if !is_flaky => GREEN,
        Some(_) => YELLOW,
    };
    let words = proof
        .map(|it| it.to_string())
        .into_iter()
        .chain(is_flaky.then(|| "flaky".to_owned()));
    paint(style, joined(words))
}

/// `round 2: 95, discarded: it does not beat 90`.
fn round(round: &st_tasks::ReportedRound) -> String {
    let metrics = match round.score.filter(|_| round.metrics.len() == 1) {
        Some(score) => vec![score.to_string()],
        None => Vec::from_iter(
            round
                .metrics
                .iter()
                .map(|(name, value)| format!("{name} {value}")),
        ),
    };
    if round.number == 0 {
        return format!("at the start: {}", joined(metrics));
    }
    let parts = metrics
        .into_iter()
        .chain([round.outcome.to_string()])
        .chain(round.best.then(|| "the best".to_owned()));
    let why = round.why.as_deref().map(|it| format!(": {}", cell(it)));
    format!(
        "round {}: {}{}",
        round.number,
        joined(parts),
        why.unwrap_or_default()
    )
}

fn verdict(verdict: Verdict) -> String {
    let style = match verdict {
        Verdict::Pass => GREEN,
        Verdict::Fail => RED,
        Verdict::Pending => YELLOW,
    };
    paint(style, verdict)
}

/// `3 done, 1 failed`.
pub(crate) fn counts(counts: &BTreeMap<TaskState, usize>) -> String {
    if counts.is_empty() {
        "no tasks".to_owned()
    } else {
        joined(
            counts
                .iter()
                .rev()
                .map(|(state, count)| format!("{count} {state}")),
        )
    }
}

pub(crate) fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

fn tokens(tokens: Tokens) -> String {
    let Tokens {
        input,
        output,
        cached,
    } = tokens;
    format!(
        "{} tokens ({input} in, {cached} cached, {output} out)",
        tokens.total()
    )
}

/// A worker's tokens for a table, where an agent that reports none must not seem to have used none.
fn token_count(worker: &st_tasks::WorkerSummary) -> String {
    match (worker.tokens.total(), worker.tokens_complete) {
        (0, false) => "?".to_owned(),
        (total, false) => format!("{total}+"),
        (total, true) => total.to_string(),
    }
}

fn joined(items: impl IntoIterator<Item: ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

/// The start of somebody's text, fit for one cell of a table.
pub(crate) fn cell(text: &str) -> String {
    const WIDTH: usize = 80;
    let line = text.lines().find(|line| !line.trim().is_empty());
    let line = plain(line.unwrap_or_default().trim()).replace('\t', " ");
    match line.char_indices().nth(WIDTH) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// The first of `notes` that there is, as a cell.
fn first_of(notes: &[&Option<String>]) -> String {
    let first = notes.iter().find_map(|note| note.as_deref());
    cell(first.unwrap_or_default())
}

/// Aligned columns under a heading, or nothing if there are no rows.
fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut rows = rows.into_iter().peekable();
    if rows.peek().is_none() {
        return String::new();
    }
    let mut table = TabWriter::new(Vec::new()).ansi(true);
    for row in [heading.map(|title| paint(DIM, title))]
        .into_iter()
        .chain(rows)
    {
        // Writing to memory cannot fail.
        let _ = writeln!(table, "{}", row.join("\t"));
    }
    let text = table.into_inner().unwrap_or_default();
    String::from_utf8_lossy(&text)
        .lines()
        .flat_map(|line| [line.trim_end(), "\n"])
        .collect()
}

fn indented(text: &str, by: usize) -> String {
    let line = |line: &str| format!("{}\n", format!("{:by$}{line}", "").trim_end());
    plain(text).lines().map(line).collect()
}
