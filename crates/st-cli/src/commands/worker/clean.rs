//! `st worker clean`.

use crate::commands::prelude::*;
use crate::view;
use st_tasks::CleanOptions;

/// Remove a worker's window, worktree and branch, unless that would lose work
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker clean --merged")]
pub(crate) struct Args {
    /// The worker or the fan: its id, name or tmux pane
    #[arg(required_unless_present_any = ["merged", "spares"])]
    id: Option<String>,
    /// Every worktree of the run whose work is merged
    #[arg(long, conflicts_with_all = ["id", "force"])]
    merged: bool,
    /// Delete the spare worktrees that are kept for warm starts, of every project
    #[arg(long, conflicts_with_all = ["id", "merged", "force", "keep_branch"])]
    spares: bool,
    /// Stop the worker, and put unmerged work in the trash
    #[arg(long)]
    force: bool,
    /// Leave the branch
    #[arg(long)]
    keep_branch: bool,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    if args.spares {
        let dropped = project.drop_spares()?;
        let message = format!("dropped {}", view::count(dropped, "spare worktree"));
        ui.done(&serde_json::json!({ "spares": dropped }), message)?;
        return Ok(Exit::Success);
    }
    let mut options = CleanOptions::default();
    options.force = args.force;
    options.keep_branch = args.keep_branch;
    let cleaned = match args.id {
        Some(id) => project.clean(&id, &options)?,
        None => project.clean_merged(&options)?,
    };
    ui.done(&cleaned, view::cleaned(&cleaned, args.force))?;
    Ok(Exit::Success)
}
