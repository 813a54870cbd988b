//! `st message read`.

use crate::commands::prelude::*;
use crate::ui::plain;

/// Print a message, and mark it as read
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st message read prices")]
pub(crate) struct Args {
    /// The message
    name: String,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    ui.data(&project.read_message(&args.name)?, |it| plain(&it.text))?;
    Ok(Exit::Success)
}
