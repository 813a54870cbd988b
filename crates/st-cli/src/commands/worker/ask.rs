//! `st worker ask`.

use crate::args::PlacementArgs;
use crate::commands::catch_interrupt;
use crate::commands::prelude::*;
use crate::ui;
use st_tasks::{AskOptions, Text};

/// Ask a new agent, which can only read, about a worker's change
///
/// In a window it stays for more questions. Headless, its answer is printed.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker ask login-2 'Does this handle an expired token?'")]
pub(crate) struct Args {
    /// The worker: its id, name or tmux pane
    id: String,
    /// The question [default: what the change does, and what is wrong with it]
    question: Option<String>,
    /// The agent [default: the worker's]
    #[arg(long, value_name = "A")]
    agent: Option<String>,
    /// The model, passed to the agent
    #[arg(long, value_name = "M")]
    model: Option<String>,
    #[command(flatten)]
    placement: PlacementArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let question = args.question.map(|text| Text::new(text, "the question"));
    let mut options = AskOptions::default();
    options.agent = args.agent;
    options.model = args.model;
    options.placement = args.placement.into();
    catch_interrupt(project)?;
    let answer = project.ask(&args.id, question.transpose()?.as_ref(), &options)?;
    ui::warn(&answer.warnings);
    if let Some(pane) = &answer.pane {
        ui::say(format_args!(
            "{} reads {} in pane {pane}",
            answer.agent,
            answer.id.name()
        ));
    }
    ui.data(&answer, |it| {
        ui::plain(it.answer.as_deref().unwrap_or_default())
    })?;
    Ok(Exit::Success)
}
