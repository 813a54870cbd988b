//! The tools' arguments. Their comments are the schemas' descriptions, which a model reads.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use st_tasks::{Error, Name, Text, WorkOptions};

/// Clients give up on a call after about a minute.
const DEFAULT_WAIT_SECONDS: u32 = 50;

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
    /// Where one of `gates` writes JUnit XML.
    gate_report: Option<String>,
    /// How often a gate that failed is run again. A pass after that is marked flaky.
    gate_retries: Option<u32>,
    /// Files that the gates trust beside the usual tests and scripts, like `data/**`.
    checks: Option<String>,
    /// Let its changes to tests and other checks count. Only for a task that is to change them.
    may_edit_checks: Option<bool>,
    /// Pass although tests still fail, if they failed at the start too.
    known_failures: Option<bool>,
    /// Tests that have to pass, whatever they did at the start.
    must_pass: Option<Vec<String>>,
    /// Run the gates in a fresh checkout, which gets nothing from the worktree.
    fresh_gates: Option<bool>,
    /// For a fan or rounds: a command that prints a number. The lower wins.
    score: Option<String>,
    /// The higher score wins.
    score_higher: Option<bool>,
    /// Do it this often, each time from the best so far, and keep only the rounds that pass and improve `score`.
    rounds: Option<NonZeroU32>,
    /// Of the tasks that are ready, one with a higher number starts first.
    priority: Option<i32>,
    /// Its failure holds nothing back.
    optional: Option<bool>,
    /// For task_create: a task, such as one that has failed, whose files it starts with.
    from: Option<String>,
    /// Whether it gets a git worktree of its own. Without one, it writes in the user's folder. By default, as st.toml says.
    worktree: Option<bool>,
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
    /// What its agents and judges may spend before it is paused: tokens like `2M`, or dollars like `5usd`.
    budget: Option<String>,
    /// How long it may have no output and no busy child. 0 means no limit. By default, 900 for a coding agent.
    stall_seconds: Option<u32>,
    /// Its folder. By default, the one in which this server runs.
    cwd: Option<PathBuf>,
}

pub(super) struct Checked {
    pub name: Name,
    pub text: Text,
    pub deps: Vec<Name>,
    pub from: Option<String>,
    pub options: WorkOptions,
}

impl Work {
    pub(super) fn check(self) -> Result<Checked, Error> {
        let mut options = WorkOptions::default();
        options.gates = Some(self.gates);
        options.gates_file = self.gates_file;
        options.gate_report = self.gate_report;
        options.gate_retries = self.gate_retries;
        options.checks = self.checks.map(|it| it.parse()).transpose()?;
        options.may_edit_checks = self.may_edit_checks;
        options.known_failures = self.known_failures;
        options.must_pass = self.must_pass;
        options.fresh_gates = self.fresh_gates;
        options.score = self.score;
        options.score_higher = self.score_higher;
        options.worktree = self.worktree;
        (options.rounds, options.priority, options.optional) =
            (self.rounds, self.priority, self.optional);
        options.owns = self.owns.map(|owns| owns.parse()).transpose()?;
        options.agent = self.agent;
        options.model = self.model;
        options.fan = self.fan.map(TryFrom::try_from).transpose()?;
        options.machine = self.machine.map(|it| it.parse()).transpose()?;
        options.attempts = self.attempts;
        options.timeout = self
            .timeout_seconds
            .map(|it| Duration::from_secs(it.get().into()));
        options.budget = self.budget.map(|it| it.parse()).transpose()?;
        options.stall = self.stall_seconds.map(|it| Duration::from_secs(it.into()));
        options.cwd = self.cwd;
        Ok(Checked {
            name: self.name.parse()?,
            text: Text::new(self.text, "the task")?,
            deps: crate::args::names(&self.deps)?,
            from: self.from,
            options,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct WaitSeconds(Option<u32>);

impl WaitSeconds {
    pub(super) fn limit(self) -> Option<Duration> {
        Some(Duration::from_secs(
            self.0.unwrap_or(DEFAULT_WAIT_SECONDS).into(),
        ))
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
pub(super) struct Import {
    /// A Markdown checklist with items like `- [ ] name: what to do (after: a, b)` and their bodies indented below, or
    /// JSON lines with `name`, `text`, `deps`, `gates` and `owns`.
    pub list: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    /// The task's name.
    pub name: String,
    /// Its new text.
    pub text: Option<String>,
    /// The tasks that must be done first, in place of those that it has.
    pub deps: Option<Vec<String>>,
    /// Of the tasks that are ready, one with a higher number starts first.
    pub priority: Option<i32>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Remove {
    /// The tasks' names.
    pub names: Vec<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Retry {
    /// The task's name.
    pub name: Option<String>,
    /// Every failed task of the run, in place of a name. The result then has `tasks`.
    #[serde(default)]
    pub failed: bool,
    /// What its next attempt is told.
    pub feedback: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Plan {
    /// Only these tasks, and what they need. By default, all.
    #[serde(default)]
    pub names: Vec<String>,
    /// Commit and merge each worktree as it passes, and the best of each fan.
    #[serde(default)]
    pub merge: bool,
    /// In place of `merge`, push what passes and open pull requests: "task" for one each, or "run" for one in all.
    pub pr: Option<String>,
    /// How many tasks may be at work at once. By default, 4.
    pub jobs: Option<NonZeroUsize>,
    /// What the whole run may spend, like `2M` or `5usd`. Raise it only if the user says so.
    pub budget: Option<String>,
    /// How the work enters the history: "merge", "squash" or "rebase". By default as the user has set it.
    pub merge_style: Option<String>,
    /// How long to wait. By default, 50.
    #[serde(default)]
    pub wait_seconds: WaitSeconds,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Pull {
    /// The name or the id. A task's worker or fan has the task's name.
    pub id: String,
    /// How long to wait. By default, 50.
    #[serde(default)]
    pub wait_seconds: WaitSeconds,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Follow {
    /// Deal with what there is now, and wait for no review, check or merge.
    #[serde(default)]
    pub once: bool,
    /// How long to wait. By default, 50.
    #[serde(default)]
    pub wait_seconds: WaitSeconds,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Wait {
    /// How long to wait. By default, 50.
    #[serde(default)]
    pub wait_seconds: WaitSeconds,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WaitFor {
    /// The names of workers or fans.
    pub ids: Vec<String>,
    /// How long to wait. By default, 50.
    #[serde(default)]
    pub wait_seconds: WaitSeconds,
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
    /// Run the gates on the result in a fresh checkout.
    #[serde(default)]
    pub fresh_gates: bool,
    /// How the work enters the history: "merge", "squash" or "rebase". By default as the user has set it.
    pub merge_style: Option<String>,
    /// Another branch than the one that the work was started on. Only if the user asks for that.
    pub into: Option<String>,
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
    /// Wait for all, then take the best that passed every gate: by proof, then score, then size.
    #[serde(default)]
    pub best: bool,
    /// A command that prints a number for each worker. The lower wins. It implies `best`.
    pub score: Option<String>,
    /// The higher score wins.
    #[serde(default)]
    pub score_higher: bool,
    /// A model that chooses among those that passed. It implies `best`.
    pub judge: Option<String>,
    /// With `best`, how long to wait for them. By default, 50.
    #[serde(default)]
    pub wait_seconds: WaitSeconds,
}
