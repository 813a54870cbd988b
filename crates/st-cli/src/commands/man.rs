//! `st man`.

use std::path::PathBuf;

use clap::CommandFactory;

use crate::commands::Cli;
use crate::commands::prelude::*;

/// Write a man page for each command
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st man ~/.local/share/man/man1")]
pub(crate) struct Args {
    /// The folder, which is made if it is missing
    dir: PathBuf,
}

pub(crate) fn run(Args { dir }: Args, ui: &Ui) -> Outcome {
    std::fs::create_dir_all(&dir)?;
    clap_mangen::generate_to(Cli::command(), &dir)?;
    let message = format!("wrote the man pages to {}", dir.display());
    ui.done(
        &serde_json::json!({ "dir": dir.to_string_lossy() }),
        message,
    )?;
    Ok(Exit::Success)
}
