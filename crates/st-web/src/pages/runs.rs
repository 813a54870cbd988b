//! The first page: every run of the project, with what it needs.

use maud::html;
use st_tasks::{Error, Status, TaskState, WorkerState};

use super::parts::{self, cut};
use super::{NavItem, NoParams, Page, inbox, report};
use crate::routes::Context;

/// How many of a run's needs are spelled out.
const MAX_NEEDS: usize = 5;

/// Whether nothing is at work or could start.
pub(super) fn is_finished(status: &Status) -> bool {
    let is_open = |it: &TaskState| it.is_active() || *it == TaskState::Ready;
    let has_ended = |it: WorkerState| {
        matches!(
            it,
            WorkerState::Passed | WorkerState::Failed | WorkerState::Gone
        )
    };
    !status.counts.keys().any(is_open)
        && status.workers.iter().all(|it| has_ended(it.state))
        && (!status.workers.is_empty() || status.counts.keys().any(|it| it.has_ended()))
}

/// All runs if there is a choice, and else the one: its report if it has finished. Once open, it stays that view.
pub(crate) fn first(context: &Context<'_>, params: NoParams) -> Result<Page, Error> {
    let (links, status) = (context.links, context.status()?);
    let (mut page, address) = match &status.run {
        _ if !context.has_run && context.project.runs()?.len() > 1 => {
            (runs(context, params)?, Some(links.runs()))
        }
        Some(run) if is_finished(status) => (
            report(context, report::Params::default())?,
            Some(links.report(run)),
        ),
        run => (
            super::graph(context, params)?,
            run.as_ref().map(|it| links.graph(it)),
        ),
    };
    page.refresh_url = address;
    Ok(page)
}

pub(crate) fn runs(context: &Context<'_>, _: NoParams) -> Result<Page, Error> {
    let (links, runs, items) = (context.links, context.project.runs()?, context.inbox()?);
    let body = html! {
        header.heading { h1 { "All runs" } }
        @if runs.is_empty() { (parts::empty("No run yet", html! { p { "The first task opens one." } })) }
        @for run in runs.iter().rev() {
            @let needs = Vec::from_iter(items.iter().filter(|it| it.run == run.name));
            article.item id={ "run-" (run.name) } aria-label=(run.name) {
                header.heading {
                    h2 { a href=(links.run(&run.name)) { (run.name) } }
                    @if run.current { span.quiet { "current" } }
                    (parts::counts(&run.tasks))
                }
                @if needs.is_empty() { p.quiet { "It needs nothing from you." } }
                ul.rows {
                    @for item in needs.iter().take(MAX_NEEDS) {
                        li {
                            span.state.warn { (inbox::need(item)) }
                            @if let Some(task) = &item.task { a href=(links.task(task)) { (task.name()) } }
                            span { (cut(inbox::cause(item), 200)) }
                        }
                    }
                    @if needs.len() > MAX_NEEDS { li { a href=(links.inbox()) { "and " (needs.len() - MAX_NEEDS) " more" } } }
                }
            }
        }
    };
    Ok(Page::new("All runs", NavItem::Runs, body))
}
