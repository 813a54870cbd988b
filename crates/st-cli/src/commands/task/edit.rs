//! `st task edit`.

use crate::args::{TextArgs, WorkArgs, names};
use crate::commands::prelude::*;

/// Change a task's text, dependencies or options; --gate replaces its own gates
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st task edit api --gate 'cargo test --workspace'")]
pub(crate) struct Args {
    /// The task
    name: String,
    #[command(flatten)]
    text: TextArgs,
    /// Tasks that must be done first, in place of those that it has; '' for none
    #[arg(long, value_name = "a,b", value_delimiter = ',')]
    deps: Option<Vec<String>>,
    #[command(flatten)]
    work: WorkArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let text = args.text.is_given().then(|| args.text.read()).transpose()?;
    let deps = args.deps.as_deref().map(names).transpose()?;
    let task = project.edit_task_and_deps(
        &args.name,
        text.as_ref(),
        deps.as_deref(),
        &args.work.into(),
    )?;
    ui.done(&task, format_args!("edited {} ({})", task.name, task.state))?;
    Ok(Exit::Success)
}
