//! `st task`.

mod accept;
mod cancel;
mod create;
mod edit;
mod graph;
mod import;
mod list;
mod retry;
mod revert;
mod rm;
pub(super) mod run;
mod show;
mod start;
mod verify;
mod wait;

use super::prelude::*;

/// Declare tasks and their order, and run them
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st task list")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Create(create::Args),
    Import(import::Args),
    List(list::Args),
    Show(show::Args),
    Start(start::Args),
    Wait(wait::Args),
    Run(run::Args),
    Edit(edit::Args),
    Verify(verify::Args),
    Retry(retry::Args),
    Revert(revert::Args),
    Cancel(cancel::Args),
    Rm(rm::Args),
    Accept(accept::Args),
    Graph(graph::Args),
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    match args.command {
        Command::Create(args) => create::run(args, project, ui),
        Command::Import(args) => import::run(args, project, ui),
        Command::Rm(args) => rm::run(args, project, ui),
        Command::List(args) => list::run(args, project, ui),
        Command::Show(args) => show::run(args, project, ui),
        Command::Start(args) => start::run(args, project, ui),
        Command::Wait(args) => wait::run(args, project, ui),
        Command::Run(args) => run::run(args, project, ui),
        Command::Edit(args) => edit::run(args, project, ui),
        Command::Verify(args) => verify::run(args, project, ui),
        Command::Revert(args) => revert::run(args, project, ui),
        Command::Retry(args) => retry::run(args, project, ui),
        Command::Cancel(args) => cancel::run(args, project, ui),
        Command::Accept(args) => accept::run(args, project, ui),
        Command::Graph(args) => graph::run(args, project, ui),
    }
}
