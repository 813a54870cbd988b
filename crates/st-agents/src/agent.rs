//! Which program an agent is, and where it is installed.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::adapter::{Acp, Adapter, Claude, Codex, OpenCode, Pi};
use crate::{Error, Result};

/// A program that can be given a task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent(pub(crate) Kind);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Claude,
    Codex,
    OpenCode,
    Pi,
    Sh,
    Custom {
        name: String,
        program: String,
        args: Vec<String>,
        /// It speaks the Agent Client Protocol. That is no variant of its own, so that a list of agents can be
        /// read by a release that does not know it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        acp: bool,
    },
}

impl Agent {
    /// The built-in coding agents, in order of preference.
    pub const CODING: [&'static str; 4] = ["claude", "codex", "opencode", "pi"];

    /// One of [`Agent::CODING`], or `sh`.
    pub fn builtin(name: &str) -> Option<Self> {
        [
            Kind::Claude,
            Kind::Codex,
            Kind::OpenCode,
            Kind::Pi,
            Kind::Sh,
        ]
        .into_iter()
        .map(Self)
        .find(|agent| agent.name() == name)
    }

    /// An agent that runs `command`, with no shell.
    ///
    /// In its arguments `{task_file}` stands for the prompt file, `{prompt}` for the prompt and
    /// `{model}` for the model. With neither of the first two, the prompt comes on stdin.
    pub fn custom(name: &str, command: Vec<String>) -> Result<Self> {
        Self::of_command(name, command, false)
    }

    /// An agent that speaks the [Agent Client Protocol](https://agentclientprotocol.com) when started as
    /// `command`. It runs headless on any host, and needs [`Launch::helper`](crate::Launch::helper).
    pub fn acp(name: &str, command: Vec<String>) -> Result<Self> {
        Self::of_command(name, command, true)
    }

    fn of_command(name: &str, command: Vec<String>, acp: bool) -> Result<Self> {
        let invalid = |fault| Error::Invalid(format!("the command of agent `{name}` {fault}"));
        if command.iter().any(|word| word.contains('\0')) {
            return Err(invalid("holds a NUL character"));
        }
        let mut words = command.into_iter();
        let program = words.next().filter(|program| !program.is_empty());
        Ok(Self(Kind::Custom {
            name: name.to_owned(),
            program: program.ok_or_else(|| invalid("names no program"))?,
            args: words.collect(),
            acp,
        }))
    }

    /// The name that users know it by.
    pub fn name(&self) -> &str {
        match &self.0 {
            Kind::Claude => "claude",
            Kind::Codex => "codex",
            Kind::OpenCode => "opencode",
            Kind::Pi => "pi",
            Kind::Sh => "sh",
            Kind::Custom { name, .. } => name,
        }
    }

    /// Finds its program on this process's `PATH`.
    pub fn locate(&self) -> Result<PathBuf> {
        which::which(self.program()).map_err(|_| self.not_installed())
    }

    /// Whether its prompt file is a shell script to run, not words for a model.
    pub fn runs_script(&self) -> bool {
        self.0 == Kind::Sh
    }

    /// Whether it has sessions and turns. Other agents report by exiting, in a window too.
    pub fn has_sessions(&self) -> bool {
        self.adapter().is_some()
    }

    /// The folder in which it keeps conversations on this machine, if each is made of the files there that have
    /// its session in their path. With those files, another machine can resume it in a folder of the same path.
    pub fn conversations(&self) -> Option<PathBuf> {
        self.adapter()?.conversations()
    }

    /// Whether it was made by [`Agent::acp`].
    pub fn speaks_acp(&self) -> bool {
        matches!(self.0, Kind::Custom { acp: true, .. })
    }

    /// Whether its [`Event::Cost`](crate::Event::Cost) comes only with its answer when it is headless. Until then
    /// it keeps to [`Launch::max_cost`](crate::Launch::max_cost) by itself.
    pub fn limits_own_cost(&self) -> bool {
        self.0 == Kind::Claude
    }

    pub(crate) fn adapter(&self) -> Option<&'static dyn Adapter> {
        match self.0 {
            Kind::Claude => Some(&Claude),
            Kind::Codex => Some(&Codex),
            Kind::OpenCode => Some(&OpenCode),
            Kind::Pi => Some(&Pi),
            Kind::Custom { acp: true, .. } => Some(&Acp),
            Kind::Sh | Kind::Custom { .. } => None,
        }
    }

    pub(crate) fn program(&self) -> &str {
        match &self.0 {
            Kind::Custom { program, .. } => program,
            _ => self.name(),
        }
    }

    pub(crate) fn not_installed(&self) -> Error {
        let advice = match self.adapter().and_then(Adapter::package) {
            Some(package) => format!("install it with `npm install -g {package}`"),
            None => format!("agent `{}` needs it on the PATH", self.name()),
        };
        Error::NotInstalled {
            program: self.program().to_owned(),
            advice,
        }
    }
}
