//! `st status`.

use crate::commands::prelude::*;
use crate::view;

/// Show the run on one screen: tasks, workers, tokens and what needs a person
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st status")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, project: &Project, ui: &Ui) -> Outcome {
    ui.data(&project.status()?, view::status)?;
    Ok(Exit::Success)
}
