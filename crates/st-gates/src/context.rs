//! Everything that a gate reaches outside itself.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{LocalRunner, Runner};

/// Where the work lies, and the means by which gates examine it.
#[derive(Clone, Debug)]
pub struct Context {
    workspace: PathBuf,
    env: BTreeMap<OsString, OsString>,
    runner: Arc<dyn Runner>,
}

impl Context {
    /// A context for the work in the folder `workspace`, with a [`LocalRunner`].
    pub fn new(workspace: impl Into<PathBuf>) -> Self {
        Self {
            workspace: workspace.into(),
            env: BTreeMap::new(),
            runner: Arc::new(LocalRunner::new()),
        }
    }

    /// Adds variables to the environment that every command inherits.
    #[must_use]
    pub fn with_env(mut self, env: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        self.env.extend(env);
        self
    }

    /// Runs commands through `runner`.
    #[must_use]
    pub fn with_runner(self, runner: Arc<dyn Runner>) -> Self {
        Self { runner, ..self }
    }

    /// The folder that holds the work.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// The variables added by [`with_env`](Self::with_env).
    pub fn env(&self) -> &BTreeMap<OsString, OsString> {
        &self.env
    }

    /// The runner that commands go through.
    pub fn runner(&self) -> &dyn Runner {
        &*self.runner
    }
}
