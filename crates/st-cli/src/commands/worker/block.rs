//! `st worker block`.

use crate::commands::prelude::*;
use st_tasks::Text;

/// Said by a worker: it needs a person's answer to go on
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker block --question 'May the old endpoint go?'")]
pub(crate) struct Args {
    /// What it needs to know
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    question: String,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let worker = project.block(&Text::new(args.question, "the question")?)?;
    ui.done(
        &worker,
        "asked; end your turn now, and you go on with the answer",
    )?;
    Ok(Exit::Success)
}
