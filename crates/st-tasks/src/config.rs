//! `st.toml` and the user's `config.toml`. They are two types, so that a cloned project cannot
//! set what only its user may.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use st_agents::Agent;

use crate::error::{Error, Result};
use crate::fan::FanSize;
use crate::models::ModelTable;
use crate::name::closest;
use crate::remote::{Fleet, Machines};
use crate::task::AgentSetup;
use crate::text::read_file;

pub(crate) const PROJECT_FILE: &str = "st.toml";

/// Keys of the user's file that a project's file may not have.
const USER_ONLY: [&str; 7] = [
    "agents", "machines", "models", "notify", "person", "spares", "trash",
];

const TRASH_PERIOD: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const LONGEST_PERIOD: Duration = Duration::from_secs(100 * 366 * 24 * 60 * 60);

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct ProjectFile {
    agent: Option<String>,
    gates: Option<Vec<Script>>,
    worktree: WorktreeTable,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct UserFile {
    agent: Option<String>,
    gates: Option<Vec<Script>>,
    worktree: WorktreeTable,
    agents: BTreeMap<String, AgentTable>,
    machines: Fleet,
    models: BTreeMap<String, ModelTable>,
    notify: Option<Hook>,
    person: Option<String>,
    spares: Option<usize>,
    trash: Option<Period>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Period(Duration);

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match humantime::parse_duration(&text) {
            Ok(period) if !period.is_zero() && period <= LONGEST_PERIOD => Ok(Self(period)),
            Ok(_) => Err("the time must be longer than zero, and at most 100 years".into()),
            Err(why) => Err(format!("{why}; write it like \"30d\"")),
        }
    }
}

/// A folder of a worktree. A bare name stands for it at any depth, and `./name` at the top only.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Folder(String);

impl TryFrom<String> for Folder {
    type Error = &'static str;

    fn try_from(given: String) -> Result<Self, Self::Error> {
        let path = given.strip_prefix("./").unwrap_or(&given);
        let is_name = |part| matches!(part, Component::Normal(name) if name != ".git");
        match !path.is_empty() && !path.contains('\n') && Path::new(path).components().all(is_name)
        {
            true => Ok(Self(given)),
            false => Err("name a folder inside the project, like \"target\""),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a shell command, or a list of a program and its arguments"
)]
enum Hook {
    Script(Script),
    Program(Vec<String>),
}

/// The settings that only the user's file has.
#[derive(Debug)]
pub(crate) struct Personal {
    pub fleet: Fleet,
    pub models: BTreeMap<String, ModelTable>,
    /// A program and its arguments.
    pub notify: Option<Vec<String>>,
    pub person: Option<String>,
    /// How many spare worktrees are kept for one repository, unless the default.
    pub spares: Option<usize>,
    /// How long the trash keeps an item.
    pub trash: Duration,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct WorktreeTable {
    setup: Option<Script>,
    warm: Option<Vec<Folder>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct AgentTable {
    command: Option<Vec<String>>,
    args: Vec<String>,
    skip_permissions: bool,
    guard: Option<bool>,
}

/// A shell command. A blank one would pass as a gate without checking anything.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Script(String);

impl TryFrom<String> for Script {
    type Error = &'static str;

    fn try_from(script: String) -> Result<Self, Self::Error> {
        match script.trim() {
            "" => Err("the command is empty"),
            _ => Ok(Self(script.replace("\r\n", "\n"))),
        }
    }
}

/// Both files as one. The project's settings win.
#[derive(Clone, Debug)]
pub(crate) struct Config {
    pub fleet: Fleet,
    pub gates: Vec<String>,
    pub setup: Option<String>,
    pub warm: Vec<String>,
    agent: Option<String>,
    agents: BTreeMap<String, AgentTable>,
    stock: Stock,
}

/// Where agents are looked for.
#[derive(Clone, Debug)]
enum Stock {
    Here,
    /// On a machine that is not known yet, so any may be installed.
    Open,
    There(String, BTreeSet<String>),
}

impl Config {
    pub(crate) fn load(project_root: &Path, user_file: &Path) -> Result<Self> {
        let user: UserFile = parse_file(user_file)?;
        let project: ProjectFile = parse_file(&project_root.join(PROJECT_FILE))?;
        let gates = project.gates.or(user.gates).unwrap_or_default();
        let setup = project.worktree.setup.or(user.worktree.setup);
        let warm = project.worktree.warm.or(user.worktree.warm);
        Ok(Self {
            warm: warm.into_iter().flatten().map(|folder| folder.0).collect(),
            gates: gates.into_iter().map(|gate| gate.0).collect(),
            setup: setup.map(|setup| setup.0),
            agent: project.agent.or(user.agent),
            agents: user.agents,
            fleet: user.machines,
            stock: Stock::Here,
        })
    }

    pub(crate) fn user(file: &Path) -> Result<Personal> {
        let user: UserFile = parse_file(file)?;
        let notify = user.notify.map(|hook| match hook {
            Hook::Script(script) => vec!["/bin/sh".into(), "-c".into(), script.0],
            Hook::Program(argv) => argv,
        });
        Ok(Personal {
            fleet: user.machines,
            models: user.models,
            notify: notify.filter(|argv| !argv.is_empty()),
            person: user.person,
            spares: user.spares,
            trash: user.trash.map_or(TRASH_PERIOD, |period| period.0),
        })
    }

    /// For checking the agent of a task that may run on `machines`.
    pub(crate) fn reaching(&self, machines: Option<&Machines>) -> Self {
        let stock = match machines {
            Some(machines) if !machines.is_local() => Stock::Open,
            _ => Stock::Here,
        };
        Self {
            stock,
            ..self.clone()
        }
    }

    /// For a machine that has these `agents`.
    pub(crate) fn on(&self, machine: &str, agents: BTreeSet<String>) -> Self {
        let stock = Stock::There(machine.to_owned(), agents);
        Self {
            stock,
            ..self.clone()
        }
    }

    /// Those that are built in, and the user's own.
    pub(crate) fn all_agents(&self) -> Vec<Agent> {
        let builtin = Agent::CODING.into_iter().chain(["sh"]);
        let own = self
            .agents
            .keys()
            .map(String::as_str)
            .filter(|name| Agent::builtin(name).is_none());
        let setups = builtin
            .chain(own)
            .filter_map(|name| self.described(name).ok());
        setups.map(|setup| setup.agent).collect()
    }

    pub(crate) fn knows_agent(&self, name: &str) -> bool {
        let custom = self.agents.get(name);
        Agent::builtin(name).is_some() || custom.is_some_and(|table| table.command.is_some())
    }

    /// The agent of this name, else the configured one, else the first that is installed.
    pub(crate) fn agent(&self, name: Option<&str>) -> Result<AgentSetup> {
        match name.or(self.agent.as_deref()) {
            Some(names) if names.contains(',') => Err(Error::unreadable(
                &format!("the agents {names}"),
                "only a task with --fan takes several",
            )),
            Some(name) => self.installed(name),
            None => Agent::CODING
                .into_iter()
                .find_map(|name| self.installed(name).ok())
                .ok_or_else(|| match &self.stock {
                    Stock::There(machine, _) => Error::unreadable(
                        &format!("the machine {machine}"),
                        "it has no coding agent on the PATH that ssh gives",
                    ),
                    _ => Error::NoAgent,
                }),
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

    fn installed(&self, name: &str) -> Result<AgentSetup> {
        let setup = self.described(name)?;
        match &self.stock {
            Stock::Here => setup.agent.locate().map(drop)?,
            Stock::There(machine, agents) if !agents.contains(name) => {
                let why = format!(
                    "it is not on the PATH that ssh gives there; see st doctor --machine {machine}"
                );
                return Err(Error::unreadable(
                    &format!("the agent {name} on {machine}"),
                    why,
                ));
            }
            Stock::Open | Stock::There(..) => {}
        }
        Ok(setup)
    }

    fn described(&self, name: &str) -> Result<AgentSetup> {
        let table = self.agents.get(name).cloned().unwrap_or_default();
        let agent = match table.command {
            Some(command) => Agent::custom(name, command)?,
            None => Agent::builtin(name).ok_or_else(|| {
                let custom = self
                    .agents
                    .iter()
                    .filter(|(_, table)| table.command.is_some());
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
            agent,
            args: table.args,
            skip_permissions: table.skip_permissions,
            unguarded: table.guard == Some(false),
        })
    }
}

fn parse_file<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    // A file that is there and cannot be read must not count as one without gates.
    match path.symlink_metadata() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(T::default()),
        _ => parse(&read_file(path)?, path),
    }
}

fn parse<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let lines = before.unwrap_or_default().split('\n');
        let (line, start) = lines.enumerate().last().unwrap_or_default();
        Error::Config {
            path: path.to_owned(),
            line: line + 1,
            column: start.chars().count() + 1,
            message: error
                .message()
                .trim()
                .replace("unknown field", "unknown key"),
            advice: advice(error.message()),
        }
    })
}

/// For serde's "unknown field `a`, expected one of `b`, `c`".
fn advice(message: &str) -> Option<String> {
    let mut keys = message
        .strip_prefix("unknown field ")?
        .split('`')
        .skip(1)
        .step_by(2);
    match keys.next()? {
        key if USER_ONLY.contains(&key) && message.contains("expected one of `agent`, `gates`") => {
            Some(format!(
                "`{key}` belongs at the top of your own config.toml; a project cannot set it"
            ))
        }
        key => closest(key, keys).map(|known| format!("did you mean `{known}`?")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(text: &str) -> String {
        let error = parse::<ProjectFile>(text, Path::new("st.toml")).unwrap_err();
        format!("{error} | {}", error.hint().unwrap_or_default())
    }

    #[test]
    fn errors_have_a_line_a_column_and_a_suggestion() {
        insta::assert_snapshot!(fault("agent = 'sh'\r\n\r\n  gate = []"), @"st.toml, line 3, column 3: unknown key `gate`, expected one of `agent`, `gates`, `worktree` | did you mean `gates`?");
        assert!(fault("# é\ngates = [\"a\", \" \"]").contains("line 2"));
        assert!(fault("[agents.x]\ncommand = ['x']").ends_with("a project cannot set it"));
    }

    proptest::proptest! {
        #[test]
        fn a_fault_in_a_config_is_placed_inside_the_file(lines in proptest::collection::vec(r#"(\[(worktree|machines\.a|agénts)\]|(gates|agent|warm|slots|trash) = (\[?"(é|\.\./a|3d|)"\]?|0|'))\r?"#, 0..5)) {
            let text = lines.join("\n");
            if let Err(Error::Config { line, column, .. }) = parse::<UserFile>(&text, "it".as_ref()) {
                assert!(column <= text.split('\n').nth(line - 1).unwrap().chars().count() + 1);
            }
        }
    }
}
