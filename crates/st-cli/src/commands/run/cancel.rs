//! `st run cancel`.

use crate::commands::prelude::*;
use crate::view;

/// Cancel every task and worker of the run that has not ended
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st run cancel")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, project: &Project, ui: &Ui) -> Outcome {
    let cancelled = project.cancel_run()?;
    ui.done(
        &cancelled,
        format_args!("cancelled {}", view::count(cancelled.len(), "task")),
    )?;
    Ok(Exit::Success)
}
