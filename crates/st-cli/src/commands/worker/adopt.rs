//! `st worker adopt`.

use crate::commands::prelude::*;
use crate::ui;
use st_tasks::Name;

/// Make a worker of an agent that already runs in tmux, and print its id
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker adopt %15 --name docs")]
pub(crate) struct Args {
    /// The pane, like %15
    pane: String,
    /// The worker's name [default: w1, w2 and so on]
    #[arg(long)]
    name: Option<Name>,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let worker = project.adopt(&args.pane, args.name)?;
    ui::warn(&worker.warnings);
    ui::say(format_args!(
        "adopted {} as {}, in {}",
        args.pane,
        worker.name,
        worker.dir.display()
    ));
    ui.data(&[&worker], |_| worker.id.to_string())?;
    Ok(Exit::Success)
}
