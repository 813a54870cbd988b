//! `st worker wait`.

use crate::args::TimeoutArgs;
use crate::commands::prelude::*;
use crate::view;
use st_tasks::WorkerState;

/// Wait for workers to end; exits 0 if all passed
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker wait api docs --timeout 45m")]
pub(crate) struct Args {
    /// The workers, or fans
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    #[command(flatten)]
    wait: TimeoutArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let workers = project.wait_for_workers(&args.ids, args.wait.timeout)?;
    ui.data(workers.as_slice(), view::workers)?;
    Ok(Exit::success_if(
        workers
            .iter()
            .all(|worker| worker.state == WorkerState::Passed),
    ))
}
