//! Keeps a judge's commands from writing outside their copy, where the system can.
//!
//! Landlock restricts a thread and all that it starts, and cannot be undone. So each command is handed to the
//! runner on a thread that ends with it.

use std::io;
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use tokio::sync::oneshot;

use crate::{Command, Context, Finished};

pub(super) async fn run(
    context: &Context,
    command: Command,
    writable: &Path,
    network: bool,
) -> io::Result<Finished> {
    let (context, writable) = (context.clone(), writable.to_owned());
    let (stop, stopped) = oneshot::channel::<()>();
    let (alive, gone) = mpsc::channel::<()>();
    let thread = thread::Builder::new().spawn(move || {
        let _alive = alive;
        restrict(&writable, network)?;
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().build()?.block_on(async {
            tokio::select! {
                finished = context.runner().run(&command) => finished,
                _ = stopped => Err(io::ErrorKind::Interrupted.into()),
            }
        })
    })?;
    let _stop_on_drop = StopOnDrop(Some(stop), gone);
    // A blocking task also keeps a paused clock from running ahead of the command.
    let joined = tokio::task::spawn_blocking(move || thread.join()).await?;
    joined.map_err(|_| io::Error::other("the runner panicked"))?
}

/// Stops the command when the check is dropped, and waits until it has stopped, because the copy
/// that it runs in is removed next.
struct StopOnDrop(Option<oneshot::Sender<()>>, mpsc::Receiver<()>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0 = None;
        let _ = self.1.recv();
    }
}

/// An older kernel enforces as much of this as it knows.
#[cfg(target_os = "linux")]
fn restrict(writable: &Path, network: bool) -> io::Result<()> {
    use landlock::{ABI, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr};

    let write = AccessFs::from_write(ABI::V3);
    let devices = ["/dev/null", "/dev/zero", "/dev/ptmx", "/dev/pts"].map(Path::new);
    let rules = landlock::path_beneath_rules(devices.into_iter().chain([writable]), write);
    let restrict = || {
        let mut ruleset = Ruleset::default().handle_access(write)?;
        if !network {
            ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
        }
        ruleset.create()?.add_rules(rules)?.restrict_self()
    };
    restrict().map(drop).map_err(io::Error::other)
}

#[cfg(not(target_os = "linux"))]
fn restrict(_: &Path, _: bool) -> io::Result<()> {
    Ok(())
}
