//! `st skills get`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use st_tasks::Skill;

use crate::commands::prelude::*;

/// Print a guide, in the agents' skill format
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st skills get orchestrate")]
pub(crate) struct Args {
    /// The guide
    #[arg(value_parser = PossibleValuesParser::new(Skill::ALL.iter().map(|it| it.name())).try_map(|name| name.parse::<Skill>()))]
    skill: Skill,
}

pub(crate) fn run(Args { skill }: Args, ui: &Ui) -> Outcome {
    let data = serde_json::json!({ "name": skill.name(), "text": skill.text() });
    ui.data(&data, |_| skill.text().to_owned())?;
    Ok(Exit::Success)
}
