//! `st status`.

use std::ops::ControlFlow;

use crate::commands::catch_interrupt;
use crate::commands::prelude::*;
use crate::exit::Failure;
use crate::view;

/// Show the run on one screen: tasks, workers, tokens and what needs a person
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st status")]
pub(crate) struct Args {
    /// Show it again whenever it changes, until Ctrl-C; with --json, a line each time
    #[arg(long)]
    watch: bool,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    if !args.watch {
        ui.data(&project.status()?, view::status)?;
        return Ok(Exit::Success);
    }
    catch_interrupt(project)?;
    let mut screen = ui.screen();
    let mut show = || Ok::<_, Failure>(screen.show(&project.status()?, view::status)?);
    let watched = project.watch(|| match show() {
        Ok(true) => ControlFlow::Continue(()),
        ended => ControlFlow::Break(ended),
    });
    match watched {
        Err(st_tasks::Error::Interrupted) => Ok(Exit::Interrupted),
        watched => watched?.map(|_| Exit::Success),
    }
}
