//! `st worker attach`.

use crate::commands::prelude::*;

/// Show a worker's tmux window
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker attach api")]
pub(crate) struct Args {
    /// The worker: its id, name or tmux pane
    id: String,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    ui.data(&project.attach(&args.id)?, |_| String::new())?;
    Ok(Exit::Success)
}
