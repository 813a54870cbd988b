//! `st worker`.

mod adopt;
mod ask;
mod attach;
mod block;
mod clean;
mod diff;
mod done;
mod fail;
mod fan;
mod list;
mod merge;
mod own;
mod pick;
mod pr;
mod read;
mod resolve;
mod restore;
mod send;
mod start;
mod stop;
mod trees;
mod wait;

use super::prelude::*;

/// Start agents, talk to them, and merge what they made
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker list")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Start(Box<start::Args>),
    List(list::Args),
    Wait(wait::Args),
    Read(read::Args),
    Send(send::Args),
    Attach(attach::Args),
    Stop(stop::Args),
    Adopt(adopt::Args),
    Own(own::Args),
    Done(done::Args),
    Fail(fail::Args),
    Block(block::Args),
    Diff(diff::Args),
    Ask(ask::Args),
    Fan(fan::Args),
    Pick(pick::Args),
    Merge(merge::Args),
    Resolve(resolve::Args),
    Pr(pr::Args),
    Clean(clean::Args),
    Restore(restore::Args),
    Trees(trees::Args),
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    match args.command {
        Command::Start(args) => start::run(*args, project, ui),
        Command::List(args) => list::run(args, project, ui),
        Command::Wait(args) => wait::run(args, project, ui),
        Command::Read(args) => read::run(args, project, ui),
        Command::Send(args) => send::run(args, project, ui),
        Command::Attach(args) => attach::run(args, project, ui),
        Command::Stop(args) => stop::run(args, project, ui),
        Command::Adopt(args) => adopt::run(args, project, ui),
        Command::Own(args) => own::run(args, project, ui),
        Command::Done(args) => done::run(args, project, ui),
        Command::Fail(args) => fail::run(args, project, ui),
        Command::Block(args) => block::run(args, project, ui),
        Command::Diff(args) => diff::run(args, project, ui),
        Command::Ask(args) => ask::run(args, project, ui),
        Command::Fan(args) => fan::run(args, project, ui),
        Command::Pick(args) => pick::run(args, project, ui),
        Command::Resolve(args) => resolve::run(args, project, ui),
        Command::Merge(args) => merge::run(args, project, ui),
        Command::Pr(args) => pr::run(args, project, ui),
        Command::Clean(args) => clean::run(args, project, ui),
        Command::Restore(args) => restore::run(args, project, ui),
        Command::Trees(args) => trees::run(args, project, ui),
    }
}
