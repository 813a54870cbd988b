//! `st fact get`.

use crate::commands::prelude::*;
use crate::view;

/// Show a subject's fields
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st fact get resource/spec")]
pub(crate) struct Args {
    /// KIND/NAME, like resource/spec
    subject: String,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    ui.data(&project.fact(&args.subject)?, view::fact)?;
    Ok(Exit::Success)
}
