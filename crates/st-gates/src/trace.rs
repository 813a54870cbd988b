//! Debug events for `tracing`. They name gates and commands, with secrets redacted. They leave out
//! variables, output, reasons and evidence, which may quote anything that the work contains.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;

use tracing::debug;

use crate::secrets::Secrets;
use crate::{Command, Context, Finished, Gate, Outcome};

pub(crate) fn command_starts(command: &Command) {
    debug!(
        script = redact(&command.script, &command.env),
        dir = ?command.dir,
        time_limit = ?command.time_limit,
        "running a command",
    );
}

pub(crate) fn command_ended(result: &io::Result<Finished>) {
    match result {
        Ok(Finished {
            ending, duration, ..
        }) => debug!(?ending, ?duration, "the command ended"),
        Err(error) => debug!(%error, "the command could not run"),
    }
}

/// Logs a gate's outcome, and hands it on.
pub(crate) fn checked(gate: &dyn Gate, context: &Context, outcome: Outcome) -> Outcome {
    debug!(
        // A gate that is given as a bare command is named after it.
        gate = redact(gate.name(), context.env()),
        stage = ?gate.stage(),
        verdict = %outcome.verdict,
        "checked a gate",
    );
    outcome
}

fn redact(text: &str, env: &BTreeMap<OsString, OsString>) -> String {
    Secrets::find(Vec::new(), env).redact(text)
}
