//! One worker's change, or a fan's workers with two of them side by side.
//!
//! Verdicts and states stay up to date, but the diffs do not move under the reader. The page remembers
//! what it shows, and its buttons name that.

use std::time::Duration;

use maud::{Markup, html};
use serde::Deserialize;
use st_tasks::{Error, Id, TaskReport};

use super::card::{Column, Shown};
use super::diff::{self, Side};
use super::parts::{self, cut, grouped};
use super::{NavItem, Page};
use crate::routes::Context;

#[derive(Deserialize)]
pub(crate) struct Params {
    id: String,
    /// What is on screen, from left to right, with dots between.
    seen: Option<String>,
    /// The names of a fan's workers that stand side by side.
    left: Option<String>,
    right: Option<String>,
    /// Show only what has changed since the last review.
    since: Option<String>,
}

fn columns(context: &Context<'_>, report: &TaskReport) -> Result<Vec<Column>, Error> {
    let (project, id) = (&context.project, report.id.to_string());
    if report.workers.is_empty() {
        return Ok(vec![Column::new(
            project,
            project.worker(&id)?,
            report.gates.clone(),
        )?]);
    }
    std::thread::scope(|scope| {
        let start = |it: st_tasks::FanWorker| {
            scope.spawn(move || {
                Ok(Column {
                    seconds: Some(it.seconds),
                    is_picked: it.picked,
                    has_merged: it.merged,
                    ..Column::new(project, it.worker, it.gates)?
                })
            })
        };
        let threads = Vec::from_iter(project.fan(Some(&id))?.into_iter().map(start));
        threads
            .into_iter()
            .map(|it| {
                it.join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    })
}

pub(crate) fn changes(context: &Context<'_>, params: Params) -> Result<Page, Error> {
    let (links, project, report) = (
        context.links,
        &context.project,
        context.project.task(&params.id)?,
    );
    let (mut all, is_fan) = (columns(context, &report)?, !report.workers.is_empty());
    let best = (is_fan && report.picked.is_none())
        .then(|| project.best_so_far(&params.id))
        .transpose()?
        .flatten();
    if let (Some(_), [only]) = (&params.since, &mut all[..]) {
        only.show_since_review(project)?;
    }
    let columns = on_screen(&all, best.as_ref(), [&params.left, &params.right]);
    let name = |at: usize| columns.get(at).map_or("", |it| it.worker.name.as_str());
    let mut address = links.changes(&report.id);
    if is_fan {
        address = links.to(
            "/changes",
            &[("id", &report.id), ("left", &name(0)), ("right", &name(1))],
        );
    } else if params.since.is_some() {
        address += "&since=review";
    }

    // If the page showed no changes so far, it switches to the current ones.
    let kept = params
        .seen
        .as_deref()
        .map(|seen| Vec::from_iter(seen.split('.').map(Shown::parse)));
    let kept = kept.filter(|seen| seen.len() == columns.len() && seen.iter().any(Option::is_some));
    let seen = kept
        .clone()
        .unwrap_or_else(|| columns.iter().map(|it| it.shown()).collect());
    let key = Vec::from_iter(
        seen.iter()
            .map(|it| it.as_ref().map_or("none".to_owned(), Shown::to_string)),
    )
    .join(".");
    let sides = Vec::from_iter(columns.iter().map(|it| Side {
        title: it.worker.name.as_str(),
        preview: it.preview.as_ref().ok(),
        seen: Some(&it.notes.seen),
    }));
    let merged = Vec::from_iter(match &columns[..] {
        [only] if only.worker.fan.is_some() => project
            .fan(Some(&params.id))?
            .into_iter()
            .filter(|it| it.merged)
            .map(|it| it.worker.id)
            .collect(),
        _ => Vec::from_iter(
            all.iter()
                .filter(|it| it.has_merged)
                .map(|it| it.worker.id.clone()),
        ),
    });

    let body = html! {
        (parts::heading(links, &report.id, report.task.state, true, true))
        @if is_fan { (summary(context, &report.id, &all, best.as_ref(), [name(0), name(1)])) }
        div #compare class={ "compare of-" (columns.len()) } {
            .cards { @for (column, seen) in columns.iter().zip(&seen) { (column.card(links, seen.as_ref(), &address, &merged)) } }
            div id={ "trees-" (key) } data-keep { @if kept.is_none() { (diff::files(links, &sides, "file")) } }
            .cards #reviews { @for (column, seen) in columns.iter().zip(&seen) { (column.review(links, seen.as_ref())) } }
        }
        template #comment-form data-keep {
            form.note method="post" action=(links.to("/comment", &[])) data-quiet {
                textarea name="text" rows="2" required aria-label="Comment" placeholder="Ctrl+Enter adds it to your review" {}
                button.primary.default { "Add comment" }
                button type="reset" { "Discard" }
            }
        }
    };
    let mut page = Page::new(
        format!("Changes of {}", report.id.name()),
        NavItem::Task(report.id.clone()),
        body,
    );
    page.refresh_url = Some(format!("{address}&seen={key}"));
    Ok(page)
}

/// Those that are `wanted`, and else the pick or the best, and others that have passed.
fn on_screen<'a>(
    all: &'a [Column],
    best: Option<&Id>,
    wanted: [&Option<String>; 2],
) -> Vec<&'a Column> {
    let mut rest = Vec::from_iter(all);
    rest.sort_by_key(|it| {
        (
            !it.is_picked,
            Some(&it.worker.id) != best,
            it.worker.proof.is_none(),
        )
    });
    let named = wanted.map(|name| {
        let at = rest
            .iter()
            .position(|it| Some(it.worker.name.as_str()) == name.as_deref())?;
        Some(rest.remove(at))
    });
    let mut rest = rest.into_iter();
    named
        .into_iter()
        .filter_map(|it| it.or_else(|| rest.next()))
        .collect()
}

/// All of a fan's workers at a glance.
fn summary(
    context: &Context<'_>,
    fan: &Id,
    all: &[Column],
    best: Option<&Id>,
    [left, right]: [&str; 2],
) -> Markup {
    let pair = |left: &str, right: &str| {
        context.links.to(
            "/changes",
            &[("id", fan), ("left", &left), ("right", &right)],
        )
    };
    html! {
        .sheet #workers-of-fan tabindex="0" role="group" aria-label="All workers of the fan" {
            table {
                thead { tr { @for title in ["Worker", "State", "Gates", "Change", "Time", "Tokens", "It says", "Show"] { th scope="col" { (title) } } } }
                tbody {
                    @for column in all {
                        @let (worker, name) = (&column.worker, column.worker.name.as_str());
                        tr.shown[name == left || name == right] id={ "row-" (worker.id) } {
                            th scope="row" {
                                a href=(context.links.task(&worker.id)) { (name) } " " span.quiet { (worker.agent) }
                                @if column.is_picked { " " span.state.good { "picked" } } @else if Some(&worker.id) == best { " " span.state.good { "best" } }
                            }
                            td.tight { (parts::state(worker.state)) @if let Some(proof) = worker.proof { " " span.quiet { (proof) } } }
                            td.tight { (column.gates.iter().filter(|it| it.verdict == Some(st_tasks::Verdict::Pass)).count()) " of " (column.gates.len()) }
                            td.tight { (diff::total(column.preview.as_ref().ok())) }
                            td.tight { (humantime::format_duration(Duration::from_secs(column.seconds.unwrap_or_default()))) }
                            td.tight { @if worker.tokens.total() == 0 && !worker.tokens_complete { "unknown" } @else { (grouped(worker.tokens.total())) } }
                            td.clipped { (cut(worker.failure.as_ref().or(worker.summary.as_ref()).map_or("", |it| it), 200)) }
                            td.tight {
                                a href=(pair(name, if name == right { left } else { right })) aria-label={ "Show " (name) " on the left" } aria-current=[(name == left).then_some("true")] { "left" }
                                a href=(pair(if name == left { right } else { left }, name)) aria-label={ "Show " (name) " on the right" } aria-current=[(name == right).then_some("true")] { "right" }
                            }
                        }
                    }
                }
            }
        }
    }
}
