//! One adapter per CLI: how to start it, and how to read what it reports. Hosts know nothing of
//! any CLI, and adapters nothing of processes or tmux.

mod acp;
#[cfg(test)]
mod any_events;
mod claude;
mod codex;
mod opencode;
mod pi;
mod plain;
mod progress;
mod project_copy;
mod screen;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::acp::Acp;
pub(crate) use self::claude::Claude;
pub(crate) use self::codex::{Codex, trust as codex_trust};
pub(crate) use self::opencode::OpenCode;
pub(crate) use self::pi::Pi;
pub(crate) use self::progress::Progress;
pub use self::project_copy::ProjectCopy;
use tracing::debug;

use self::progress::{CUT_OFF, Retry};
use self::screen::Dialog;
use crate::agent::Kind;
use crate::error::Context;
use crate::folder::Folder;
use crate::{Error, Launch, Result, Tokens, hook, prompt};

/// What agents set for the commands they run. An agent that inherits these takes itself for a part
/// of that other session: it refuses to start, keeps no transcript, or reports to the wrong place.
pub(crate) const PARENT_SESSION: &[&str] = &[
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_NOTES_DIR",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_PERSONS_COREDUMP_FILTER",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
    "CLAUDE_EFFORT",
    "CLAUDE_ENV_FILE",
    "CLAUDE_PID",
    "CLAUDE_PROJECT_DIR",
    "CODEX_CI",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "OPENCODE",
    "OPENCODE_PID",
    "PI_CODING_AGENT",
    opencode::OWNER,
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    Headless,
    Window,
}

/// An agent CLI with sessions and turns.
pub(crate) trait Adapter: Sync {
    /// The npm package that installs it.
    fn package(&self) -> Option<&'static str>;

    /// Adds arguments and environment. Headless, `prompt` is already on stdin.
    fn prepare(&self, request: &Request<'_>, invocation: &mut Invocation) -> Result<()>;

    fn reader(&self, mode: Mode) -> Box<dyn Reader>;

    /// Whether this prompt would reach the model whole and unchanged.
    fn carries(&self, _prompt: &str, _mode: Mode) -> bool {
        true
    }

    /// The folder whose files are its conversations, each with its session in its path. `None` if it keeps
    /// them in another way.
    fn conversations(&self) -> Option<PathBuf> {
        None
    }

    /// What it may show before its first turn, when no hook runs yet.
    fn opening_dialogs(&self) -> &'static [Dialog];

    /// Whether keys would go to a dialog or a menu instead of the input box.
    fn shows_dialog(&self, screen: &str) -> bool;
}

/// The folder that `variable` names in this process, or else `usual` in the user's home.
fn settings_folder(variable: &str, usual: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from);
    named.or_else(|| Some(std::env::home_dir()?.join(usual)))
}

/// Reads one launch's JSON events: from stdout, or from hooks and the transcript that they name.
pub(crate) trait Reader: Send {
    fn read(&mut self, event: &Value, progress: &mut Progress);

    /// Reads what a headless CLI keeps elsewhere. It is called after its output, a moment later, and at its exit.
    fn catch_up(&mut self, _progress: &mut Progress) {}
}

/// What an adapter is asked to start.
pub(crate) struct Request<'a> {
    launch: &'a Launch,
    mode: Mode,
    folder: &'a Folder,
    prompt: &'a str,
}

impl Request<'_> {
    /// The folders to read without asking. They include the launch's own, where long prompts are
    /// written.
    fn readable(&self) -> impl Iterator<Item = &Path> {
        let given = self.launch.readable.iter().map(PathBuf::as_path);
        given.chain([self.folder.path()])
    }

    /// Whether the user's own arguments hold one of these flags, which then takes the place of ours.
    fn user_passes(&self, flags: &[&str]) -> bool {
        let mut given = self
            .launch
            .extra_args
            .iter()
            .filter_map(|arg| arg.split('=').next());
        given.any(|flag| flags.contains(&flag))
    }

    /// The shell line of a hook that appends its input to the launch's events.
    fn hook_command(&self) -> Result<String> {
        let own = ["hook".into(), self.folder.path().into()];
        hook::line(&[&self.launch.helper[..], &own].concat())
    }

    /// The shell line of the hook that may refuse an edit.
    fn edit_command(&self) -> Result<Option<String>> {
        let command = Some(&self.launch.edit_hook).filter(|command| !command.is_empty());
        command
            .map(|command| hook::strict_line(command))
            .transpose()
    }
}

/// A process to start, complete enough to be handed to another process.
#[derive(Serialize, Deserialize)]
pub(crate) struct Invocation {
    pub(crate) program: OsString,
    args: Vec<OsString>,
    pub(crate) cwd: OsString,
    env: Vec<(OsString, OsString)>,
    stdin: Option<OsString>,
    /// What a resumed conversation had used, for a CLI that counts on from there.
    pub(crate) earlier_usage: Tokens,
    /// The folder in which the CLI keeps its conversations, if they hold what its output lacks.
    sessions: Option<OsString>,
}

impl Invocation {
    fn args(&mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) {
        self.args
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
    }

    fn option(&mut self, flag: &str, value: Option<impl AsRef<OsStr>>) {
        if let Some(value) = value {
            self.args([flag.as_ref(), value.as_ref()]);
        }
    }

    fn variable(&self, name: &str) -> Option<&OsStr> {
        self.env
            .iter()
            .rfind(|(key, _)| key == name)
            .map(|(_, value)| value.as_os_str())
    }

    fn set_variable(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.into(), value.into()));
    }

    /// The arguments, with `…` for each that is one of `private`, alone or as `--flag=value`. A
    /// custom agent's are all hidden, since any of them may hold the prompt or a key.
    fn loggable_args(&self, kind: &Kind, private: &[String]) -> Vec<&OsStr> {
        let is_private = |arg: &OsStr| {
            let arg = arg.to_string_lossy();
            let value = arg.split_once('=').map(|(_, value)| value);
            matches!(kind, Kind::Custom { .. })
                || private
                    .iter()
                    .any(|text| *text == arg || Some(&**text) == value)
        };
        let args = self.args.iter().map(OsString::as_os_str);
        args.map(|arg| if is_private(arg) { "…".as_ref() } else { arg })
            .collect()
    }

    /// `otherwise` is its stdin unless the prompt comes that way.
    pub(crate) fn command(&self, otherwise: Stdio) -> Result<Command> {
        let stdin = match &self.stdin {
            Some(path) => File::open(path).context("read", path)?.into(),
            None => otherwise,
        };
        let mut command = Command::new(&self.program);
        command.args(&self.args).current_dir(&self.cwd).stdin(stdin);
        command.env_clear().envs(self.env.iter().cloned());
        Ok(command)
    }
}

/// Works out the process for a launch, and writes the files that it needs into `folder`.
pub(crate) fn invocation(
    launch: &Launch,
    program: PathBuf,
    mode: Mode,
    folder: &Folder,
) -> Result<Invocation> {
    let bytes = prompt::read(&launch.prompt_file)?;
    let mut invocation = Invocation {
        program: program.into(),
        args: Vec::new(),
        cwd: launch.cwd.clone().into(),
        env: launch.environment().into_iter().collect(),
        stdin: None,
        earlier_usage: Tokens::default(),
        sessions: None,
    };
    // Text that must stay out of the trace. The user's own arguments may hold a key.
    let mut private = launch.extra_args.clone();
    match (launch.agent.adapter(), &launch.agent.0) {
        (Some(adapter), _) => {
            let limit = match mode {
                Mode::Headless => prompt::MAX_INLINE,
                Mode::Window => prompt::MAX_ARGUMENT,
            };
            let text = prompt::as_text(&bytes, limit).map(prompt::prefix_if_special);
            let prompt = match text.filter(|text| adapter.carries(text, mode)) {
                Some(text) => text,
                // A copy, because the agent may read this folder without asking.
                None => prompt::refer_to_file(&folder.write("instructions.md", &bytes)?),
            };
            if mode == Mode::Headless {
                invocation.stdin = Some(folder.write("stdin.txt", &prompt)?.into());
            }
            adapter.prepare(
                &Request {
                    launch,
                    mode,
                    folder,
                    prompt: &prompt,
                },
                &mut invocation,
            )?;
            private.push(prompt);
        }
        (None, Kind::Custom { args, .. }) => plain::custom(launch, args, &bytes, &mut invocation)?,
        (None, _) => plain::script(launch, folder, &bytes, &mut invocation)?,
    }
    debug!(
        program = ?invocation.program,
        args = ?invocation.loggable_args(&launch.agent.0, &private),
        dir = ?launch.cwd,
        wrapper = ?launch.wrapper.first(),
        ?mode,
        "launching {}",
        launch.agent.name()
    );
    if let Some((wrapper, args)) = launch.wrapper.split_first() {
        let program = std::mem::replace(&mut invocation.program, wrapper.clone());
        require_interpreter(program.as_ref()).context("start", &program)?;
        (invocation.args).splice(..0, args.iter().cloned().chain([program]));
    }
    Ok(invocation)
}

/// Behind a wrapper, a script whose interpreter is gone would look like an agent that ran and failed.
fn require_interpreter(program: &std::path::Path) -> std::io::Result<()> {
    use std::io::Read;
    let mut start = Vec::new();
    if let Ok(file) = std::fs::File::open(program) {
        file.take(256).read_to_end(&mut start)?;
    }
    let start = String::from_utf8_lossy(&start);
    let line = start.strip_prefix("#!").map(str::trim_start);
    match line.and_then(|line| line.split([' ', '\t', '\n']).next()) {
        Some(interpreter) if interpreter.starts_with('/') => {
            std::fs::metadata(interpreter).map(drop)
        }
        _ => Ok(()),
    }
}

/// A path or word that has to go into a CLI's JSON or TOML settings.
pub(crate) fn utf8(word: &(impl AsRef<OsStr> + ?Sized)) -> Result<&str> {
    let word = word.as_ref();
    let fault = || {
        format!(
            "{} is not UTF-8, so an agent's settings cannot name it",
            word.display()
        )
    };
    word.to_str().ok_or_else(|| Error::Invalid(fault()))
}

/// The time as transcripts write it, which sorts as text.
pub(crate) fn timestamp() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}

/// The string at a place in an event; empty if there is none.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The sum of the counts at these JSON pointers.
fn count(value: &Value, pointers: &[&str]) -> u64 {
    let counts = pointers
        .iter()
        .filter_map(|pointer| value.pointer(pointer)?.as_u64());
    counts.fold(0, u64::saturating_add)
}

fn status_code(value: &Value) -> Option<u16> {
    value.as_u64()?.try_into().ok()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The prose of a message's content, which is a string or a list of blocks.
fn prose(content: &Value) -> String {
    let blocks = items(content)
        .iter()
        .filter_map(|block| block["text"].as_str());
    content
        .as_str()
        .into_iter()
        .chain(blocks)
        .collect::<Vec<_>>()
        .join("\n")
}
