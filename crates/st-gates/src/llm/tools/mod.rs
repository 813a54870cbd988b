//! The tools of a judge: how they are described to the model, and how its calls are run.

mod confine;
mod copy;
#[cfg(feature = "llm-http")]
mod fetch;
mod read;
mod read_only;

use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::{Call, Function};
use crate::local::GIT_VARIABLES;
use crate::secrets::Secrets;
use crate::secrets::{CLOUD_TOKENS, ENTERPRISE_TOKENS};
use crate::variables::is_shell_name;
use crate::{Command, Context, Ending, Finished};
use copy::WorkCopy;

/// The most bytes of a file or page that one call returns.
const PAGE: usize = 16 * 1024;

/// Something that a judge may be allowed to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Tool {
    /// Read files and list folders in the workspace.
    Read,
    /// Run the subcommands of git that only read, in a copy of the work.
    Git,
    /// Run any command, in a copy of the work. On Linux with Landlock it can write nowhere else,
    /// and opens TCP connections only together with [`Tool::Network`].
    Shell,
    /// Run the subcommands of GitHub's `gh` that only read.
    Gh,
    /// Get web pages. It needs the feature `llm-http`.
    Network,
}

impl Tool {
    pub(super) const ALL: [Self; 5] = [Self::Read, Self::Git, Self::Shell, Self::Gh, Self::Network];

    /// What it is called in KDL, and by the model.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Git => "git",
            Self::Shell => "shell",
            Self::Gh => "gh",
            Self::Network => "network",
        }
    }

    fn argument(self) -> &'static str {
        match self {
            Self::Read => "path",
            Self::Git | Self::Shell | Self::Gh => "command",
            Self::Network => "url",
        }
    }

    pub(super) fn function(self) -> Function {
        let description = match self {
            Self::Read => "Reads a file of the work, or lists a folder such as `.`.".into(),
            Self::Git => format!(
                "Runs git with no shell, as in `diff --stat HEAD`. Subcommands: {}.",
                read_only::GIT.join(", ")
            ),
            Self::Shell => "Runs a shell command in a throwaway copy of the work, without the \
                            files that git ignores. Write only there and in $TMPDIR."
                .into(),
            Self::Gh => "Reads from GitHub with gh and no shell, as in `pr view 7 --comments` or \
                         `api repos/OWNER/REPO`. Use long options."
                .into(),
            Self::Network => "Gets an http or https URL.".into(),
        };
        let mut properties = json!({self.argument(): {"type": "string"}});
        if matches!(self, Self::Read | Self::Network) {
            properties["offset"] = json!({"type": "integer", "description": "Bytes to skip."});
        }
        Function {
            name: self.name(),
            description,
            schema: json!({"type": "object", "properties": properties, "required": [self.argument()]}),
        }
    }
}

/// The tools of one check.
pub(super) struct Toolbox<'a> {
    allowed: &'a [Tool],
    context: &'a Context,
    secrets: &'a Secrets,
    workspace: PathBuf,
    time_limit: Duration,
    /// Made for the first command that needs it.
    copy: Option<WorkCopy>,
}

impl<'a> Toolbox<'a> {
    pub(super) fn new(
        allowed: &'a [Tool],
        context: &'a Context,
        secrets: &'a Secrets,
        workspace: PathBuf,
        time_limit: Duration,
    ) -> Result<Self, String> {
        if allowed.contains(&Tool::Network) && !cfg!(feature = "llm-http") {
            return Err("the tool `network` needs the feature `llm-http` of st-gates".into());
        }
        let real = workspace.canonicalize();
        let real = real.and_then(|path| path.read_dir().map(|_| path));
        Ok(Self {
            allowed,
            context,
            secrets,
            workspace: real.map_err(|error| format!("{}: {error}", workspace.display()))?,
            time_limit,
            copy: None,
        })
    }

    /// Runs a call and gives the text for the model, which also explains a mistaken call. An `Err`
    /// ends the check.
    pub(super) async fn run(&mut self, call: &Call) -> Result<String, String> {
        let Some(&tool) = self.allowed.iter().find(|tool| tool.name() == call.name) else {
            return Ok(format!("error: you have no tool `{}`", call.name));
        };
        let Some(argument) = call.input[tool.argument()].as_str() else {
            return Ok(format!("error: give `{}` as a string", tool.argument()));
        };
        let offset = call.input["offset"].as_u64().unwrap_or(0);
        let result = match tool {
            Tool::Read => read::read(&self.workspace, argument, offset),
            Tool::Shell => self.in_copy(argument).await?,
            Tool::Git => match read_only::git(argument) {
                Ok(script) => self.in_copy(&script).await?,
                refusal => refusal,
            },
            Tool::Gh => self.gh(argument).await,
            #[cfg(feature = "llm-http")]
            Tool::Network => fetch::fetch(argument, offset, self.time_limit / 2).await,
            #[cfg(not(feature = "llm-http"))]
            Tool::Network => Err("this program has no HTTP client".into()),
        };
        Ok(match result {
            Ok(output) if output.trim().is_empty() => "(no output)".into(),
            Ok(output) => output,
            Err(cause) => format!("error: {cause}"),
        })
    }

    /// Runs `gh` in the real workspace, because it finds the repository from the remotes there.
    async fn gh(&self, line: &str) -> Result<String, String> {
        let tokens = [CLOUD_TOKENS, ENTERPRISE_TOKENS];
        let command = self.command(&read_only::gh(line)?, tokens.as_flattened());
        describe_result(self.context.runner().run(&command).await)
    }

    /// The outer error ends the check, since no copy could be made. The inner one is for the model.
    async fn in_copy(&mut self, script: &str) -> Result<Result<String, String>, String> {
        let copy = match self.copy.take() {
            Some(copy) => copy,
            None => {
                let mut command = self.command(copy::SCRIPT, &[]);
                command.time_limit = self.time_limit;
                let has_shell = self.allowed.contains(&Tool::Shell);
                WorkCopy::make(self.context.runner(), command, has_shell).await?
            }
        };
        let mut command = self.command(script, &[]);
        copy.enter(&mut command);
        let root = self.copy.insert(copy).root();
        let network = self.allowed.contains(&Tool::Network);
        Ok(describe_result(
            confine::run(self.context, command, root, network).await,
        ))
    }

    /// A command in the workspace, without secret variables other than `kept`. It gets half of the
    /// time limit, so that one that hangs leaves time for a verdict.
    fn command(&self, script: &str, kept: &[&str]) -> Command {
        let mut command = self.context.command("", self.time_limit / 2);
        command.dir.clone_from(&self.workspace);
        let mut unset = GIT_VARIABLES.to_owned();
        for name in self.secrets.variables().filter(|name| !kept.contains(name)) {
            // A runner cannot remove a variable, and `unset` alone leaves it in the shell's /proc.
            command.env.insert(name.into(), "".into());
            if is_shell_name(name) {
                unset += &format!(" {name}");
            }
        }
        command.script = format!("unset {unset}; {script}");
        command
    }
}

fn describe_result(finished: std::io::Result<Finished>) -> Result<String, String> {
    let Finished { ending, output, .. } = finished.map_err(|error| error.to_string())?;
    Ok(match ending {
        Ending::Exited(0) => output,
        Ending::Exited(status) => format!("{output}[exit status {status}]"),
        Ending::Signaled(signal) => format!("{output}[killed by signal {signal}]"),
        Ending::TimedOut => format!("{output}[stopped: it took too long]"),
    })
}

/// One page of text from `bytes`, which begin at `offset`, and how to get the next if there is one.
fn page(bytes: &[u8], offset: u64) -> String {
    if bytes.len() <= PAGE {
        return decode(bytes);
    }
    // Cut after a whole line if there is one, and never inside a character.
    let line = bytes[..PAGE].iter().rposition(|&byte| byte == b'\n');
    let character = (PAGE - 3..=PAGE).rfind(|&at| bytes[at] & 0xc0 != 0x80);
    let end = line.map(|at| at + 1).or(character).unwrap_or(PAGE);
    let next = offset + end as u64;
    format!("{}[more at offset {next}]", decode(&bytes[..end]))
}

fn decode(bytes: &[u8]) -> String {
    if bytes.contains(&0) {
        return "[binary data]".into();
    }
    String::from_utf8_lossy(bytes).into_owned()
}
