//! How bytes get to an `st` on another machine. Everything else in this folder is the same for any way.

use std::fmt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use super::ssh::Ssh;
use crate::model::{Machine, Result};
use crate::sys::Home;

/// A way to run a shell line elsewhere, with its standard streams connected to a command here.
pub(crate) trait Transport: fmt::Debug + Send + Sync {
    /// What `st doctor` calls it.
    fn name(&self) -> &'static str;

    /// Where it leads, for people.
    fn address(&self) -> &str;

    /// The path at which files about this way to the machine are kept, each with an ending of its own.
    fn file(&self) -> PathBuf;

    /// Whether a connection that commands share is open, or none is needed.
    fn is_connected(&self) -> bool;

    /// The command that runs `line` there, with a terminal if asked.
    fn command(&self, line: &str, terminal: bool) -> Command;

    /// Whether this exit code of the command is the transport's own failure, and not the line's.
    fn is_own_failure(&self, code: i32) -> bool;
}

/// The transport for a machine of the user's config.
pub(super) fn transport_to(home: &Home, machine: &Machine) -> Result<Arc<dyn Transport>> {
    Ok(Arc::new(Ssh::new(home, machine)?))
}
