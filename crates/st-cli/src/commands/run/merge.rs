//! `st run merge`.

use crate::args::IntoArgs;
use crate::commands::catch_interrupt;
use crate::commands::prelude::*;
use crate::{ui, view};

/// Commit and merge the worktree of every task that is done
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st run merge")]
pub(crate) struct Args {
    /// How this run's work enters your history: merge, squash or rebase
    #[arg(long, value_name = "STYLE")]
    merge_style: Option<st_tasks::CommitStyle>,
    #[command(flatten)]
    into: IntoArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    if let Some(style) = args.merge_style {
        project.set_merge_style(style)?;
    }
    args.into.apply(project, None)?;
    catch_interrupt(project)?;
    let mut all = Vec::new();
    project.merge_run(|merged| {
        ui::say(view::merged(&merged));
        all.push(merged);
    })?;
    if all.is_empty() {
        ui::say("nothing to merge");
    }
    project
        .space_used()?
        .iter()
        .map(view::space)
        .for_each(ui::say);
    ui.data(&all, |_| String::new())?;
    Ok(Exit::Success)
}
