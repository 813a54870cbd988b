//! `st task wait`.

use crate::args::TimeoutArgs;
use crate::commands::prelude::*;
use crate::{ui, view};
use st_tasks::Next;

/// Wait until a task can start, and print its name
///
/// Exits 3 when every task is done, 4 when a failed or cancelled task holds back the rest, and 6
/// when only you can move things on.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  while t=$(st task wait); do st task start \"$t\" || break; done"
)]
pub(crate) struct Args {
    #[command(flatten)]
    wait: TimeoutArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    let next = project.wait_for_task(args.wait.timeout)?;
    let (mut name, data) = (String::new(), view::data::next(&next));
    let exit = match next {
        Next::Start(ready) => {
            name = ready.to_string();
            Exit::Success
        }
        Next::AllDone => {
            ui::say("every task is done");
            Exit::AllDone
        }
        Next::HeldBack(failed) => {
            ui::say(view::held_back(&failed));
            Exit::HeldBack
        }
        Next::Blocked(reasons) => {
            reasons.iter().for_each(ui::explain);
            Exit::Blocked
        }
        _ => Exit::Blocked,
    };
    ui.data(&data, |_| name)?;
    Ok(exit)
}
