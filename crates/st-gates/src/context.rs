//! Everything that a gate reaches outside itself.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::{Command, Facts, LocalRunner, MemoryFacts, People, Runner, Variables};

/// Where the work lies, and the means by which gates examine it.
#[derive(Clone, Debug)]
pub struct Context {
    workspace: PathBuf,
    host: String,
    runs_all_tests: bool,
    env: BTreeMap<OsString, OsString>,
    variables: Variables,
    runner: Arc<dyn Runner>,
    facts: Arc<dyn Facts>,
    services: HashMap<TypeId, Arc<dyn Any + Send + Sync>>,
}

impl Context {
    /// A context for the work in the folder `workspace`, with a [`LocalRunner`], and with no
    /// variables, facts, models or people.
    pub fn new(workspace: impl Into<PathBuf>) -> Self {
        Self {
            workspace: workspace.into(),
            host: "local".to_owned(),
            runs_all_tests: false,
            env: BTreeMap::new(),
            variables: Variables::new(),
            runner: Arc::new(LocalRunner::new()),
            facts: Arc::new(MemoryFacts::new()),
            services: HashMap::new(),
        }
    }

    /// Adds to the environment that every command inherits.
    #[must_use]
    pub fn with_env(mut self, env: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        self.env.extend(env);
        self
    }

    /// Says which machine its commands run on; the default is `local`. A gate whose
    /// [`host`](crate::Gate::host) is another one fails, rather than check the wrong machine.
    #[must_use]
    pub fn with_host(self, host: impl Into<String>) -> Self {
        let host = host.into();
        Self { host, ..self }
    }

    pub(crate) fn require_host_of(&self, gate: &dyn crate::Gate) -> Result<(), String> {
        match gate.host(&self.variables).filter(|host| *host != self.host) {
            Some(host) => Err(format!("its host is {host}, and this is {}", self.host)),
            None => Ok(()),
        }
    }

    /// Has `cargo test` and nextest go on after a failure, for a caller that needs every test's result.
    #[must_use]
    pub fn with_all_tests(mut self, wanted: bool) -> Self {
        self.runs_all_tests = wanted;
        self
    }

    pub(crate) fn runs_all_tests(&self) -> bool {
        self.runs_all_tests
    }

    /// Sets what `${NAME}` stands for.
    #[must_use]
    pub fn with_variables(self, variables: Variables) -> Self {
        Self { variables, ..self }
    }

    /// Runs commands through `runner`.
    #[must_use]
    pub fn with_runner(self, runner: Arc<dyn Runner>) -> Self {
        Self { runner, ..self }
    }

    /// Sets the facts that products and predicates read.
    #[must_use]
    pub fn with_facts(self, facts: Arc<dyn Facts>) -> Self {
        Self { facts, ..self }
    }

    /// Sets how reviewers are asked. Without this, a [`Human`](crate::Human) gate stays pending.
    #[must_use]
    pub fn with_people(self, people: Arc<dyn People>) -> Self {
        self.with_service(people)
    }

    /// Adds whatever else a kind of gate needs. It holds one value of each type.
    #[must_use]
    pub fn with_service<T: Any + Send + Sync>(mut self, service: T) -> Self {
        self.services.insert(TypeId::of::<T>(), Arc::new(service));
        self
    }

    /// The folder that holds the work.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// What [`with_env`](Self::with_env) added.
    pub fn env(&self) -> &BTreeMap<OsString, OsString> {
        &self.env
    }

    /// What `${NAME}` stands for.
    pub fn variables(&self) -> &Variables {
        &self.variables
    }

    /// The runner that commands go through.
    pub fn runner(&self) -> &dyn Runner {
        &*self.runner
    }

    /// The facts.
    pub fn facts(&self) -> &dyn Facts {
        &*self.facts
    }

    /// The value of this type that [`with_service`](Self::with_service) added.
    pub fn service<T: Any>(&self) -> Option<&T> {
        self.services.get(&TypeId::of::<T>())?.downcast_ref()
    }

    /// A command in the workspace, with this context's environment and variables.
    pub fn command(&self, script: impl Into<String>, time_limit: Duration) -> Command {
        let mut command = Command::new(script, &self.workspace, time_limit);
        command.env = self.env.clone();
        let variables = self.variables.env();
        let variables = variables.map(|(name, value)| (name.into(), value.into()));
        command.env.extend(variables);
        command
    }
}
