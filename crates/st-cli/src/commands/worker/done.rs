//! `st worker done`.

use crate::commands::prelude::*;

/// Said by a worker: the work is complete, and the gates may check it
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker done --summary 'Added GET /users, with tests.'")]
pub(crate) struct Args {
    /// What was changed
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let worker = project.report_done(args.summary.as_deref())?;
    ui.done(
        &worker,
        "reported; end your turn now, and the gates will check the work",
    )?;
    Ok(Exit::Success)
}
