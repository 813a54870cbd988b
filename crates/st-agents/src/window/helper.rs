//! The helper, which is the agent's parent inside its pane. It keeps the status file up to date
//! from the agent's hooks, and ends all of the agent's processes when the window closes.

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

use super::dialogs::DialogDetector;
use super::watch::on_change;
use super::{LaunchSpec, Window};
use crate::adapter::{Mode, Progress, Reader};
use crate::error::Context;
use crate::event_file::EventFile;
use crate::folder::{Folder, HELPER_LOCK, HOOK_EVENTS, SPEC, START_ERROR, STATUS, STOP, WINDOW};
use crate::lines::{ending, last_lines};
use crate::silence::Silence;
use crate::status::{Phase, Throttle};
use crate::{Agent, Error, Exit, Pane, Result, processes};

/// These describe the pane, so the caller's values would be wrong in it.
const TERMINAL_VARIABLES: [&str; 7] = [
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

/// Runs the launch in `folder` to its end. The pane closes with this process, so an error is
/// written to the folder, where the starting process looks for it.
pub(super) fn run(folder: &Folder) {
    let result = folder.lock(HELPER_LOCK).and_then(|_alive| {
        let mut helper = Helper::start(folder)?;
        let end = helper.monitor();
        helper.finish(end)
    });
    if let Err(error) = result {
        let _ = folder.write(START_ERROR, error.to_string());
        let _ = processes::end(folder, None);
    }
}

struct Helper<'a> {
    folder: &'a Folder,
    pane: Pane,
    wakes: Receiver<Wake>,
    watcher: RecommendedWatcher,
    /// Set for an agent that has sessions.
    reader: Option<Box<dyn Reader>>,
    hook_events: EventFile,
    transcript: Option<EventFile>,
    dialogs: DialogDetector,
    progress: Progress,
    agent: Agent,
    silence: Option<Silence>,
    /// For an agent without events, a change of this is its output.
    screen: String,
}

impl<'a> Helper<'a> {
    fn start(folder: &'a Folder) -> Result<Self> {
        let spec = folder.load::<LaunchSpec>(SPEC);
        folder.remove(SPEC)?;
        let LaunchSpec {
            agent,
            invocation,
            log,
            stall,
        } = spec?.ok_or_else(|| Error::Invalid("the launch was called off".into()))?;
        let (wake, wakes) = mpsc::channel();
        forward_signals(wake.clone()).context("handle signals for", folder.path())?;
        let changed = wake.clone();
        let watcher = on_change(folder.path(), move || drop(changed.send(Wake::Changed)))?;
        let pane = Pane::mark_current()?;
        let reader = agent.adapter().map(|adapter| adapter.reader(Mode::Window));
        let mut progress = Progress::of_launch(Path::new(&log), &invocation)?;
        if reader.is_none() {
            progress.work();
        }
        folder.open(HOOK_EVENTS)?;
        folder.save(STATUS, &progress.status)?;

        // tmux shows this as the pane's folder.
        env::set_current_dir(&invocation.cwd).context("work in", &invocation.cwd)?;
        let mut command = invocation.command(Stdio::inherit())?;
        for name in TERMINAL_VARIABLES {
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
        let (hook_events, dialogs) = (
            EventFile::new(folder.file(HOOK_EVENTS)),
            DialogDetector::new(agent.clone()),
        );
        Ok(Self {
            folder,
            pane,
            wakes,
            watcher,
            reader,
            hook_events,
            transcript: None,
            dialogs,
            progress,
            silence: stall.map(|limit| Silence::new(limit, &agent, folder, Pid::this())),
            agent,
            screen: String::new(),
        })
    }

    /// Keeps the status file current until something ends the launch.
    fn monitor(&mut self) -> End {
        let mut throttle = Throttle::default();
        while !self.folder.file(STOP).exists() {
            self.catch_up();
            if self.progress.idle_at.is_some_and(|at| at <= Instant::now()) {
                self.progress.idle();
            }
            self.dialogs.check_if_due(&self.pane, &mut self.progress);
            let stall_check = self.check_for_stall();
            if throttle.admit(&self.progress.status) {
                // A full disk is no reason to end the agent; the next change tries again.
                let _ = self.folder.save(STATUS, &self.progress.status);
            }
            let timers = [self.progress.idle_at, self.dialogs.next_check()]
                .into_iter()
                .flatten();
            let timers = timers.map(|at| at.saturating_duration_since(Instant::now()));
            let wake = match timers
                .chain(stall_check)
                .chain(throttle.due_in(&self.progress.status))
                .min()
            {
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

    /// Says when to check again. An agent that waits for a person is not stalled.
    fn check_for_stall(&mut self) -> Option<std::time::Duration> {
        let (silence, status) = (self.silence.as_mut()?, &self.progress.status);
        let is_at_work = status.phase == Phase::Working
            || (status.phase == Phase::Idle && status.is_in_background);
        if !is_at_work || status.interruption.is_some() {
            silence.reset();
            return None;
        }
        if self.reader.is_none() && silence.due_in().is_zero() {
            let screen = self.pane.capture().unwrap_or_default();
            if std::mem::replace(&mut self.screen, screen) != self.screen {
                silence.reset();
            }
        }
        if silence.has_lasted() {
            self.progress.stall(silence.limit);
        }
        Some(silence.due_in())
    }

    fn catch_up(&mut self) {
        let Some(reader) = &mut self.reader else {
            return;
        };
        let (progress, silence) = (&mut self.progress, &mut self.silence);
        let mut read = |event: &serde_json::Value, progress: &mut Progress| {
            silence.iter_mut().for_each(Silence::reset);
            progress.end_stall();
            reader.read(event, progress);
        };
        self.hook_events.catch_up(|event| read(event, progress));
        if let Some(path) = &progress.transcript
            && self
                .transcript
                .as_ref()
                .is_none_or(|followed| followed.path() != path)
        {
            self.transcript = Some(EventFile::new(path.clone()));
        }
        if let Some(transcript) = &mut self.transcript {
            transcript.watch_with(&mut self.watcher);
            transcript.catch_up(|event| read(event, progress));
        }
    }

    fn finish(mut self, end: End) -> Result<()> {
        if matches!(end, End::Exited(_)) {
            self.pane.flush();
        }
        // Captured first, because the agent clears its screen when it ends.
        let screen = self.pane.capture();
        // The exit is reported even if a process survives KILL.
        let _ = processes::end(self.folder, Some(Pid::this()));
        self.catch_up();

        let shown = screen.as_deref().unwrap_or_default();
        let exit = match end {
            End::HungUp => Exit::Vanished,
            End::Stopped => Exit::Failed("stopped".into()),
            // The agent may notice the hangup before we do.
            End::Exited(_) if screen.is_err() => Exit::Vanished,
            End::Exited(Ok(code)) => self.progress.exit(&self.agent, code, &ending(shown)),
            End::Exited(Err(error)) => Exit::Failed(format!("cannot wait for the agent: {error}")),
        };
        let Progress {
            mut status,
            mut log,
            ..
        } = self.progress;
        match self.reader {
            Some(_) if !shown.is_empty() => log.line("[the last screen]"),
            Some(_) => {}
            None => status.say(&last_lines(shown, 1)),
        }
        log.line(shown);
        drop(log);
        status.phase = Phase::Exited(exit);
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
