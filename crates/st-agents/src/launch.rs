//! One start of one agent: what it is given, and where it runs.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{self, PathBuf};

use serde::{Deserialize, Serialize};

use crate::adapter::{self, Mode};
use crate::error::Context;
use crate::folder::Folder;
use crate::status::Reporter;
use crate::{Agent, Error, Event, LAUNCH_MARK, Result, Running, Tmux, headless, window};

/// The place where an agent runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Host {
    /// As a child of this process, with no terminal.
    Headless,
    /// With its own interface, in a new tmux window.
    Window(Tmux),
    /// With its own interface, in a pane beside the caller's; in a window if there is no room.
    Split(Tmux),
}

/// Everything that one start of an agent needs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// The program to run.
    pub agent: Agent,
    /// The folder it works in.
    pub cwd: PathBuf,
    /// The prompt, or for `sh` the script. It is never changed, and must outlive the launch.
    pub prompt_file: PathBuf,
    /// A private folder for this launch alone, made at the start.
    pub dir: PathBuf,
    /// Readable output is appended here.
    pub log: PathBuf,
    /// The model, in the agent's own spelling.
    pub model: Option<String>,
    /// How hard the model is to think, in the agent's own spelling. Only the built-in agents take it.
    pub effort: Option<String>,
    /// Variables to set on top of this process's environment.
    pub env: Vec<(OsString, OsString)>,
    /// Variables of this process's environment to leave out.
    pub env_remove: Vec<OsString>,
    /// Folders outside `cwd` that a sandbox must let it write.
    pub writable: Vec<PathBuf>,
    /// Folders outside `cwd` that it may read without asking.
    pub readable: Vec<PathBuf>,
    /// The conversation to continue, from [`Event::Session`].
    pub resume: Option<String>,
    /// Passes the CLI's flag that skips all permission checks.
    pub skip_permissions: bool,
    /// Has a CLI with a sandbox of its own allow no write. Any other needs the hook and the guard.
    pub read_only: bool,
    /// More arguments for the CLI.
    pub extra_args: Vec<String>,
    /// A command that passes its further arguments to [`helper`](crate::helper). Windows and ACP need it.
    pub helper: Vec<OsString>,
    /// A command that a coding agent asks before each edit. See [`hook`](crate::hook).
    pub edit_hook: Vec<OsString>,
    /// A command that runs its further arguments, as under the [`guard`](crate::guard). The agent is
    /// started through it.
    pub wrapper: Vec<OsString>,
    /// Set if `cwd` lies in a copy of a project, which the agent is to trust as far as it does the project.
    pub project_copy: Option<crate::ProjectCopy>,
    /// After this long at work with no output and no busy child, it is reported as [stalled](crate::Cause::Stall).
    pub stall: Option<std::time::Duration>,
    /// What it may spend, in millionths of a US dollar, if it [can limit that](Agent::limits_own_cost).
    pub max_cost: Option<u64>,
}

impl Launch {
    /// A launch with the agent's default model, logging to `output.log` in `dir`.
    pub fn new(
        agent: Agent,
        cwd: impl Into<PathBuf>,
        prompt_file: impl Into<PathBuf>,
        dir: impl Into<PathBuf>,
    ) -> Self {
        let dir = dir.into();
        Self {
            agent,
            cwd: cwd.into(),
            prompt_file: prompt_file.into(),
            log: dir.join("output.log"),
            dir,
            model: None,
            effort: None,
            env: Vec::new(),
            env_remove: Vec::new(),
            writable: Vec::new(),
            readable: Vec::new(),
            resume: None,
            skip_permissions: false,
            read_only: false,
            extra_args: Vec::new(),
            helper: Vec::new(),
            edit_hook: Vec::new(),
            wrapper: Vec::new(),
            project_copy: None,
            stall: None,
            max_cost: None,
        }
    }

    /// Starts the agent. `title` names its window, and `on_event` is called from another thread.
    ///
    /// A failed start leaves no window or process.
    pub fn start(
        mut self,
        host: &Host,
        title: &str,
        on_event: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Running> {
        self.make_paths_absolute()?;
        fs::read_dir(&self.cwd).context("work in", &self.cwd)?;
        let program = self.locate()?;
        let host = if self.agent.speaks_acp() {
            self.locate_helper()?;
            &Host::Headless
        } else {
            host
        };
        let mode = match host {
            Host::Headless => Mode::Headless,
            Host::Window(_) | Host::Split(_) => {
                self.locate_helper()?;
                Mode::Window
            }
        };
        if Folder::at(&self.dir).is_helper_running() {
            let dir = self.dir.display();
            return Err(Error::Invalid(format!(
                "another launch still runs in {dir}"
            )));
        }
        let folder = Folder::create(&self.dir)?;
        self.dir = folder.path().to_owned();
        let invocation = adapter::invocation(&self, program, mode, &folder)?;
        let reporter = Reporter::new(on_event);
        match host {
            Host::Headless => headless::start(&self, invocation, folder, reporter),
            Host::Window(tmux) => window::start(
                &self,
                invocation,
                folder,
                &tmux.without_pane(),
                title,
                reporter,
            ),
            Host::Split(tmux) => window::start(&self, invocation, folder, tmux, title, reporter),
        }
    }

    /// The agent's whole environment, before its adapter adds to it.
    pub(crate) fn environment(&self) -> BTreeMap<OsString, OsString> {
        let mut env: BTreeMap<_, _> = std::env::vars_os().collect();
        for name in self.unwanted_variables() {
            env.remove(name);
        }
        env.extend(self.env.iter().cloned());
        env.insert("PWD".into(), self.cwd.clone().into());
        env.insert(LAUNCH_MARK.into(), self.dir.clone().into());
        env
    }

    pub(crate) fn unwanted_variables(&self) -> impl Iterator<Item = &OsStr> {
        let parents = adapter::PARENT_SESSION.iter().map(OsStr::new);
        parents.chain(self.env_remove.iter().map(OsString::as_os_str))
    }

    /// The agent and the helper run in other folders than this process.
    fn make_paths_absolute(&mut self) -> Result<()> {
        let own = [
            &mut self.cwd,
            &mut self.prompt_file,
            &mut self.dir,
            &mut self.log,
        ];
        for path in own
            .into_iter()
            .chain(&mut self.writable)
            .chain(&mut self.readable)
        {
            *path = path::absolute(&path).context("resolve", &path)?;
        }
        // Sandboxes and permission rules judge a path after its links are resolved.
        for path in self.writable.iter_mut().chain(&mut self.readable) {
            if let Ok(real) = path.canonicalize() {
                *path = real;
            }
        }
        Ok(())
    }

    /// Looks on the `PATH` that the agent will have.
    fn locate(&self) -> Result<PathBuf> {
        let path = self.environment().remove(OsStr::new("PATH"));
        which::which_in(self.agent.program(), path, &self.cwd)
            .map_err(|_| self.agent.not_installed())
    }

    /// tmux would look for a bare name on its server's `PATH`.
    fn locate_helper(&mut self) -> Result<()> {
        let Some(program) = self.helper.first_mut() else {
            return Err(Error::Invalid(
                "a launch in a window, or of an ACP agent, needs a helper command".into(),
            ));
        };
        let missing = format!("the helper {} cannot be run", program.display());
        *program = which::which(&program)
            .map_err(|_| Error::Invalid(missing))?
            .into();
        Ok(())
    }
}
