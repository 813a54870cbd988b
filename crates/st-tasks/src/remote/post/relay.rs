//! `st` inside a remote worker. The graph is the coordinator's, so the command is run there.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::Post;
use super::stream::reply_field;
use crate::bell::Topic;
use crate::error::{Error, Result};
use crate::home::Home;
use crate::lease::Lease;
use crate::project::Environment;
use crate::remote::wire::{Access, CALL, Call};

/// A connection may be dead without this side knowing.
const PATIENCE: Duration = Duration::from_secs(20);

/// What a command printed on the coordinator's machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Relayed {
    /// Its exit code.
    pub code: u8,
    /// Its standard output.
    pub out: String,
    /// Its standard error.
    pub err: String,
}

/// Inside a worker on another machine, has the coordinator run `st` with these arguments. Anywhere else,
/// and for a command that needs no graph, it gives `None`.
///
/// A report, a fact or a message is kept until the coordinator is within reach, and then arrives once.
pub fn relay(args: &[OsString]) -> Option<Result<Relayed>> {
    std::env::var_os("ST_HOME").filter(|home| Home::at(home.as_ref()).is_post())?;
    let args = Vec::from_iter(args.iter().map(|arg| arg.to_string_lossy().into_owned()));
    let access = Access::of(&args)?;
    Some(
        Environment::from_process()
            .and_then(Post::at)
            .and_then(|post| post.call(args, access)),
    )
}

impl Post {
    fn call(&self, args: Vec<String>, access: Access) -> Result<Relayed> {
        let (store, wake) = (&self.project.store, Arc::new(Notify::new()));
        let is_heard = Lease::is_held_by_any(&self.home().lock_named("presence"))?;
        match access {
            Access::Writes => self.project.refuse_reader()?,
            Access::Reads if !is_heard => return Err(Error::CoordinatorAway),
            Access::Reads => {}
        }
        let _listener = store.bells.listen(Topic::Everything, wake.clone())?;
        let call = Call {
            args,
            launch: self.latest()?.unwrap_or_default(),
            handed: self.get("handed")?.unwrap_or_default(),
        };
        let seq = store.write(|change| {
            change.note(self.key, CALL, &call)?;
            Ok(change.log_position()?)
        })?;
        let patience = if is_heard { PATIENCE } else { Duration::ZERO };
        let reply = self.project.block_on(Some(patience), async {
            loop {
                match self.get(&reply_field(seq))? {
                    Some(reply) => return Ok(reply),
                    None => wake.notified().await,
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
