//! `st doctor`, which says what is installed and which guards work, and `st setup`, which mends one of those.

use std::path::PathBuf;

use st_agents::Agent;
use st_agents::hook::Setup;

use super::caller::Caller;
use crate::agent::Skill;
use crate::model::{Error, Result};
use crate::services::{HOOK_COMMAND, Services};
use crate::sys::{Finding, doctor};

pub(crate) fn inspect_here(services: &Services, caller: &Caller) -> Vec<Finding> {
    let config = caller
        .config(services)
        .map(|_| services.config_file.display().to_string());
    let mut findings = vec![Finding::new(
        "config",
        config.map_err(|error| error.to_string()),
    )];
    findings.extend(doctor::basics(Ok(services
        .home
        .root()
        .display()
        .to_string())));
    for agent in Agent::CODING.into_iter().filter_map(Agent::builtin) {
        let (name, found) = (agent.name(), doctor::agent(&agent));
        let installed = found.ok;
        findings.push(found);
        let hook = if Setup::of(&agent).is_ok_and(|setup| setup.is_installed()) {
            Ok("set up for adopted panes too".to_owned())
        } else {
            Err(format!("only for workers that st starts; st setup {name}"))
        };
        findings.extend(installed.then(|| Finding::new(format!("{name} hook"), hook)));
    }
    findings
}

pub(crate) fn set_up_agent(services: &Services, name: &str, remove: bool) -> Result<Vec<PathBuf>> {
    let agent = Agent::builtin(name).filter(Agent::has_sessions);
    let setup = Setup::of(&agent.ok_or_else(|| Error::UnknownAgent {
        name: name.to_owned(),
        known: Agent::CODING.map(String::from).into(),
    })?)?;
    let setup = Skill::ALL.iter().fold(setup, |setup, skill| {
        setup.with_skill(&format!("st-{}", skill.name()), skill.text())
    });
    let program = services.program.clone().into();
    let hook = [
        program,
        HOOK_COMMAND.into(),
        "pane".into(),
        services.home.root().into(),
    ];
    Ok(if remove {
        setup.remove()
    } else {
        setup.install(&hook)
    }?)
}
