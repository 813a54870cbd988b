//! `st message list`.

use crate::commands::prelude::*;
use crate::view;

/// List the project's messages
#[derive(Debug, clap::Args)]
#[command(visible_alias = "ls", after_help = "Example:\n  st message list")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, project: &Project, ui: &Ui) -> Outcome {
    ui.data(project.messages()?.as_slice(), view::message_list)?;
    Ok(Exit::Success)
}
