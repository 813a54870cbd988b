//! `st worker own`.

use crate::commands::prelude::*;
use crate::ui;
use st_tasks::Owns;

/// Replace the paths that a worker may change, at once
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker own api 'server/**,docs/api.md'")]
pub(crate) struct Args {
    /// The worker, or a tmux pane to adopt
    id: String,
    /// Patterns, separated by commas
    #[arg(required_unless_present = "clear", allow_hyphen_values = true)]
    globs: Option<Owns>,
    /// Give it its whole folder
    #[arg(long, conflicts_with = "globs")]
    clear: bool,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let worker = project.own(&args.id, args.globs.as_ref())?;
    ui::warn(&worker.warnings);
    match worker.owns.join(", ").as_str() {
        "" => ui.done(
            &worker,
            format_args!("{} owns its whole folder", worker.name),
        )?,
        owns => ui.done(&worker, format_args!("{} owns {owns}", worker.name))?,
    }
    Ok(Exit::Success)
}
