//! `st message send`.

use crate::commands::prelude::*;
use st_tasks::Text;

/// Leave a message, as the subject message/NAME
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  st message send person/finance 'The prices are in.' --name prices"
)]
pub(crate) struct Args {
    /// Whom it is for
    to: String,
    /// What it says
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Its name [default: m1, m2 and so on]
    #[arg(long)]
    name: Option<String>,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let text = Text::new(args.text, "the message")?;
    let message = project.send_message(&args.to, &text, args.name.as_deref())?;
    ui.done(
        &message,
        format_args!("sent message/{} to {}", message.name, message.to),
    )?;
    Ok(Exit::Success)
}
