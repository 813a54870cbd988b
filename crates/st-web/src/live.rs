//! Telling open pages that they are out of date, and remembering which workers have changes.
//!
//! The graph wakes us when it changes. Output and files are not in it, so a page that shows a
//! running worker also polls.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use st_tasks::{Id, Project, Tally, WorkerState, WorkerSummary};
use tokio::sync::watch;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::WatchStream;

use crate::routes::App;

/// How long a worktree's tally is cached: while its worker runs, and otherwise.
const MAX_AGE: [Duration; 2] = [Duration::from_millis(1500), Duration::from_secs(15)];

#[derive(Debug, Default)]
pub(crate) struct Live {
    changed: watch::Sender<()>,
    tallies: Mutex<HashMap<Id, Cached>>,
}

#[derive(Clone, Copy, Debug)]
struct Cached {
    tally: Option<Tally>,
    state: WorkerState,
    /// When it was computed, or `None` once it has been invalidated.
    at: Option<Instant>,
}

impl Cached {
    fn invalidate(&mut self) {
        if self.state != WorkerState::Running && self.tally.is_some_and(|it| it.files > 0) {
            self.at = None;
        }
    }
}

impl Live {
    fn tallies(&self) -> MutexGuard<'_, HashMap<Id, Cached>> {
        self.tallies.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What a worker has changed, if anything. Without `may_refresh`, only the cache is read.
    pub(crate) fn changes(
        &self,
        project: &Project,
        worker: &WorkerSummary,
        may_refresh: bool,
    ) -> Option<Tally> {
        let max_age = MAX_AGE[usize::from(worker.state != WorkerState::Running)];
        let is_usable = |cached: &Cached| {
            !may_refresh
                || (cached.state == worker.state
                    && cached.at.is_some_and(|at| at.elapsed() < max_age))
        };
        let known = self.tallies().get(&worker.id).copied().filter(is_usable);
        let tally = match known {
            Some(cached) => cached.tally,
            None if may_refresh && worker.branch.is_some() => {
                let (tally, state) = (project.tally(&worker.id.to_string()).ok(), worker.state);
                self.tallies().insert(
                    worker.id.clone(),
                    Cached {
                        tally,
                        state,
                        at: Some(Instant::now()),
                    },
                );
                tally
            }
            None => None,
        };
        tally.filter(|tally| tally.files > 0)
    }
}

/// Passes each change of the graph on to the pages, from a thread of its own.
pub(crate) fn follow(app: Arc<App>) {
    std::thread::spawn(move || {
        loop {
            // The page reports what is wrong with the project when it next asks.
            let _ = Project::open(app.environment.clone()).and_then(|project| {
                project.watch(|| {
                    // A merge or a clean changes a finished worker's tally, though not its state.
                    app.live.tallies().values_mut().for_each(Cached::invalidate);
                    app.live.changed.send_replace(());
                    ControlFlow::<()>::Continue(())
                })
            });
            app.live.changed.send_replace(());
            std::thread::sleep(Duration::from_secs(1));
        }
    });
}

/// One event at once, and one for each change after that.
pub(crate) async fn events(State(app): State<Arc<App>>) -> impl IntoResponse {
    let changes = WatchStream::new(app.live.changed.subscribe());
    let events = changes.map(|()| Ok::<_, Infallible>(Event::default().data("changed")));
    Sse::new(events).keep_alive(KeepAlive::default())
}
