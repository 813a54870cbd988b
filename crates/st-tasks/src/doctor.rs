//! What is installed and which guards work here, and `st setup`, which mends one of those things.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};
use st_agents::Agent;
use st_agents::hook::Setup;

use crate::error::{Error, Result};
use crate::project::Project;
use crate::skills::Skill;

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

/// Git's version, if that will do.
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

impl Project {
    /// Looks at the programs, the settings and the guards. It tries the write guard out.
    pub fn doctor(&self) -> Vec<Finding> {
        let config = self
            .config()
            .map(|_| self.environment.config_file.display().to_string());
        let mut findings = vec![Finding::new(
            "config",
            config.map_err(|error| error.to_string()),
        )];
        findings.extend(basics(Ok(self.home.root().display().to_string())));
        for agent in Agent::CODING.into_iter().filter_map(Agent::builtin) {
            let (name, found) = (agent.name(), self::agent(&agent));
            let installed = found.ok;
            findings.push(found);
            let hook = match Setup::of(&agent).is_ok_and(|setup| setup.is_installed()) {
                true => Ok("set up for adopted panes too".to_owned()),
                false => Err(format!("only for workers that st starts; st setup {name}")),
            };
            findings.extend(installed.then(|| Finding::new(format!("{name} hook"), hook)));
        }
        findings
    }

    /// Puts the skills, and the hook that adopted workers need, into an agent's own settings, or with
    /// `remove` takes them out. Gives the files that changed.
    pub fn set_up_agent(&self, name: &str, remove: bool) -> Result<Vec<PathBuf>> {
        self.coordinator_only()?;
        let agent = Agent::builtin(name).filter(Agent::converses);
        let setup = Setup::of(&agent.ok_or_else(|| Error::UnknownAgent {
            name: name.to_owned(),
            known: Agent::CODING.map(String::from).into(),
        })?)?;
        let setup = Skill::ALL.iter().fold(setup, |setup, skill| {
            setup.with_skill(&format!("st-{}", skill.name()), skill.text())
        });
        let program = self.environment.program.clone().into();
        let hook = [
            program,
            crate::HOOK_COMMAND.into(),
            "pane".into(),
            self.home.root().into(),
        ];
        Ok(if remove {
            setup.remove()
        } else {
            setup.install(&hook)
        }?)
    }
}
