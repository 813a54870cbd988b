//! `st run revert`.

use crate::args::RevertArgs;
use crate::commands::catch_interrupt;
use crate::commands::prelude::*;
use crate::view;

/// Take all that the run has merged out of your branch again, if the result passes the project's gates
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st run revert")]
pub(crate) struct Args {
    #[command(flatten)]
    options: RevertArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    catch_interrupt(project)?;
    let reverted = project.revert_run(&args.options.into())?;
    ui.done(&reverted, view::reverted(&reverted))?;
    Ok(Exit::Success)
}
