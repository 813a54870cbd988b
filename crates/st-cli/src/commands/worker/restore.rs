//! `st worker restore`.

use crate::commands::prelude::*;
use crate::view;

/// List the worktrees in the trash, or bring one back
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker restore api")]
pub(crate) struct Args {
    /// The worker, or an earlier item of it as listed, such as api~1
    id: Option<String>,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    match args.id {
        None => ui.data(project.trash()?.as_slice(), view::trash)?,
        Some(id) => {
            let tree = project.restore(&id)?;
            ui.done(
                &[&tree],
                format_args!("restored {} in {}", tree.id, tree.path.display()),
            )?;
        }
    }
    Ok(Exit::Success)
}
