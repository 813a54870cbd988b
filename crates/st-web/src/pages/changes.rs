//! One worker's change, or a fan's side by side, with the buttons that take one.
//!
//! Verdicts and states stay up to date, but the diffs do not move under the reader. The page remembers
//! the trees that it shows, and its buttons name those.

use std::time::Duration;

use maud::{Markup, html};
use serde::Deserialize;
use st_tasks::{Error, GateReport, Review, TaskReport, WorkerState, WorkerSummary};

use super::parts::{self, cut, grouped};
use super::{Page, Place, diff};
use crate::routes::Visit;

/// Stands for a column in which there was nothing to see.
const BLANK: &str = "none";

#[derive(Deserialize)]
pub(crate) struct Wanted {
    id: String,
    /// The trees on screen, from left to right, with dots between.
    seen: Option<String>,
}

struct Column {
    worker: WorkerSummary,
    gates: Vec<GateReport>,
    seconds: Option<u64>,
    picked: bool,
    review: Result<Review, Error>,
}

impl Column {
    fn tree(&self) -> &str {
        let review = self.review.as_ref().ok().filter(|it| !it.files.is_empty());
        review.map_or(BLANK, |it| it.tree.as_str())
    }
}

fn columns(visit: &Visit<'_>, id: &str, report: &TaskReport) -> Result<Vec<Column>, Error> {
    let project = &visit.project;
    let rows = match !report.workers.is_empty() {
        true => Vec::from_iter(
            project
                .fan(Some(id))?
                .into_iter()
                .map(|it| (it.worker, it.gates, Some(it.seconds), it.picked)),
        ),
        false => vec![(project.worker(id)?, report.gates.clone(), None, false)],
    };
    let review = |worker: &WorkerSummary| project.review(&worker.id.to_string());
    let reviews = std::thread::scope(|scope| {
        let threads = Vec::from_iter(
            rows.iter()
                .map(|(worker, ..)| scope.spawn(|| review(worker))),
        );
        Vec::from_iter(threads.into_iter().map(|it| {
            it.join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        }))
    });
    let column = |((worker, gates, seconds, picked), review)| Column {
        worker,
        gates,
        seconds,
        picked,
        review,
    };
    Ok(rows.into_iter().zip(reviews).map(column).collect())
}

pub(crate) fn changes(visit: &Visit<'_>, wanted: Wanted) -> Result<Page, Error> {
    let (links, report) = (visit.links, visit.project.task(&wanted.id)?);
    let columns = columns(visit, &wanted.id, &report)?;
    let now = Vec::from_iter(columns.iter().map(Column::tree));
    // A page that shows nothing has no reader to disturb.
    let kept = wanted
        .seen
        .as_deref()
        .map(|seen| Vec::from_iter(seen.split('.')));
    let kept =
        kept.filter(|seen| seen.len() == now.len() && seen.iter().any(|tree| *tree != BLANK));
    let seen = kept.clone().unwrap_or(now);
    let (key, reload) = (seen.join("."), links.changes(&report.id));
    let sides = Vec::from_iter(
        columns
            .iter()
            .map(|it| (it.worker.name.as_str(), it.review.as_ref().ok())),
    );

    let body = html! {
        (parts::heading(links, &report.id, report.task.state, true, true))
        div class={ "compare of-" (columns.len()) } {
            .cards { @for (column, seen) in columns.iter().zip(&seen) { (card(visit, column, seen, &reload)) } }
            div id={ "trees-" (key) } data-keep {
                @if kept.is_none() { (diff::files(links, &sides, "file")) }
            }
        }
    };
    let mut page = Page::new(
        format!("Changes of {}", report.id.name()),
        Place::Task(report.id.clone()),
        body,
    );
    page.again = Some(links.to("/changes", &[("id", &report.id), ("seen", &key)]));
    Ok(page)
}

fn card(visit: &Visit<'_>, column: &Column, seen: &str, reload: &str) -> Markup {
    let (worker, links) = (&column.worker, visit.links);
    let (action, label) = match worker.fan {
        Some(_) => ("/pick", "Use this one"),
        None => ("/merge", "Merge"),
    };
    html! {
        article.card.chosen[column.picked] id={ "card-" (worker.id) } aria-label=(worker.name) {
            header {
                h2 { a href=(links.task(&worker.id)) { (worker.name) } }
                (parts::state(worker.state))
            }
            p.quiet {
                (worker.agent)
                @if let Some(machine) = &worker.machine { " on " (machine) }
                @if let Some(seconds) = column.seconds { " · " (humantime::format_duration(Duration::from_secs(seconds))) }
                @if worker.tokens.total() > 0 { " · " (grouped(worker.tokens.total())) " tokens" }
            }
            (parts::gates(&column.gates, &worker.id.to_string(), false))
            @if let Some(summary) = &worker.summary { p.prose { (cut(summary, 400)) } }
            footer {
                @match &column.review {
                    Err(Error::Cleaned(_)) => p.quiet { "Its worktree was removed." },
                    Err(Error::NoWorktree(_)) if worker.branch.is_none() => p.quiet { "It works in your folder, so there is nothing to merge." },
                    Err(error) => p.quiet { (error) },
                    Ok(review) if review.merged => p.merged { "Merged" },
                    Ok(_) => {
                        @if column.tree() != seen {
                            p.stale { "It has changed since you opened this. " a href=(reload) { "Show the new changes" } }
                        }
                        @if seen != BLANK {
                            form method="post" action=(links.to(action, &[])) {
                                input type="hidden" name="id" value=(worker.id);
                                input type="hidden" name="tree" value=(seen);
                                button.primary[worker.state == WorkerState::Passed] data-working="Checking and merging…" { (label) }
                            }
                        } @else if column.tree() == BLANK {
                            p.quiet { "It has changed nothing." }
                        }
                    },
                }
            }
        }
    }
}
