//! What the buttons do. Each is one operation of the engine, and answers with a notice.

mod merging;
mod review;
mod tasks;

use std::sync::{MutexGuard, TryLockError};

use axum::http::StatusCode;
use maud::{Markup, html};
use serde::Deserialize;
use st_tasks::{Error, Text};

pub(crate) use self::merging::{merge, pick};
pub(crate) use self::review::{comment, review, seen, uncomment};
pub(crate) use self::tasks::act;
use crate::routes::Context;

type Outcome = Result<(StatusCode, Markup), Error>;

fn done(what: Markup) -> Outcome {
    Ok((StatusCode::OK, html! { .notice.good { (what) } }))
}

/// A browser sends each line end of a form as CRLF.
fn form_text(text: &str, what: &str) -> Result<Text, Error> {
    Text::new(text.replace("\r\n", "\n"), what)
}

fn optional_text(text: &str, what: &str) -> Result<Option<Text>, Error> {
    let text = Some(text.trim()).filter(|it| !it.is_empty());
    text.map(|it| form_text(it, what)).transpose()
}

/// Refuses while another such action is under way. Waiting for that would carry out a choice that it has made stale.
fn alone<'a>(context: &Context<'a>) -> Result<MutexGuard<'a, ()>, Error> {
    match context.app.acting.try_lock() {
        Ok(guard) => Ok(guard),
        Err(TryLockError::Poisoned(error)) => Ok(error.into_inner()),
        Err(TryLockError::WouldBlock) => Err(Error::Unusable {
            what: "this button now".to_owned(),
            why: "another action is under way".to_owned(),
        }),
    }
}

#[derive(Deserialize)]
pub(crate) struct Message {
    id: String,
    text: String,
}

pub(crate) fn send(context: &Context<'_>, message: Message) -> Outcome {
    let worker = context
        .project
        .send(&message.id, &form_text(&message.text, "the message")?)?;
    done(html! { p { "Queued for " b { (worker.name) } "." } })
}

/// Answers a worker's question.
pub(crate) fn reply(context: &Context<'_>, reply: Message) -> Outcome {
    let worker = context
        .project
        .answer_question(&reply.id, &form_text(&reply.text, "the answer")?)?;
    done(html! { p { "Answered " b { (worker.name) } "." } })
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

pub(crate) fn answer(context: &Context<'_>, form: Answer) -> Outcome {
    let (reason, approved) = (
        optional_text(&form.reason, "the reason")?,
        form.answer == Reply::Approve,
    );
    if !approved
        && reason.is_none()
        && context
            .inbox()?
            .iter()
            .any(|it| it.id == form.id && it.feedback)
    {
        let why = "it goes back to the worker for another attempt, so say what is wrong".to_owned();
        return Err(Error::Unusable {
            what: "a rejection without a reason".to_owned(),
            why,
        });
    }
    let it = context
        .project
        .answer(&form.id, Some(&form.reviewer), approved, reason.as_ref())?;
    done(
        html! { p { @if approved { "Approved" } @else { "Rejected" } " “" (it.gate) "” of " b { (it.task.name()) } "." } },
    )
}
