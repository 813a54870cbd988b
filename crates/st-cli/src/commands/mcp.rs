//! `st mcp`.

use st_tasks::Environment;

use crate::commands::prelude::*;

/// Offer tasks, workers, merges and picks as MCP tools, on standard input and output
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  claude mcp add st -- st mcp")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, environment: Environment) -> Outcome {
    crate::mcp::serve(environment)?;
    Ok(Exit::Success)
}
