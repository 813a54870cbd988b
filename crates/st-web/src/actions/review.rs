//! Comments on lines, ticks on files, and sending a review.

use axum::http::StatusCode;
use maud::html;
use serde::Deserialize;
use st_tasks::{Comment, Error};

use super::{Outcome, done, form_text, optional_text};
use crate::pages::lines::{self, FileParams};
use crate::patch::{Chunk, Kind};
use crate::routes::Context;

#[derive(Deserialize)]
pub(crate) struct NewComment {
    #[serde(flatten)]
    file: FileParams,
    /// The line's place in the file's patch.
    at: usize,
    text: String,
}

/// Answers with the comment as it stands below its line.
pub(crate) fn comment(context: &Context<'_>, form: NewComment) -> Outcome {
    let line = form.file.read(context, Chunk::new(form.at, 1))?.lines.pop();
    let line = line.ok_or_else(|| Error::Unusable {
        what: "this comment".to_owned(),
        why: "there is no such line".to_owned(),
    })?;
    let mut comment = Comment::default();
    comment.path = form.file.path().to_string_lossy().into_owned();
    (comment.line, comment.is_removed) = (line.number, line.kind == Kind::Removed);
    comment.code = line.code();
    comment.text = form_text(&form.text, "the comment")?.as_str().to_owned();
    Ok((
        StatusCode::OK,
        lines::note(
            &form.file.id,
            &context.project.add_comment(&form.file.id, comment)?,
        ),
    ))
}

#[derive(Deserialize)]
pub(crate) struct OldComment {
    id: String,
    number: u32,
}

pub(crate) fn uncomment(context: &Context<'_>, form: OldComment) -> Outcome {
    context.project.remove_comment(&form.id, form.number)?;
    done(html! { p { "The comment is gone." } })
}

#[derive(Deserialize)]
pub(crate) struct Tick {
    id: String,
    version: String,
    /// A box that is not ticked sends nothing.
    seen: Option<String>,
}

pub(crate) fn seen(context: &Context<'_>, tick: Tick) -> Outcome {
    context
        .project
        .mark_seen(&tick.id, &tick.version, tick.seen.is_some())?;
    Ok((StatusCode::OK, html! {}))
}

#[derive(Deserialize)]
pub(crate) struct Review {
    id: String,
    tree: String,
    text: String,
}

pub(crate) fn review(context: &Context<'_>, form: Review) -> Outcome {
    let remark = optional_text(&form.text, "the remark")?;
    let worker = context
        .project
        .send_review(&form.id, &form.tree.parse()?, remark.as_ref())?;
    done(html! { p { "Your review is queued for " b { (worker.name) } "." } })
}
