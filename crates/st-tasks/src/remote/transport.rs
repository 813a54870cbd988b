//! How bytes get to an `st` on another machine. Everything else in this folder is the same for any way.

use std::fmt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use st_gates::async_trait;

use super::kubernetes::Pod;
use super::ssh::Ssh;
use crate::model::{Error, Machine, Result};
use crate::services::Services;

/// A way to run a shell line elsewhere, with its standard streams connected to a command here.
///
/// The defaults are right for a machine that is there whether or not it is used. A pod has to be made, and may die.
#[async_trait(?Send)]
pub(super) trait Transport: fmt::Debug + Send + Sync {
    /// The program that it runs here.
    fn name(&self) -> &'static str;

    /// Where it leads, for people.
    fn address(&self) -> &str;

    /// What runs `st` there.
    fn program(&self) -> &str;

    /// The path at which files about this way to the machine are kept, each with an ending of its own.
    fn file(&self) -> PathBuf;

    /// Whether a connection that commands share is open, or none is needed.
    fn is_connected(&self) -> bool;

    /// The command that runs `line` there, with a terminal if asked. Further arguments are added to the line.
    fn command(&self, line: &str, terminal: bool) -> Result<Command>;

    /// Why a command ended with this exit code and these last words, unless that was the line's own doing.
    fn own_failure(&self, code: Option<i32>, said: &str) -> Option<Error>;

    /// How long a stream may be silent, if the transport does not notice by itself that the other end is gone.
    fn silence_limit(&self) -> Option<Duration> {
        None
    }

    /// Returns once commands can be run there.
    async fn start(&self, _purpose: &Purpose<'_>) -> Result<()> {
        Ok(())
    }

    /// Puts `st` there, unless it is. A command that has been started meanwhile waits for that, so that the two
    /// connect side by side.
    fn install(&self) -> Result<()> {
        Ok(())
    }

    /// The error for another end that has said that it is about to go.
    fn why_ending(&self) -> Error {
        Error::Interrupted
    }

    /// Undoes [`Self::start`].
    fn remove(&self) -> Result<()> {
        Ok(())
    }
}

/// What a pod is started for.
pub(super) struct Purpose<'a> {
    /// Tells this `ST_HOME` from any other that uses the cluster.
    pub coordinator: &'a str,
    /// The task, for people who look at the cluster.
    pub task: &'a str,
    /// Is told each new reason for which the start has to wait.
    pub on_wait: &'a dyn Fn(&str) -> Result<()>,
}

/// The transport for a machine of the user's config. In a cluster, it leads to the pod of this name.
pub(super) fn transport_to(
    services: &Services,
    machine: &Machine,
    pod: &str,
) -> Result<Arc<dyn Transport>> {
    Ok(match &machine.kubernetes {
        Some(cluster) => Arc::new(Pod::new(services, machine, cluster, pod)?),
        None => Arc::new(Ssh::new(&services.home, machine)?),
    })
}
