//! `st worker read`.

use crate::commands::prelude::*;

/// Print a worker's output
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker read api --follow")]
pub(crate) struct Args {
    /// The worker: its id, name or tmux pane
    id: String,
    /// Go on until the worker has ended
    #[arg(long, short)]
    follow: bool,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    ui.stream("output", serde_json::json!({}), |out| {
        project.read_output(&args.id, args.follow, out)
    })?;
    Ok(Exit::Success)
}
