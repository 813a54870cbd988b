//! The keys of `st.toml` and `config.toml`. They are two types, so that a cloned project cannot set
//! what only its user may.

use std::collections::BTreeMap;
use std::path::{Component, Path};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::machines::MachineConfig;
use super::models::ModelTable;
use super::work_table::WorkTable;
use crate::model::{Budget, CommitStyle, Error, Prices, Result, closest};
use crate::sys::read_file;

/// Keys of the user's file that a project's file may not have.
const USER_ONLY: [&str; 9] = [
    "agents", "forges", "machines", "models", "notify", "person", "prices", "spares", "trash",
];

pub(super) const TRASH_PERIOD: Duration = Duration::from_secs(30 * 24 * 60 * 60);

const LONGEST_PERIOD: Duration = Duration::from_secs(100 * 366 * 24 * 60 * 60);

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct ProjectFile {
    pub agent: Option<String>,
    pub gates: Option<Vec<Script>>,
    pub checks: Vec<Pattern>,
    pub defaults: WorkTable,
    pub worktree: WorktreeTable,
    pub merge: MergeTable,
    pub budget: Option<Budget>,
    pub task_budget: Option<Budget>,
    pub stall: Option<Stall>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct UserFile {
    pub agent: Option<String>,
    pub gates: Option<Vec<Script>>,
    pub defaults: WorkTable,
    pub worktree: WorktreeTable,
    pub merge: MergeTable,
    pub agents: BTreeMap<String, AgentTable>,
    pub machines: MachineConfig,
    pub models: BTreeMap<String, ModelTable>,
    pub forges: BTreeMap<String, st_forge::Settings>,
    pub notify: Option<Hook>,
    pub person: Option<String>,
    pub spares: Option<usize>,
    pub trash: Option<Period>,
    pub prices: Prices,
    pub budget: Option<Budget>,
    pub task_budget: Option<Budget>,
    pub stall: Option<Stall>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Period(pub Duration);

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

/// A period, or `off`, which is zero.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Stall(pub Duration);

impl TryFrom<String> for Stall {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text == "off" {
            Ok(Self(Duration::ZERO))
        } else {
            Period::try_from(text).map(|it| Self(it.0))
        }
    }
}

/// One or more patterns of paths, as for `--owns`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern(pub st_owns::Patterns);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self).map_err(|why| format!("{why}"))
    }
}

/// A folder of a worktree. A bare name stands for it at any depth, and `./name` at the top only.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Folder(pub String);

impl TryFrom<String> for Folder {
    type Error = &'static str;

    fn try_from(given: String) -> Result<Self, Self::Error> {
        let path = given.strip_prefix("./").unwrap_or(&given);
        let is_name = |part| matches!(part, Component::Normal(name) if name != ".git");
        if !path.is_empty() && !path.contains('\n') && Path::new(path).components().all(is_name) {
            Ok(Self(given))
        } else {
            Err("name a folder inside the project, like \"target\"")
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a shell command, or a list of a program and its arguments"
)]
pub(super) enum Hook {
    Script(Script),
    Program(Vec<String>),
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct WorktreeTable {
    pub setup: Option<Script>,
    pub warm: Option<Vec<Folder>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct MergeTable {
    pub style: Option<CommitStyle>,
    pub clean: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct AgentTable {
    pub command: Option<Vec<String>>,
    pub acp: Option<Vec<String>>,
    pub fallback: Option<String>,
    pub args: Vec<String>,
    pub skip_permissions: bool,
    pub guard: Option<bool>,
}

impl AgentTable {
    /// Whether it is an agent of the user's own, and not just settings for a built-in one.
    pub(super) fn names_program(&self) -> bool {
        self.command.is_some() || self.acp.is_some()
    }
}

/// A shell command. A blank one would pass as a gate without checking anything.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Script(pub String);

impl TryFrom<String> for Script {
    type Error = &'static str;

    fn try_from(script: String) -> Result<Self, Self::Error> {
        match script.trim() {
            "" => Err("the command is empty"),
            _ => Ok(Self(script.replace("\r\n", "\n"))),
        }
    }
}

pub(super) fn parse_file<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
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
        insta::assert_snapshot!(fault("agent = 'sh'\r\n\r\n  gate = []"), @r"
        st.toml, line 3, column 3: unknown key `gate`, expected one of `agent`, `gates`, `checks`, `defaults`, `worktree`, `merge`, `budget`, `task-budget`, `stall` | did you mean `gates`?
        ");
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
