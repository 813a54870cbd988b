//! `st attention dismiss`.

use crate::commands::prelude::*;

/// Take a failed task, or an item about a pull request, out of the inbox
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st attention dismiss shop/api:failed-2")]
pub(crate) struct Args {
    /// The item, as `st attention ls` shows it, or its task
    id: String,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let task = project.dismiss(&args.id)?;
    ui.done(
        &serde_json::json!({ "task": task }),
        crate::view::dismissed(&args.id, &task),
    )?;
    Ok(Exit::Success)
}
