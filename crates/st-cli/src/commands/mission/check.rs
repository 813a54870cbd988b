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
}

pub(crate) fn run(args: Args, _: &Project, ui: &Ui) -> Outcome {
    let mission = match check_mission(&args.file) {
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
