//! The report on a run, for a terminal or as Markdown. Both say the same.

use std::time::Duration;

use st_tasks::{ReportedTask, RunReport, Spending};

use super::{cell, count, counts, indented, joined, task_state};
use crate::ui::{BOLD, YELLOW, paint, plain};

/// How many files or commits of one task are named.
const MOST_NAMED: usize = 10;

const NO_RUN: &str = "No run yet. `st task create` or `st worker start` opens one.";

pub(crate) fn text(report: &RunReport) -> String {
    let Some(run) = &report.run else {
        return NO_RUN.to_owned();
    };
    let mut text = format!(
        "{}: {}\n{}\n",
        paint(BOLD, format!("run {run}")),
        counts(&report.counts),
        total(report)
    );
    for (title, notes, tasks) in sections(report) {
        text += &format!("\n{}\n", paint(YELLOW, title));
        text.extend(notes.iter().map(|it| indented(it, 2)));
        for task in tasks {
            text += &format!(
                "\n{} {}{}\n",
                paint(BOLD, &task.name),
                task_state(task.state),
                plain(qualities(task))
            );
            text.extend(details(task).iter().map(|it| indented(it, 2)));
        }
    }
    text
}

pub(crate) fn markdown(report: &RunReport) -> String {
    let Some(run) = &report.run else {
        return NO_RUN.to_owned();
    };
    let mut text = format!(
        "# Run {}\n\n{}. {}.\n",
        escaped(run.as_str()),
        counts(&report.counts),
        escaped(&total(report))
    );
    let list =
        |lines: &[String]| String::from_iter(lines.iter().map(|it| format!("- {}\n", escaped(it))));
    for (title, notes, tasks) in sections(report) {
        text += &format!("\n## {title}\n");
        if !notes.is_empty() {
            text += &format!("\n{}", list(&notes));
        }
        for task in tasks {
            let heading = escaped(&format!("{}: {}{}", task.name, task.state, qualities(task)));
            text += &format!("\n### {heading}\n\n{}", list(&details(task)));
        }
    }
    text
}

/// Somebody's text as one line in which nothing is markup, a link or a mention.
fn escaped(text: &str) -> String {
    let line = Vec::from_iter(plain(text).split_whitespace().map(String::from)).join(" ");
    let escape = |c| {
        "\\`*_[]<>&#|~@$"
            .contains(c)
            .then_some('\\')
            .into_iter()
            .chain([c])
    };
    line.chars().flat_map(escape).collect()
}

/// Each with its title, what concerns the whole run, and its tasks.
fn sections(
    report: &RunReport,
) -> impl Iterator<Item = (&'static str, Vec<String>, Vec<&ReportedTask>)> {
    let (first, rest): (Vec<_>, Vec<_>) =
        report.tasks.iter().partition(|it| !it.concerns.is_empty());
    let (done, open): (Vec<_>, Vec<_>) = rest
        .into_iter()
        .partition(|it| it.state == st_tasks::TaskState::Done);
    let of_run = report.attention.iter().filter(|it| it.task.is_none());
    let all = [
        (
            "Needs a look",
            of_run.map(|it| it.question.clone()).collect(),
            first,
        ),
        ("Not done", Vec::new(), open),
        ("Done", Vec::new(), done),
    ];
    all.into_iter()
        .filter(|(_, notes, tasks)| !notes.is_empty() || !tasks.is_empty())
}

fn total(report: &RunReport) -> String {
    let budget = report.budget.map(|it| format!(", of a budget of {it}"));
    format!(
        "{}{}",
        spending(&report.spending),
        budget.unwrap_or_default()
    )
}

/// What follows the state: ` (fixed, merged, by claude)`.
fn qualities(task: &ReportedTask) -> String {
    let has_change = task.files.as_ref().is_some_and(|it| !it.is_empty());
    let all = [
        task.paused.map(|_| "paused".to_owned()),
        task.optional.then(|| "optional".to_owned()),
        task.proof.map(|it| it.to_string()),
        has_change.then(|| if task.merged { "merged" } else { "not merged" }.to_owned()),
        task.agent.as_ref().map(|it| format!("by {it}")),
    ];
    match joined(all.into_iter().flatten()) {
        none if none.is_empty() => none,
        some => format!(" ({some})"),
    }
}

fn details(task: &ReportedTask) -> Vec<String> {
    let mut lines = task.concerns.clone();
    if lines.is_empty() {
        lines.extend(task.waiting_for.iter().map(|it| format!("waits for {it}")));
    }
    lines.extend(
        task.summary
            .as_deref()
            .map(|it| format!("said: {}", cell(it))),
    );
    lines.extend(
        (task.pull_request.iter()).map(|it| format!("pull request {}", super::pull_request(it))),
    );
    for attempt in &task.attempts {
        lines.extend(attempt.failure.as_deref().map(|why| {
            format!(
                "attempt {} failed: {}",
                attempt.number,
                why.lines().next().unwrap_or_default()
            )
        }));
    }
    lines.extend(task.rounds.iter().map(super::round));
    for worker in &task.workers {
        let why = worker
            .attempts
            .last()
            .and_then(|it| it.failure.as_deref())
            .map(|it| format!(": {}", cell(it)));
        lines.push(format!(
            "{} is {}{}{}",
            worker.name,
            worker.state,
            qualities(worker),
            why.unwrap_or_default()
        ));
    }
    if let Some(files) = task.files.as_ref().filter(|it| !it.is_empty()) {
        let (added, removed) = files.iter().fold((0, 0), |(a, r), it| {
            (a + it.added.unwrap_or(0), r + it.removed.unwrap_or(0))
        });
        let more = files
            .len()
            .checked_sub(MOST_NAMED + 1)
            .map(|it| format!("and {} more", it + 1));
        let names = joined(
            files
                .iter()
                .take(MOST_NAMED)
                .map(|it| cell(&it.path))
                .chain(more),
        );
        lines.push(format!(
            "{} (+{added} -{removed}): {names}",
            count(files.len(), "file")
        ));
    }
    let commits = task.commits.as_deref().unwrap_or_default();
    lines.extend(
        commits
            .iter()
            .take(MOST_NAMED)
            .map(|it| format!("commit {:.10} {}", it.id, cell(&it.subject))),
    );
    lines.extend(
        (commits.len() > MOST_NAMED)
            .then(|| format!("and {} more commits", commits.len() - MOST_NAMED)),
    );
    if !task.attempts.is_empty() {
        let time = task.time.map(|it| {
            format!(
                "; {} working, {} waiting, {} verifying",
                span(it.working),
                span(it.waiting),
                span(it.verifying)
            )
        });
        lines.push(format!(
            "{}{}; {}",
            count(task.attempts.len(), "attempt"),
            time.unwrap_or_default(),
            spending(&task.spending)
        ));
    }
    lines
}

fn span(seconds: f64) -> String {
    humantime::format_duration(Duration::from_secs(seconds.round() as u64)).to_string()
}

/// `1200 tokens, at least $0.42`. What is not known is never shown as zero.
pub(super) fn spending(spending: &Spending) -> String {
    let least = |is_complete| if is_complete { "" } else { "at least " };
    let tokens = spending.tokens.map_or("tokens unknown".to_owned(), |it| {
        format!("{}{} tokens", least(spending.tokens_complete), it.total())
    });
    let cost = spending.cost_usd.map_or("cost unknown".to_owned(), |it| {
        let digits = if it > 0.0 && it < 0.1 { 4 } else { 2 };
        format!("{}${it:.digits$}", least(spending.cost_complete))
    });
    format!("{tokens}, {cost}")
}
