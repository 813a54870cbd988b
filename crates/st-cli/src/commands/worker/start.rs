//! `st worker start`.

use crate::args::{PlacementArgs, WorkArgs, read_text};
use crate::commands::prelude::*;
use crate::{ui, view};
use st_tasks::Name;
use std::path::PathBuf;

/// Start one agent, or a fan, on a task outside the plan, and print its id
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  echo 'Fix the flaky login test.' | st worker start --task - --worktree"
)]
pub(crate) struct Args {
    /// The file with the task's text, or - for standard input
    #[arg(long, value_name = "FILE")]
    task: PathBuf,
    /// The worker's name [default: w1, w2 and so on]
    #[arg(long)]
    name: Option<Name>,
    #[command(flatten)]
    placement: PlacementArgs,
    #[command(flatten)]
    work: WorkArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let (text, options) = (read_text(&args.task)?, args.work.into());
    let workers = project.start_worker(args.name, &text, &options, args.placement.into())?;
    workers.iter().for_each(|worker| ui::warn(&worker.warnings));
    ui::say(view::started(&workers));
    ui.data(workers.as_slice(), view::started_id)?;
    Ok(Exit::Success)
}
