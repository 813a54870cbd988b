//! `st task start`.

use crate::args::PlacementArgs;
use crate::commands::prelude::*;
use crate::{ui, view};
use st_tasks::StartOptions;
use std::path::PathBuf;

/// Start a task whose dependencies are done
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st task start api --agent codex")]
pub(crate) struct Args {
    /// The task
    name: String,
    /// The agent, if the task names none
    #[arg(long, value_name = "A")]
    agent: Option<String>,
    /// The worker's folder, instead of the task's
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    #[command(flatten)]
    placement: PlacementArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let mut options = StartOptions::default();
    options.agent = args.agent;
    options.cwd = args.cwd;
    options.placement = args.placement.into();
    let workers = project.start_task(&args.name, &options)?;
    workers.iter().for_each(|worker| ui::warn(&worker.warnings));
    ui.done(&workers, view::started(&workers))?;
    Ok(Exit::Success)
}
