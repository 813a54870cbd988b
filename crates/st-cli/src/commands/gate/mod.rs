//! `st gate`.

mod check;

use super::prelude::*;

/// Run gates without a task
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st gate check gates.kdl")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Check(check::Args),
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    match args.command {
        Command::Check(args) => check::run(args, project, ui),
    }
}
