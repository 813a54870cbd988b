//! `st run merge`.

use crate::commands::catch_interrupt;
use crate::commands::prelude::*;
use crate::{ui, view};

/// Commit and merge the worktree of every task that is done
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st run merge")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, project: &Project, ui: &Ui) -> Outcome {
    catch_interrupt(project)?;
    let mut all = Vec::new();
    project.merge_run(|merged| {
        ui::say(view::merged(&merged));
        all.push(merged);
    })?;
    if all.is_empty() {
        ui::say("nothing to merge");
    }
    ui.data(&all, |_| String::new())?;
    Ok(Exit::Success)
}
