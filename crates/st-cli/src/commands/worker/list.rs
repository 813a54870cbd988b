//! `st worker list`.

use crate::commands::prelude::*;
use crate::view;

/// List the run's workers
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker list")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, project: &Project, ui: &Ui) -> Outcome {
    ui.data(project.workers()?.as_slice(), view::workers)?;
    Ok(Exit::Success)
}
