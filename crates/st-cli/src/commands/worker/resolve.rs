//! `st worker resolve`.

use crate::commands::prelude::*;
use crate::view;

/// Begin the merge that did not work in a worker's worktree, and have its agent resolve it
///
/// That is a merge of your branch, or of the work of other tasks that it conflicts with. For a script, you resolve
/// it there yourself.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker resolve api")]
pub(crate) struct Args {
    /// The worker: its id, name or tmux pane
    id: String,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let begun = project.resolve(&args.id)?;
    ui.done(&begun, view::resolving(&begun))?;
    Ok(Exit::Success)
}
