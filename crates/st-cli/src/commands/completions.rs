//! `st completions`.

use clap::builder::PossibleValuesParser;
use clap_complete::env::Shells;

use crate::commands::prelude::*;

/// Print the script that has a shell complete commands, and the names of tasks, workers and runs
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  source <(st completions bash)")]
pub(crate) struct Args {
    /// The shell
    #[arg(value_parser = PossibleValuesParser::new(Shells::builtins().names()))]
    shell: String,
}

pub(crate) fn run(args: Args, ui: &Ui) -> Outcome {
    let script = crate::complete::script(&args.shell)?;
    ui.data(&serde_json::json!({ "script": script }), |_| script.clone())?;
    Ok(Exit::Success)
}
