//! `st run list`.

use crate::commands::prelude::*;
use crate::view;

/// List the project's runs
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st run list")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, project: &Project, ui: &Ui) -> Outcome {
    ui.data(project.runs()?.as_slice(), view::runs)?;
    Ok(Exit::Success)
}
