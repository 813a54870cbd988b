//! `st task retry`.

use crate::commands::prelude::*;
use st_tasks::Text;

/// Take a failed or cancelled task back to ready
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st task retry api --feedback 'Use the existing router.'")]
pub(crate) struct Args {
    /// The task
    name: String,
    /// What the next attempt is told
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    feedback: Option<String>,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let feedback = args
        .feedback
        .map(|text| Text::new(text, "the feedback"))
        .transpose()?;
    let task = project.retry_task(&args.name, feedback.as_ref())?;
    ui.done(&task, format_args!("{} is {}", task.name, task.state))?;
    Ok(Exit::Success)
}
