//! Finding and signalling the processes that a test has started.

use std::fs;
use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use st_test_support::{wait_for, wait_until};

use super::{ST, World};

impl World {
    /// The process whose id a script wrote to a file of the project.
    #[track_caller]
    pub(crate) fn process(&self, path: &str) -> Process {
        let id = || {
            fs::read_to_string(self.project().join(path))
                .ok()?
                .trim()
                .parse()
                .ok()
        };
        Process(wait_for(path, id))
    }

    /// All that `st` starts inherits its `ST_HOME`.
    pub(crate) fn processes(&self) -> Vec<Process> {
        Process::with_variable("ST_HOME", &self.st_home())
    }

    #[track_caller]
    pub(crate) fn until_no_process_runs(&self) {
        wait_until("every process to end", || self.processes().is_empty());
    }

    /// Kills one process of `st` itself, and says whether there was one.
    pub(crate) fn kill_any(&self, random: &mut fastrand::Rng) -> bool {
        let victim = random.choice(Vec::from_iter(
            self.processes().into_iter().filter(Process::is_st),
        ));
        victim.is_some_and(|it| kill(Pid::from_raw(it.0), Signal::SIGKILL).is_ok())
    }

    /// A killed process shows no command line some time before its last thread lets go of its locks.
    pub(crate) fn is_any_task_locked(&self) -> bool {
        let locks = fs::read_dir(self.st_home().join("state/locks"));
        let paths = locks.into_iter().flatten().flatten().map(|it| it.path());
        let of_tasks = paths.filter(|path| path.extension().is_none());
        let mut files = of_tasks.filter_map(|path| fs::File::open(path).ok());
        files.any(|file| file.try_lock_shared().is_err() || file.unlock().is_err())
    }
}

/// A process that a test has started, directly or through `st`; if negative, a process group.
pub(crate) struct Process(pub i32);

impl Process {
    #[track_caller]
    pub(crate) fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.0), signal).unwrap();
    }

    /// The processes whose environment has `name` set to `path`.
    pub(crate) fn with_variable(name: &str, path: &Path) -> Vec<Self> {
        let wanted = format!("{name}={}", path.display());
        let has_it = |process: &Self| process.read("environ").split('\0').any(|it| it == wanted);
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let all = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        all.map(Self).filter(has_it).collect()
    }

    /// A file of its folder in `/proc`. It is empty once the process has ended.
    fn read(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(format!("/proc/{}/{file}", self.0)).unwrap_or_default())
            .into_owned()
    }

    /// Its arguments, each followed by a NUL.
    pub(crate) fn command_line(&self) -> String {
        self.read("cmdline")
    }

    pub(crate) fn is_supervisor(&self) -> bool {
        self.command_line()
            .starts_with(&format!("{ST}\0__supervise\0"))
    }

    /// The supervisor that this process is, or runs under.
    #[track_caller]
    pub(crate) fn supervisor(self) -> Self {
        if self.is_supervisor() {
            return self;
        }
        self.parent().unwrap().supervisor()
    }

    fn parent(&self) -> Option<Self> {
        let stat = self.read("stat");
        Some(Self(
            stat.rsplit(") ").next()?.split(' ').nth(1)?.parse().ok()?,
        ))
    }

    /// A child looks like its parent until it has become git or a gate, and does not count.
    fn is_st(&self) -> bool {
        let own = self.command_line();
        !own.is_empty()
            && self.parent().is_some_and(|it| it.command_line() != own)
            && fs::read_link(format!("/proc/{}/exe", self.0)).is_ok_and(|exe| exe.as_os_str() == ST)
    }

    /// A zombie counts as ended, since a container may have nobody to reap it.
    pub(crate) fn is_running(&self) -> bool {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0));
        kill(Pid::from_raw(self.0), None).is_ok() && !stat.is_ok_and(|it| it.contains(") Z "))
    }
}
