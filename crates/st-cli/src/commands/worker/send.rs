//! `st worker send`.

use crate::args::read_text;
use crate::commands::prelude::*;
use st_tasks::Text;

/// Send a worker a message; one that has finished resumes, and is verified again
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  st worker send api 'Merge main, fix the conflicts and commit.'"
)]
pub(crate) struct Args {
    /// The worker: its id, name or tmux pane
    id: String,
    /// The message, or - for standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let text = match args.text.as_str() {
        "-" => read_text("-".as_ref())?,
        text => Text::new(text, "the message")?,
    };
    let worker = project.send(&args.id, &text)?;
    ui.done(&worker, format_args!("sent to {}", worker.name))?;
    Ok(Exit::Success)
}
