//! Finds and ends the processes of a launch. They are recognised by a variable in their
//! environment, which survives `setsid` and double forks and, unlike a stored pid, is never reused
//! by an unrelated process. Some clear their environment, and macOS hides that of its own programs, so
//! sessions and process groups count too.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tracing::debug;

use crate::error::Context;
use crate::folder::{Folder, LEADER};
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
    let (mark, session) = (mark(folder), session.or_else(|| living_leader(folder)));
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
        // A signal fails if its process has just ended. The next listing shows what is left.
        for &pid in &members {
            if began.elapsed() > GRACE {
                debug!(%pid, launch = ?folder.path(), "sending KILL");
                let _ = kill(pid, Signal::SIGKILL);
            } else if !known.contains(&pid) {
                debug!(%pid, launch = ?folder.path(), "sending TERM");
                let _ = kill(pid, Signal::SIGTERM);
                let _ = kill(pid, Signal::SIGCONT);
            }
        }
        known = members.into_iter().collect();
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}

fn mark(folder: &Folder) -> Vec<u8> {
    [
        LAUNCH_MARK.as_bytes(),
        b"=",
        folder.path().as_os_str().as_bytes(),
    ]
    .concat()
}

/// Records the process that leads the launch's session, for whoever has to end it without being its parent.
pub(crate) fn record_leader(folder: &Folder, leader: Pid) {
    // Without the record, the variable still finds most.
    if let Some(started) = os::start_time(leader) {
        let _ = folder.save(LEADER, &(leader.as_raw(), started));
    }
}

/// The start time tells it from a later process with the same id.
fn living_leader(folder: &Folder) -> Option<Pid> {
    let (leader, started): (i32, String) = folder.load(LEADER).ok()??;
    Some(Pid::from_raw(leader)).filter(|&leader| os::start_time(leader) == Some(started))
}

/// The processor time of each of the launch's processes, but for those named `cli` and the ones that started them.
pub(crate) fn processor_times(
    folder: &Folder,
    session: Pid,
    cli: Option<&str>,
) -> HashMap<Pid, Duration> {
    let mut all = os::processes(&mark(folder)).unwrap_or_default();
    let members = HashSet::<_>::from_iter(members(&all, Some(session), &HashSet::new()));
    all.retain(|it| members.contains(&it.pid));
    let own = closure(
        &all,
        |it| Some(it.name.trim_start_matches('.').trim_end_matches(".exe")) == cli,
        |it, set| {
            all.iter()
                .any(|child| child.parent == it.pid && set.contains(&child.pid))
        },
    );
    let children = all.iter().filter(|it| !own.contains(&it.pid));
    children.map(|it| (it.pid, it.processor_time)).collect()
}

/// The marked processes, and those that cleared their environment but stayed in the session or
/// the group of one. A tmux server that inherited the mark hands it to every pane that the user opens later, so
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
        |p, set| {
            set.contains(&p.session)
                || set.contains(&p.group)
                || (set.contains(&p.parent) && p.session != p.pid)
        },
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
