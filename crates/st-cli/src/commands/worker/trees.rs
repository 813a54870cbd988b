//! `st worker trees`.

use crate::commands::prelude::*;
use crate::view;

/// List every worktree of st on this machine
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker trees")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, project: &Project, ui: &Ui) -> Outcome {
    ui.data(project.trees()?.as_slice(), view::trees)?;
    Ok(Exit::Success)
}
