//! What surrounds every view: the navigation, the workers, and the place for an action's outcome.

use maud::{DOCTYPE, Markup, html};
use st_tasks::{Error, Status, WorkerState, WorkerSummary};

use super::parts::{count, grouped};
use super::{Page, Place};
use crate::routes::Visit;

/// The sidebar lists this many, those at work first.
const MOST_WORKERS: usize = 200;

/// A first view is not held up by looks at worktrees. The script asks for a `live` one at once.
pub(crate) fn frame(visit: &Visit<'_>, page: Page, live: bool) -> Result<Markup, Error> {
    let (links, status) = (visit.links, visit.project.status()?);
    let waiting = visit.project.attention(None)?.len();
    let is_busy = status
        .workers
        .iter()
        .any(|it| it.state == WorkerState::Running);
    let current = |place| (page.place == place).then_some("page");
    Ok(html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { @if waiting > 0 { "(" (waiting) ") " } (page.title) " · st" }
                link rel="icon" href=(links.to("/icon.svg", &[]));
                link rel="stylesheet" href=(links.to("/page.css", &[]));
                script type="module" src=(links.to("/page.js", &[])) {}
            }
            body data-events=(links.to("/events", &[])) data-again=[&page.again] data-busy[is_busy] {
                a.skip href="#main" { "Skip to the content" }
                header.top {
                    a.brand href=(links.run()) { "st" }
                    nav aria-label="Pages" {
                        a href=(links.run()) data-key="r" aria-current=[current(Place::Run)] { "Run" }
                        a href=(links.inbox()) data-key="i" aria-current=[current(Place::Inbox)] {
                            "Inbox" @if waiting > 0 { " " span.badge { (waiting) } }
                        }
                    }
                    span #link data-keep role="status" {}
                    @if let Some(run) = &status.run {
                        span.about { b { (run) } @if status.tokens.total() > 0 { span { (grouped(status.tokens.total())) " tokens" } } }
                    }
                }
                main #main tabindex="-1" {
                    #outcome data-keep role="status" tabindex="-1" {}
                    (page.body)
                }
                (sidebar(visit, &status, &page.place, live))
            }
        }
    })
}

fn sidebar(visit: &Visit<'_>, status: &Status, place: &Place, live: bool) -> Markup {
    let mut workers = Vec::from_iter(&status.workers);
    if workers.len() > MOST_WORKERS {
        workers.sort_by_key(|it| matches!(it.state, WorkerState::Passed | WorkerState::Gone));
        workers.truncate(MOST_WORKERS);
    }
    let is_here = |worker: &WorkerSummary| matches!(place, Place::Task(id) if *id == worker.id);
    html! {
        aside aria-labelledby="workers" {
            h2 #workers { "Workers" }
            @if workers.is_empty() { p.quiet { "None has been started." } }
            ul {
                @for (index, worker) in workers.iter().enumerate() {
                    @if let Some(fan) = worker.fan.as_ref().filter(|_| index == 0 || workers[index - 1].fan != worker.fan) {
                        li.fan id={ "side-" (fan) } {
                            a href=(visit.links.changes(fan)) aria-current=[(*place == Place::Task(fan.clone())).then_some("page")] {
                                span.name { (fan.name()) } span.quiet { "compare" }
                            }
                        }
                    }
                    li.member[worker.fan.is_some()] id={ "side-" (worker.id) } {
                        a href=(visit.links.task(&worker.id)) aria-current=[is_here(worker).then_some("page")] {
                            span.dot.(worker.state) {}
                            span.name { (worker.name) }
                            span.quiet { (worker.state) }
                        }
                        @if let Some(tally) = visit.live.changes(&visit.project, worker, live) {
                            @let label = format!("{} changed by {}", count(tally.files, "file"), worker.name);
                            a.delta href=(visit.links.changes(&worker.id)) title=(label) aria-label=(label) { "Δ" }
                        }
                    }
                }
            }
            @if status.workers.len() > workers.len() {
                p.quiet { "and " (status.workers.len() - workers.len()) " more: " code { "st worker list" } }
            }
            p.keys { span { kbd { "r" } "run" } span { kbd { "i" } "inbox" } span { kbd { "j" } kbd { "k" } "files" } }
        }
    }
}
