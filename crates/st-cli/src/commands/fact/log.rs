//! `st fact log`.

use crate::commands::prelude::*;
use crate::view;

/// Show who set a subject's fields, and when
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st fact log resource/spec")]
pub(crate) struct Args {
    /// KIND/NAME, like resource/spec
    subject: String,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    ui.data(project.fact_log(&args.subject)?.as_slice(), view::fact_log)?;
    Ok(Exit::Success)
}
