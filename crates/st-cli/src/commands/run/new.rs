//! `st run new`.

use crate::args::BranchArgs;
use crate::commands::prelude::*;
use serde_json::json;
use st_tasks::Name;

/// Open a run and make it the current one
///
/// With --base or --into, each of its workers gets a worktree, and your checkout is left alone unless that
/// branch is checked out.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st run new checkout-rewrite")]
pub(crate) struct Args {
    /// Its name [default: the project's, with a number]
    name: Option<Name>,
    #[command(flatten)]
    branches: BranchArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let name = project.new_run_on(args.name, &args.branches.into())?;
    ui.data(&json!({ "name": name }), |_| name.to_string())?;
    Ok(Exit::Success)
}
