//! The helper's main job: to be the agent's parent inside its pane. It turns hooks into the status
//! file, and sees to it that nothing of the agent outlives the window.

use std::io;
use std::path::Path;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;
use std::{env, thread};

use nix::unistd::Pid;
use notify::RecommendedWatcher;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::feed::Follower;
use super::lookout::Lookout;
use super::watch::on_change;
use super::{Order, Window};
use crate::adapter::{Mode, Progress, Reader};
use crate::error::Context;
use crate::folder::{ALIVE, FAULT, FEED, Folder, ORDER, STATUS, STOP, WINDOW};
use crate::lines::{ending, last_lines};
use crate::log::Log;
use crate::status::{Pacer, Phase};
use crate::{Error, Exit, Pane, Result, processes};

/// These describe the pane, so the caller's values would be wrong in it.
const TERMINAL: [&str; 7] = [
    "TERM",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
    "TMUX",
    "TMUX_PANE",
    "COLUMNS",
    "LINES",
];

enum Wake {
    Changed,
    End(End),
}

enum End {
    Exited(io::Result<ExitStatus>),
    Stopped,
    HungUp,
}

/// Runs the launch in `folder` to its end. The pane closes with this process, so a fault goes
/// into the folder, where the starter looks for it.
pub(super) fn run(folder: &Folder) {
    let kept = folder.lock(ALIVE).and_then(|_alive| {
        let mut keeper = Keeper::start(folder)?;
        let end = keeper.keep();
        keeper.finish(end)
    });
    if let Err(error) = kept {
        let _ = folder.write(FAULT, error.to_string());
        let _ = processes::end(folder, None);
    }
}

struct Keeper<'a> {
    folder: &'a Folder,
    pane: Pane,
    wakes: Receiver<Wake>,
    watcher: RecommendedWatcher,
    /// Set for an agent that converses.
    reader: Option<Box<dyn Reader>>,
    feed: Follower,
    transcript: Option<Follower>,
    lookout: Lookout,
    progress: Progress,
}

impl<'a> Keeper<'a> {
    fn start(folder: &'a Folder) -> Result<Self> {
        let order = folder.load::<Order>(ORDER);
        folder.remove(ORDER)?;
        let Order {
            agent,
            invocation,
            log,
        } = order?.ok_or_else(|| Error::Invalid("the launch was called off".into()))?;
        let (wake, wakes) = mpsc::channel();
        forward_signals(wake.clone()).context("handle signals for", folder.path())?;
        let changed = wake.clone();
        let watcher = on_change(folder.path(), move || drop(changed.send(Wake::Changed)))?;
        let pane = Pane::claim()?;
        let reader = agent.adapter().map(|adapter| adapter.reader(Mode::Window));
        let mut progress = Progress::new(Log::open(Path::new(&log))?, invocation.earlier_usage);
        if reader.is_none() {
            progress.work();
        }
        folder.open(FEED)?;
        folder.save(STATUS, &progress.status)?;

        // tmux shows this as the pane's folder.
        env::set_current_dir(&invocation.cwd).context("work in", &invocation.cwd)?;
        let mut command = invocation.command(Stdio::inherit())?;
        for name in TERMINAL {
            match env::var_os(name) {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        forward_exit(command.spawn().context("start", &invocation.program)?, wake);
        folder.save(
            WINDOW,
            &Window {
                pane: pane.clone(),
                agent: agent.clone(),
            },
        )?;
        let (feed, lookout) = (Follower::new(folder.file(FEED)), Lookout::new(agent));
        Ok(Self {
            folder,
            pane,
            wakes,
            watcher,
            reader,
            feed,
            transcript: None,
            lookout,
            progress,
        })
    }

    /// Keeps the status file current until something ends the launch.
    fn keep(&mut self) -> End {
        let mut pacer = Pacer::default();
        while !self.folder.file(STOP).exists() {
            self.catch_up();
            if self.progress.idle_at.is_some_and(|at| at <= Instant::now()) {
                self.progress.idle();
            }
            self.lookout.look_if_due(&self.pane, &mut self.progress);
            if pacer.admit(&self.progress.status) {
                // A full disk is no reason to end the agent; the next change tries again.
                let _ = self.folder.save(STATUS, &self.progress.status);
            }
            let timers = [self.progress.idle_at, self.lookout.next_look()]
                .into_iter()
                .flatten();
            let timers = timers.map(|at| at.saturating_duration_since(Instant::now()));
            let wake = match timers.chain(pacer.due_in(&self.progress.status)).min() {
                Some(time) => self.wakes.recv_timeout(time).ok(),
                None => self.wakes.recv().ok(),
            };
            for wake in wake.into_iter().chain(self.wakes.try_iter()) {
                if let Wake::End(end) = wake {
                    return end;
                }
            }
        }
        End::Stopped
    }

    fn catch_up(&mut self) {
        let Some(reader) = &mut self.reader else {
            return;
        };
        let progress = &mut self.progress;
        self.feed.catch_up(|event| reader.read(event, progress));
        if let Some(path) = &progress.transcript
            && self
                .transcript
                .as_ref()
                .is_none_or(|followed| followed.path() != path)
        {
            self.transcript = Some(Follower::new(path.clone()));
        }
        if let Some(transcript) = &mut self.transcript {
            transcript.watch_with(&mut self.watcher);
            transcript.catch_up(|event| reader.read(event, progress));
        }
    }

    fn finish(mut self, end: End) -> Result<()> {
        if matches!(end, End::Exited(_)) {
            self.pane.flush();
        }
        // Before the agent is ended, because it takes its screen with it.
        let screen = self.pane.capture();
        // A process that even KILL does not end must not keep the exit from being told.
        let _ = processes::end(self.folder, Some(Pid::this()));
        self.catch_up();

        let Progress {
            mut status,
            mut log,
            error,
            ..
        } = self.progress;
        let shown = screen.as_deref().unwrap_or_default();
        match self.reader {
            Some(_) if !shown.is_empty() => log.line("[the last screen]"),
            Some(_) => {}
            None => status.say(&last_lines(shown, 1)),
        }
        log.line(shown);
        drop(log);
        status.phase = Phase::Exited(match end {
            End::HungUp => Exit::Vanished,
            End::Stopped => Exit::Failed("stopped".into()),
            // The agent may notice the hangup before we do.
            End::Exited(_) if screen.is_err() => Exit::Vanished,
            End::Exited(Ok(code)) => Exit::judge(code, error.as_deref(), &ending(shown)),
            End::Exited(Err(error)) => Exit::Failed(format!("cannot wait for the agent: {error}")),
        });
        self.folder.save(STATUS, &status).map(drop)
    }
}

fn forward_signals(wake: Sender<Wake>) -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGTERM, SIGINT, SIGQUIT])?;
    thread::Builder::new().spawn(move || {
        for signal in signals.forever() {
            let end = match signal {
                SIGHUP => End::HungUp,
                SIGTERM => End::Stopped,
                // Ctrl-C in the pane is meant for the agent, which gets it too.
                _ => continue,
            };
            let _ = wake.send(Wake::End(end));
        }
    })?;
    Ok(())
}

fn forward_exit(mut agent: Child, wake: Sender<Wake>) {
    thread::spawn(move || wake.send(Wake::End(End::Exited(agent.wait()))));
}
