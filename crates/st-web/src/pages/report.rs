//! What became of a run, with what needs a look on top.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde::Deserialize;
use st_tasks::{Error, Item, QueuedMerge, ReportedTask, RunReport};

use super::parts::{self, count, cut, names};
use super::plots::{self, Timeline};
use super::{NavItem, NoParams, Page, inbox};
use crate::links::Links;
use crate::routes::Context;

/// How many tasks have a row, and how many stand under "Needs a look", until all are asked for.
const MAX_ROWS: usize = 200;

#[derive(Default, Deserialize)]
pub(crate) struct Params {
    all: Option<String>,
}

pub(crate) fn report(context: &Context<'_>, params: Params) -> Result<Page, Error> {
    let (links, report) = (context.links, context.project.brief_report()?);
    let Some(run) = &report.run else {
        return super::graph(context, NoParams {});
    };
    let shown = &report.tasks[..report
        .tasks
        .len()
        .min(params.all.map_or(MAX_ROWS, |_| usize::MAX))];
    let pulls = BTreeMap::from_iter(
        report
            .tasks
            .iter()
            .filter_map(|it| it.pull_request.as_ref())
            .map(|it| (it.number, it)),
    );
    let body = html! {
        header.heading {
            h1 { (run) }
            (parts::counts(&report.counts))
            span.quiet { (parts::spending(&report.spending)) @if let Some(budget) = report.budget { ", of a budget of " (budget) } }
        }
        (needs(links, &report, shown))
        (queue(links, &context.project.merge_queue()?))
        @if !pulls.is_empty() {
            section #pulls {
                h2 { "Pull requests" }
                ul.rows { @for pull in pulls.values() { li { span { (parts::pull_request(pull)) } span { (names(&pull.tasks)) } } } }
            }
        }
        (table(links, shown, &Timeline::of(&report.tasks)))
        @if shown.len() < report.tasks.len() {
            p { a href={ (links.report(run)) "&all=1" } { "Show all " (count(report.tasks.len(), "task")) } }
        }
        @for task in shown.iter().filter(|it| it.rounds.iter().any(|round| round.score.is_some())) {
            section id={ "loop-" (task.id) } { h2 { "Rounds of " a href=(links.task(&task.id)) { (task.name) } } (plots::scores(&task.rounds)) }
        }
    };
    Ok(Page::new(format!("Report on {run}"), NavItem::Report, body))
}

fn needs(links: &Links, report: &RunReport, tasks: &[ReportedTask]) -> Markup {
    let of_run = Vec::from_iter(report.attention.iter().filter(|it| it.task.is_none()));
    let is_unmerged = |task: &ReportedTask| task.awaits_merge && task.pull_request.is_none();
    let tasks = Vec::from_iter(
        tasks
            .iter()
            .filter(|it| !it.concerns.is_empty() || is_unmerged(it)),
    );
    html! {
        section #needs {
            h2 { "Needs a look" }
            @if tasks.is_empty() && of_run.is_empty() { p.quiet { "Nothing does." } }
            ul.rows {
                @for task in tasks {
                    @let items: Vec<&Item> = report.attention.iter().filter(|it| it.task.as_ref() == Some(&task.id)).collect();
                    li id={ "need-" (task.id) } {
                        a.name href=(links.task(&task.id)) { (task.name) }
                        @for item in &items { span.state.warn { (inbox::need(item)) } span { (cut(inbox::cause(item), 300)) } }
                        // The first of them are those items, with commands for a terminal.
                        @for concern in task.concerns.iter().skip(items.len()) { span { (cut(concern, 300)) } }
                        @if is_unmerged(task) { a href=(links.changes(&task.id)) { "It has passed, and is not merged" } }
                    }
                }
                @for item in of_run { li { span.state.warn { (inbox::need(item)) } span { (cut(&item.question, 500)) } } }
            }
        }
    }
}

fn queue(links: &Links, queue: &[QueuedMerge]) -> Markup {
    html! {
        @if !queue.is_empty() {
            section #queue {
                h2 { "Merge queue" }
                ul.rows {
                    @for entry in queue {
                        li {
                            a href=(links.task(&entry.id)) { (entry.id.name()) }
                            span.quiet { "into " (entry.into.as_deref().unwrap_or("the folder")) }
                            @match entry.batch {
                                Some(number) => span.state.verifying { "being tested in batch " (number) },
                                None => span.state.idle { "waiting its turn" },
                            }
                        }
                    }
                }
            }
        }
    }
}

fn table(links: &Links, tasks: &[ReportedTask], timeline: &Timeline) -> Markup {
    html! {
        .sheet #tasks tabindex="0" role="group" aria-label="The run's tasks" {
            table {
                thead {
                    tr {
                        @for title in ["Task", "State", "Proof", "Work", "Attempts", "Cost"] { th scope="col" { (title) } }
                        th.wide scope="col" { (timeline.legend()) }
                    }
                }
                tbody {
                    @for task in tasks {
                        tr id={ "row-" (task.id) } {
                            th scope="row" { a href=(links.task(&task.id)) { (task.name) } }
                            td.tight { (parts::state(task.state)) @if task.optional { " " span.quiet { "optional" } } }
                            td.tight { @if let Some(proof) = task.proof { (proof) } }
                            td.tight {
                                @if task.merged || task.awaits_merge { a href=(links.changes(&task.id)) { @if task.merged { "merged" } @else { "not merged" } } }
                                @else if let Some(pull) = &task.pull_request { "#" (pull.number) " " (pull.state) }
                            }
                            td.tight { (task.attempts.len()) }
                            td.tight { @if !task.attempts.is_empty() { (parts::spending(&task.spending)) } }
                            td { (timeline.row(task)) }
                        }
                    }
                }
            }
        }
    }
}
