//! `st doctor`.

use crate::commands::prelude::*;
use crate::view;

/// Show what is installed, and which ownership guards work here
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st doctor")]
pub(crate) struct Args {
    /// Look at this host or cluster instead, and exit 1 if it cannot take workers
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let findings = match &args.machine {
        Some(machine) => project.doctor_of(machine)?,
        None => project.doctor(),
    };
    ui.data(findings.as_slice(), view::findings)?;
    let is_usable = findings.iter().all(|it| it.ok || !it.essential);
    Ok(Exit::success_if(is_usable || args.machine.is_none()))
}
