//! `st task run`.

use crate::args::{PlacementArgs, TimeoutArgs};
use crate::commands::catch_interrupt;
use crate::commands::prelude::*;
use crate::progress::Progress;
use crate::view;
use st_tasks::{PullScope, RunOptions};
use std::num::NonZeroUsize;

/// Start tasks as they become ready, to the end
///
/// Exits 0 when all are done. Ctrl-C leaves the workers running.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st task run -j 2 --merge")]
pub(crate) struct Args {
    /// Only these tasks, and what they need [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<st_tasks::Name>,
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
    /// Push what passes and open a pull request for each task, or with --pr=run one for all
    #[arg(long, value_name = "SCOPE", num_args = 0..=1, require_equals = true, default_missing_value = "task", conflicts_with = "merge")]
    pub(crate) pr: Option<PullScope>,
    /// How this run's work enters your history: merge, squash or rebase
    #[arg(long, value_name = "STYLE")]
    merge_style: Option<st_tasks::CommitStyle>,
    /// Run every task's gates in a fresh checkout, which gets nothing from its worktree
    #[arg(long)]
    fresh_gates: bool,
    /// Pause the run once all its agents and judges have used this: tokens like 2M, dollars like 5usd, or none
    #[arg(long, value_name = "B")]
    budget: Option<st_tasks::Budget>,
    /// The agent for tasks that name none
    #[arg(long, value_name = "A")]
    agent: Option<String>,
    #[command(flatten)]
    wait: TimeoutArgs,
    #[command(flatten)]
    placement: PlacementArgs,
}

impl From<PlanArgs> for RunOptions {
    fn from(args: PlanArgs) -> Self {
        let mut options = Self::default();
        options.jobs = args.jobs;
        options.merge = args.merge;
        options.merge_style = args.merge_style;
        options.fresh_gates = args.fresh_gates;
        options.agent = args.agent;
        options.budget = args.budget;
        options.timeout = args.wait.timeout;
        options.placement = args.placement.into();
        options
    }
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let pr = args.plan.pr;
    let mut options = RunOptions::from(args.plan);
    options.tasks = args.names;
    drive(&options, pr, project, ui)
}

pub(crate) fn drive(
    options: &RunOptions,
    pr: Option<PullScope>,
    project: &Project,
    ui: &Ui,
) -> Outcome {
    catch_interrupt(project)?;
    let mut progress = Progress::new();
    let plan = project.deliver_plan(options, pr, |event| progress.show(event));
    drop(progress);
    let plan = plan?;
    ui.done(&plan, view::delivered(&plan))?;
    Ok(Exit::success_if(plan.is_complete()))
}
