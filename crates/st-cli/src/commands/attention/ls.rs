//! `st attention ls`.

use crate::commands::prelude::*;
use crate::{ui, view};

/// List what needs a person: reviews, questions, failed tasks, paused workers and stuck runs
#[derive(Debug, clap::Args)]
#[command(
    visible_alias = "list",
    after_help = "Example:\n  st attention ls --as person/finance"
)]
pub(crate) struct Args {
    /// Only this person's items
    #[arg(long = "as", value_name = "person/NAME")]
    person: Option<String>,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let items = project.attention(args.person.as_deref())?;
    if items.is_empty() {
        ui::say("nothing needs a person");
    }
    ui.data(items.as_slice(), view::inbox)?;
    Ok(Exit::Success)
}
