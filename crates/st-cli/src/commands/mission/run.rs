//! `st mission run`.

use crate::args::BranchArgs;
use crate::args::input;
use crate::commands::prelude::*;
use crate::commands::task::run::{PlanArgs, drive};
use crate::ui;
use st_tasks::MissionOptions;
use std::path::PathBuf;

/// Make a new run of a mission, and drive it to its end
///
/// Exits 0 when it has passed. After Ctrl-C or --timeout, `st task run` takes it up again. --run
/// names the new run.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st mission run release.kdl --input version=1.4.0 --merge")]
pub(crate) struct Args {
    /// The mission
    file: PathBuf,
    /// The value of one of its inputs; repeat for more
    #[arg(long = "input", value_name = "K=V", value_parser = input)]
    inputs: Vec<(String, String)>,
    /// The mission's ID, in a file that has several
    #[arg(long, value_name = "ID")]
    mission: Option<String>,
    /// Without git, snapshot the folder although it has over 20,000 files or 2 GB
    #[arg(long)]
    any_size: bool,
    #[command(flatten)]
    branches: BranchArgs,
    #[command(flatten)]
    plan: PlanArgs,
}

pub(crate) fn run(args: Args, project: &mut Project, ui: &Ui) -> Outcome {
    let pr = args.plan.pr;
    let plan = st_tasks::RunOptions::from(args.plan);
    let mut options = MissionOptions::default();
    options.inputs = args.inputs;
    options.mission = args.mission;
    options.any_size = args.any_size;
    options.branches = args.branches.into();
    options.agent.clone_from(&plan.agent);
    match project.open_mission(&args.file, &options)? {
        (run, true) => ui::say(format_args!("opened run {run}")),
        (run, false) => ui::say(format_args!(
            "opened run {run}; the current run has unfinished tasks, so reach this one with --run {run}"
        )),
    }
    drive(&plan, pr, project, ui)
}
