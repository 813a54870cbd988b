//! `st task create`.

use crate::args::{WorkArgs, read_text};
use crate::commands::prelude::*;
use st_tasks::Name;
use std::path::PathBuf;

/// Add a task to the run
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  st task create api --task api.md --deps schema --worktree --gate 'cargo test'"
)]
pub(crate) struct Args {
    /// The task's name
    name: Name,
    /// The file with the task's text, or - for standard input
    #[arg(long, value_name = "FILE")]
    task: PathBuf,
    /// Tasks that must be done first
    #[arg(long, value_name = "a,b", value_delimiter = ',')]
    deps: Vec<String>,
    #[command(flatten)]
    work: WorkArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let text = read_text(&args.task)?;
    let deps = args
        .deps
        .iter()
        .map(|name| name.trim())
        .filter(|name| !name.is_empty());
    let deps = deps.map(str::parse).collect::<Result<Vec<Name>, _>>()?;
    let task = project.create_task(args.name, &text, &deps, &args.work.into())?;
    ui.done(
        &task,
        format_args!("created {} ({})", task.name, task.state),
    )?;
    Ok(Exit::Success)
}
