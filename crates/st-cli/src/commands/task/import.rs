//! `st task import`.

use std::fs::File;
use std::path::PathBuf;

use crate::args::WorkArgs;
use crate::commands::prelude::*;
use crate::{ui, view};

/// Add the tasks of a Markdown checklist, of JSON lines, or from `gh issue list` or beads
///
/// An item is `- [ ] name: what to do (after: a, b)`, with its body indented below it. Ticked items
/// are skipped. All are added or none, and a second import adds only what is new. The work options
/// apply to each.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st task import plan.md")]
pub(crate) struct Args {
    /// The file, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    work: WorkArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let (what, options) = (args.file.to_string_lossy().into_owned(), args.work.into());
    let imported = if what == "-" {
        project.import_tasks(std::io::stdin().lock(), "standard input", &options)?
    } else {
        let unreadable = |why: std::io::Error| st_tasks::Error::Unusable {
            what: what.clone(),
            why: why.to_string(),
        };
        project.import_tasks(File::open(&args.file).map_err(unreadable)?, &what, &options)?
    };
    ui::warn(&imported.warnings);
    ui.done(&imported, view::imported(&imported))?;
    Ok(Exit::Success)
}
