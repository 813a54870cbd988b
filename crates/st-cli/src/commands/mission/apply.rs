//! `st mission apply`.

use std::path::PathBuf;

use st_tasks::ReviseOptions;

use crate::args::input;
use crate::commands::prelude::*;
use crate::view;

/// Bring a run in line with its mission's file, and show what differs
///
/// Unchanged steps keep their state and their work. Changed steps, and those built on them, run
/// again; removed ones are cancelled. A running `st mission run` takes it up, and otherwise `st task run`.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st mission apply release.kdl --dry-run")]
pub(crate) struct Args {
    /// The mission
    file: PathBuf,
    /// Only show what differs
    #[arg(long)]
    dry_run: bool,
    /// The value of an input that is new; repeat for more
    #[arg(long = "input", value_name = "K=V", value_parser = input)]
    inputs: Vec<(String, String)>,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let mut options = ReviseOptions::default();
    (options.dry_run, options.inputs) = (args.dry_run, args.inputs);
    ui.data(
        &project.revise_mission(&args.file, &options)?,
        view::revision,
    )?;
    Ok(Exit::Success)
}
