//! `st worker done`.

use st_tasks::Text;

use crate::commands::prelude::*;

/// Said by a worker: the work is complete, and the gates may check it
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker done --summary 'Added GET /users, with tests.'")]
pub(crate) struct Args {
    /// What was changed
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,
    /// Why the task needs no change
    #[arg(long, value_name = "REASON", allow_hyphen_values = true)]
    no_change: Option<String>,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let reason = args
        .no_change
        .map(|it| Text::new(it, "the reason"))
        .transpose()?;
    let worker = match &reason {
        Some(reason) => project.report_no_change(reason, args.summary.as_deref())?,
        None => project.report_done(args.summary.as_deref())?,
    };
    ui.done(
        &worker,
        "reported; end your turn now, and the gates will check the work",
    )?;
    Ok(Exit::Success)
}
