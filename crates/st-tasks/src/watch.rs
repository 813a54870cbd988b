//! Waiting. A waiter sleeps until the graph changes, a supervisor ends or a file changes, and
//! takes over from any supervisor that died.

use std::collections::{HashMap, HashSet};
use std::future::Future;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use st_graph::SubjectId;
use tokio::sync::Notify;

use crate::bell::{Listener, Topic};
use crate::error::{Doing, Error, Result};
use crate::lease::Lease;
use crate::project::Project;
use crate::task::Task;
use crate::vigil::Cues;

/// How often a supervisor may end with nothing changed before it counts as unable to run.
const RESTARTS: u32 = 5;

/// Make one before looking at the state, so that no change after the look is missed.
pub(crate) struct Watch<'p> {
    project: &'p Project,
    wake: Arc<Notify>,
    _listener: Listener,
    followed: HashSet<SubjectId>,
    ended: (mpsc::Sender<SubjectId>, mpsc::Receiver<SubjectId>),
    /// For each task, the log position when its supervisor last ended, and how often it did there.
    restarts: HashMap<SubjectId, (u64, u32)>,
    files: FileWatch,
}

impl<'p> Watch<'p> {
    pub(crate) fn new(project: &'p Project) -> Result<Self> {
        let wake = Arc::new(Notify::new());
        Ok(Self {
            project,
            _listener: project
                .store
                .bells
                .listen(Topic::Everything, wake.clone())?,
            wake,
            followed: HashSet::new(),
            ended: mpsc::channel(),
            restarts: HashMap::new(),
            files: FileWatch::default(),
        })
    }

    pub(crate) fn waker(&self) -> Arc<Notify> {
        self.wake.clone()
    }

    /// Sleeps until something may have changed. `active` are the tasks that the caller counts on.
    pub(crate) async fn changed(
        &mut self,
        active: impl IntoIterator<Item = SubjectId>,
    ) -> Result<()> {
        let ended: HashSet<_> = self.ended.1.try_iter().collect();
        self.followed.retain(|key| !ended.contains(key));
        // A worker starts no supervisors, so it has no use for the news of one's death.
        for key in active.into_iter().filter(|_| self.project.caller.is_none()) {
            if ended.contains(&key) {
                self.count_restart(key)?;
            }
            if self.followed.insert(key) {
                self.follow(key)?;
            }
        }
        for key in ended {
            self.project.ensure_supervisor(key)?;
        }
        self.wake.notified().await;
        Ok(())
    }

    /// As [`Self::changed`], for a caller that also waits for predicates.
    pub(crate) async fn changed_or_cued(
        &mut self,
        active: impl IntoIterator<Item = SubjectId>,
        cues: &Cues,
    ) -> Result<()> {
        if self.files.follow(&cues.files)? {
            return Ok(());
        }
        let touched = self.files.wake.clone();
        tokio::select! {
            changed = self.changed(active) => changed,
            () = touched.notified() => Ok(()),
            () = after(cues.retry_after) => Ok(()),
        }
    }

    fn follow(&self, key: SubjectId) -> Result<()> {
        self.project.ensure_supervisor(key)?;
        let (lock, ended, wake) = (
            self.project.home.lock(key),
            self.ended.0.clone(),
            self.waker(),
        );
        std::thread::spawn(move || {
            if Lease::take(&lock).map(drop).is_ok() && ended.send(key).is_ok() {
                wake.notify_one();
            }
        });
        Ok(())
    }

    fn count_restart(&mut self, key: SubjectId) -> Result<()> {
        let position = self.project.store.read(|view| Ok(view.log_position()?))?;
        let (at, times) = self.restarts.entry(key).or_default();
        *times = if *at == position { *times + 1 } else { 0 };
        *at = position;
        if *times < RESTARTS {
            return Ok(());
        }
        let id = self.project.store.task(key)?.id;
        let log = self.project.home.logs(&id).supervisor_errors();
        Err(Error::SupervisorLost { id, log })
    }
}

/// Follows files whose names are known only after a look at them.
#[derive(Default)]
pub(crate) struct FileWatch {
    wake: Arc<Notify>,
    known: (Vec<PathBuf>, HashSet<PathBuf>),
    _watcher: Option<RecommendedWatcher>,
}

impl FileWatch {
    /// Says whether the watch is new. A change may then have come before it, so look once more.
    pub(crate) fn follow(&mut self, paths: &[PathBuf]) -> Result<bool> {
        let wanted = (paths.to_vec(), folders_of(paths));
        if wanted == self.known {
            return Ok(false);
        }
        self._watcher = (!paths.is_empty())
            .then(|| watch_paths(paths, self.wake.clone()))
            .transpose()?;
        self.known = wanted;
        Ok(!paths.is_empty())
    }

    pub(crate) async fn changed(&self) {
        self.wake.notified().await;
    }
}

/// Folders are watched, because a file may be replaced, or not be there yet.
fn folders_of(paths: &[PathBuf]) -> HashSet<PathBuf> {
    let nearest =
        |path: &PathBuf| Some(path.ancestors().skip(1).find(|up| up.is_dir())?.to_owned());
    paths.iter().filter_map(nearest).collect()
}

/// Notifies `wake` when one of `paths` is made, written or removed, until the result is dropped.
pub(crate) fn watch_paths(paths: &[PathBuf], wake: Arc<Notify>) -> Result<RecommendedWatcher> {
    let wanted = paths.to_vec();
    let on_event = move |event: notify::Result<notify::Event>| {
        let matters = |changed: &PathBuf| wanted.iter().any(|path| path.starts_with(changed));
        let idle = |event: notify::Event| {
            event.kind.is_access() || !(event.need_rescan() || event.paths.iter().any(matters))
        };
        if !event.is_ok_and(idle) {
            wake.notify_one();
        }
    };
    let watcher = notify::recommended_watcher(on_event).map_err(std::io::Error::other);
    let mut watcher = watcher.doing("watch for changes")?;
    for folder in &folders_of(paths) {
        let watched = watcher.watch(folder, RecursiveMode::NonRecursive);
        watched.map_err(std::io::Error::other).at("watch", folder)?;
    }
    Ok(watcher)
}

/// Runs a call that may block for long on a thread that nobody has to wait for.
pub(crate) async fn off_thread<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let thread = std::thread::spawn(move || drop(sender.send(call())));
    match receiver.await {
        Ok(value) => value,
        Err(_) => std::panic::resume_unwind(thread.join().err().unwrap_or_else(|| Box::new(()))),
    }
}

impl Project {
    /// Runs `work` until it ends, the time runs out or the caller interrupts.
    pub(crate) fn block_on<T>(
        &self,
        timeout: Option<Duration>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        runtime.doing("start waiting")?.block_on(async {
            tokio::select! {
                biased;
                outcome = work => outcome,
                () = self.interrupt.notified() => Err(Error::Interrupted),
                () = after(timeout) => Err(Error::TimedOut),
            }
        })
    }

    /// The task, as soon as `reached` holds of it.
    pub(crate) async fn until(
        &self,
        key: SubjectId,
        reached: impl Fn(&Task) -> bool,
    ) -> Result<Task> {
        let mut watch = Watch::new(self)?;
        loop {
            let task = self.store.task(key)?;
            if reached(&task) {
                return Ok(task);
            }
            watch
                .changed(task.state().is_active().then_some(key))
                .await?;
        }
    }
}

/// Completes after `delay`, or never.
pub(crate) async fn after(delay: Option<Duration>) {
    match delay {
        Some(delay) => tokio::time::sleep(delay).await,
        None => std::future::pending().await,
    }
}
