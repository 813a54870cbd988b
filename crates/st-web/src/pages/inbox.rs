//! What needs a person: each human gate with all that its reviewer needs, and whatever else is stuck.

use maud::{Markup, html};
use st_tasks::{Error, GateReport, Id, Item, ItemKind};

use super::parts::{self, cut};
use super::{Nothing, Page, Place};
use crate::routes::Visit;

/// How many of a gate's dependencies have their verdicts shown.
const MOST_DEPS: usize = 20;

pub(crate) fn inbox(visit: &Visit<'_>, _: Nothing) -> Result<Page, Error> {
    let mut items = visit.project.attention(None)?;
    items.sort_by_key(|item| item.kind != ItemKind::Gate);
    let body = html! {
        header.heading { h1 { "Inbox" } }
        @if items.is_empty() {
            (parts::empty("Nothing needs you", html! {
                p { "Approvals, fans that wait for a pick, and workers that are stuck appear here." }
            }))
        }
        @for item in &items {
            article.item id={ "item-" (item.id) } {
                @match (&item.task, item.kind) {
                    (Some(task), ItemKind::Gate) => (gate(visit, item, task)?),
                    _ => (other(visit, item)?),
                }
            }
        }
    };
    Ok(Page::new("Inbox", Place::Inbox, body))
}

fn gate(visit: &Visit<'_>, item: &Item, task: &Id) -> Result<Markup, Error> {
    let (links, report) = (visit.links, visit.project.task(&task.to_string())?);
    let mut evidence = vec![(report.id.clone(), report.gates)];
    // A step with no agent asks about the work before it.
    for dep in report
        .task
        .deps
        .iter()
        .take(MOST_DEPS)
        .filter(|_| report.task.worker.is_none())
    {
        let before = visit.project.task(&format!("{}/{dep}", task.run()))?;
        evidence.push((before.id, before.gates));
    }
    let is_this = |gate: &GateReport| Some(&gate.name) == item.gate.as_ref();
    evidence[0].1.retain(|gate| !is_this(gate));
    evidence.retain(|(_, gates)| !gates.is_empty());
    Ok(html! {
        p.quiet {
            a href=(links.task(task)) { (task) } " · gate “" (item.gate.as_deref().unwrap_or_default()) "” · for " (item.reviewer)
        }
        h2.question { (item.question) }
        @if let Some(summary) = &report.summary { p.prose { (cut(summary, 2_000)) } }
        @for subject in &item.review {
            p { code { (subject) } }
            @match visit.project.fact(subject) {
                Ok(fact) => dl.facts { @for (name, value) in &fact.fields { div { dt { (name) } dd { (cut(&value.as_str().map_or_else(|| value.to_string(), String::from), 2_000)) } } } },
                Err(error) => p.quiet { (error) },
            }
        }
        @for (id, gates) in &evidence {
            @if id != task { h3 { (id.name()) } }
            (parts::gates(gates, &format!("{}-{id}", item.id), false))
        }
        form.answer method="post" action=(links.to("/answer", &[])) {
            input type="hidden" name="id" value=(item.id);
            input type="hidden" name="reviewer" value=(item.reviewer);
            textarea name="reason" rows="2" aria-label="Reason"
                placeholder=(if item.feedback { "Your reason. A rejection goes back to the worker with it." } else { "Your reason, for the record" }) {}
            button.primary name="answer" value="approve" { "Approve" }
            button.danger name="answer" value="reject" { "Reject" }
        }
        div class="compare of-1" id={ "change-" (item.id) } data-keep {
            .pending data-src=(links.to("/change", &[("id", task)])) {}
        }
    })
}

fn other(visit: &Visit<'_>, item: &Item) -> Result<Markup, Error> {
    let links = visit.links;
    let report = item
        .task
        .as_ref()
        .map(|task| visit.project.task(&task.to_string()))
        .transpose()?;
    Ok(html! {
        @match report {
            Some(fan) if !fan.workers.is_empty() => {
                p.quiet { (fan.id) }
                h2.question { "Which of its " (fan.workers.len()) " workers do you want?" }
                a.button.primary href=(links.changes(&fan.id)) { "Compare them" }
            },
            Some(task) => {
                p.quiet { a href=(links.task(&task.id)) { (task.id) } " needs you" }
                p.prose { (item.question) }
            },
            None => {
                p.quiet { "The run " (item.run) " cannot go on" }
                p.prose { (item.question) }
            },
        }
    })
}
