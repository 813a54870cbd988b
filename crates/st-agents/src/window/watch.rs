//! Follows a window launch from outside. It sleeps until the status file changes or the helper's
//! lock comes free.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::thread;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::Window;
use crate::error::Context;
use crate::folder::{Folder, HELPER_LOCK, STATUS};
use crate::status::{Phase, Reporter, Status};
use crate::{Exit, Result, Running, processes};

#[derive(Debug, PartialEq)]
enum Wake {
    Changed,
    HelperGone,
    Dropped,
}

/// Ends the watching when dropped.
#[derive(Debug)]
pub(crate) struct Watch(Sender<Wake>);

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.0.send(Wake::Dropped);
    }
}

pub(super) fn from_start(folder: Folder, window: Window, reporter: Reporter) -> Result<Running> {
    watch(folder, window, reporter, Reporter::report)
}

pub(crate) fn rejoin(folder: Folder, window: Window, reporter: Reporter) -> Result<Running> {
    watch(folder, window, reporter, Reporter::replay)
}

fn watch(
    folder: Folder,
    window: Window,
    reporter: Reporter,
    mut report: fn(&mut Reporter, &Status),
) -> Result<Running> {
    let (wake, wakes) = mpsc::channel();
    let changed = wake.clone();
    let watcher = on_change(folder.path(), move || drop(changed.send(Wake::Changed)))?;
    let alive = File::open(folder.file(HELPER_LOCK)).context("open", folder.file(HELPER_LOCK))?;
    let gone = wake.clone();
    let await_helper = move || {
        while alive
            .lock_shared()
            .is_err_and(|error| error.kind() == io::ErrorKind::Interrupted)
        {}
        drop(alive);
        gone.send(Wake::HelperGone)
    };
    thread::Builder::new()
        .spawn(await_helper)
        .context("watch", folder.path())?;

    let pane = window.pane.clone();
    Running::new(
        folder.clone(),
        Some((window, Watch(wake))),
        reporter,
        move |mut reporter| {
            let _watcher = watcher;
            let mut status = Status::default();
            let mut wake = if folder.is_helper_running() {
                Wake::Changed
            } else {
                Wake::HelperGone
            };
            while wake != Wake::Dropped {
                status = folder.load(STATUS).ok().flatten().unwrap_or(status);
                if wake == Wake::HelperGone && !matches!(status.phase, Phase::Exited(_)) {
                    // The helper was killed before it could clear up.
                    let _ = processes::end(&folder, None);
                    status.phase = Phase::Exited(Exit::Vanished);
                }
                let exited = matches!(status.phase, Phase::Exited(_));
                if exited {
                    // It is closing by itself, but `Exited` promises that it is gone.
                    let _ = pane.close();
                }
                report(&mut reporter, &status);
                if exited {
                    return;
                }
                report = Reporter::report;
                wake = wakes.recv().unwrap_or(Wake::Dropped);
            }
        },
    )
}

/// Calls `changed` whenever something in `folder` is written, for as long as the watcher is kept.
pub(super) fn on_change(
    folder: &Path,
    changed: impl Fn() + Send + 'static,
) -> Result<RecommendedWatcher> {
    let handler = move |event: notify::Result<notify::Event>| {
        // Our own reading must not wake us.
        if !event.is_ok_and(|event| event.kind.is_access()) {
            changed();
        }
    };
    notify::recommended_watcher(handler)
        .and_then(|mut watcher| {
            watcher
                .watch(folder, RecursiveMode::NonRecursive)
                .map(|()| watcher)
        })
        .map_err(io::Error::other)
        .context("watch", folder)
}
