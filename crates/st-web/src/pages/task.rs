//! One task and its worker: the output, a way to talk to it, and every verdict.

use maud::{Markup, html};
use st_tasks::{Error, TaskReport, WorkerSummary};

use super::parts::{self, cut, grouped};
use super::{Named, Page, Place};
use crate::links::Links;
use crate::routes::Visit;

const OUTPUT_BYTES: u64 = 64 * 1024;
const TEXT_CHARS: usize = 20_000;

pub(crate) fn task(visit: &Visit<'_>, Named { id }: Named) -> Result<Page, Error> {
    let (links, report) = (visit.links, visit.project.task(&id)?);
    let worker = visit.project.worker(&id).ok();
    let output = worker
        .as_ref()
        .map(|_| visit.project.output_tail(&id, OUTPUT_BYTES));
    let output = output
        .transpose()?
        .map(|it| anstream::adapter::strip_str(&it).to_string());
    let has_changes =
        !report.workers.is_empty() || worker.as_ref().is_some_and(|it| it.branch.is_some());
    let body = html! {
        (parts::heading(links, &report.id, report.task.state, has_changes, false))
        (facts(links, &report, worker.as_ref()))
        @for wait in &report.waiting_for {
            @if worker.as_ref().is_none_or(|it| it.needs.is_none()) { p.quiet { "Waits for " (wait) } }
            @else { .notice.warn { "Waits for " (wait) } }
        }
        @if let Some(reason) = &report.accepted { .notice.warn { "Accepted without its gates: " (reason) } }
        @if let Some(summary) = &report.summary {
            section #summary { h2 { "Summary" } p.prose { (cut(summary, TEXT_CHARS)) } }
        }
        @if let Some(output) = output { (terminal(links, &report, &output)) }
        (refusals(&report))
        (verdicts(&report))
        section #text {
            details open[worker.is_none()] { summary { h2 { "Task" } } p.prose { (cut(&report.text, TEXT_CHARS)) } }
        }
        @if !report.history.is_empty() {
            section #history {
                details { summary { h2 { "History" } } ol { @for line in &report.history { li { (line) } } } }
            }
        }
    };
    Ok(Page::new(
        report.id.name(),
        Place::Task(report.id.clone()),
        body,
    ))
}

fn facts(links: &Links, report: &TaskReport, worker: Option<&WorkerSummary>) -> Markup {
    let (tokens, run) = (report.tokens, report.id.run());
    let link = |name: &st_tasks::Name| html! { a href=(links.to("/task", &[("id", &format!("{run}/{name}"))])) { (name) } " " };
    html! {
        dl.facts {
            @if let Some(worker) = worker {
                div { dt { "Agent" } dd { (worker.agent) } }
                @if let Some(machine) = &worker.machine { div { dt { "Machine" } dd { (machine) } } }
                div { dt { "Attempt" } dd { (worker.attempt) } }
                @if let Some(branch) = &worker.branch { div { dt { "Branch" } dd { code { (branch) } } } }
                @if let Some(fan) = &worker.fan { div { dt { "Fan" } dd { a href=(links.changes(fan)) { (fan.name()) } } } }
            }
            @if !report.workers.is_empty() { div { dt { "Workers" } dd { @for id in &report.workers { (link(id.name())) } } } }
            @if !report.task.deps.is_empty() { div { dt { "After" } dd { @for dep in &report.task.deps { (link(dep)) } } } }
            @if !report.owns.is_empty() { div { dt { "Owns" } dd { code { (report.owns.join(", ")) } } } }
            div {
                dt { "Tokens" }
                dd {
                    (grouped(tokens.total()))
                    @if tokens.total() > 0 {
                        " " span.quiet { (grouped(tokens.input)) " in, " (grouped(tokens.cached)) " cached, " (grouped(tokens.output)) " out" }
                    }
                }
            }
        }
    }
}

fn terminal(links: &Links, report: &TaskReport, output: &str) -> Markup {
    html! {
        section #activity {
            h2 { "Output" }
            pre.terminal #output data-follow tabindex="0" aria-label="The end of the worker's output" {
                @if output.trim().is_empty() { "Nothing has been printed." } @else { (output.trim_end()) }
            }
            form.send method="post" action=(links.to("/send", &[])) {
                input type="hidden" name="id" value=(report.id);
                textarea name="text" rows="2" required aria-label="Message"
                    placeholder={ "Tell " (report.id.name()) " something. Ctrl+Enter sends." } {}
                button.primary data-default { "Send" }
            }
        }
    }
}

fn refusals(report: &TaskReport) -> Markup {
    html! {
        @if !report.refusals.is_empty() {
            section #refusals {
                h2 { "Refused writes" }
                ul.rows {
                    @for refusal in &report.refusals {
                        li {
                            code { (refusal.path) }
                            @for owner in &refusal.owners { span.quiet { "belongs to " (owner.name()) } }
                            @if let Some(allow) = shlex::try_join(refusal.allow.iter().map(String::as_str)).ok().filter(|it| !it.is_empty()) {
                                span.quiet { "To allow it: " code { (allow) } }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn verdicts(report: &TaskReport) -> Markup {
    let earlier = report
        .attempts
        .iter()
        .rev()
        .filter(|it| it.number < report.attempt);
    html! {
        section #gates {
            h2 { "Gates" }
            @if let Some(failure) = report.attempts.last().and_then(|it| it.failure.as_ref()) { p.failure { (failure) } }
            @if report.gates.is_empty() { p.quiet { "It has none, so it passes when its worker reports." } }
            (parts::gates(&report.gates, "now", true))
            @for attempt in earlier {
                h3 { "Attempt " (attempt.number) }
                @if let Some(failure) = &attempt.failure { p.failure { (failure) } }
                (parts::gates(&attempt.gates, &attempt.number.to_string(), false))
            }
        }
    }
}
