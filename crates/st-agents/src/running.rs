//! The handle on a started agent, and the ending of a launch from any process.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use crate::error::Context;
use crate::folder::{Folder, SPEC, WINDOW};
use crate::status::Reporter;
use crate::window::{self, Watch, Window};
use crate::{Error, Event, Pane, Result, processes};

/// An agent that was started.
///
/// Dropping it stops the events and leaves the agent alone: one in a window lives on, and a
/// headless one ends with this process.
#[derive(Debug)]
pub struct Running {
    folder: Folder,
    window: Option<(Window, Watch)>,
    muted: Arc<AtomicBool>,
    all_reported: Arc<(Mutex<bool>, Condvar)>,
}

impl Running {
    /// Runs `report`, which returns after the last event, on a thread of its own.
    pub(crate) fn new(
        folder: Folder,
        window: Option<(Window, Watch)>,
        reporter: Reporter,
        report: impl FnOnce(Reporter) + Send + 'static,
    ) -> Result<Self> {
        let muted = Arc::clone(&reporter.muted);
        let running = Self {
            folder,
            window,
            muted,
            all_reported: Arc::default(),
        };
        let all_reported = Arc::clone(&running.all_reported);
        thread::Builder::new()
            .spawn(move || {
                report(reporter);
                *all_reported
                    .0
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner) = true;
                all_reported.1.notify_all();
            })
            .context("watch", running.folder.path())?;
        Ok(running)
    }

    /// Picks up a window launch that any process started in `dir`.
    ///
    /// Only the current state is replayed: `Session`, `Usage` and `Said`, then `Working`, `Idle`,
    /// `NeedsPerson` or `Exited`. Gives `None` for a headless launch, which dies with its parent.
    pub fn rejoin(
        dir: &Path,
        on_event: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Option<Self>> {
        let folder = Folder::at(dir);
        let window = folder.load(WINDOW)?;
        window
            .map(|window| window::rejoin(folder, window, Reporter::new(on_event)))
            .transpose()
    }

    /// Its tmux pane, unless it is headless.
    pub fn pane(&self) -> Option<&Pane> {
        self.window.as_ref().map(|(window, _)| &window.pane)
    }

    /// Sends a message to an agent in a window, other than `sh`. In the middle of a turn, a coding
    /// agent queues it. A message that a paste would change is written to a file, and the agent is
    /// told to read that.
    ///
    /// Fails with [`Error::AtDialog`], having typed nothing, while a dialog is showing and before
    /// the first turn.
    pub fn send(&self, text: &str) -> Result<()> {
        let (window, _) = self.window.as_ref().ok_or(Error::CannotSend)?;
        window::send(&self.folder, window, text)
    }

    /// Ends the agent and all that it started, with TERM and then KILL, and closes its pane. The
    /// last events, `Exited` included, are delivered before this returns.
    pub fn stop(self) {
        // What cannot be ended now is left to a later `end_launch`, which reports it.
        let _ = end_launch(self.folder.path());
        let (reported, changed) = &*self.all_reported;
        let reported = reported.lock().unwrap_or_else(PoisonError::into_inner);
        // The wait is limited, because `on_event` may itself be waiting for the caller.
        drop(changed.wait_timeout_while(reported, Duration::from_secs(5), |reported| !*reported));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.muted.store(true, Ordering::Relaxed);
    }
}

/// Ends whatever is left of the launch in `dir`, and closes its pane if that is still its own.
///
/// Any process may call it, any number of times.
pub fn end_launch(dir: &Path) -> Result<()> {
    let folder = Folder::at(dir);
    // Keeps a helper that is only just starting from running the agent.
    folder.remove(SPEC)?;
    window::ask_helper_to_stop(&folder);
    processes::end(&folder, None)?;
    match folder.load::<Window>(WINDOW)? {
        Some(window) => window.pane.close(),
        None => Ok(()),
    }
}
