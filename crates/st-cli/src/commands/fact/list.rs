//! `st fact list`.

use crate::commands::prelude::*;
use crate::view;

/// List the project's subjects
#[derive(Debug, clap::Args)]
#[command(
    visible_alias = "ls",
    after_help = "Example:\n  st fact list resource/"
)]
pub(crate) struct Args {
    /// Only those that start with this
    prefix: Option<String>,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let facts = project.facts(&args.prefix.unwrap_or_default())?;
    ui.data(facts.as_slice(), view::facts)?;
    Ok(Exit::Success)
}
