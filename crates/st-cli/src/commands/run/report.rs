//! `st run report`.

use crate::commands::prelude::*;
use crate::view;

/// Say what became of each task, with what needs a look first
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st run report --format markdown")]
pub(crate) struct Args {
    /// How to write it
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Markdown,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let view = match args.format {
        Format::Text => view::report::text,
        Format::Markdown => view::report::markdown,
    };
    ui.data(&project.report()?, view)?;
    Ok(Exit::Success)
}
