//! `st worker fail`.

use crate::commands::prelude::*;
use st_tasks::Text;

/// Said by a worker: the task cannot be done
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker fail --reason 'The schema has no users table.'")]
pub(crate) struct Args {
    /// Why
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let worker = project.report_failure(&Text::new(args.reason, "the reason")?)?;
    ui.done(&worker, "reported as failed; end your turn now")?;
    Ok(Exit::Success)
}
