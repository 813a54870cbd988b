//! `st worker pick`.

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
    /// The worker; with --best, the fan
    id: String,
    /// First commit what the worker left uncommitted
    #[arg(long)]
    commit: bool,
    /// Leave the other workers as they are
    #[arg(long)]
    keep: bool,
    /// Wait for all, then take the smallest change that passed every gate
    #[arg(long)]
    best: bool,
    /// Take it whatever its gates say; this is recorded
    #[arg(long, conflicts_with = "best")]
    no_gates: bool,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let mut options = PickOptions::default();
    options.commit = args.commit;
    options.keep = args.keep;
    options.best = args.best;
    options.no_gates = args.no_gates;
    catch_interrupt(project)?;
    let picked = project.pick(&args.id, &options)?;
    ui.done(&picked, view::picked(&picked))?;
    Ok(picked.merge.map_or(Exit::Undecided, |_| Exit::Success))
}
