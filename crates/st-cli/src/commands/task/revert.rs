//! `st task revert`.

use crate::args::RevertArgs;
use crate::commands::catch_interrupt;
use crate::commands::prelude::*;
use crate::view;

/// Take merged work out of your branch again, if the result passes the project's gates
///
/// The task is then cancelled, and its worktree in the trash. `st task retry` starts it afresh.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st task revert api")]
pub(crate) struct Args {
    /// The tasks
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
    #[command(flatten)]
    options: RevertArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    catch_interrupt(project)?;
    let reverted = project.revert_tasks(&args.names, &args.options.into())?;
    ui.done(&reverted, view::reverted(&reverted))?;
    Ok(Exit::Success)
}
