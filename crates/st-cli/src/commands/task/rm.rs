//! `st task rm`.

use crate::commands::prelude::*;
use crate::view;

/// Take tasks out of the plan; their work goes to the trash
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st task rm docs")]
pub(crate) struct Args {
    /// The tasks
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
    /// Stop one that is at work, and let the tasks that depend on it go on without it
    #[arg(long)]
    force: bool,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let removed = project.remove_tasks(&args.names, args.force)?;
    ui.done(&removed, view::removed(&removed))?;
    Ok(Exit::Success)
}
