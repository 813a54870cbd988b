//! The small pieces that several views have.

use std::fmt::Display;

use maud::{Markup, html};
use st_tasks::{Error, GateReport, Id, Verdict};

use crate::links::Links;

/// Evidence is cut to this on the page. `st task show` has all of it.
const EVIDENCE_CHARS: usize = 20_000;

pub(crate) fn count(n: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(n as u64),
        if n == 1 { "" } else { "s" }
    )
}

/// `12,345`.
pub(super) fn grouped(n: u64) -> String {
    match n / 1000 {
        0 => n.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), n % 1000),
    }
}

/// At most `chars` of a text, with an ellipsis if there is more.
pub(super) fn cut(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A task's or a worker's state, which is also the class that colours it.
pub(super) fn state(state: impl Display) -> Markup {
    html! { span.state.(state) { (state) } }
}

pub(super) fn size(added: u64, removed: u64) -> Markup {
    html! { span.size { ins { "+" (grouped(added)) } " " del { "−" (grouped(removed)) } } }
}

pub(super) fn empty(title: &str, advice: Markup) -> Markup {
    html! { .empty { h2 { (title) } (advice) } }
}

pub(crate) fn refusal(error: &Error) -> Markup {
    let details = error.details();
    html! {
        .notice.bad {
            p { (error) "." }
            @if !details.is_empty() { pre { (cut(&details.join("\n"), EVIDENCE_CHARS)) } }
            @if let Some(hint) = error.hint() { p.hint { "Next: " code { (hint) } } }
        }
    }
}

/// Each gate with its verdict, opening on its evidence. `list` tells this list from others on the page.
pub(crate) fn gates(gates: &[GateReport], list: &str, open_failed: bool) -> Markup {
    html! {
        ul.gates {
            @for (index, gate) in gates.iter().enumerate() {
                @let (class, word) = match gate.verdict {
                    Some(Verdict::Pass) => ("passed", "pass"),
                    Some(Verdict::Fail) => ("failed", "fail"),
                    Some(Verdict::Pending) => ("waiting", "pending"),
                    None => ("gone", "not run"),
                };
                li {
                    details id={ "gate-" (list) "-" (index) "-" (class) } open[open_failed && class == "failed"] {
                        summary {
                            span.state.(class) { (word) }
                            code { (cut(&gate.name, 200)) }
                            @if gate.merged { span.quiet { "on the merged result" } }
                        }
                        p.quiet { (gate.reason.as_deref().unwrap_or("It has not been run on this work.")) }
                        @if let Some(evidence) = gate.evidence.as_ref().map(ToString::to_string).filter(|it| !it.is_empty()) {
                            pre tabindex="0" { (cut(&evidence, EVIDENCE_CHARS)) }
                        }
                    }
                }
            }
        }
    }
}

/// The head of a task's two pages.
pub(super) fn heading(
    links: &Links,
    id: &Id,
    now: impl Display,
    has_changes: bool,
    on_changes: bool,
) -> Markup {
    html! {
        header.heading {
            h1 { (id.name()) }
            (state(now))
            @if has_changes {
                nav.tabs aria-label="Views of this task" {
                    a href=(links.task(id)) aria-current=[(!on_changes).then_some("page")] { "Activity" }
                    a href=(links.changes(id)) aria-current=[on_changes.then_some("page")] { "Changes" }
                }
            }
        }
    }
}
