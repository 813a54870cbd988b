//! `st setup`.

use crate::commands::prelude::*;

/// Add st's skills, and the hook that adopted workers need, to an agent's own settings
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st setup claude")]
pub(crate) struct Args {
    /// claude, codex, opencode or pi
    agent: String,
    /// Take them out again
    #[arg(long)]
    remove: bool,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let changed = project.set_up_agent(&args.agent, args.remove)?;
    let lines = Vec::from_iter(
        changed
            .iter()
            .map(|file| format!("changed {}", file.display())),
    );
    let message = if lines.is_empty() {
        "nothing to change".to_owned()
    } else {
        format!(
            "{}\nsessions of {} that run already need a restart",
            lines.join("\n"),
            args.agent
        )
    };
    ui.done(
        &serde_json::json!({ "agent": args.agent, "changed": changed }),
        message,
    )?;
    Ok(Exit::Success)
}
