//! The small pieces that several views have.

use std::fmt::Display;

use maud::{Markup, html};
use st_tasks::{Error, GateReport, Id, Verdict};

use crate::links::Links;
use st_tasks::{Preview, PullRequest, Spending, TaskState, Whereabouts};
use std::collections::BTreeMap;

/// A text of evidence is cut to this on the page. `st task show` has all of it.
const EVIDENCE_CHARS: usize = 40_000;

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

/// As [`cut`], but the middle goes. An error comes at the end.
fn cut_middle(text: &str, chars: usize) -> String {
    match text
        .char_indices()
        .nth_back(chars / 2)
        .filter(|_| text.chars().count() > chars)
    {
        Some((end, _)) => format!("{}\n{}", cut(text, chars / 2), &text[end..]),
        None => text.to_owned(),
    }
}

pub(crate) fn names<'a>(ids: impl IntoIterator<Item = &'a Id>) -> String {
    Vec::from_iter(ids.into_iter().map(|id| id.name().as_str())).join(", ")
}

/// How many tasks are in each state.
pub(super) fn counts(counts: &BTreeMap<TaskState, usize>) -> Markup {
    html! {
        @for (state, count) in counts.iter().rev() {
            // To wait is normal for a task. Only a worker that does needs a person.
            span.state.(state).idle[*state == TaskState::Waiting] { (grouped(*count as u64)) " " (state) }
        }
    }
}

/// `1,200 tokens, at least $0.42`. What is not known is never shown as zero.
pub(super) fn spending(spending: &Spending) -> String {
    let least = |is_complete| if is_complete { "" } else { "at least " };
    let tokens = spending.tokens.map(|it| {
        format!(
            "{}{} tokens",
            least(spending.tokens_complete),
            grouped(it.total())
        )
    });
    let digits = |cost| if cost > 0.0 && cost < 0.1 { 4 } else { 2 };
    let cost = spending
        .cost_usd
        .map(|it| format!("{}${it:.*}", least(spending.cost_complete), digits(it)));
    format!(
        "{}, {}",
        tokens.as_deref().unwrap_or("tokens unknown"),
        cost.as_deref().unwrap_or("cost unknown")
    )
}

/// The address is the forge's word, so only one for the web becomes a link.
pub(super) fn pull_request(pull: &PullRequest) -> Markup {
    let is_page = pull.url.starts_with("https://") || pull.url.starts_with("http://");
    html! {
        a href=[is_page.then_some(&pull.url)] rel="noreferrer" { "#" (pull.number) }
        " " span.quiet { (pull.state) ", into " (pull.base) }
    }
}

/// Where a worker's work is, in a line.
pub(super) fn whereabouts(preview: &Preview) -> Markup {
    html! {
        @match preview.whereabouts {
            Whereabouts::Merged => p.merged { "Merged into " (preview.into) },
            Whereabouts::Undone => p.stale { "It was merged, and has been taken out of " (preview.into) " since." },
            Whereabouts::Trashed => p.quiet { "Not merged. Its worktree is in the trash." },
            Whereabouts::Unmerged if !preview.files.is_empty() => p.unmerged {
                "Not merged. " b { (preview.into) } " would get " (count(preview.files.len(), "file"))
                @if !preview.brings.is_empty() { ", with the work of " b { (names(&preview.brings)) } ", which is not merged either" }
                "."
            },
            _ => {},
        }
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
            @if !details.is_empty() { pre tabindex="0" data-follow { (cut_middle(&details.join("\n"), EVIDENCE_CHARS)) } }
            @if let Some(hint) = error.hint() { p.hint { "Next: " code { (hint) } } }
        }
    }
}

/// Whether the worker's files are no longer those that the gate judged.
pub(super) fn is_outdated(gate: &GateReport, preview: &Preview) -> bool {
    let Some(judged) = gate
        .tree
        .as_deref()
        .filter(|_| preview.whereabouts == Whereabouts::Unmerged)
    else {
        return false;
    };
    judged != preview.tree.as_str() && (!gate.merged || preview.has_changed_since_pass)
}

/// Each gate with its verdict, opening on its evidence. `list` tells this list from others on the page.
pub(crate) fn gates(gates: &[GateReport], list: &str, open_failed: bool) -> Markup {
    judged_gates(gates, list, open_failed, None)
}

/// As [`gates`], where a verdict on other files than those of `now` is marked.
pub(super) fn judged_gates(
    gates: &[GateReport],
    list: &str,
    open_failed: bool,
    now: Option<&Preview>,
) -> Markup {
    html! {
        ul.gates {
            @for (index, gate) in gates.iter().enumerate() {
                @let is_outdated = now.is_some_and(|it| is_outdated(gate, it));
                @let (class, word) = match gate.verdict {
                    Some(Verdict::Pass) if is_outdated => ("waiting", "outdated"),
                    Some(Verdict::Pass) => ("passed", "pass"),
                    Some(Verdict::Fail) => ("failed", "fail"),
                    Some(Verdict::Pending) => ("waiting", "pending"),
                    None => ("gone", "not run"),
                };
                li id={ "gate-" (list) "-" (index) "-" (class) } {
                    details open[open_failed && class == "failed"] {
                        summary {
                            span.state.(class) { (word) }
                            code { (cut(&gate.name, 200)) }
                            @if is_outdated { span.quiet { "the files have changed since" } } @else if gate.merged { span.quiet { "on the merged result" } }
                        }
                        p.quiet { (gate.reason.as_deref().unwrap_or("It has not been run on this work.")) }
                        @if let Some(evidence) = gate.evidence.as_ref().map(ToString::to_string).filter(|it| !it.is_empty()) {
                            pre tabindex="0" data-follow { (cut_middle(&evidence, EVIDENCE_CHARS)) }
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

/// What a pass is worth, in words.
pub(super) fn proof(proof: Option<st_tasks::Proof>, is_flaky: bool) -> Markup {
    use st_tasks::Proof;
    let meaning = |proof| match proof {
        Proof::Fixed => "A gate that failed at the start passes with the original checks.",
        Proof::KeptGreen => "The gates passed at the start, and still do with the original checks.",
        Proof::OwnChecks => {
            "It passes with checks that the worker wrote or changed, so read those."
        }
        Proof::NoChange => "The worker changed nothing.",
        Proof::Ungated => "It has no gates.",
        Proof::Accepted => "Its gates did not decide.",
        _ => "There is no baseline to compare its gates with.",
    };
    html! {
        @if let Some(proof) = proof {
            p.quiet.proof {
                "Proof: " strong { (proof) } ". " (meaning(proof))
                @if is_flaky { " A gate is flaky: it passed only when it was run again." }
            }
        }
    }
}
