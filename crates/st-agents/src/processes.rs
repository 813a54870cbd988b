//! Finds and ends the processes of a launch. They are known by a mark in their environment, which
//! survives `setsid` and double forks and, unlike a stored pid, never names a stranger.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::error::Context;
use crate::folder::Folder;
use crate::os::{self, Process};
use crate::{Error, Result};

/// The environment variable that marks every process of a launch.
///
/// A process that is to outlive the launch it was started from must drop this variable and start a
/// session of its own (`setsid`).
pub const LAUNCH_MARK: &str = "ST_LAUNCH";

/// The time between TERM and KILL.
const GRACE: Duration = Duration::from_secs(2);
const GIVE_UP: Duration = Duration::from_secs(10);

/// Ends every process of the launch but the caller. `session` is the agent's, if the caller is its
/// parent and so knows that the id is not stale.
pub(crate) fn end(folder: &Folder, session: Option<Pid>) -> Result<()> {
    let mark = [
        LAUNCH_MARK.as_bytes(),
        b"=",
        folder.path().as_os_str().as_bytes(),
    ]
    .concat();
    let began = Instant::now();
    let mut known = HashSet::new();
    let mut pause = Duration::from_millis(2);
    loop {
        let all = os::processes(&mark).context("list the processes of", folder.path())?;
        let members = members(&all, session, &known);
        if members.is_empty() {
            return Ok(());
        }
        if began.elapsed() > GIVE_UP {
            let action = format!("end {} of the agent's processes", members.len());
            return Err(Error::Io {
                action,
                cause: std::io::ErrorKind::TimedOut.into(),
            });
        }
        // A signal fails if its process has just ended; the next listing is the judge.
        for &pid in &members {
            if began.elapsed() > GRACE {
                let _ = kill(pid, Signal::SIGKILL);
            } else if !known.contains(&pid) {
                let _ = kill(pid, Signal::SIGTERM);
                let _ = kill(pid, Signal::SIGCONT);
            }
        }
        known = members.into_iter().collect();
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}

/// The marked processes, and those that cleared their environment but stayed in the session of
/// one. A tmux server that inherited the mark hands it to every pane that the user opens later, so
/// it is spared with all below it. Parents come first, so a script does not run on when its
/// current command is ended.
fn members(all: &[Process], session: Option<Pid>, known: &HashSet<Pid>) -> Vec<Pid> {
    let spared = closure(
        all,
        |p| p.marked && p.is_tmux_server,
        |p, set| set.contains(&p.parent),
    );
    let ours = closure(
        all,
        |p| p.marked || Some(p.session) == session || known.contains(&p.pid),
        |p, set| set.contains(&p.session) || (set.contains(&p.parent) && p.session != p.pid),
    );
    let wanted = |p: &&Process| ours.contains(&p.pid) && !spared.contains(&p.pid);
    let mut members: Vec<_> = all
        .iter()
        .filter(wanted)
        .filter(|p| p.pid != Pid::this())
        .collect();
    members.sort_by_key(|p| ours.contains(&p.parent));
    members.into_iter().map(|p| p.pid).collect()
}

/// The processes that are a `seed`, and all that come to `follow` from them.
fn closure(
    all: &[Process],
    seed: impl Fn(&Process) -> bool,
    follow: impl Fn(&Process, &HashSet<Pid>) -> bool,
) -> HashSet<Pid> {
    let mut set: HashSet<_> = all.iter().filter(|p| seed(p)).map(|p| p.pid).collect();
    loop {
        let size = set.len();
        for process in all {
            if follow(process, &set) {
                set.insert(process.pid);
            }
        }
        if set.len() == size {
            return set;
        }
    }
}
