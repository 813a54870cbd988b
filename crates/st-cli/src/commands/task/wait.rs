//! `st task wait`.

use crate::args::PatienceArgs;
use crate::commands::prelude::*;
use crate::{ui, view};
use serde_json::json;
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
    patience: PatienceArgs,
}

pub(crate) fn run(args: Args, project: &Project, ui: &Ui) -> Outcome {
    match project.wait_for_task(args.patience.timeout)? {
        Next::Start(name) => {
            ui.data(&json!({ "outcome": "ready", "name": name }), |_| {
                name.to_string()
            })?;
            Ok(Exit::Success)
        }
        Next::AllDone => {
            ui.done(
                &json!({ "outcome": "done", "name": null }),
                "every task is done",
            )?;
            Ok(Exit::AllDone)
        }
        Next::HeldBack(lost) => {
            let data = json!({ "outcome": "held-back", "name": null, "failed": lost });
            ui.done(&data, view::held_back(&lost))?;
            Ok(Exit::HeldBack)
        }
        Next::Blocked(reasons) => {
            reasons.iter().for_each(ui::explain);
            let steps = reasons
                .iter()
                .map(|it| json!({ "why": it.to_string(), "fix": it.hint() }));
            let data =
                json!({ "outcome": "blocked", "name": null, "blocked": Vec::from_iter(steps) });
            ui.data(&data, |_| String::new())?;
            Ok(Exit::CallersMove)
        }
        _ => Ok(Exit::CallersMove),
    }
}
