//! Options that several commands share, and their conversion to the engine's checked values.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use st_tasks::Name;
use st_tasks::{Budget, Error, FanSize, Machines, Owns, Placement, Text, WorkOptions};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Work options")]
pub(crate) struct WorkArgs {
    /// claude, codex, opencode, pi, one from your config, or sh, which runs the task as a script; a fan takes a list, like claude,codex
    #[arg(long, value_name = "A")]
    agent: Option<String>,
    /// The model, passed to the agent
    #[arg(long, value_name = "M", value_parser = NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// The worker's folder [default: this one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// The paths that it may change, like 'src/**,docs/api.md' [default: all]
    #[arg(long, value_name = "GLOBS")]
    owns: Option<Owns>,
    /// Give the worker a worktree and a branch of its own
    #[arg(long)]
    worktree: bool,
    /// Work in the folder itself, whatever st.toml says
    #[arg(long, conflicts_with_all = ["worktree", "fan", "machine", "rounds"])]
    no_worktree: bool,
    /// Without git, snapshot the folder although it has over 20,000 files or 2 GB
    #[arg(long)]
    any_size: bool,
    /// Have 2 to 8 workers try it, each in a worktree, and pick one afterwards
    #[arg(long, value_name = "N")]
    fan: Option<FanSize>,
    /// Run there, in a worktree: a host or a cluster of your config, a host of your ssh config, a list, or any
    #[arg(long, value_name = "NAME")]
    machine: Option<Machines>,
    /// A command that must exit 0 in the worker's folder; repeat for more
    #[arg(long = "gate", value_name = "CMD")]
    gates: Vec<String>,
    /// A KDL file of `gate` and `produces` nodes of any kind
    #[arg(long = "gates", value_name = "FILE")]
    gates_file: Option<PathBuf>,
    /// The limit on each --gate [default: 10m]
    #[arg(long, value_name = "D", value_parser = limit)]
    gate_time_limit: Option<Duration>,
    /// Leave out the gates of st.toml
    #[arg(long)]
    no_default_gates: bool,
    /// Where a --gate writes JUnit XML: a file, or a folder of them
    #[arg(long, value_name = "PATH")]
    gate_report: Option<String>,
    /// Run a gate that failed again, up to N times; a pass after that is marked flaky
    #[arg(long, value_name = "N")]
    gate_retries: Option<u32>,
    /// Files that the gates trust beside the usual tests and scripts, like 'data/**'
    #[arg(long, value_name = "GLOBS")]
    checks: Option<Owns>,
    /// Let the worker's changes to tests and other checks count
    #[arg(long)]
    may_edit_checks: bool,
    /// Pass although tests still fail, if they failed at the start too
    #[arg(long)]
    known_failures: bool,
    /// A test that has to pass, whatever it did at the start; repeat for more
    #[arg(long, value_name = "NAME")]
    must_pass: Vec<String>,
    /// Run the gates in a fresh checkout, which gets nothing from the worktree
    #[arg(long)]
    fresh_gates: bool,
    #[command(flatten)]
    score: ScoreArgs,
    /// Do it N times, each from the best so far, and keep only the rounds that pass and improve --score
    #[arg(long, value_name = "N")]
    rounds: Option<NonZeroU32>,
    /// Of the tasks that are ready, one with a higher number starts first [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Its failure holds nothing back: its dependents go on, and the run can pass
    #[arg(long)]
    optional: bool,
    /// Take back --optional
    #[arg(long, conflicts_with = "optional")]
    required: bool,
    /// How many tries it gets; a later one is told why the last failed [default: 1]
    #[arg(long, value_name = "N")]
    attempts: Option<NonZeroU32>,
    /// The limit on one attempt's working time, like 90s, 45m or 1h30m
    #[arg(long, value_name = "D", value_parser = limit)]
    timeout: Option<Duration>,
    /// Pause it once its agents and judges have used this: tokens like 2M, dollars like 5usd, or none
    #[arg(long, value_name = "B")]
    budget: Option<Budget>,
    /// After this long with no output and no busy child, nudge it once, then fail the attempt; or off [default: 15m; off for sh and plain commands]
    #[arg(long, value_name = "D", value_parser = limit_or_off)]
    stall: Option<Duration>,
}

impl From<WorkArgs> for WorkOptions {
    fn from(args: WorkArgs) -> Self {
        let mut options = Self::default();
        options.agent = args.agent;
        options.model = args.model;
        options.owns = args.owns;
        options.cwd = args.cwd;
        options.worktree = (args.worktree || args.no_worktree).then_some(args.worktree);
        options.optional = (args.optional || args.required).then_some(args.optional);
        options.priority = args.priority;
        options.rounds = args.rounds;
        options.any_size = args.any_size.then_some(true);
        options.fan = args.fan;
        options.machine = args.machine;
        options.gates = (!args.gates.is_empty()).then_some(args.gates);
        options.gates_file = args.gates_file;
        options.gate_time_limit = args.gate_time_limit;
        options.default_gates = args.no_default_gates.then_some(false);
        options.gate_report = args.gate_report;
        options.gate_retries = args.gate_retries;
        options.checks = args.checks;
        options.may_edit_checks = args.may_edit_checks.then_some(true);
        options.known_failures = args.known_failures.then_some(true);
        options.must_pass = (!args.must_pass.is_empty()).then_some(args.must_pass);
        options.fresh_gates = args.fresh_gates.then_some(true);
        options.score = args.score.score;
        options.score_higher = args.score.score_higher.then_some(true);
        options.attempts = args.attempts;
        options.timeout = args.timeout;
        options.budget = args.budget;
        options.stall = args.stall;
        options
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct ScoreArgs {
    /// Rank a fan's workers of equal proof, or a loop's rounds, by the number that this prints; the lower wins
    #[arg(long, value_name = "CMD", value_parser = NonEmptyStringValueParser::new())]
    pub score: Option<String>,
    /// The higher score wins
    #[arg(long, requires = "score")]
    pub score_higher: bool,
}

#[derive(Debug, clap::Args)]
#[group(multiple = false)]
pub(crate) struct PlacementArgs {
    /// Run in a tmux pane beside this one
    #[arg(long)]
    split: bool,
    /// Run in a tmux window [default inside tmux]
    #[arg(long)]
    window: bool,
    /// Run with no interface [default outside tmux]
    #[arg(long)]
    headless: bool,
}

impl From<PlacementArgs> for Placement {
    fn from(args: PlacementArgs) -> Self {
        match args {
            PlacementArgs { split: true, .. } => Self::Split,
            PlacementArgs { window: true, .. } => Self::Window,
            PlacementArgs { headless: true, .. } => Self::Headless,
            _ => Self::Automatic,
        }
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct BranchArgs {
    /// Where its work starts: a branch, a tag or a commit [default: the latest of the branch that it is merged into]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// The branch that its work is merged into, which is made if needed [default: the one that is checked out]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
}

impl From<BranchArgs> for st_tasks::BranchOptions {
    fn from(args: BranchArgs) -> Self {
        let mut options = Self::default();
        (options.base, options.into) = (args.base, args.into);
        options
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct IntoArgs {
    /// Merge into this branch, and not the one that the work was started on; it is made if needed
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
}

impl IntoArgs {
    pub(crate) fn apply(
        &self,
        project: &st_tasks::Project,
        worker: Option<&str>,
    ) -> Result<(), st_tasks::Error> {
        (self.into.as_ref()).map_or(Ok(()), |branch| project.merge_into(worker, branch))
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct RevertArgs {
    /// Revert whatever the gates say; this is recorded
    #[arg(long)]
    no_gates: bool,
}

impl From<RevertArgs> for st_tasks::RevertOptions {
    fn from(args: RevertArgs) -> Self {
        let mut options = Self::default();
        options.no_gates = args.no_gates;
        options
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct TimeoutArgs {
    /// Stop waiting after this long, like 90s or 1h30m, and exit 5; the work carries on
    #[arg(long, value_name = "D", value_parser = humantime::parse_duration)]
    pub timeout: Option<Duration>,
}

pub(crate) fn limit(text: &str) -> Result<Duration, Box<dyn std::error::Error + Send + Sync>> {
    match humantime::parse_duration(text)? {
        Duration::ZERO => Err("a limit must be longer than zero".into()),
        limit => Ok(limit),
    }
}

fn limit_or_off(text: &str) -> Result<Duration, Box<dyn std::error::Error + Send + Sync>> {
    if text == "off" {
        Ok(Duration::ZERO)
    } else {
        limit(text)
    }
}

#[derive(Debug, clap::Args)]
#[group(multiple = false)]
pub(crate) struct TextArgs {
    /// The task's text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    text: Option<String>,
    /// The file with the task's text, or - for standard input
    #[arg(long, value_name = "FILE")]
    task: Option<PathBuf>,
}

impl TextArgs {
    pub(crate) fn is_given(&self) -> bool {
        self.text.is_some() || self.task.is_some()
    }

    pub(crate) fn read(self) -> Result<Text, Error> {
        match self.task {
            Some(path) => read_text(&path),
            None => Text::new(self.text.unwrap_or_default(), "the task"),
        }
    }
}

/// The names in a list like `a, b`.
pub(crate) fn names(list: &[String]) -> Result<Vec<Name>, Error> {
    let names = list.iter().map(|name| name.trim());
    names
        .filter(|name| !name.is_empty())
        .map(str::parse)
        .collect()
}

pub(crate) fn input(pair: &str) -> Result<(String, String), &'static str> {
    let (name, value) = pair.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// Reads a file, or standard input for `-`.
pub(crate) fn read_text(path: &Path) -> Result<Text, Error> {
    if path.as_os_str() == "-" {
        Text::read(std::io::stdin().lock(), "standard input")
    } else {
        Text::from_file(path)
    }
}
