//! `st task show`.

use crate::commands::prelude::*;
use crate::view;

/// Show a task: its text, attempts, verdicts with evidence, and what it waits for
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st task show api")]
pub(crate) struct Args {
    /// The task
    name: String,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    ui.data(&project.task(&args.name)?, view::task)?;
    Ok(Exit::Success)
}
