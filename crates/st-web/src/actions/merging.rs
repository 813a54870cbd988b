//! Merging and picking exactly what was on screen.

use maud::{Markup, html};
use serde::Deserialize;
use st_tasks::{Error, MergeOptions, Merged, PickOptions, Verdict};

use super::{Outcome, alone, done};
use crate::pages::parts::{self, count, names};
use crate::routes::{Context, status_of};

#[derive(Deserialize)]
pub(crate) struct Choice {
    id: String,
    /// The worker's files that were on screen, uncommitted changes included.
    tree: String,
    /// What the branch was shown to get.
    fingerprint: Option<String>,
    /// The user knows that another worker of the fan has been merged.
    also: Option<String>,
}

pub(crate) fn merge(context: &Context<'_>, choice: Choice) -> Outcome {
    let (_alone, mut options) = (alone(context)?, MergeOptions::default());
    options.fingerprint = choice.fingerprint;
    (options.commit, options.tree) = (true, Some(choice.tree.parse()?));
    match context.project.merge_worker(&choice.id, &options) {
        Ok(it) => done(merged(&it)),
        Err(error) => refused(context, error),
    }
}

pub(crate) fn pick(context: &Context<'_>, choice: Choice) -> Outcome {
    let (_alone, mut options) = (alone(context)?, PickOptions::default());
    let own = context.project.worker(&choice.id)?.id;
    let mut others = context.project.fan(Some(&choice.id))?.into_iter();
    if let Some(other) = others
        .find(|it| it.merged && it.worker.id != own)
        .filter(|_| choice.also.is_none())
    {
        let why = format!(
            "{} has been merged, and you would have both; nothing was merged",
            other.worker.name
        );
        return Err(Error::Unusable {
            what: own.name().to_string(),
            why,
        });
    }
    options.fingerprint = choice.fingerprint;
    (options.commit, options.tree) = (true, Some(choice.tree.parse()?));
    let picked = match context.project.pick(&choice.id, &options) {
        Ok(picked) => picked,
        Err(error) => return refused(context, error),
    };
    done(html! {
        @if let Some(merge) = &picked.merge {
            (merged(merge))
            @if !picked.also_merged.is_empty() { p { "The work of " (names(&picked.also_merged)) " is there too." } }
            @if !picked.removed.is_empty() { p { "In the trash: " (names(&picked.removed)) "." } }
            @if !picked.kept.is_empty() { p { "Could not be removed: " (names(&picked.kept)) "." } }
        } @else {
            p {
                "Picked " b { (picked.id.name()) } ". It is merged once it is approved in "
                a href=(context.links.inbox()) { "the inbox" } "."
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
fn refused(context: &Context<'_>, error: Error) -> Outcome {
    let Error::NotPassed { id, .. } = &error else {
        return Err(error);
    };
    let mut gates = context.project.task(&id.to_string())?.gates;
    gates.retain(|gate| gate.verdict.is_some_and(|verdict| verdict != Verdict::Pass));
    let notice =
        html! { .notice.bad { p { (error) "." } (parts::gates(&gates, "refused", true)) } };
    Ok((status_of(&error), notice))
}
