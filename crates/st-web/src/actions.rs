//! What the buttons do. Each is one operation of the engine, and answers with a notice.

use axum::http::StatusCode;
use maud::{Markup, html};
use serde::Deserialize;
use st_tasks::{Error, MergeOptions, Merged, PickOptions, Text, Verdict};

use crate::pages::parts::{self, count};
use crate::routes::{Visit, code_of};

type Outcome = Result<(StatusCode, Markup), Error>;

fn done(what: Markup) -> Outcome {
    Ok((StatusCode::OK, html! { .notice.good { (what) } }))
}

/// A browser sends each line end of a form as CRLF.
fn typed(text: &str, what: &str) -> Result<Text, Error> {
    Text::new(text.replace("\r\n", "\n"), what)
}

#[derive(Deserialize)]
pub(crate) struct Message {
    id: String,
    text: String,
}

pub(crate) fn send(visit: &Visit<'_>, message: Message) -> Outcome {
    let worker = visit
        .project
        .send(&message.id, &typed(&message.text, "the message")?)?;
    done(html! { p { "Sent to " b { (worker.name) } "." } })
}

#[derive(Deserialize)]
pub(crate) struct Choice {
    id: String,
    /// What was on screen, uncommitted changes included.
    tree: String,
}

pub(crate) fn merge(visit: &Visit<'_>, choice: Choice) -> Outcome {
    let mut options = MergeOptions::default();
    (options.commit, options.tree) = (true, Some(choice.tree.parse()?));
    match visit.project.merge_worker(&choice.id, &options) {
        Ok(it) => done(merged(&it)),
        Err(error) => refused(visit, error),
    }
}

pub(crate) fn pick(visit: &Visit<'_>, choice: Choice) -> Outcome {
    let mut options = PickOptions::default();
    (options.commit, options.tree) = (true, Some(choice.tree.parse()?));
    let picked = match visit.project.pick(&choice.id, &options) {
        Ok(picked) => picked,
        Err(error) => return refused(visit, error),
    };
    let names =
        |ids: &[st_tasks::Id]| Vec::from_iter(ids.iter().map(|id| id.name().as_str())).join(", ");
    done(html! {
        @if let Some(merge) = &picked.merge {
            (merged(merge))
            @if let Some(first) = picked.removed.first() {
                p { "In the trash: " (names(&picked.removed)) ". To bring one back: " code { "st worker restore " (first) } }
            }
            @if !picked.kept.is_empty() { p { "Could not be removed: " (names(&picked.kept)) "." } }
        } @else {
            p {
                "Picked " b { (picked.id.name()) } ". It is merged once it is approved in "
                a href=(visit.links.inbox()) { "the inbox" } "."
            }
        }
    })
}

fn merged(merged: &Merged) -> Markup {
    html! {
        @if merged.merged {
            p { "Merged " b { (merged.id.name()) } " into " b { (merged.into) } ": " (count(merged.files.len(), "file")) "." }
        } @else {
            p { b { (merged.into) } " has the work of " b { (merged.id.name()) } " already." }
        }
    }
}

/// A worker that has not passed is shown with the output of the gates that failed.
fn refused(visit: &Visit<'_>, error: Error) -> Outcome {
    let Error::NotPassed { id, .. } = &error else {
        return Err(error);
    };
    let mut gates = visit.project.task(&id.to_string())?.gates;
    gates.retain(|gate| gate.verdict.is_some_and(|verdict| verdict != Verdict::Pass));
    let notice =
        html! { .notice.bad { p { (error) "." } (parts::gates(&gates, "refused", true)) } };
    Ok((code_of(&error), notice))
}

#[derive(Deserialize)]
pub(crate) struct Answer {
    /// The item's id, which changes with the work that it asks about.
    id: String,
    reviewer: String,
    answer: Reply,
    reason: String,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Reply {
    Approve,
    Reject,
}

pub(crate) fn answer(visit: &Visit<'_>, form: Answer) -> Outcome {
    let reason = Some(form.reason.trim()).filter(|reason| !reason.is_empty());
    let reason = reason
        .map(|reason| typed(reason, "the reason"))
        .transpose()?;
    let approved = form.answer == Reply::Approve;
    let it = visit
        .project
        .answer(&form.id, Some(&form.reviewer), approved, reason.as_ref())?;
    done(
        html! { p { @if approved { "Approved" } @else { "Rejected" } " “" (it.gate) "” of " b { (it.task.name()) } "." } },
    )
}
