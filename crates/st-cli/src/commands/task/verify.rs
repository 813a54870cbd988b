//! `st task verify`.

use crate::commands::prelude::*;
use crate::view;
use st_tasks::TaskState;

/// Run a task's gates again, without the agent
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st task verify api")]
pub(crate) struct Args {
    /// The task
    name: String,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let report = project.verify_task(&args.name)?;
    ui.data(&report, view::verdicts)?;
    Ok(match report.task.state {
        TaskState::Verifying => Exit::Undecided,
        state => Exit::success_if(state == TaskState::Done),
    })
}
