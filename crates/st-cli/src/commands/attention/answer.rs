//! `st attention answer`.

use crate::commands::prelude::*;
use st_tasks::Text;

/// Answer a worker's question, which resumes it
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  st attention answer shop/api:question-1 'Yes, nothing calls it.'"
)]
pub(crate) struct Args {
    /// The item, as `st attention ls` shows it, or its worker
    id: String,
    /// The answer
    #[arg(allow_hyphen_values = true)]
    text: String,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let worker = project.answer_question(&args.id, &Text::new(args.text, "the answer")?)?;
    ui.done(
        &worker,
        format_args!("{} goes on with the answer", worker.name),
    )?;
    Ok(Exit::Success)
}
