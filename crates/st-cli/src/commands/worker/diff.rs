//! `st worker diff`.

use crate::commands::prelude::*;
use serde_json::json;
use st_tasks::DiffFormat;

/// Show everything a worker changed: committed, staged, unstaged and untracked; or what was merged
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker diff api --stat")]
pub(crate) struct Args {
    /// The worker: its id, name or tmux pane
    id: String,
    /// Only the files, with counts of lines
    #[arg(long)]
    stat: bool,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let changes = if ui.json {
        project.changes(&args.id)?
    } else {
        Vec::new()
    };
    let format = if args.stat {
        DiffFormat::Stat
    } else {
        DiffFormat::Patch
    };
    let data = json!({ "files": crate::view::data::files(&changes) });
    ui.stream("diff", data, |out| project.diff(&args.id, format, out))?;
    Ok(Exit::Success)
}
