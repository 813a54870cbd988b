//! `st worker pr`.

use crate::args::TimeoutArgs;
use crate::commands::catch_interrupt;
use crate::commands::prelude::*;
use crate::progress::Progress;
use crate::ui::plain;
use st_tasks::RunEvent;

/// Push a worker's passed work, and open or update its pull request
///
/// What it builds on gets pull requests first. A closed one is opened again. Prints the address.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st worker pr api")]
pub(crate) struct Args {
    /// The worker: its id, name or tmux pane
    id: String,
    #[command(flatten)]
    wait: TimeoutArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    catch_interrupt(project)?;
    let mut progress = Progress::new();
    let pull = project.open_pull_request(&args.id, args.wait.timeout, |news| {
        progress.show(RunEvent::News(news))
    });
    drop(progress);
    ui.data(&pull?, |it| plain(&it.url))?;
    Ok(Exit::Success)
}
