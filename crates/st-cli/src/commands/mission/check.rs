//! `st mission check`.

use crate::commands::prelude::*;
use crate::view;
use serde_json::json;
use st_tasks::{Error, check_mission};
use std::path::PathBuf;

/// Show every error in a mission, and run nothing
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st mission check release.kdl")]
pub(crate) struct Args {
    /// The mission
    file: PathBuf,
    /// Only the mission with this ID, in a file that has several
    #[arg(long, value_name = "ID")]
    mission: Option<String>,
}

pub(crate) fn run(args: Args, _: &Project, ui: &Ui) -> Outcome {
    let checked = match &args.mission {
        Some(id) => st_tasks::Environment::from_process()?.check_one_mission(&args.file, id),
        None => check_mission(&args.file),
    };
    let mission = match checked {
        Err(Error::Invalid(problems)) => {
            let data = json!({ "ok": false, "errors": problems.as_slice() });
            ui.data(&data, |_| String::new())?;
            return Err(Error::Invalid(problems).into());
        }
        mission => mission?,
    };
    let mut data = json!(mission);
    (data["ok"], data["errors"]) = (true.into(), json!([]));
    ui.done(&data, view::checked(&mission))?;
    Ok(Exit::Success)
}
