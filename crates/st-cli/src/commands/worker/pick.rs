//! `st worker pick`.

use std::num::NonZeroU64;
use std::time::Duration;

use crate::args::{IntoArgs, ScoreArgs, limit};
use crate::commands::catch_interrupt;
use crate::commands::prelude::*;
use crate::view;
use st_tasks::PickOptions;

/// Merge one of a fan's workers, and put the others in the trash
///
/// Exits 5 if a person has to approve it first. It is merged when they do.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker pick login --best --commit")]
pub(crate) struct Args {
    /// The worker; with --best, --score or --judge, the fan
    id: String,
    /// First commit what the worker left uncommitted
    #[arg(long)]
    commit: bool,
    /// Leave the other workers as they are
    #[arg(long)]
    keep: bool,
    /// Wait for all, then take the best that passed every gate: by proof, then score, then size
    #[arg(long)]
    best: bool,
    #[command(flatten)]
    score: ScoreArgs,
    /// Wait for all, then have this model choose among those that passed
    #[arg(long, value_name = "MODEL")]
    judge: Option<String>,
    /// The tokens that the model may use [default: 100000]
    #[arg(long, value_name = "N", requires = "judge")]
    token_budget: Option<NonZeroU64>,
    /// The time that the model may take [default: 5m]
    #[arg(long, value_name = "D", requires = "judge", value_parser = limit)]
    time_limit: Option<Duration>,
    /// Run the gates on the result in a fresh checkout, also if they have passed it in the worktree
    #[arg(long)]
    fresh_gates: bool,
    /// Take it whatever its gates say; this is recorded
    #[arg(long, conflicts_with_all = ["best", "score", "judge", "fresh_gates"])]
    no_gates: bool,
    #[command(flatten)]
    into: IntoArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let mut options = PickOptions::default();
    options.commit = args.commit;
    options.keep = args.keep;
    options.best = args.best;
    options.no_gates = args.no_gates;
    options.score = args.score.score;
    options.score_higher = args.score.score_higher;
    options.judge = args.judge;
    options.judge_budget = args.token_budget.map(NonZeroU64::get);
    options.judge_time_limit = args.time_limit;
    options.fresh_gates = args.fresh_gates;
    args.into.apply(project, Some(&args.id))?;
    catch_interrupt(project)?;
    let picked = project.pick(&args.id, &options)?;
    ui.done(&picked, view::picked(&picked))?;
    Ok(picked.merge.map_or(Exit::Undecided, |_| Exit::Success))
}
