//! `st task graph`.

use crate::commands::prelude::*;
use crate::view::graph;

/// Draw the tasks and their dependencies
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st task graph --format dot | dot -Tsvg > plan.svg")]
pub(crate) struct Args {
    /// The notation
    #[arg(long, value_enum, default_value = "text")]
    format: graph::Format,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    ui.data(project.tasks(None)?.as_slice(), |tasks| {
        graph::draw(tasks, args.format)
    })?;
    Ok(Exit::Success)
}
