//! Which of the programs and kernel features that `st` relies on work on this machine.

use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};
use st_agents::Agent;

use crate::model::Result;

/// One thing that `st` relies on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// What was looked at.
    pub name: String,
    /// Whether it is there and works.
    pub ok: bool,
    /// What was found, or what its lack means.
    pub detail: String,
    /// Whether another machine can take no worker without it.
    pub essential: bool,
}

impl Finding {
    pub(crate) fn new(name: impl Into<String>, found: Result<String, String>) -> Self {
        Self {
            name: name.into(),
            ok: found.is_ok(),
            detail: found.unwrap_or_else(|lack| lack),
            essential: false,
        }
    }

    pub(crate) fn essential(name: &str, found: Result<String, String>) -> Self {
        Self {
            essential: true,
            ..Self::new(name, found)
        }
    }
}

fn version(program: &str, flag: &str, lack: &str) -> Result<String, String> {
    let output = Command::new(program)
        .arg(flag)
        .stdin(Stdio::null())
        .output();
    let output = output.ok().filter(|output| output.status.success());
    let text = output.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
    text.ok_or_else(|| format!("not installed; {lack}"))
}

/// Git's version, or an error if it is missing or too old.
pub(crate) fn git() -> Result<String, String> {
    let found = version("git", "--version", "worktrees and their audit need it")?;
    let mut numbers = found
        .split([' ', '.'])
        .filter_map(|word| word.parse::<u32>().ok());
    match (numbers.next(), numbers.next()) {
        (Some(major), Some(minor)) if (major, minor) < (2, 39) => {
            Err(format!("too old: {found}, and st needs 2.39"))
        }
        _ => Ok(found),
    }
}

/// What any machine needs, beside an agent.
pub(crate) fn basics(state: Result<String, String>) -> Vec<Finding> {
    let guard = st_agents::guard::probe().map(|()| "works".to_owned());
    let lack = |why| {
        format!(
            "not available, because {why}; nothing stops a worker's commands from writing outside what it owns"
        )
    };
    vec![
        Finding::essential("git", git()),
        Finding::new(
            "tmux",
            version("tmux", "-V", "workers can only run headless"),
        ),
        Finding::essential("state", state),
        Finding::new("write guard", guard.map_err(lack)),
    ]
}

pub(crate) fn agent(agent: &Agent) -> Finding {
    let found = agent.locate().map(|path| path.display().to_string());
    Finding::new(agent.name(), found.map_err(|error| error.to_string()))
}
