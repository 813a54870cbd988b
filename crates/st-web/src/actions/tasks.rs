//! Starting, retrying, cancelling, reverting and restoring a task.

use maud::html;
use serde::Deserialize;
use st_tasks::{Placement, RevertOptions, StartOptions};

use super::{Outcome, alone, done, optional_text};
use crate::pages::parts::{count, names};
use crate::routes::Context;

#[derive(Deserialize)]
pub(crate) struct Act {
    id: String,
    verb: Verb,
    /// For a retry.
    #[serde(default)]
    feedback: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Start,
    Retry,
    Cancel,
    Revert,
    Restore,
    Verify,
}

pub(crate) fn act(context: &Context<'_>, Act { id, verb, feedback }: Act) -> Outcome {
    let project = &context.project;
    done(match verb {
        Verb::Start => {
            let mut options = StartOptions::default();
            options.placement = Placement::Headless;
            let workers = project.start_task(&id, &options)?;
            html! { p { "Started " b { (names(workers.iter().map(|it| &it.id))) } "." } }
        }
        Verb::Retry => {
            let task =
                project.retry_task(&id, optional_text(&feedback, "the feedback")?.as_ref())?;
            html! { p { b { (task.name) } " is " (task.state) " again." } }
        }
        Verb::Cancel => {
            html! { p { "Cancelled " b { (project.cancel_task(&id)?.name) } ". Its files stay." } }
        }
        Verb::Verify => {
            let task = project.verify_task(&id)?.task;
            html! { p { "Checked " b { (task.name) } " again. It is " (task.state) "." } }
        }
        Verb::Revert => {
            let (_alone, reverted) = (
                alone(context)?,
                project.revert_tasks(&[id], &RevertOptions::default())?,
            );
            html! {
                @for it in &reverted {
                    p { "Took " b { (names(&it.tasks)) } " out of " b { (it.from) } ": " (count(it.files.len(), "file")) "." }
                    @if !it.dependents.is_empty() { p { "Built on that work: " (names(&it.dependents)) "." } }
                }
            }
        }
        Verb::Restore => {
            let (_alone, tree) = (alone(context)?, project.restore(&id)?);
            html! { p { "Restored " b { (tree.id.name()) } "." } }
        }
    })
}
