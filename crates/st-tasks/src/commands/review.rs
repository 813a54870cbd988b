//! Sending a person's comments on a change to its worker, as one message.

use st_worktree::{TreeId, WorktreeState};

use crate::model::{Error, Result, Task, Text, cut};
use crate::services::Services;
use crate::store::reviews::{self, Comment, Reviewed};
use crate::views::{self, WorkerSummary};
use crate::workspace;

const CODE_CHARS: usize = 500;

pub(crate) fn add_comment(
    services: &Services,
    task: &Task,
    mut comment: Comment,
) -> Result<Comment> {
    Text::new(&*comment.text, "the comment")?;
    comment.code = cut(&comment.code, CODE_CHARS);
    services.store.write(|change| {
        reviews::edit(change, task.key, |notes| {
            notes.comments_made += 1;
            comment.number = notes.comments_made;
            notes.comments.push(comment.clone());
            comment
        })
    })
}

/// `seen` are the worker's files that the comments are about.
pub(crate) fn send_review(
    services: &Services,
    task: Task,
    seen: &TreeId,
    remark: Option<&Text>,
) -> Result<WorkerSummary> {
    let (key, store) = (task.key, &services.store);
    if task.worker()?.runs_script() {
        return Err(Error::unusable(
            "a review",
            "this worker is a script, which would run it",
        ));
    }
    let mut comments = store.read(|view| reviews::notes(view, key))?.comments;
    if comments.is_empty() && remark.is_none() {
        return Err(Error::unusable("this review", "it has no comment"));
    }
    comments.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    let (now, checkout) = (
        views::preview(services, &task)?,
        views::repository(&task)?.clone(),
    );
    let commit = checkout.commit_state(&WorktreeState::new(now.base.clone(), seen.clone()))?;
    let (name, text) = (
        workspace::reviewed_ref(&task),
        Text::new(message(&comments, remark), "the review")?,
    );
    // A kill in between leaves the comments to be sent again, which is better than losing them.
    let worker = super::send(services, task, &text)?;
    checkout.keep(&name, &commit)?;
    let files = now
        .files
        .iter()
        .map(|it| it.change.path.to_string_lossy().into_owned())
        .collect();
    store.write(|change| {
        reviews::edit(change, key, |notes| {
            notes.comments.retain(|it| !comments.contains(it));
            (notes.last, notes.reviews) = (Some(Reviewed { commit, files }), notes.reviews + 1);
        })
    })?;
    Ok(worker)
}

fn message(comments: &[Comment], remark: Option<&Text>) -> String {
    let mut parts = vec!["Your change has been reviewed. Deal with each point.".to_owned()];
    parts.extend(remark.map(|it| it.as_str().to_owned()));
    for Comment {
        path,
        line,
        is_removed,
        code,
        text,
        ..
    } in comments
    {
        let side = if *is_removed {
            ", which you removed"
        } else {
            ""
        };
        parts.push(format!(
            "{path}, line {line}{side}:\n\n    {code}\n\n{text}"
        ));
    }
    parts.join("\n\n")
}
