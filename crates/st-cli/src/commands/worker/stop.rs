//! `st worker stop`.

use crate::commands::prelude::*;

/// Stop a worker and close its window; its files stay
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker stop api")]
pub(crate) struct Args {
    /// The worker or the fan: its id, name or tmux pane
    id: String,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let worker = project.stop_worker(&args.id)?;
    crate::ui::warn(&worker.warnings);
    ui.done(&worker, format_args!("stopped {}", worker.name))?;
    Ok(Exit::Success)
}
