//! `st task accept`.

use crate::commands::prelude::*;
use st_tasks::Text;

/// Declare a task done whatever its gates say, on the record
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st task accept api --reason 'The failing test is flaky.'")]
pub(crate) struct Args {
    /// The task
    name: String,
    /// Why
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let task = project.accept_task(&args.name, &Text::new(args.reason, "the reason")?)?;
    ui.done(&task, format_args!("accepted {}", task.name))?;
    Ok(Exit::Success)
}
