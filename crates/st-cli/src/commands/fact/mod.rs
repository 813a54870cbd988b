//! `st fact`.

mod get;
mod list;
mod log;
mod set;

use super::prelude::*;

/// Set and read the facts that products and predicates look at
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st fact list")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Set(set::Args),
    Get(get::Args),
    List(list::Args),
    Log(log::Args),
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    match args.command {
        Command::Set(args) => set::run(args, project, ui),
        Command::Get(args) => get::run(args, project, ui),
        Command::List(args) => list::run(args, project, ui),
        Command::Log(args) => log::run(args, project, ui),
    }
}
