//! `st run use`.

use crate::commands::prelude::*;
use serde_json::json;
use st_tasks::Name;

/// Make a run the current one
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st run use checkout-rewrite")]
pub(crate) struct Args {
    /// The run
    name: Name,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    project.use_run(&args.name)?;
    ui.done(
        &json!({ "name": args.name }),
        format_args!("now in run {}", args.name),
    )?;
    Ok(Exit::Success)
}
