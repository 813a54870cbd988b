//! `st run rm`.

use crate::commands::prelude::*;
use serde_json::json;
use st_tasks::Name;

/// Remove a run with its records, logs and worktrees
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st run rm checkout-rewrite")]
pub(crate) struct Args {
    /// The run
    name: Name,
    /// Put unmerged work in the trash instead of refusing
    #[arg(long)]
    force: bool,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    project.remove_run(&args.name, args.force)?;
    ui.done(
        &json!({ "name": args.name }),
        format_args!("removed run {}", args.name),
    )?;
    Ok(Exit::Success)
}
