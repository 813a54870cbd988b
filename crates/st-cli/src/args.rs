//! Options that several commands share, and their way into the engine's checked values.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use st_tasks::{Error, FanSize, Machines, Owns, Placement, Text, WorkOptions};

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
    /// Without git, snapshot the folder although it has over 20,000 files or 2 GB
    #[arg(long)]
    any_size: bool,
    /// Have 2 to 8 workers try it, each in a worktree, and pick one afterwards
    #[arg(long, value_name = "N")]
    fan: Option<FanSize>,
    /// Run there, over ssh and in a worktree: a machine of your config or your ssh config, a list, or any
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
    /// How many tries it gets; a later one is told why the last failed [default: 1]
    #[arg(long, value_name = "N")]
    attempts: Option<NonZeroU32>,
    /// The limit on one attempt's working time, like 90s, 45m or 1h30m
    #[arg(long, value_name = "D", value_parser = limit)]
    timeout: Option<Duration>,
}

impl From<WorkArgs> for WorkOptions {
    fn from(args: WorkArgs) -> Self {
        let mut options = Self::default();
        options.agent = args.agent;
        options.model = args.model;
        options.owns = args.owns;
        options.cwd = args.cwd;
        options.worktree = args.worktree.then_some(true);
        options.any_size = args.any_size.then_some(true);
        options.fan = args.fan;
        options.machine = args.machine;
        options.gates = (!args.gates.is_empty()).then_some(args.gates);
        options.gates_file = args.gates_file;
        options.gate_time_limit = args.gate_time_limit;
        options.default_gates = args.no_default_gates.then_some(false);
        options.attempts = args.attempts;
        options.timeout = args.timeout;
        options
    }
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
pub(crate) struct PatienceArgs {
    /// Stop waiting after this long, like 90s or 1h30m, and exit 5; the work carries on
    #[arg(long, value_name = "D", value_parser = humantime::parse_duration)]
    pub timeout: Option<Duration>,
}

fn limit(text: &str) -> Result<Duration, Box<dyn std::error::Error + Send + Sync>> {
    match humantime::parse_duration(text)? {
        Duration::ZERO => Err("a limit must be longer than zero".into()),
        limit => Ok(limit),
    }
}

/// Reads a file, or standard input for `-`.
pub(crate) fn read_text(path: &Path) -> Result<Text, Error> {
    match path.as_os_str() == "-" {
        true => Text::read(std::io::stdin().lock(), "standard input"),
        false => Text::from_file(path),
    }
}
