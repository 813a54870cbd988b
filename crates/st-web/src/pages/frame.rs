//! What surrounds every view: the navigation, the workers, and the place for an action's outcome.

use maud::{DOCTYPE, Markup, html};
use st_tasks::{Error, Status, WorkerState, WorkerSummary};

use super::parts::{self, count};
use super::{NavItem, Page};
use crate::links::Links;
use crate::routes::Context;
use st_tasks::{Item, Name};

/// The sidebar lists this many, those at work first.
const MAX_WORKERS: usize = 200;

fn document(links: &Links, title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · st" }
                link rel="icon" href=(links.to("/icon.svg", &[]));
                link rel="stylesheet" href=(links.to("/page.css", &[]));
                @for script in ["/page.js", "/diff.js", "/graph.js"] { script type="module" src=(links.to(script, &[])) {} }
            }
            (body)
        }
    }
}

/// The script says in `#link` why the page is out of date, and in `#outcome` what an action did. Neither takes up
/// room, so nothing moves.
fn content(body: &Markup) -> Markup {
    html! {
        main #main tabindex="-1" { (body) }
        #notices data-keep {
            #link role="alert" {}
            #outcome role="status" tabindex="-1" {}
            button #dismiss .small type="button" { "Dismiss" }
        }
    }
}

/// For an error that leaves nothing to build the navigation from.
pub(crate) fn bare_frame(links: &Links, error: &Error) -> Markup {
    let page = Page::of_error(error);
    document(
        links,
        &page.title,
        html! {
            body data-events=(links.to("/events", &[])) data-failed {
                header.top #top { a.brand href=(links.to("/", &[])) { "st" } nav aria-label="Pages" { a href=(links.runs()) { "All runs" } } }
                (content(&page.body))
            }
        },
    )
}

/// Unless `live`, no worktree is scanned, so the first load is fast. The script then asks for a
/// `live` page at once.
pub(crate) fn frame(context: &Context<'_>, page: Page, live: bool) -> Result<Markup, Error> {
    let (links, status, inbox) = (context.links, context.status()?, context.inbox()?);
    let is_busy = status
        .workers
        .iter()
        .any(|it| it.state == WorkerState::Running);
    let current = |nav_item| (page.nav_item == nav_item).then_some("page");
    let waiting = if inbox.is_empty() {
        String::new()
    } else {
        format!("({}) ", inbox.len())
    };
    Ok(document(
        links,
        &(waiting + &page.title),
        html! {
            body data-events=(links.to("/events", &[])) data-again=[&page.refresh_url] data-busy[is_busy] data-failed[page.nav_item == NavItem::Nowhere] {
                a.skip #skip href="#main" { "Skip to the content" }
                header.top #top {
                    a.brand href=(links.to("/", &[])) { "st" }
                    @if let Some(run) = &status.run { (switcher(context, run, &inbox)?) }
                    nav aria-label="Pages" {
                        @if let Some(run) = &status.run {
                            a href=(links.graph(run)) data-key="r" aria-current=[current(NavItem::Graph)] { "Tasks" }
                            a href=(links.report(run)) data-key="p" aria-current=[current(NavItem::Report)] { "Report" }
                        }
                        a href=(links.inbox()) data-key="i" aria-current=[current(NavItem::Inbox)] {
                            "Inbox" @if !inbox.is_empty() { " " span.badge { (inbox.len()) } }
                        }
                        a href=(links.runs()) data-key="a" aria-current=[current(NavItem::Runs)] { "All runs" }
                    }
                    @if status.tokens.total() > 0 { span.about { (parts::spending(&status.spending)) } }
                }
                (content(&page.body))
                (sidebar(context, status, &page.nav_item, live))
            }
        },
    ))
}

fn switcher(context: &Context<'_>, shown: &Name, inbox: &[Item]) -> Result<Markup, Error> {
    Ok(html! {
        details.switcher #switcher {
            summary aria-label={ "Run " (shown) "; choose another" } { span { (shown) } }
            ul {
                @for run in context.project.runs()?.iter().rev() {
                    @let needs = inbox.iter().filter(|it| it.run == run.name).count();
                    li {
                        a href=(context.links.run(&run.name)) aria-current=[(run.name == *shown).then_some("true")] {
                            (run.name) @if needs > 0 { " " span.badge { (needs) } }
                        }
                    }
                }
            }
        }
    })
}

fn sidebar(context: &Context<'_>, status: &Status, nav_item: &NavItem, live: bool) -> Markup {
    let mut workers = Vec::from_iter(&status.workers);
    if workers.len() > MAX_WORKERS {
        workers.sort_by_key(|it| matches!(it.state, WorkerState::Passed | WorkerState::Gone));
        workers.truncate(MAX_WORKERS);
    }
    let is_here =
        |worker: &WorkerSummary| matches!(nav_item, NavItem::Task(id) if *id == worker.id);
    html! {
        aside #side aria-labelledby="workers" {
            h2 #workers { "Workers" }
            @if workers.is_empty() { p.quiet { "None has been started." } }
            ul {
                @for (index, worker) in workers.iter().enumerate() {
                    @if let Some(fan) = worker.fan.as_ref().filter(|_| index == 0 || workers[index - 1].fan != worker.fan) {
                        li.fan id={ "side-" (fan) } {
                            a href=(context.links.changes(fan)) aria-current=[(*nav_item == NavItem::Task(fan.clone())).then_some("page")] {
                                span.name { (fan.name()) } span.quiet { "compare" }
                            }
                        }
                    }
                    li.member[worker.fan.is_some() || worker.round_of.is_some()] id={ "side-" (worker.id) } {
                        a href=(context.links.task(&worker.id)) aria-current=[is_here(worker).then_some("page")] {
                            span.dot.(worker.state) {}
                            span.name { (worker.name) }
                            span.quiet { (worker.state) }
                        }
                        @if let Some(tally) = context.app.live.changes(&context.project, worker, live) {
                            @let label = format!("{} changed by {}", count(tally.files, "file"), worker.name);
                            a.delta href=(context.links.changes(&worker.id)) title=(label) aria-label=(label) { "Δ" }
                        }
                    }
                }
            }
            @if status.workers.len() > workers.len() {
                p.quiet { "and " (status.workers.len() - workers.len()) " more: " code { "st worker list" } }
            }
            p.keys { @for (key, what) in [("r", "tasks"), ("p", "report"), ("i", "inbox"), ("a", "runs"), ("j", "next file"), ("k", "back"), ("c", "comment"), ("s", "seen")] { span { kbd { (key) } (what) } } }
        }
    }
}
