//! `st run follow`.

use crate::args::TimeoutArgs;
use crate::commands::catch_interrupt;
use crate::commands::prelude::*;
use crate::progress::Progress;
use crate::view;
use st_tasks::{FollowOptions, RunEvent};

/// Have the workers mend their pull requests, until all are merged
///
/// Failed checks, and comments of people with write access, go to the worker. What passes is pushed. Exits 0 when
/// all are merged, and 1 when what is left needs you.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st run follow --timeout 8h")]
pub(crate) struct Args {
    /// Deal with what there is now, and exit with 5 if pull requests are still open
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    wait: TimeoutArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let mut options = FollowOptions::default();
    options.once = args.once;
    options.timeout = args.wait.timeout;
    catch_interrupt(project)?;
    let mut progress = Progress::new();
    let followed =
        project.follow_pull_requests(&options, |news| progress.show(RunEvent::News(news)));
    drop(progress);
    let followed = followed?;
    ui.done(&followed, view::followed(&followed))?;
    Ok(match (followed.merged, &followed.delivery.needs[..]) {
        (true, _) => Exit::Success,
        (false, []) => Exit::Undecided,
        (false, _) => Exit::Failed,
    })
}
