//! `st gate check`.

use crate::commands::catch_interrupt;
use crate::commands::prelude::*;
use crate::view;
use st_tasks::Verdict;
use std::path::PathBuf;

/// Check a file's gates against this folder
///
/// Exits 0 if all pass, 1 if one fails, and 5 if one is pending.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st gate check ci.kdl")]
pub(crate) struct Args {
    /// A KDL file of `gate` and `produces` nodes
    file: PathBuf,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    catch_interrupt(project)?;
    let check = project.check_gates(&args.file)?;
    ui.data(&check, |check| view::gates(&check.gates))?;
    Ok(match check.verdict {
        Verdict::Pass => Exit::Success,
        Verdict::Fail => Exit::Failed,
        Verdict::Pending => Exit::Undecided,
    })
}
