//! `st worker fan`.

use crate::commands::prelude::*;
use crate::view;

/// Show a fan's workers side by side
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker fan login")]
pub(crate) struct Args {
    /// The fan, or one of its workers [default: the run's newest fan]
    id: Option<String>,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    ui.data(project.fan(args.id.as_deref())?.as_slice(), view::fan)?;
    Ok(Exit::Success)
}
