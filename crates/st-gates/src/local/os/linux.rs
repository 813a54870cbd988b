//! Finds a command's processes in `/proc` and kills them.
//!
//! While the shell lives it adopts every orphan, so all of them are its descendants. Once it
//! has exited they are known by what they inherited: its session, a variable, or a unique
//! limit on file locks.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::io::Errno;
use rustix::process::{
    Pid, PidfdFlags, Resource, Rlimit, Signal, getpid, getrlimit, kill_process, pidfd_open,
    pidfd_send_signal, set_child_subreaper, setrlimit,
};

/// How long to wait for killed processes to go. One that is stuck in the kernel takes longer.
const KILL_TIMEOUT: Duration = Duration::from_secs(2);

/// Makes everything that `shell` starts recognisable by `id`.
#[allow(unsafe_code)]
pub(crate) fn track(shell: &mut tokio::process::Command, id: u64) {
    shell.env(variable(id), "1");
    let limit = Rlimit {
        current: Some(lock_limit(id)),
        ..getrlimit(Resource::Locks)
    };
    // SAFETY: the closure makes only system calls, and neither allocates nor locks.
    unsafe {
        shell.pre_exec(move || {
            // Where a sandbox refuses one of these, the other ways to find the processes still work.
            let _ = set_child_subreaper(Some(getpid()));
            let _ = setrlimit(Resource::Locks, limit);
            Ok(())
        });
    }
}

fn variable(id: u64) -> String {
    format!("ST_GATE_ID_{id:X}")
}

/// A value for the limit on file locks, which processes inherit but does not enforce. Daemons
/// such as nginx and Redis leave the session and overwrite their environment, but keep this.
fn lock_limit(id: u64) -> u64 {
    (id >> 2) | (1 << 62)
}

/// Kills an unreaped shell that was given to [`track`], and all that it started.
pub(crate) fn kill_tracked(shell: Pid, id: u64) {
    let Some(shell) = Process::read(shell.as_raw_pid()) else {
        return;
    };
    let (variable, lock_limit) = (variable(id), lock_limit(id));
    kill_trees(|process| {
        process.started >= shell.started
            && (process.session == shell.pid
                || process.has_lock_limit(lock_limit)
                || process.has_variable(&variable))
    });
}

/// Kills the processes that have this variable, and their descendants. Returns how many.
pub(crate) fn kill_marked(variable: &str) -> usize {
    kill_trees(|process| process.has_variable(variable))
}

fn kill_trees(is_root: impl Fn(&Process) -> bool) -> usize {
    // Stops them all before killing any: a stopped process starts no more, and its children
    // stay its own. Listing is not atomic, so it goes on until a round stops nothing new.
    let mut stopped = HashMap::new();
    loop {
        let before = stopped.len();
        for process in trees(&is_root) {
            let identity = (process.pid, process.started);
            if !stopped.contains_key(&identity) && process.signal(Signal::STOP) {
                stopped.insert(identity, process);
            }
        }
        if stopped.len() == before {
            break;
        }
    }
    let count = stopped.values().filter(|process| !process.zombie).count();
    let mut dying: Vec<_> = stopped
        .into_values()
        .filter(|process| process.signal(Signal::KILL))
        .collect();

    // The next gate may need their ports and locks.
    let start = Instant::now();
    loop {
        dying.retain(|process| process.reread().is_some_and(|now| !now.zombie));
        if dying.is_empty() || start.elapsed() > KILL_TIMEOUT {
            return count;
        }
        thread::sleep(Duration::from_millis(1));
    }
}

/// The roots and their descendants, but never this process or one of its ancestors.
fn trees(is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let mut all: HashMap<_, _> = pids
        .filter_map(|pid| Some((pid, Process::read(pid)?)))
        .collect();
    let mut spared = getpid().as_raw_pid();
    while let Some(process) = all.remove(&spared) {
        spared = process.parent;
    }

    let mut children: HashMap<_, Vec<_>> = HashMap::new();
    for process in all.values() {
        children.entry(process.parent).or_default().push(*process);
    }
    let mut queue: Vec<_> = all.into_values().filter(is_root).collect();
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    while let Some(process) = queue.pop() {
        if seen.insert(process.pid) {
            // One that is older than its parent had another parent with the same pid.
            let children = children.remove(&process.pid).into_iter().flatten();
            queue.extend(children.filter(|child| child.started >= process.started));
            found.push(process);
        }
    }
    found
}

#[derive(Clone, Copy)]
struct Process {
    pid: i32,
    parent: i32,
    session: i32,
    /// In clock ticks since boot. Tells a process from a later one with the same pid.
    started: u64,
    zombie: bool,
}

impl Process {
    fn read(pid: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The fields follow the program's name, which may hold any bytes, `)` too.
        let fields = stat.rsplit(|byte| *byte == b')').next()?;
        let fields: Vec<_> = str::from_utf8(fields).ok()?.split_whitespace().collect();
        Some(Self {
            pid,
            zombie: matches!(*fields.first()?, "Z" | "X"),
            parent: fields.get(1)?.parse().ok()?,
            session: fields.get(3)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
        })
    }

    fn reread(&self) -> Option<Self> {
        Self::read(self.pid).filter(|now| now.started == self.started)
    }

    fn has_variable(&self, name: &str) -> bool {
        let environ = fs::read(format!("/proc/{}/environ", self.pid)).unwrap_or_default();
        let mut entries = environ.split(|byte| *byte == 0);
        entries.any(|entry| entry.strip_prefix(name.as_bytes()) == Some(b"=1"))
    }

    fn has_lock_limit(&self, lock_limit: u64) -> bool {
        let limits = fs::read_to_string(format!("/proc/{}/limits", self.pid)).unwrap_or_default();
        let row = limits
            .lines()
            .find_map(|line| line.strip_prefix("Max file locks"));
        row.and_then(|row| row.split_whitespace().next()?.parse().ok()) == Some(lock_limit)
    }

    /// Signals this very process, never a later one with its pid. Returns whether that was done.
    fn signal(&self, signal: Signal) -> bool {
        let Some(pid) = Pid::from_raw(self.pid) else {
            return false;
        };
        let handle = pidfd_open(pid, PidfdFlags::empty());
        self.reread().is_some()
            && match handle {
                Ok(handle) => pidfd_send_signal(handle, signal).is_ok(),
                Err(Errno::SRCH) => false,
                // Old kernels and some sandboxes have no handles.
                Err(_) => kill_process(pid, signal).is_ok(),
            }
    }
}
