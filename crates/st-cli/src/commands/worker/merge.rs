//! `st worker merge`.

use crate::commands::catch_interrupt;
use crate::commands::prelude::*;
use crate::view;
use st_tasks::MergeOptions;

/// Merge a worker's branch into your checkout, if the result passes its gates
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker merge api --commit")]
pub(crate) struct Args {
    /// The worker: its id, name or tmux pane
    id: String,
    /// First commit what the worker left uncommitted
    #[arg(long)]
    commit: bool,
    /// Stage one change for you to commit
    #[arg(long)]
    squash: bool,
    /// Merge whatever the gates say; this is recorded
    #[arg(long)]
    no_gates: bool,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let mut options = MergeOptions::default();
    options.commit = args.commit;
    options.squash = args.squash;
    options.no_gates = args.no_gates;
    catch_interrupt(project)?;
    let merged = project.merge_worker(&args.id, &options)?;
    ui.done(&merged, view::merged(&merged))?;
    Ok(Exit::Success)
}
