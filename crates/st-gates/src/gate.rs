//! What every kind of gate has in common.

use std::fmt::Debug;
use std::path::PathBuf;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Context, Fields, Outcome, Variables};

/// One condition that work must meet to count as done.
#[async_trait]
pub trait Gate: Debug + Send + Sync {
    /// What people call this gate.
    fn name(&self) -> &str;

    /// How costly a check is, which decides when [`check_all`](crate::check_all) makes it.
    fn stage(&self) -> Stage;

    /// Canonical text that is equal for two gates exactly if they judge the same way; the
    /// name is no part of it. Store it beside a verdict to tell later whether that still counts.
    fn definition(&self) -> String;

    /// What it demands, in words for whoever does the work. By default, its name.
    fn describe(&self, _variables: &Variables) -> String {
        self.name().to_owned()
    }

    /// The subject and the fields that the work is to set, if this gate is a product.
    fn promise(&self, _variables: &Variables) -> Option<(String, Fields)> {
        None
    }

    /// The machine that it asks to be checked on, if it names one. `local` is the caller's own.
    ///
    /// Taking it there is the caller's job: see [`Context::with_host`].
    fn host(&self, _variables: &Variables) -> Option<String> {
        None
    }

    /// The shell script that it runs, if any, from which a caller can tell the files that it relies on.
    fn invocation(&self, _variables: &Variables) -> Option<Invocation> {
        None
    }

    /// Judges the work. A gate that cannot run fails, saying why.
    ///
    /// Dropping the future stops the check.
    async fn check(&self, context: &Context) -> Outcome;
}

/// A gate's shell script, and where that starts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Invocation {
    /// The text for `sh -c`.
    pub script: String,
    /// Its folder. A relative path starts at the context's workspace.
    pub dir: PathBuf,
    /// Patterns of further files that the gate trusts, from the context's workspace.
    pub checks: Vec<String>,
}

impl Invocation {
    /// A script that starts in `dir`.
    pub fn new(script: impl Into<String>, dir: impl Into<PathBuf>) -> Self {
        Self {
            script: script.into(),
            dir: dir.into(),
            checks: Vec::new(),
        }
    }
}

/// What a gate spends on a check, ordered from cheap to costly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Stage {
    /// Looks for something that the work was to produce.
    Product,
    /// Reads recorded facts.
    Graph,
    /// Runs a command.
    Command,
    /// Asks a language model.
    Model,
    /// Asks a person, or needs the work to be published.
    Person,
}
