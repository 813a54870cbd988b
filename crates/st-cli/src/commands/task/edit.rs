//! `st task edit`.

use crate::args::{WorkArgs, read_text};
use crate::commands::prelude::*;
use std::path::PathBuf;

/// Change a task's text or options; --gate replaces its own gates
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st task edit api --gate 'cargo test --workspace'")]
pub(crate) struct Args {
    /// The task
    name: String,
    /// The file with the task's text, or - for standard input
    #[arg(long, value_name = "FILE")]
    task: Option<PathBuf>,
    #[command(flatten)]
    work: WorkArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let text = args.task.as_deref().map(read_text).transpose()?;
    let task = project.edit_task(&args.name, text.as_ref(), &args.work.into())?;
    ui.done(&task, format_args!("edited {} ({})", task.name, task.state))?;
    Ok(Exit::Success)
}
