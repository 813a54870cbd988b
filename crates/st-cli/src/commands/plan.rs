//! `st plan`.

use std::path::PathBuf;

use st_tasks::{DraftOptions, Text};

use crate::commands::catch_interrupt;
use crate::commands::prelude::*;
use crate::{ui, view};

/// Have an agent that can only read draft a mission, for you to read; nothing is run
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st plan 'Add CSV export to the reports.'")]
pub(crate) struct Args {
    /// What the mission is to achieve
    goal: String,
    /// A file that does not exist yet [default: named after the mission]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// claude, codex, opencode, pi, or one from your config
    #[arg(long, value_name = "A")]
    agent: Option<String>,
    /// The model, passed to the agent
    #[arg(long, value_name = "M")]
    model: Option<String>,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    catch_interrupt(project)?;
    let mut options = DraftOptions::default();
    (options.output, options.agent, options.model) = (args.output, args.agent, args.model);
    let draft = project.draft_mission(&Text::new(args.goal, "the goal")?, &options)?;
    ui::warn(&draft.warnings);
    ui::say(view::drafted(&draft));
    ui.data(&draft, |it| ui::plain(it.file.display()))?;
    Ok(Exit::Success)
}
