//! `st attention`.

mod answer;
mod approve;
mod dismiss;
mod ls;
mod reject;

use super::prelude::*;

/// See and answer what needs a person
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st attention ls")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Ls(ls::Args),
    Approve(approve::Args),
    Reject(reject::Args),
    Answer(answer::Args),
    Dismiss(dismiss::Args),
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    match args.command {
        Command::Ls(args) => ls::run(args, project, ui),
        Command::Approve(args) => approve::run(args, project, ui),
        Command::Reject(args) => reject::run(args, project, ui),
        Command::Answer(args) => answer::run(args, project, ui),
        Command::Dismiss(args) => dismiss::run(args, project, ui),
    }
}

#[derive(Debug, clap::Args)]
struct AnswerArgs {
    /// The item, as `st attention ls` shows it
    id: String,
    /// Who answers [default: `person` in your config, else your login]
    #[arg(long = "as", value_name = "person/NAME")]
    person: Option<String>,
    /// Why; it goes on record, and to the worker's next attempt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

impl AnswerArgs {
    fn give(self, approved: bool, project: &Project, ui: &Ui) -> Outcome {
        let reason = self
            .reason
            .map(|it| st_tasks::Text::new(it, "the reason"))
            .transpose()?;
        let it = project.answer(&self.id, self.person.as_deref(), approved, reason.as_ref())?;
        let verb = if approved { "approved" } else { "rejected" };
        ui.done(&it, format_args!("{verb} {:?} of {}", it.gate, it.task))?;
        Ok(Exit::Success)
    }
}
