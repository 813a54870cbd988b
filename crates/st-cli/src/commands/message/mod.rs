//! `st message`.

mod list;
mod read;
mod send;

use super::prelude::*;

/// Leave and read messages
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st message list")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Send(send::Args),
    List(list::Args),
    Read(read::Args),
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    match args.command {
        Command::Send(args) => send::run(args, project, ui),
        Command::List(args) => list::run(args, project, ui),
        Command::Read(args) => read::run(args, project, ui),
    }
}
