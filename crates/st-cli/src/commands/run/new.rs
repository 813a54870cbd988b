//! `st run new`.

use crate::commands::prelude::*;
use serde_json::json;
use st_tasks::Name;

/// Open a run and make it the current one
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st run new checkout-rewrite")]
pub(crate) struct Args {
    /// Its name [default: the project's, with a number]
    name: Option<Name>,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let name = project.new_run(args.name)?;
    ui.data(&json!({ "name": name }), |_| name.to_string())?;
    Ok(Exit::Success)
}
