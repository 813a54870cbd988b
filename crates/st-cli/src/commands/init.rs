//! `st init`.

use crate::commands::catch_interrupt;
use crate::commands::prelude::*;
use crate::view;

/// Write an st.toml for this project, and try it in a fresh worktree
///
/// It knows Cargo, npm, pnpm, Python, Go and Make projects. An st.toml that exists is only tried.
/// Exits 0 if the gate is green.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st init")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, project: &Project, ui: &Ui) -> Outcome {
    catch_interrupt(project)?;
    let initialized = project.initialize()?;
    ui.data(&initialized, view::initialized)?;
    Ok(Exit::success_if(initialized.green))
}
