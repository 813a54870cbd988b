//! `st worker start`.

use crate::args::{PlacementArgs, TextArgs, WorkArgs};
use crate::commands::prelude::*;
use crate::{ui, view};
use st_tasks::Name;

/// Start one agent, or a fan, on a task outside the plan, and print its id
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker start --text 'Fix the flaky login test.' --worktree")]
#[command(group(clap::ArgGroup::new("given").args(["text", "task"]).required(true)))]
pub(crate) struct Args {
    #[command(flatten)]
    text: TextArgs,
    /// The worker's name [default: w1, w2 and so on]
    #[arg(long)]
    name: Option<Name>,
    #[command(flatten)]
    placement: PlacementArgs,
    #[command(flatten)]
    work: WorkArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let (text, options) = (args.text.read()?, args.work.into());
    let workers = project.start_worker(args.name, &text, &options, args.placement.into())?;
    workers.iter().for_each(|worker| ui::warn(&worker.warnings));
    ui::say(view::started(&workers));
    ui.data(workers.as_slice(), view::started_id)?;
    Ok(Exit::Success)
}
