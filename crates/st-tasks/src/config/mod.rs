//! The files that users write: the project's `st.toml`, their own `config.toml`, and files of gates.

mod forges;
mod gates;
mod kubernetes;
mod machines;
mod models;
mod observer;
mod predicates;
mod starter;
mod task_list;
mod toml_files;
mod work_table;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use st_agents::Agent;

pub(crate) use self::forges::repository_at;
pub(crate) use self::gates::{
    MISSION_VARIABLES, VARIABLES, gate_hosts, gates_from_file, gates_of, read_kdl, restore_gate,
};
pub(crate) use self::machines::MachineConfig;
pub(crate) use self::models::{ModelApi, ModelSettings, ModelTable};
pub(crate) use self::observer::{Observer, Observing, PULL_FIELDS, parse_pull};
pub(crate) use self::predicates::with_own_predicates;
pub(crate) use self::starter::Starter;
pub(crate) use self::task_list::{Entry, OwnOptions, Standing, read_task_list};
pub(crate) use self::toml_files::Pattern;
use self::toml_files::{AgentTable, Hook, ProjectFile, TRASH_PERIOD, UserFile, parse_file};
pub(crate) use self::work_table::WorkTable;
use crate::model::{AgentSetup, Budget, CommitStyle, Error, FanSize, Machines, Prices, Result};

pub(crate) const PROJECT_FILE: &str = "st.toml";

/// Both files as one. The project's settings win.
#[derive(Clone, Debug)]
pub(crate) struct Config {
    pub machines: MachineConfig,
    pub gates: Vec<String>,
    pub checks: Vec<String>,
    pub setup: Option<String>,
    pub warm: Vec<String>,
    /// For each run that is given none.
    pub budget: Option<Budget>,
    pub task_budget: Option<Budget>,
    pub stall: Option<Duration>,
    pub merge_style: CommitStyle,
    pub cleans_merged: bool,
    pub defaults: WorkTable,
    agent: Option<String>,
    agents: BTreeMap<String, AgentTable>,
    agent_source: AgentSource,
}

impl Config {
    pub(crate) fn load(project_root: &Path, user_file: &Path) -> Result<Self> {
        let user: UserFile = parse_file(user_file)?;
        let project: ProjectFile = parse_file(&project_root.join(PROJECT_FILE))?;
        let gates = project.gates.or(user.gates).unwrap_or_default();
        let setup = project.worktree.setup.or(user.worktree.setup);
        let warm = project.worktree.warm.or(user.worktree.warm);
        // These three may also stand at the top of a file.
        let whole = |table: WorkTable, agent, budget, stall| {
            table.or(WorkTable {
                agent,
                budget,
                stall,
                ..WorkTable::default()
            })
        };
        let defaults = whole(
            project.defaults,
            project.agent,
            project.task_budget,
            project.stall,
        )
        .or(whole(
            user.defaults,
            user.agent,
            user.task_budget,
            user.stall,
        ));
        Ok(Self {
            warm: warm.into_iter().flatten().map(|folder| folder.0).collect(),
            gates: gates.into_iter().map(|gate| gate.0).collect(),
            checks: (project.checks.into_iter().chain(defaults.checks.clone()))
                .flat_map(|it| it.0.into_vec())
                .collect(),
            setup: setup.map(|setup| setup.0),
            agent: defaults.agent.clone(),
            budget: project.budget.or(user.budget),
            task_budget: defaults.budget,
            stall: defaults.stall.map(|it| it.0),
            defaults,
            merge_style: project.merge.style.or(user.merge.style).unwrap_or_default(),
            cleans_merged: project.merge.clean.or(user.merge.clean).unwrap_or_default(),
            agents: user.agents,
            machines: user.machines,
            agent_source: AgentSource::Here,
        })
    }

    /// For checking the agent of a task that may run on `machines`.
    pub(crate) fn reaching(&self, machines: Option<&Machines>) -> Self {
        let agent_source = match machines {
            Some(machines) if !machines.is_local() => AgentSource::Undecided,
            _ => AgentSource::Here,
        };
        Self {
            agent_source,
            ..self.clone()
        }
    }

    /// For a machine that has these `agents`.
    pub(crate) fn on(&self, machine: &str, agents: BTreeSet<String>) -> Self {
        let agent_source = AgentSource::There(machine.to_owned(), agents);
        Self {
            agent_source,
            ..self.clone()
        }
    }

    /// The built-in agents, and the user's own.
    pub(crate) fn all_agents(&self) -> Vec<Agent> {
        let builtin = Agent::CODING.into_iter().chain(["sh"]);
        let own = self
            .agents
            .keys()
            .map(String::as_str)
            .filter(|name| Agent::builtin(name).is_none());
        let setups = builtin
            .chain(own)
            .filter_map(|name| self.setup_of(name).ok());
        setups.map(|setup| setup.agent).collect()
    }

    pub(crate) fn knows_agent(&self, name: &str) -> bool {
        let custom = self.agents.get(name);
        Agent::builtin(name).is_some() || custom.is_some_and(AgentTable::names_program)
    }

    /// The agent of this name, else the configured one, else the first that is installed.
    pub(crate) fn agent(&self, name: Option<&str>) -> Result<AgentSetup> {
        match name.or(self.agent.as_deref()) {
            Some(names) if names.contains(',') => Err(Error::unusable(
                &format!("the agents {names}"),
                "only a task with --fan takes several",
            )),
            Some(name) => self.installed(name),
            None => Agent::CODING
                .into_iter()
                .find(|name| self.installed_alone(name).is_ok())
                .map(|name| self.installed(name))
                .ok_or_else(|| match &self.agent_source {
                    AgentSource::There(machine, _) => Error::unusable(
                        &format!("the machine {machine}"),
                        "it has no coding agent on the PATH that ssh gives",
                    ),
                    _ => Error::NoAgent,
                })?,
        }
    }

    /// As [`Self::agent`], for a fan: `names` may be a list like `claude,codex`.
    pub(crate) fn agents(&self, names: Option<&str>) -> Result<Vec<AgentSetup>> {
        match names {
            Some(names) => names
                .split(',')
                .map(|name| self.installed(name.trim()))
                .collect(),
            None => Ok(vec![self.agent(None)?]),
        }
    }

    /// Refuses what [`Self::agents`] would for a fan, and what [`Self::agent`] would for any other task.
    pub(crate) fn require_agents(&self, names: Option<&str>, fan: Option<FanSize>) -> Result<()> {
        match fan {
            Some(_) => self.agents(names).map(drop),
            None => self.agent(names).map(drop),
        }
    }

    /// With its fallbacks. Those have to be there too, or the user would learn of it in the morning.
    fn installed(&self, name: &str) -> Result<AgentSetup> {
        let (mut setup, mut last) = (self.installed_alone(name)?, name);
        while let Some(next) = self.agents.get(last).and_then(|it| it.fallback.as_deref())
            && setup.names().all(|known| known != next)
        {
            let refuse = |why: &dyn std::fmt::Display| {
                Error::unusable(&format!("the fallback of [agents.{last}]"), why)
            };
            let fallback = match (self.installed_alone(next), &self.agent_source) {
                (Ok(it), _) if it.agent.runs_script() || setup.agent.runs_script() => {
                    return Err(refuse(
                        &"a script is no task for a model, nor the other way round",
                    ));
                }
                (Ok(it), _) => it,
                (Err(_), AgentSource::There(..)) if self.knows_agent(next) => break,
                (Err(error), _) => return Err(refuse(&error)),
            };
            setup.fallbacks.push(AgentSetup {
                is_fallback: true,
                ..fallback
            });
            last = next;
        }
        Ok(setup)
    }

    fn installed_alone(&self, name: &str) -> Result<AgentSetup> {
        let setup = self.setup_of(name)?;
        match &self.agent_source {
            AgentSource::Here => setup.agent.locate().map(drop)?,
            AgentSource::There(machine, agents) if !agents.contains(name) => {
                let why = format!(
                    "it is not on the PATH that ssh gives there; see st doctor --machine {machine}"
                );
                return Err(Error::unusable(
                    &format!("the agent {name} on {machine}"),
                    why,
                ));
            }
            AgentSource::Undecided | AgentSource::There(..) => {}
        }
        Ok(setup)
    }

    fn setup_of(&self, name: &str) -> Result<AgentSetup> {
        let table = self.agents.get(name).cloned().unwrap_or_default();
        let agent = match (table.command, table.acp) {
            (Some(_), Some(_)) => {
                return Err(Error::unusable(
                    &format!("[agents.{name}]"),
                    "it has both `command` and `acp`",
                ));
            }
            (Some(command), None) => Agent::custom(name, command)?,
            (None, Some(command)) => Agent::acp(name, command)?,
            (None, None) => Agent::builtin(name).ok_or_else(|| {
                let custom = self
                    .agents
                    .iter()
                    .filter(|(_, table)| table.names_program());
                let builtin = Agent::CODING.into_iter().chain(["sh"]).map(String::from);
                Error::UnknownAgent {
                    name: name.to_owned(),
                    known: builtin
                        .chain(custom.map(|(name, _)| name.clone()))
                        .collect(),
                }
            })?,
        };
        Ok(AgentSetup {
            args: table.args,
            skip_permissions: table.skip_permissions,
            unguarded: table.guard == Some(false),
            ..AgentSetup::plain(agent)
        })
    }
}

/// Where agents are looked for.
#[derive(Clone, Debug)]
enum AgentSource {
    Here,
    /// On a machine that is not known yet, so any may be installed.
    Undecided,
    There(String, BTreeSet<String>),
}

/// The settings that only the user's file has.
#[derive(Debug)]
pub(crate) struct UserSettings {
    pub machines: MachineConfig,
    pub models: BTreeMap<String, ModelTable>,
    pub forges: BTreeMap<String, st_forge::Settings>,
    /// A program and its arguments.
    pub notify: Option<Vec<String>>,
    pub person: Option<String>,
    /// How many spare worktrees are kept for one repository. `None` means the default.
    pub spares: Option<usize>,
    /// How long the trash keeps an item.
    pub trash: Duration,
    pub prices: Prices,
}

impl UserSettings {
    pub(crate) fn load(file: &Path) -> Result<Self> {
        let user: UserFile = parse_file(file)?;
        let notify = user.notify.map(|hook| match hook {
            Hook::Script(script) => vec!["/bin/sh".into(), "-c".into(), script.0],
            Hook::Program(argv) => argv,
        });
        Ok(Self {
            machines: user.machines,
            models: user.models,
            forges: user.forges,
            notify: notify.filter(|argv| !argv.is_empty()),
            person: user.person,
            spares: user.spares,
            prices: user.prices,
            trash: user.trash.map_or(TRASH_PERIOD, |period| period.0),
        })
    }
}
