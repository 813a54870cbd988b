//! The guard on seccomp's user notifications. One thread takes the filter and starts the program,
//! which inherits it, and another answers.

mod caller;
mod calls;
mod filter;
mod stderr;

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::{env, fs, io, thread};

use nix::libc::{EACCES, EFAULT, ENAMETOOLONG};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use tracing::debug;

use self::filter::Listener;
pub(super) use self::stderr::tell;
use super::Policy;
use crate::folder::{ALL_ENDED, Folder};
use crate::{LAUNCH_MARK, os, processes};

pub(super) fn probe() -> Result<(), String> {
    let (send, installed) = mpsc::channel();
    thread::spawn(move || install_filter(&send));
    self_test(&installed).map(drop)
}

/// Installs the filter, which applies to this thread alone. It then makes one call for
/// [`self_test`] to answer, on a path where nothing can be created.
fn install_filter(send: &mpsc::Sender<io::Result<Listener>>) {
    let _ = send.send(Listener::install());
    let _ = fs::create_dir("/proc/st-probe");
}

/// Answers the call of [`install_filter`].
fn self_test(installed: &mpsc::Receiver<io::Result<Listener>>) -> Result<Listener, String> {
    let listener = installed.recv().map_err(|error| error.to_string())?;
    let listener = listener.map_err(|error| explain(&error))?;
    let call = listener.receive().ok_or("the kernel passes no calls on")?;
    calls::decode(&call).map_err(|error| format!("a caller's memory cannot be read: {error}"))?;
    (listener.answer(&call, Ok(()))).map_err(|_| "it needs Linux 5.5 or later".to_owned())?;
    Ok(listener)
}

fn explain(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::ResourceBusy => {
            "st itself runs under another guard or container that listens to seccomp".to_owned()
        }
        _ => format!("the kernel refuses seccomp notifications: {error}"),
    }
}

pub(super) fn run(
    mut program: Command,
    policy: &mut dyn Policy,
    mut successor: Command,
) -> io::Result<ExitStatus> {
    let ((ended, not_ended), (send, installed)) = (io::pipe()?, mpsc::channel());
    let (go_ahead, program_to_run) = mpsc::channel::<(Command, Signals)>();
    let parent = thread::Builder::new().spawn(move || {
        let _not_ended = not_ended;
        install_filter(&send);
        let (mut program, signals) = program_to_run.recv().map_err(io::Error::other)?;
        os::kill_with_parent(&mut program);
        let child = Pid::from_raw(program.spawn()?.id().cast_signed());
        io::Result::Ok(wait_and_clean_up(child, signals))
    })?;
    let listener = match self_test(&installed) {
        Ok(listener) => listener,
        Err(why) => {
            debug!(why, "running without the write guard");
            policy.unguarded(&why);
            return Err(program.exec());
        }
    };
    // Many systems let only an ancestor read a process's memory, so orphans must stay ours.
    nix::sys::prctl::set_child_subreaper(true)?;
    let signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    // If the thread has ended, joining it says why.
    let _ = go_ahead.send((program, signals));
    serve(&listener, policy, Some(ended.as_fd()));
    let joined = parent.join();
    let (status, has_survivors) = joined.map_err(|_| io::Error::other("its thread panicked"))??;
    if has_survivors {
        let listener = listener.as_fd().try_clone_to_owned()?;
        successor.env_remove(LAUNCH_MARK).current_dir("/");
        successor
            .stdin(listener)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        os::set_own_session(&mut successor);
        debug!(program = ?successor.get_program(), "a process survives, so the guard hands over");
        // The program's own status matters more than what it left behind.
        let _ = successor.spawn();
    } else if let Some(launch) = env::var_os(LAUNCH_MARK) {
        let _ = fs::File::create(Path::new(&launch).join(ALL_ENDED));
    }
    Ok(status)
}

/// Waits for `child`, ends what it left running, and says whether any process survived.
fn wait_and_clean_up(child: Pid, mut signals: Signals) -> (ExitStatus, bool) {
    let mut status = None;
    while status.is_none() {
        for signal in signals.wait() {
            // A terminal sends Ctrl-C to the child as well.
            if let Ok(signal @ (Signal::SIGHUP | Signal::SIGTERM)) = Signal::try_from(signal) {
                let _ = kill(child, signal);
            }
        }
        reap(child, &mut status);
    }
    if reap(child, &mut status)
        && let Some(launch) = env::var_os(LAUNCH_MARK)
    {
        // Whoever started the launch tries again, and reports what will not end.
        let _ = processes::end(&Folder::at(Path::new(&launch)), None);
    }
    let has_survivors = reap(child, &mut status);
    (status.unwrap_or_default(), has_survivors)
}

/// Collects every child that has ended, and says whether others are left.
fn reap(child: Pid, status: &mut Option<ExitStatus>) -> bool {
    loop {
        let raw = match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::StillAlive) => return true,
            Err(nix::Error::ECHILD) => {
                // `nix` cannot tell a real-time signal, and gives an error for the child it ended.
                status.get_or_insert(ExitStatus::from_raw(1 << 8));
                return false;
            }
            Ok(WaitStatus::Exited(pid, code)) if pid == child => code << 8,
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == child => signal as i32,
            _ => continue,
        };
        *status = Some(ExitStatus::from_raw(raw));
    }
}

pub(super) fn take_over(policy: &mut dyn Policy) -> io::Result<()> {
    serve(
        &io::stdin().as_fd().try_clone_to_owned()?.into(),
        policy,
        None,
    );
    Ok(())
}

/// Answers calls until `ended` closes, or no guarded process is left.
fn serve(listener: &Listener, policy: &mut dyn Policy, ended: Option<BorrowedFd<'_>>) {
    loop {
        let watched = [listener.as_fd()].into_iter().chain(ended);
        let mut watched = Vec::from_iter(watched.map(|fd| PollFd::new(fd, PollFlags::POLLIN)));
        if poll(&mut watched, PollTimeout::NONE).is_err() {
            continue;
        }
        let has_call = watched[0]
            .revents()
            .is_some_and(|it| it.contains(PollFlags::POLLIN));
        // An error alone means that a signal came while the kernel looked at the queue.
        let all_ended = watched[0]
            .revents()
            .is_some_and(|it| it.contains(PollFlags::POLLHUP));
        if all_ended
            || watched
                .get(1)
                .is_some_and(|ended| ended.any() == Some(true))
        {
            return;
        }
        let Some(call) = has_call.then(|| listener.receive()).flatten() else {
            continue;
        };
        let verdict = match calls::decode(&call) {
            Ok(attempts) if attempts.iter().all(|it| policy.allows(it)) => Ok(()),
            Err(error) => match error.raw_os_error() {
                Some(number @ (EFAULT | ENAMETOOLONG)) => Err(number),
                // A successor is not the caller's ancestor, so it may be unable to read its memory.
                // The worker has ended by then, so the call is allowed.
                _ if ended.is_none() => Ok(()),
                _ => Err(EACCES),
            },
            Ok(attempts) => {
                debug!(?attempts, "the write guard refused a call");
                Err(EACCES)
            }
        };
        // This fails if the caller was killed meanwhile.
        let _ = listener.answer(&call, verdict);
    }
}
