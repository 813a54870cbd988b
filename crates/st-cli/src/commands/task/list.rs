//! `st task list`.

use crate::commands::prelude::*;
use crate::view;
use st_tasks::TaskState;

/// List the run's tasks
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st task list --ready")]
pub(crate) struct Args {
    /// Only those that can start
    #[arg(long)]
    ready: bool,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let tasks = project.tasks(args.ready.then_some(TaskState::Ready))?;
    ui.data(tasks.as_slice(), view::tasks)?;
    Ok(Exit::Success)
}
