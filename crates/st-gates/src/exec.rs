//! The mechanical gate: a shell command that must exit 0.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use humantime::format_duration;
use serde_json::json;

use crate::kdl::Node;
use crate::variables::is_shell_name;
use crate::{Command, Context, Ending, Evidence, Finished, Gate, Outcome, Stage};
use crate::{Template, TemplateError, Variables};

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
    command: Template,
    time_limit: Duration,
    env: BTreeMap<String, Template>,
    host: Option<Template>,
    workspace: Template,
}

impl Exec {
    /// A gate that runs `command` in the context's workspace for at most two minutes.
    pub fn new(name: impl Into<String>, command: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            command: Template::literal(command),
            time_limit: Duration::from_secs(120),
            env: BTreeMap::new(),
            host: None,
            workspace: Template::literal(""),
        }
    }

    /// Sets how long the command may run.
    #[must_use]
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Sets a variable of the environment, overriding the context's.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), Template::literal(value));
        self
    }

    /// Runs the command in this folder. A relative path starts at the context's workspace.
    #[must_use]
    pub fn workspace(self, path: &str) -> Self {
        let parts = Path::new(path).components();
        let path = PathBuf::from_iter(parts.filter(|part| *part != Component::CurDir));
        let workspace = Template::literal(path.to_string_lossy());
        Self { workspace, ..self }
    }

    pub(crate) fn read(name: &str, gate: Node<'_>) -> Option<Self> {
        let mut exec = Self::new(name, "");
        let time_limit = gate.child("time-limit").and_then(Node::duration);
        exec.time_limit = time_limit.unwrap_or(exec.time_limit);
        exec.host = gate.host();
        exec.workspace = gate.workspace().unwrap_or(exec.workspace);
        for variable in gate.child("env").into_iter().flat_map(Node::all_children) {
            let (name, value) = (variable.name(), variable.argument("a value in quotes"));
            if !is_shell_name(name) {
                let help = "use letters, digits and `_`";
                variable.problem("this cannot be the name of a variable", help);
            }
            let value = value.and_then(|value| value.template());
            if value.is_some_and(|value| exec.env.insert(name.to_owned(), value).is_some()) {
                variable.problem(format!("`{name}` is given twice"), "keep one");
            }
        }
        let entry = gate.required_child("exec", "\"make test\"")?;
        let entry = entry.argument("a command in quotes")?;
        exec.command = entry.filled_template()?;
        let blanks = (exec.command.names()).fold(Variables::new(), |all, name| all.with(name, ""));
        if let Err(why) = exec.command.script(&blanks) {
            entry.problem(why.to_string(), "take the quotes off the delimiter");
        }
        Some(exec)
    }

    fn command(&self, context: &Context) -> Result<Command, TemplateError> {
        let variables = context.variables();
        let dir = context.workspace().join(self.workspace.expand(variables)?);
        let mut command = context.command(self.command.script(variables)?, self.time_limit);
        command.dir = dir.components().collect();
        if variables.get("ST_WORKSPACE").is_some() {
            let dir = command.dir.clone();
            command.env.insert("ST_WORKSPACE".into(), dir.into());
        }
        for (name, value) in &self.env {
            command
                .env
                .insert(name.into(), value.expand(variables)?.into());
        }
        Ok(command)
    }

    fn judge(&self, finished: Finished, evidence: Evidence) -> Outcome {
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
            evidence
                .with("exit_status", status)
                .with("signal", signal)
                .with("timed_out", finished.ending == Ending::TimedOut)
                .with("duration_ms", milliseconds)
                .with("output", finished.output),
        )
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
            .map(|(name, value)| [name.clone(), value.to_string()])
            .collect();
        // The keys are sorted, so the text is the same with serde_json's `preserve_order`.
        let mut definition = json!({
            "env": env,
            "exec": self.command.to_string(),
            "time-limit": self.time_limit.as_secs_f64(),
            "workspace": self.workspace.to_string(),
        });
        if let Some(host) = &self.host {
            definition["host"] = host.to_string().into();
        }
        definition.to_string()
    }

    fn describe(&self, variables: &Variables) -> String {
        format!("`{}` exits 0", self.command.show(variables))
    }

    fn host(&self, variables: &Variables) -> Option<String> {
        self.host.as_ref().map(|host| host.show(variables))
    }

    async fn check(&self, context: &Context) -> Outcome {
        let shown = self.command.show(context.variables());
        let evidence = Evidence::new().with("command", shown.as_str());
        let command = self.command(context).map_err(|why| why.to_string());
        let finished = match context.require_host_of(self).and(command) {
            // A shell would exit 0, and a variable that was never filled in would pass everything.
            _ if shown.trim().is_empty() => Err("the command is empty".to_owned()),
            Ok(command) => (context.runner().run(&command).await).map_err(|why| why.to_string()),
            Err(why) => Err(why),
        };
        match finished {
            Ok(finished) => self.judge(finished, evidence),
            Err(why) => Outcome::fail(format!("could not run: {why}")).with_evidence(evidence),
        }
    }
}
