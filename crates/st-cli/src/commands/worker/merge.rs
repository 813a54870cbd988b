//! `st worker merge`.

use crate::args::IntoArgs;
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
    /// How the work enters your history: merge, squash or rebase
    #[arg(long, value_name = "STYLE", conflicts_with = "squash")]
    merge_style: Option<st_tasks::CommitStyle>,
    /// Merge whatever the gates say; this is recorded
    #[arg(long)]
    no_gates: bool,
    /// Run the gates on the result in a fresh checkout, also if they have passed it in the worktree
    #[arg(long, conflicts_with = "no_gates")]
    fresh_gates: bool,
    #[command(flatten)]
    into: IntoArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let mut options = MergeOptions::default();
    options.commit = args.commit;
    options.squash = args.squash;
    options.style = args.merge_style;
    options.no_gates = args.no_gates;
    options.fresh_gates = args.fresh_gates;
    args.into.apply(project, Some(&args.id))?;
    catch_interrupt(project)?;
    let merged = project.merge_worker(&args.id, &options)?;
    ui.done(&merged, view::merged(&merged))?;
    Ok(Exit::Success)
}
