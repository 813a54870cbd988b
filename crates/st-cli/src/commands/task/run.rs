//! `st task run`.

use crate::args::{PatienceArgs, PlacementArgs};
use crate::commands::catch_interrupt;
use crate::commands::prelude::*;
use crate::progress::Progress;
use crate::view;
use st_tasks::RunOptions;
use std::num::NonZeroUsize;

/// Start tasks as they become ready, to the end
///
/// Exits 0 when all are done. Ctrl-C leaves the workers running.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st task run -j 2 --merge")]
pub(crate) struct Args {
    #[command(flatten)]
    plan: PlanArgs,
}

#[derive(Debug, clap::Args)]
pub(crate) struct PlanArgs {
    /// How many tasks may be at work at once [default: 4, beside those in machines' slots]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Commit and merge each worktree as it passes, and the best of each fan; in a mission, all of them once it has passed
    #[arg(long)]
    merge: bool,
    /// The agent for tasks that name none
    #[arg(long, value_name = "A")]
    agent: Option<String>,
    #[command(flatten)]
    patience: PatienceArgs,
    #[command(flatten)]
    placement: PlacementArgs,
}

impl From<PlanArgs> for RunOptions {
    fn from(args: PlanArgs) -> Self {
        let mut options = Self::default();
        options.jobs = args.jobs;
        options.merge = args.merge;
        options.agent = args.agent;
        options.timeout = args.patience.timeout;
        options.placement = args.placement.into();
        options
    }
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    drive(&args.plan.into(), project, ui)
}

pub(crate) fn drive(options: &RunOptions, project: &Project, ui: &Ui) -> Outcome {
    catch_interrupt(project)?;
    let mut progress = Progress::new();
    let outcome = project.run_plan(options, |event| progress.show(event));
    drop(progress);
    let outcome = outcome?;
    ui.done(&outcome, view::outcome(&outcome))?;
    Ok(Exit::success_if(outcome.done))
}
