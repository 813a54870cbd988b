//! `st task cancel`.

use crate::commands::prelude::*;

/// Cancel a task and stop its worker; its files stay
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st task cancel api")]
pub(crate) struct Args {
    /// The task
    name: String,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let task = project.cancel_task(&args.name)?;
    ui.done(&task, format_args!("cancelled {}", task.name))?;
    Ok(Exit::Success)
}
