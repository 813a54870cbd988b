//! One task and its worker: the output, a way to talk to it, and every verdict.

use maud::{Markup, html};
use st_tasks::{Error, TaskReport, WorkerSummary};

use super::parts::{self, cut, grouped};
use super::{IdParam, NavItem, Page};
use super::{controls, inbox, plots};
use crate::links::Links;
use crate::routes::Context;
use st_tasks::{ItemKind, Preview, TaskState};

const OUTPUT_BYTES: u64 = 64 * 1024;
const TEXT_CHARS: usize = 20_000;

pub(crate) fn task(context: &Context<'_>, IdParam { id }: IdParam) -> Result<Page, Error> {
    let (links, project, report) = (context.links, &context.project, context.project.task(&id)?);
    let worker = project.worker(&id).ok();
    let output = worker
        .as_ref()
        .map(|_| project.output_tail(&id, OUTPUT_BYTES))
        .transpose()?;
    let output = output.map(|it| anstream::adapter::strip_str(&it).to_string());
    let has_changes =
        !report.workers.is_empty() || worker.as_ref().is_some_and(|it| it.branch.is_some());
    // While the agent writes, its files say nothing yet.
    let has_settled = has_changes && report.task.state != TaskState::Running;
    let preview = has_settled
        .then(|| project.preview(&report.picked.as_ref().unwrap_or(&report.id).to_string()));
    let no_message = match report.rounds.last() {
        Some(_) if report.task.state != TaskState::Done => {
            Some("It is a loop. Its rounds have the workers.")
        }
        _ => preview
            .as_ref()
            .and_then(|it| controls::why_no_message(it.as_ref())),
    };
    let (preview, status) = (preview.and_then(Result::ok), context.status()?);
    let is_own = |task: &st_tasks::Id| *task == report.id || report.workers.contains(task);
    let asks = status
        .attention
        .iter()
        .filter(|it| matches!(it.kind, ItemKind::Gate | ItemKind::Question));
    let asks = Vec::from_iter(
        asks.filter(|it| it.task.as_ref().is_some_and(is_own))
            .cloned(),
    );
    let unmet = status
        .tasks
        .iter()
        .filter(|it| it.state != TaskState::Done && report.task.deps.contains(&it.name));
    let unmet = Vec::from_iter(unmet.map(|it| it.name.to_string()));
    let has_failed = report.task.state == TaskState::Failed;
    let body = html! {
        (parts::heading(links, &report.id, report.task.state, has_changes, false))
        (inbox::list(context, &asks, false)?)
        (controls::of_task(links, &report, preview.as_ref(), &unmet))
        @if has_failed { (verdicts(context, &report, preview.as_ref())?) }
        .about-task #about {
            (facts(links, &report, worker.as_ref()))
            @for wait in report.waiting_for.iter().filter(|_| asks.is_empty()) {
                @if worker.as_ref().is_none_or(|it| it.needs.is_none()) { p.quiet { "Waits for " (wait) } }
                @else { .notice.warn { "Waits for " (wait) } }
            }
            @if let Some(preview) = &preview { (parts::whereabouts(preview)) }
            (parts::proof(report.task.proof, report.flaky))
            @if let Some(reason) = &report.accepted { .notice.warn { "Accepted without its gates: " (reason) } }
        }
        @if let Some(summary) = &report.summary {
            section #summary { h2 { "What its worker says" } p.prose.capped tabindex="0" { (cut(summary, TEXT_CHARS)) } }
        }
        (rounds(links, &report))
        @if let Some(output) = output.filter(|it| report.rounds.is_empty() || !it.trim().is_empty()) { (terminal(links, &report, &output, no_message)) }
        (refusals(&report))
        @if !has_failed { (verdicts(context, &report, preview.as_ref())?) }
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
        NavItem::Task(report.id.clone()),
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
            @if let Some(pull) = &report.pull_request { div { dt { "Pull request" } dd { (parts::pull_request(pull)) } } }
            @if !report.workers.is_empty() { div { dt { "Workers" } dd { @for id in &report.workers { (link(id.name())) } } } }
            @if !report.task.deps.is_empty() { div { dt { "After" } dd { @for dep in &report.task.deps { (link(dep)) } } } }
            @if !report.owns.is_empty() { div { dt { "Owns" } dd { code { (report.owns.join(", ")) } } } }
            div {
                dt { "Tokens" }
                dd {
                    @if tokens.total() == 0 && worker.is_some_and(|it| !it.tokens_complete) { "unknown" } @else { (grouped(tokens.total())) }
                    @if tokens.total() > 0 {
                        " " span.quiet { (grouped(tokens.input)) " in, " (grouped(tokens.cached)) " cached, " (grouped(tokens.output)) " out" }
                    }
                }
            }
        }
    }
}

fn terminal(links: &Links, report: &TaskReport, output: &str, refusal: Option<&str>) -> Markup {
    html! {
        section #activity {
            h2 { "Output" }
            pre.terminal #output data-follow tabindex="0" aria-label="The end of the worker's output" {
                @if output.trim().is_empty() { "Nothing has been printed." } @else { (output.trim_end()) }
            }
            form.send method="post" action=(links.to("/send", &[])) {
                input type="hidden" name="id" value=(report.id);
                textarea name="text" rows="2" required aria-label="Message" data-draft={ "send-" (report.id) }
                    placeholder={ "Tell " (report.id.name()) " something. Ctrl+Enter sends." } {}
                (controls::button("Send", "primary default", refusal))
            }
            ul.rows #messages {
                @for message in report.messages.iter().rev() {
                    li { span.state.(message.state) { (message.state) } span.prose { (cut(&message.text, 300)) } }
                }
            }
        }
    }
}

fn rounds(links: &Links, report: &TaskReport) -> Markup {
    let page_of = |worker| links.to("/task", &[("id", &format!("{}/{worker}", report.id.run()))]);
    html! {
        @if !report.rounds.is_empty() {
            section #rounds {
                h2 { "Rounds" }
                @if report.rounds.iter().any(|it| it.score.is_some()) { (plots::scores(&report.rounds)) }
                ul.rows {
                    @for round in &report.rounds {
                        li {
                            @if round.number > 0 { b { "Round " (round.number) } }
                            span { (round.outcome) @if round.best { ", the best" } }
                            @for (name, value) in &round.metrics { code { (name) " " (value) } }
                            @if let Some(why) = &round.why { span.quiet { (why) } }
                            @for worker in &round.workers { a href=(page_of(worker)) { (worker) } }
                        }
                    }
                }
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

/// A fan that has no pick has only its workers' verdicts.
fn verdicts(
    context: &Context<'_>,
    report: &TaskReport,
    now: Option<&Preview>,
) -> Result<Markup, Error> {
    let is_fan = !report.workers.is_empty() && report.picked.is_none();
    let members = report
        .workers
        .iter()
        .filter(|_| is_fan)
        .map(|it| context.project.task(&it.to_string()));
    let members = members.collect::<Result<Vec<_>, _>>()?;
    let earlier = report
        .attempts
        .iter()
        .rev()
        .filter(|it| it.number < report.attempt);
    let has_none_yet =
        !report.rounds.is_empty() && report.gates.iter().all(|it| it.verdict.is_none());
    Ok(html! {
        section #gates {
            h2 { "Gates" }
            @if let Some(failure) = report.attempts.last().and_then(|it| it.failure.as_ref()) { p.failure { (cut(failure, 2_000)) } }
            @if report.gates.is_empty() { p.quiet { "It has none, so it passes when its worker reports." } }
            @for member in &members {
                h3 { (member.id.name()) }
                (parts::gates(&member.gates, &member.id.to_string(), false))
            }
            @if has_none_yet { p.quiet { "Each round's worker has its own verdicts." } }
            @else if !is_fan { (parts::judged_gates(&report.gates, "now", true, now)) }
            @for attempt in earlier {
                h3 { "Attempt " (attempt.number) }
                @if let Some(failure) = &attempt.failure { p.failure { (cut(failure, 2_000)) } }
                (parts::gates(&attempt.gates, &attempt.number.to_string(), false))
            }
        }
    })
}
