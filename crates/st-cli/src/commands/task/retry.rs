//! `st task retry`.

use crate::commands::prelude::*;
use st_tasks::Text;

/// Take failed or cancelled tasks back to ready
///
/// The next attempt starts with the latest of your branch, and with a setup that you have added since. A task
/// that waits for its agent's limit or login tries again at once.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st task retry api --feedback 'Use the existing router.'")]
pub(crate) struct Args {
    /// The tasks
    #[arg(value_name = "NAME", required_unless_present = "failed")]
    names: Vec<String>,
    /// Every failed task of the run
    #[arg(long)]
    failed: bool,
    /// What the next attempt is told
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    feedback: Option<String>,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let feedback = args
        .feedback
        .map(|text| Text::new(text, "the feedback"))
        .transpose()?;
    let tasks = project.retry_tasks(&args.names, args.failed, feedback.as_ref())?;
    let lines = Vec::from_iter(
        tasks
            .iter()
            .map(|it| format!("{} is {}", it.name, it.state)),
    );
    match tasks.as_slice() {
        [] => ui.done(&tasks, "no task has failed")?,
        [task] if !args.failed => ui.done(task, &lines[0])?,
        _ => ui.done(&tasks, lines.join("\n"))?,
    }
    Ok(Exit::Success)
}
