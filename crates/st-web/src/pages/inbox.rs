//! What needs a person: each human gate with all that its reviewer needs, and whatever else is stuck.

use maud::{Markup, html};
use st_tasks::{Error, GateReport, Id, Item, ItemKind};

use super::controls;
use super::parts::{self, cut};
use super::{NavItem, NoParams, Page};
use crate::routes::Context;

/// How many of a gate's dependencies have their verdicts shown.
const MAX_DEPS: usize = 20;

pub(crate) fn inbox(context: &Context<'_>, _: NoParams) -> Result<Page, Error> {
    let mut items = context.inbox()?;
    items.sort_by_key(|item| item.kind != ItemKind::Gate);
    let body = html! {
        header.heading { h1 { "Inbox" } }
        (list(context, &items, true)?)
        @if items.is_empty() {
            (parts::empty("Nothing needs you", html! {
                p { "Approvals, questions, fans that wait for a pick, and workers that are stuck appear here." }
            }))
        }
    };
    Ok(Page::new("Inbox", NavItem::Inbox, body))
}

/// The items with what answers them. Unless they are `apart` from their task's page, that has the rest.
pub(super) fn list(context: &Context<'_>, items: &[Item], is_apart: bool) -> Result<Markup, Error> {
    Ok(html! {
        .items #items data-steady {
            @for item in items {
                article.item id={ "item-" (item.id) } {
                    @match (&item.task, item.kind) {
                        (Some(task), ItemKind::Gate) => (gate(context, item, task, is_apart)?),
                        _ => (other(context, item)?),
                    }
                }
            }
        }
    })
}

/// What an item needs, in a word or two.
pub(super) fn need(item: &Item) -> &'static str {
    match item.kind {
        ItemKind::Gate => "approval",
        ItemKind::Question => "question",
        ItemKind::Failed => "failed",
        ItemKind::Budget => "budget",
        ItemKind::Pull => "pull request",
        _ => "needs you",
    }
}

/// Its text, without the commands that the page has buttons for.
pub(super) fn cause(item: &Item) -> &str {
    let cause = item
        .question
        .rsplit_once("; see st task show ")
        .filter(|_| item.kind == ItemKind::Failed);
    cause.map_or(&item.question, |it| {
        it.0.split_once(" failed: ").map_or(it.0, |it| it.1)
    })
}

/// A file or a fact that the gate names.
fn subject(context: &Context<'_>, task: &Id, subject: &str) -> Markup {
    html! {
        p { code { (subject) } }
        @if let Some(path) = subject.strip_prefix("file/") {
            @match context.project.work_file(&task.to_string(), path.as_ref()) {
                Ok(Some(text)) => pre.prose tabindex="0" { (text) },
                Ok(None) => p.stale { "The work has no such file." },
                Err(error) => p.stale { (error) },
            }
        } @else {
            @match context.project.fact(subject) {
                Ok(fact) => dl.facts { @for (name, it) in &fact.fields { div { dt { (name) } dd { (cut(&it.as_str().map_or_else(|| it.to_string(), String::from), 2_000)) } } } },
                Err(error) => p.quiet { (error) },
            }
        }
    }
}

fn gate(context: &Context<'_>, item: &Item, task: &Id, is_apart: bool) -> Result<Markup, Error> {
    let (links, report) = (context.links, context.project.task(&task.to_string())?);
    let mut evidence = vec![(report.id.clone(), report.gates)];
    // A step with no agent asks about the work before it.
    for dep in report
        .task
        .deps
        .iter()
        .take(MAX_DEPS)
        .filter(|_| report.task.worker.is_none())
    {
        let before = context.project.task(&format!("{}/{dep}", task.run()))?;
        evidence.push((before.id, before.gates));
    }
    let is_this = |gate: &GateReport| Some(&gate.name) == item.gate.as_ref();
    evidence[0].1.retain(|gate| is_apart && !is_this(gate));
    evidence.retain(|(_, gates)| !gates.is_empty());
    Ok(html! {
        p.quiet {
            a href=(links.task(task)) { (task) } " · gate “" (item.gate.as_deref().unwrap_or_default()) "” · for " (item.reviewer)
        }
        h2.question { (item.question) }
        @if let Some(summary) = report.summary.as_ref().filter(|_| is_apart) { p.prose { (cut(summary, 2_000)) } }
        @for it in &item.review { (subject(context, task, it)) }
        @for (id, gates) in &evidence {
            @if id != task { h3 { (id.name()) } }
            (parts::gates(gates, &format!("{}-{id}", item.id), false))
        }
        form.answer method="post" action=(links.to("/answer", &[])) {
            input type="hidden" name="id" value=(item.id);
            input type="hidden" name="reviewer" value=(item.reviewer);
            textarea name="reason" rows="2" aria-label="Reason" data-draft={ "reason-" (task) "-" (item.gate.as_deref().unwrap_or_default()) }
                placeholder=(if item.feedback { "Your reason. A rejection goes back to the worker with it." } else { "Your reason, for the record" }) {}
            button.primary name="answer" value="approve" { "Approve" }
            button.danger name="answer" value="reject" data-needs-text[item.feedback] { "Reject" }
        }
        // Of a fixed height, so that the items below stay put while it loads.
        div class="compare of-1 boxed" id={ "change-" (item.id) } data-keep tabindex="0" role="group" aria-label="The change" {
            .pending data-src=(links.to("/change", &[("id", task)])) {}
        }
    })
}

fn other(context: &Context<'_>, item: &Item) -> Result<Markup, Error> {
    let links = context.links;
    let report = item
        .task
        .as_ref()
        .map(|task| context.project.task(&task.to_string()))
        .transpose()?;
    Ok(html! {
        @match report {
            Some(fan) if !fan.workers.is_empty() && item.kind == ItemKind::Worker => {
                p.quiet { (fan.id) }
                h2.question { "Which of its " (fan.workers.len()) " workers do you want?" }
                a.button.primary href=(links.changes(&fan.id)) { "Compare them" }
            },
            Some(task) if item.kind == ItemKind::Question => {
                p.quiet { a href=(links.task(&task.id)) { (task.id) } " asks" }
                h2.question.prose { (cut(&item.question, 20_000)) }
                form.answer method="post" action=(links.to("/reply", &[])) {
                    input type="hidden" name="id" value=(item.id);
                    textarea name="text" rows="2" required aria-label="Answer" data-draft={ "answer-" (task.id) } {}
                    button.primary.default { "Answer" }
                }
            },
            Some(task) => {
                p.quiet { a href=(links.task(&task.id)) { (task.id) } @if item.kind == ItemKind::Failed { " has failed" } @else { " needs you" } }
                p.prose { (cause(item)) }
                @if item.kind == ItemKind::Failed { (controls::retry(links, &task.id, None)) }
            },
            None => {
                p.quiet { "The run " (item.run) " cannot go on" }
                p.prose { (item.question) }
            },
        }
    })
}
