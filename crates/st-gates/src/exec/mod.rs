//! The mechanical gate: a shell command that must exit 0.

mod missing;
mod verdict;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;

use crate::kdl::{Entry, Node};
use crate::results::Report;
use crate::variables::is_shell_name;
use crate::{Command, Context, Evidence, Gate, Invocation, Outcome, Script, Stage, trace};
use crate::{Template, TemplateError, Variables};

/// A gate that passes if a command, run by `sh -c` with no stdin, exits 0 within its time limit.
///
/// It reads the tests in the output into [`Outcome::tests`]. If some failed and the command
/// [hides that](Script::hides_exit_status), the gate fails.
///
/// | Evidence | |
/// |---|---|
/// | `command` | The command. Alone, if it could not be run. |
/// | `tests`, `failing` | If tests ran: their counts in words, and the names of up to 50 that failed. |
/// | `missing_program` | If it failed: a program that the output says is not there. |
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
    report: Option<Template>,
    checks: Vec<Template>,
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
            report: None,
            checks: Vec::new(),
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

    /// Reads the tests from the JUnit XML that the command writes at this path: a file, or a folder of
    /// them. A relative path starts where the command does. If none is written, the gate fails.
    #[must_use]
    pub fn report(self, path: &str) -> Self {
        let report = Some(Template::literal(path));
        Self { report, ..self }
    }

    pub(crate) fn read(name: &str, gate: Node<'_>) -> Option<Self> {
        let exec = Self::read_settings(name, gate);
        let command = gate.required_child("exec", "\"make test\"")?;
        exec.with_command(command.argument("a command in quotes")?)
    }

    /// The nodes that [`Self::read_settings`] reads.
    pub(crate) const SETTINGS: [&str; 6] =
        ["time-limit", "host", "workspace", "report", "checks", "env"];

    pub(crate) fn read_settings(name: &str, gate: Node<'_>) -> Self {
        let mut exec = Self::new(name, "");
        let time_limit = gate.child("time-limit").and_then(Node::duration);
        exec.time_limit = time_limit.unwrap_or(exec.time_limit);
        exec.host = gate.host();
        exec.workspace = gate.workspace().unwrap_or(exec.workspace);
        let report = gate
            .child("report")
            .and_then(|it| it.argument("a path in quotes"));
        exec.report = report.and_then(|it| it.filled_template());
        for node in gate.children(&["checks"]) {
            let first = node.argument("a pattern, like \"data/**\"");
            let patterns = first.into_iter().chain(node.arguments());
            exec.checks
                .extend(patterns.filter_map(|it| it.filled_template()));
        }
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
        exec
    }

    pub(crate) fn with_command(mut self, entry: Entry<'_>) -> Option<Self> {
        self.command = entry.filled_template()?;
        let blanks = (self.command.names()).fold(Variables::new(), |all, name| all.with(name, ""));
        if let Err(why) = self.command.script(&blanks) {
            entry.problem(why.to_string(), "take the quotes off the delimiter");
        }
        Some(self)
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

    async fn run(&self, context: &Context, evidence: Evidence) -> Result<Outcome, String> {
        context.require_host_of(self)?;
        let mut command = self.command(context).map_err(|why| why.to_string())?;
        let mut script = Script::parse(&command.script);
        if context.runs_all_tests() {
            script = Script::parse(&script.without_fail_fast());
        }
        command.script = script.with_piped_status();
        let report = self
            .report
            .as_ref()
            .map(|it| it.expand(context.variables()));
        let report = report.transpose().map_err(|why| why.to_string())?;
        let report = report.map(|name| (Report::expect(command.dir.join(&name)), name));
        let finished = context.runner().run(&command).await;
        let finished = finished.map_err(|why| why.to_string())?;
        let report = report.map(|(report, name)| (name, report.read()));
        Ok(verdict::decide(
            &script, &command, finished, report, evidence,
        ))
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
        let mut definition = json!({
            "env": env,
            "exec": self.command.to_string(),
            "time-limit": self.time_limit.as_secs_f64(),
            "workspace": self.workspace.to_string(),
        });
        for (key, value) in [("host", &self.host), ("report", &self.report)] {
            if let Some(value) = value {
                definition[key] = value.to_string().into();
            }
        }
        if !self.checks.is_empty() {
            definition["checks"] = self.checks.iter().map(ToString::to_string).collect();
        }
        // Stored results are found by this text, which `preserve_order` must not change.
        definition.sort_all_objects();
        definition.to_string()
    }

    fn describe(&self, variables: &Variables) -> String {
        format!("`{}` exits 0", self.command.show(variables))
    }

    fn host(&self, variables: &Variables) -> Option<String> {
        self.host.as_ref().map(|host| host.show(variables))
    }

    fn invocation(&self, variables: &Variables) -> Option<Invocation> {
        Some(Invocation {
            script: self.command.show(variables),
            dir: self.workspace.show(variables).into(),
            checks: self.checks.iter().map(|it| it.show(variables)).collect(),
        })
    }

    async fn check(&self, context: &Context) -> Outcome {
        let shown = self.command.show(context.variables());
        let evidence = Evidence::new().with("command", shown.as_str());
        // A shell exits 0 on an empty command, so an empty variable would pass any work.
        let outcome = if shown.trim().is_empty() {
            Err("the command is empty".to_owned())
        } else {
            self.run(context, evidence.clone()).await
        };
        let outcome = outcome.unwrap_or_else(|why| {
            Outcome::fail(format!("could not run: {why}")).with_evidence(evidence)
        });
        trace::checked(self, context, outcome)
    }
}
