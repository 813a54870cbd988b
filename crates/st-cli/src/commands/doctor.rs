//! `st doctor`.

use crate::commands::prelude::*;
use crate::view;

/// Show what is installed, and which ownership guards work here
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st doctor")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, project: &Project, ui: &Ui) -> Outcome {
    ui.data(project.doctor().as_slice(), view::findings)?;
    Ok(Exit::Success)
}
