//! `st worker clean`.

use crate::commands::prelude::*;
use crate::view;
use st_tasks::CleanOptions;

/// Remove a worker's window, worktree and branch, unless that would lose work
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker clean --merged")]
pub(crate) struct Args {
    /// The worker: its id, name or tmux pane
    #[arg(required_unless_present = "merged")]
    id: Option<String>,
    /// Every worktree of the run whose work is merged
    #[arg(long, conflicts_with_all = ["id", "force"])]
    merged: bool,
    /// Stop the worker, and put unmerged work in the trash
    #[arg(long)]
    force: bool,
    /// Leave the branch
    #[arg(long)]
    keep_branch: bool,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let mut options = CleanOptions::default();
    options.force = args.force;
    options.keep_branch = args.keep_branch;
    let cleaned = match args.id {
        Some(id) => vec![project.clean(&id, &options)?],
        None => project.clean_merged(&options)?,
    };
    ui.done(&cleaned, view::cleaned(&cleaned, args.force))?;
    Ok(Exit::Success)
}
