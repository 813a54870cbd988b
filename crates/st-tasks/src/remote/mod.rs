//! Workers and gates on other machines.
//!
//! The task, its supervisor and every decision stay here. Over there, `st` keeps a *remote home* for each
//! worker and for each piece of work that a gate is sent to: a worktree, and the detached processes that
//! run in it. The worker has a worktree here too, its *copy*, so diffs, merges and the trash work as for
//! any other.
//!
//! Every request can be repeated, so whoever loses the connection only has to ask again.

mod agent;
mod connection;
mod contact;
mod conversation;
mod copy;
mod executor;
mod gates;
mod home;
mod inspect;
mod kubernetes;
mod notes;
mod pending;
mod pods;
mod slots;
mod ssh;
#[cfg(test)]
pub(crate) mod testing;
mod timed_reader;
mod transfer;
mod transport;
mod wire;

use self::executor::RemoteExecutor;
use self::gates::RemoteGates;
pub use self::home::{relay, serve_machine};
pub(crate) use self::inspect::inspect_machine;
pub(crate) use self::pending::ensure_retries;
pub(crate) use self::slots::{MachineFinder, MachineSlot, SlotUsage};
pub use self::wire::Relayed;
use crate::agent::LocalExecutor;
use crate::model::{LOCAL, Task};
use crate::services::{Executor, Executors, GateExecutor, GateOwner, Services, Work};
use crate::verify::LocalGates;

/// This machine, and those that the user can reach.
pub(crate) struct AllMachines;

impl Executors for AllMachines {
    fn for_worker<'a>(&self, services: &'a Services, task: &'a Task) -> Box<dyn Executor + 'a> {
        match task.remote() {
            Some(remote) => Box::new(RemoteExecutor {
                services,
                task,
                remote,
            }),
            None => Box::new(LocalExecutor { services, task }),
        }
    }

    fn for_gates<'a>(
        &self,
        services: &'a Services,
        host: &str,
        owner: GateOwner<'a>,
        work: Work<'a>,
    ) -> Box<dyn GateExecutor + 'a> {
        if host == LOCAL {
            Box::new(LocalGates::new(services, owner, work))
        } else {
            Box::new(RemoteGates::new(services, host, owner, work))
        }
    }
}
