//! `ST_LOG`: tracing decisions and commands to standard error.

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::ui;

/// Takes a level such as `debug`, or a list such as `st_tasks=debug,st_worktree=debug`.
pub(crate) fn start() {
    let Some(wanted) = std::env::var_os("ST_LOG").filter(|it| !it.is_empty()) else {
        return;
    };
    let wanted = wanted.to_string_lossy();
    let filter = match (wanted.parse::<LevelFilter>(), wanted.parse::<Targets>()) {
        // Only the crates of `st`, since those for HTTP and MCP would show what is sent.
        (Ok(level), _) => Targets::new().with_target("st_", level),
        (_, Ok(targets)) if wanted.contains('=') => targets,
        _ => {
            return ui::say(format!(
                "warning: ST_LOG={wanted:?} is no level; try ST_LOG=debug"
            ));
        }
    };
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    tracing_subscriber::registry()
        .with(lines)
        .with(filter)
        .init();
}
