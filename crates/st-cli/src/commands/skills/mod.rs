//! `st skills`.

mod get;

use super::prelude::*;

/// Read the guides for agents, which `st setup` installs
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st skills get worker")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Get(get::Args),
}

pub(crate) fn run(args: Args, ui: &Ui) -> Outcome {
    match args.command {
        Command::Get(args) => get::run(args, ui),
    }
}
