//! The mechanical gate: a shell command that must exit 0.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use humantime::format_duration;
use serde_json::{Value, json};

use crate::{Command, Context, Ending, Evidence, Finished, Gate, Outcome, Stage};

/// A gate that passes if a command, run by `sh -c` with no stdin, exits 0 within its time limit.
///
/// | Evidence | |
/// |---|---|
/// | `command` | The command. Alone, if it could not be run. |
/// | `exit_status` | The shell's exit status, or `null`. |
/// | `signal` | The number of the signal that ended the shell, or `null`. |
/// | `timed_out` | Whether it was ended at the time limit. |
/// | `duration_ms` | How long it ran. |
/// | `output` | Stdout and stderr, interleaved. See [`LocalRunner`](crate::LocalRunner) for how much. |
#[derive(Clone, Debug)]
pub struct Exec {
    name: String,
    command: String,
    time_limit: Duration,
    env: BTreeMap<OsString, OsString>,
    workspace: PathBuf,
}

impl Exec {
    /// A gate that runs `command` in the context's workspace for at most two minutes.
    pub fn new(name: impl Into<String>, command: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            command: command.into(),
            time_limit: Duration::from_secs(120),
            env: BTreeMap::new(),
            workspace: PathBuf::new(),
        }
    }

    /// Sets how long the command may run.
    #[must_use]
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Sets a variable, overriding the context's.
    #[must_use]
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Runs the command in this folder. A relative path starts at the context's workspace.
    #[must_use]
    pub fn workspace(self, path: impl AsRef<Path>) -> Self {
        let parts = path
            .as_ref()
            .components()
            .filter(|part| *part != Component::CurDir);
        Self {
            workspace: parts.collect(),
            ..self
        }
    }

    fn judge(&self, finished: Finished) -> Outcome {
        let (outcome, status, signal) = match finished.ending {
            Ending::Exited(0) => (Outcome::pass("exited with status 0"), Some(0), None),
            Ending::Exited(status) => (
                Outcome::fail(format!("exited with status {status}")),
                Some(status),
                None,
            ),
            Ending::Signaled(signal) => (
                Outcome::fail(format!("was killed by signal {signal}")),
                None,
                Some(signal),
            ),
            Ending::TimedOut => {
                let limit = format_duration(self.time_limit);
                (
                    Outcome::fail(format!("did not finish within {limit}")),
                    None,
                    None,
                )
            }
        };
        let milliseconds = u64::try_from(finished.duration.as_millis()).unwrap_or(u64::MAX);
        outcome.with_evidence(
            self.evidence()
                .with("exit_status", status)
                .with("signal", signal)
                .with("timed_out", finished.ending == Ending::TimedOut)
                .with("duration_ms", milliseconds)
                .with("output", finished.output),
        )
    }

    fn evidence(&self) -> Evidence {
        Evidence::new().with("command", self.command.as_str())
    }
}

#[async_trait]
impl Gate for Exec {
    fn name(&self) -> &str {
        &self.name
    }

    fn stage(&self) -> Stage {
        Stage::Command
    }

    fn definition(&self) -> String {
        let env: Vec<_> = self
            .env
            .iter()
            .map(|(name, value)| [exact(name), exact(value)])
            .collect();
        // The keys are sorted, so the text is the same with serde_json's `preserve_order`.
        let definition = json!({
            "env": env,
            "exec": self.command,
            "time-limit": self.time_limit.as_secs_f64(),
            "workspace": exact(self.workspace.as_os_str()),
        });
        definition.to_string()
    }

    async fn check(&self, context: &Context) -> Outcome {
        // A shell would exit 0, and a variable that was never filled in would pass everything.
        if self.command.trim().is_empty() {
            return Outcome::fail("could not run: the command is empty")
                .with_evidence(self.evidence());
        }
        let dir: PathBuf = context
            .workspace()
            .join(&self.workspace)
            .components()
            .collect();
        let mut command = Command::new(&self.command, dir, self.time_limit);
        command.env = context.env().clone();
        command.env.extend(self.env.clone());
        match context.runner().run(&command).await {
            Ok(finished) => self.judge(finished),
            Err(error) => {
                Outcome::fail(format!("could not run: {error}")).with_evidence(self.evidence())
            }
        }
    }
}

/// Text as JSON, or its bytes if it is not UTF-8: a lossy form could make two gates look alike.
fn exact(text: &OsStr) -> Value {
    text.to_str()
        .map_or_else(|| text.as_encoded_bytes().into(), Value::from)
}
