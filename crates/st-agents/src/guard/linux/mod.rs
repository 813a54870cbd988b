//! The guard on seccomp's user notifications. One thread takes the filter and starts the program,
//! which inherits it, and another answers.

mod caller;
mod calls;
mod filter;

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

use self::filter::Listener;
use super::Policy;
use crate::folder::{DESERTED, Folder};
use crate::{LAUNCH_MARK, os, processes};

pub(super) fn probe() -> Result<(), String> {
    let (send, installed) = mpsc::channel();
    thread::spawn(move || take_filter(&send));
    try_out(&installed).map(drop)
}

/// A filter binds only the thread that installs it. That then makes one call, at a path where nothing can be made.
fn take_filter(send: &mpsc::Sender<io::Result<Listener>>) {
    let _ = send.send(Listener::install());
    let _ = fs::create_dir("/proc/st-probe");
}

/// Answers the call of [`take_filter`].
fn try_out(installed: &mpsc::Receiver<io::Result<Listener>>) -> Result<Listener, String> {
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
    mut heir: Command,
) -> io::Result<ExitStatus> {
    let ((over, not_over), (send, installed)) = (io::pipe()?, mpsc::channel());
    let (go_ahead, orders) = mpsc::channel::<(Command, Signals)>();
    let parent = thread::Builder::new().spawn(move || {
        let _not_over = not_over;
        take_filter(&send);
        let (mut program, signals) = orders.recv().map_err(io::Error::other)?;
        os::tie(&mut program);
        let child = Pid::from_raw(program.spawn()?.id().cast_signed());
        io::Result::Ok(outlast(child, signals))
    })?;
    let listener = match try_out(&installed) {
        Ok(listener) => listener,
        Err(why) => {
            policy.unguarded(&why);
            return Err(program.exec());
        }
    };
    // Many systems let only an ancestor read a process's memory, so orphans must stay ours.
    nix::sys::prctl::set_child_subreaper(true)?;
    let signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    // If the thread has ended, joining it says why.
    let _ = go_ahead.send((program, signals));
    serve(&listener, policy, Some(over.as_fd()));
    let ended = parent.join();
    let (status, spared) = ended.map_err(|_| io::Error::other("its thread panicked"))??;
    if spared {
        let listener = listener.as_fd().try_clone_to_owned()?;
        heir.env_remove(LAUNCH_MARK).current_dir("/");
        heir.stdin(listener)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        os::leave_session(&mut heir);
        // The program's own status matters more than what it left behind.
        let _ = heir.spawn();
    } else if let Some(launch) = env::var_os(LAUNCH_MARK) {
        let _ = fs::File::create(Path::new(&launch).join(DESERTED));
    }
    Ok(status)
}

/// Waits for `child`, ends what it left running, and says whether anything was spared.
fn outlast(child: Pid, mut signals: Signals) -> (ExitStatus, bool) {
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
    let spared = reap(child, &mut status);
    (status.unwrap_or_default(), spared)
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

pub(super) fn inherit(policy: &mut dyn Policy) -> io::Result<()> {
    serve(
        &io::stdin().as_fd().try_clone_to_owned()?.into(),
        policy,
        None,
    );
    Ok(())
}

/// Answers calls until `over` closes, or no guarded process is left.
fn serve(listener: &Listener, policy: &mut dyn Policy, over: Option<BorrowedFd<'_>>) {
    loop {
        let watched = [listener.as_fd()].into_iter().chain(over);
        let mut watched = Vec::from_iter(watched.map(|fd| PollFd::new(fd, PollFlags::POLLIN)));
        if poll(&mut watched, PollTimeout::NONE).is_err() {
            continue;
        }
        let has_call = watched[0]
            .revents()
            .is_some_and(|it| it.contains(PollFlags::POLLIN));
        // An error alone means that a signal came while the kernel looked at the queue.
        let deserted = watched[0]
            .revents()
            .is_some_and(|it| it.contains(PollFlags::POLLHUP));
        if deserted || watched.get(1).is_some_and(|over| over.any() == Some(true)) {
            return;
        }
        let Some(call) = has_call.then(|| listener.receive()).flatten() else {
            continue;
        };
        let verdict = match calls::decode(&call) {
            Ok(attempts) if attempts.iter().all(|it| policy.allows(it)) => Ok(()),
            Err(error) => match error.raw_os_error() {
                Some(number @ (EFAULT | ENAMETOOLONG)) => Err(number),
                // An heir is nobody's ancestor, and its worker is over.
                _ if over.is_none() => Ok(()),
                _ => Err(EACCES),
            },
            Ok(_) => Err(EACCES),
        };
        // This fails if the caller was killed meanwhile.
        let _ = listener.answer(&call, verdict);
    }
}
