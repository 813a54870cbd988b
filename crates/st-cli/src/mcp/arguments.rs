//! The tools' arguments. Their comments are the schemas' descriptions, which a model reads.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use st_tasks::{Error, Name, Text, WorkOptions};

/// Clients give up on a call after about a minute.
const PATIENCE: u32 = 50;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Work {
    /// Letters, digits, `.`, `_` and `-`.
    name: String,
    /// All that the worker needs to know: the goal, the files, the limits.
    text: String,
    /// For task_create: the tasks that must be done first. They have to exist.
    #[serde(default)]
    deps: Vec<String>,
    /// Shell commands that must exit 0 in the worker's folder for the work to pass.
    #[serde(default)]
    gates: Vec<String>,
    /// A KDL file of further gates, such as a person's approval.
    gates_file: Option<PathBuf>,
    /// Whether it gets a git worktree of its own. Without one, it writes in the user's folder.
    #[serde(default)]
    worktree: bool,
    /// The paths that it may change, like `src/api/**,docs/api.md`. By default, all.
    owns: Option<String>,
    /// claude, codex, opencode, pi, or sh, which runs the text as a script. A fan takes a list with commas.
    agent: Option<String>,
    /// The model, in the agent's own spelling.
    model: Option<String>,
    /// Have this many workers try it, each in a worktree, and pick one afterwards.
    #[schemars(range(min = 2, max = 8))]
    fan: Option<u8>,
    /// Another machine to run on, from the user's config or ssh config; or `any` for a free slot.
    machine: Option<String>,
    /// How many tries it gets. By default, one.
    attempts: Option<NonZeroU32>,
    /// The limit on one attempt's working time.
    timeout_seconds: Option<NonZeroU32>,
    /// Its folder. By default, the one in which this server runs.
    cwd: Option<PathBuf>,
}

pub(super) struct Checked {
    pub name: Name,
    pub text: Text,
    pub deps: Vec<Name>,
    pub options: WorkOptions,
}

impl Work {
    pub(super) fn check(self) -> Result<Checked, Error> {
        let mut options = WorkOptions::default();
        options.gates = Some(self.gates);
        options.gates_file = self.gates_file;
        options.worktree = Some(self.worktree);
        options.owns = self.owns.map(|owns| owns.parse()).transpose()?;
        options.agent = self.agent;
        options.model = self.model;
        options.fan = self.fan.map(TryFrom::try_from).transpose()?;
        options.machine = self.machine.map(|it| it.parse()).transpose()?;
        options.attempts = self.attempts;
        options.timeout = self
            .timeout_seconds
            .map(|it| Duration::from_secs(it.get().into()));
        options.cwd = self.cwd;
        Ok(Checked {
            name: self.name.parse()?,
            text: Text::new(self.text, "the task")?,
            deps: self
                .deps
                .iter()
                .map(|dep| dep.parse())
                .collect::<Result<_, _>>()?,
            options,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Patience(Option<u32>);

impl Patience {
    pub(super) fn limit(self) -> Option<Duration> {
        Some(Duration::from_secs(self.0.unwrap_or(PATIENCE).into()))
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Task {
    /// The task's name.
    pub name: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Retry {
    /// The task's name.
    pub name: String,
    /// What its next attempt is told.
    pub feedback: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Plan {
    /// Commit and merge each worktree as it passes, and the best of each fan.
    #[serde(default)]
    pub merge: bool,
    /// How many tasks may be at work at once. By default, 4.
    pub jobs: Option<NonZeroUsize>,
    /// How long to wait. By default, 50.
    #[serde(default)]
    pub wait_seconds: Patience,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Wait {
    /// How long to wait. By default, 50.
    #[serde(default)]
    pub wait_seconds: Patience,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WaitFor {
    /// The names of workers or fans.
    pub ids: Vec<String>,
    /// How long to wait. By default, 50.
    #[serde(default)]
    pub wait_seconds: Patience,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Worker {
    /// The name or the id. A task's worker or fan has the task's name.
    pub id: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Message {
    /// The worker's name or id.
    pub id: String,
    /// The message.
    pub text: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Diff {
    /// The worker's name or id.
    pub id: String,
    /// Only these files, from the top of the project. By default, all.
    #[serde(default)]
    pub paths: Vec<PathBuf>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Merge {
    /// The worker's name or id.
    pub id: String,
    /// First commit what the worker left uncommitted.
    #[serde(default)]
    pub commit: bool,
    /// The `tree` from worker_diff. If the work has changed since, nothing is merged.
    pub tree: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Pick {
    /// The worker; with `best`, the fan.
    pub id: String,
    /// First commit what the worker left uncommitted.
    #[serde(default)]
    pub commit: bool,
    /// Leave the other workers as they are.
    #[serde(default)]
    pub keep: bool,
    /// Wait for all, then take the smallest change that passed every gate.
    #[serde(default)]
    pub best: bool,
    /// With `best`, how long to wait for them. By default, 50.
    #[serde(default)]
    pub wait_seconds: Patience,
}
