//! `st task create`.

use st_tasks::Name;

use crate::args::{TextArgs, WorkArgs, names};
use crate::commands::prelude::*;

/// Add a task to the run
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  st task create api --text 'Serve the users.' --deps schema --worktree --gate 'cargo test'"
)]
#[command(group(clap::ArgGroup::new("given").args(["text", "task"]).required(true)))]
pub(crate) struct Args {
    /// The task's name
    name: Name,
    #[command(flatten)]
    text: TextArgs,
    /// Tasks that must be done first
    #[arg(long, value_name = "a,b", value_delimiter = ',')]
    deps: Vec<String>,
    /// Start with the files of this task, such as one that has failed, and with its dependencies
    #[arg(long, value_name = "NAME", conflicts_with = "no_worktree")]
    from: Option<String>,
    #[command(flatten)]
    work: WorkArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let (text, deps, options) = (args.text.read()?, names(&args.deps)?, args.work.into());
    let task = match &args.from {
        Some(from) => project.create_task_from(from, args.name, &text, &deps, &options)?,
        None => project.create_task(args.name, &text, &deps, &options)?,
    };
    ui.done(
        &task,
        format_args!("created {} ({})", task.name, task.state),
    )?;
    Ok(Exit::Success)
}
