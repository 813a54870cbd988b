//! `st mission`.

mod apply;
mod check;
mod run;

use super::prelude::*;

/// Check, run and revise missions written in KDL
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st mission check release.kdl")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Check(check::Args),
    Run(run::Args),
    Apply(apply::Args),
}

pub(crate) fn run(args: Args, project: &mut Project, ui: &Ui) -> Outcome {
    match args.command {
        Command::Check(args) => check::run(args, project, ui),
        Command::Apply(args) => apply::run(args, project, ui),
        Command::Run(args) => run::run(args, project, ui),
    }
}
