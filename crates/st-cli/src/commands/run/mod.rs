//! `st run`.

mod cancel;
mod follow;
mod list;
mod merge;
mod new;
mod report;
mod revert;
mod rm;
mod r#use;

use super::prelude::*;

/// Keep sets of tasks apart: open, switch, report on, merge and remove runs
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st run list")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    New(new::Args),
    List(list::Args),
    Use(r#use::Args),
    Report(report::Args),
    Merge(merge::Args),
    Revert(revert::Args),
    Follow(follow::Args),
    Cancel(cancel::Args),
    Rm(rm::Args),
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    match args.command {
        Command::New(args) => new::run(args, project, ui),
        Command::List(args) => list::run(args, project, ui),
        Command::Use(args) => r#use::run(args, project, ui),
        Command::Report(args) => report::run(args, project, ui),
        Command::Revert(args) => revert::run(args, project, ui),
        Command::Merge(args) => merge::run(args, project, ui),
        Command::Follow(args) => follow::run(args, project, ui),
        Command::Cancel(args) => cancel::run(args, project, ui),
        Command::Rm(args) => rm::run(args, project, ui),
    }
}
