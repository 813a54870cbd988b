//! `st` inside a remote worker. The graph is the coordinator's, so the command is run there.

use std::ffi::OsString;
use std::time::Duration;

use super::RemoteHome;
use super::stream::reply_field;
use crate::model::{Error, Result};
use crate::remote::wire::{Access, CALL, Relayed, WorkerCall};
use crate::services::Environment;
use crate::sys::{FileLock, Home, Topic};

/// How long to wait for the coordinator. A connection may be dead without this side knowing.
const REPLY_TIMEOUT: Duration = Duration::from_secs(20);

/// Inside a worker on another machine, has the coordinator run `st` with these arguments. Anywhere else,
/// and for a command that needs no graph, it gives `None`.
///
/// A report, a fact or a message is kept until the coordinator is within reach, and then arrives once.
pub fn relay(args: &[OsString]) -> Option<Result<Relayed>> {
    std::env::var_os("ST_HOME").filter(|home| Home::at(home.as_ref()).is_remote_home())?;
    let args = Vec::from_iter(args.iter().map(|arg| arg.to_string_lossy().into_owned()));
    let access = Access::of(&args)?;
    Some(Environment::from_process().and_then(|environment| {
        if access == Access::Writes && environment.reader {
            return Err(Error::InsideReader);
        }
        RemoteHome::at(environment)?.call(args, access)
    }))
}

impl RemoteHome {
    fn call(&self, args: Vec<String>, access: Access) -> Result<Relayed> {
        let store = &self.services.store;
        let is_connected = FileLock::is_held_by_any(&self.home().lock_named("presence"))?;
        if access == Access::Reads && !is_connected {
            return Err(Error::CoordinatorAway);
        }
        let listener = store.notifier.listen(Topic::Everything)?;
        let call = WorkerCall {
            args,
            launch: self.latest()?.unwrap_or_default(),
            messages_taken: self.get("handed")?.unwrap_or_default(),
        };
        let seq = store.write(|change| {
            change.note(self.key, CALL, &call)?;
            Ok(change.log_position()?)
        })?;
        let timeout = if is_connected {
            REPLY_TIMEOUT
        } else {
            Duration::ZERO
        };
        let reply = self.services.block_on(Some(timeout), async {
            loop {
                match self.get(&reply_field(seq))? {
                    Some(reply) => return Ok(reply),
                    None => listener.notified().await,
                }
            }
        });
        match (reply, access) {
            (Err(Error::TimedOut), Access::Reads) => Err(Error::CoordinatorAway),
            (Err(Error::TimedOut), Access::Writes) => Ok(Relayed {
                code: 0,
                out: String::new(),
                err: "the coordinator is out of reach; this is kept, and reaches it at the next contact\n".to_owned(),
            }),
            (reply, _) => reply,
        }
    }
}
