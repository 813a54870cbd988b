//! What `st` takes from the process that it runs in, and the arguments with which it starts itself.

use std::env;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;

use etcetera::BaseStrategy;
use serde::Deserialize;
use st_gates::kdl::Registry;

use crate::model::{Error, Id, IoContext, Name, Receipt, Result};
use crate::sys::{Home, load_json};

/// The first argument with which the program is to call [`supervise`](crate::supervise). The second is the task's id.
pub const SUPERVISOR_COMMAND: &str = "__supervise";

/// The first argument with which the program is to pass the rest to [`agent_helper`](crate::agent_helper).
pub const AGENT_COMMAND: &str = "__agent";

/// The first argument with which the program is to call [`finish`](crate::finish). The second is the run.
pub const FINISH_COMMAND: &str = "__finish";

/// The first argument with which the program is to pass the rest to [`guard`](crate::guard()).
pub const GUARD_COMMAND: &str = "__guard";

/// The first argument with which the program is to pass the rest to [`edit_hook`](crate::edit_hook).
pub const HOOK_COMMAND: &str = "__hook";

/// The first argument with which the program is to pass the rest to [`serve_machine`](crate::serve_machine).
pub const MACHINE_COMMAND: &str = "__machine";

/// Set only on attempts with feedback, so a value that `st` itself inherited must be removed.
pub(crate) const FEEDBACK_FILE: &str = "ST_FEEDBACK_FILE";

/// Set in a reader's environment, so that `st` takes no report and no fact from it.
pub(crate) const READER_MARK: &str = "ST_READER";

/// Everything that `st` takes from the process that it runs in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Environment {
    /// `ST_HOME`.
    pub home: PathBuf,
    /// The user's `config.toml`, which need not exist.
    pub config_file: PathBuf,
    /// Where the command was given.
    pub cwd: PathBuf,
    /// The run to act on, instead of the project's current one.
    pub run: Option<Name>,
    /// The worker that the command was given in.
    pub worker: Option<Id>,
    /// The `st` that supervisors run and workers call.
    pub program: PathBuf,
    /// The command comes from an agent that only reads the worker's change.
    pub(crate) reader: bool,
    /// The command is run for a worker on another machine.
    pub(crate) receipt: Option<Receipt>,
    pub(crate) registry: SharedRegistry,
}

impl Environment {
    /// Reads `ST_HOME`, `ST_CONFIG`, `ST_RUN`, `ST_WORKER` and the XDG folders.
    pub fn from_process() -> Result<Self> {
        let var = |name| env::var_os(name).filter(|value| !value.is_empty());
        let text = |name| var(name).map(|value| value.to_string_lossy().into_owned());
        let xdg = || etcetera::choose_base_strategy().map_err(|e| Error::unusable("HOME", e));
        let cwd = env::current_dir().doing("find the current folder")?;
        let home = match var("ST_HOME") {
            Some(home) => cwd.join(home),
            None => xdg()?.data_dir().join("st"),
        };
        let adopted = || {
            let pane = Home::at(&home).pane(&st_agents::Adopted::key_of_caller()?);
            Some(load_json::<BoundsOwner>(&pane).ok()??.id)
        };
        let worker = text("ST_WORKER").map_or_else(adopted, |id| id.parse().ok());
        Ok(Self {
            home,
            config_file: match var("ST_CONFIG") {
                Some(file) => cwd.join(file),
                None => xdg()?.config_dir().join("st/config.toml"),
            },
            run: text("ST_RUN").map(Name::try_from).transpose()?,
            worker,
            program: env::current_exe().doing("find the st program")?,
            reader: var(READER_MARK).is_some(),
            receipt: text(Receipt::VARIABLE).and_then(|it| serde_json::from_str(&it).ok()),
            registry: SharedRegistry::new(Registry::new()),
            cwd,
        })
    }

    /// Lets missions and files of gates use the kinds in `registry`.
    ///
    /// Gates run in supervisors, so give [`run_internal`](crate::run_internal) the same kinds.
    #[must_use]
    pub fn with_gates(self, registry: Registry) -> Self {
        Self {
            registry: SharedRegistry::new(registry),
            ..self
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct SharedRegistry(pub Arc<Registry>);

impl SharedRegistry {
    pub(crate) fn new(registry: Registry) -> Self {
        Self(Arc::new(crate::config::with_own_predicates(registry)))
    }
}

// It is only ever read, so a panic cannot leave it half changed.
impl UnwindSafe for SharedRegistry {}
impl RefUnwindSafe for SharedRegistry {}

/// The part of a worker's bounds that says whose they are.
#[derive(Deserialize)]
struct BoundsOwner {
    id: Id,
}
