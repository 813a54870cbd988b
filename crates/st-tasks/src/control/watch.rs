//! Waiting for tasks. A waiter sleeps until the graph changes, a supervisor ends or a file changes, and
//! replaces any supervisor that died.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, mpsc};

use st_graph::SubjectId;
use tokio::sync::Notify;

use super::wake::ensure_supervisor;
use crate::model::{Error, Result, Task};
use crate::services::Services;
use crate::store;
use crate::sys::{FileLock, FileWatch, Listener, Topic, WakeConditions, after};

/// How often a supervisor may end with nothing changed before it counts as unable to run.
const RESTARTS: u32 = 5;

/// Waits for changes. Make one before reading the state, so that no later change is missed.
pub(crate) struct Watch<'p> {
    services: &'p Services,
    listener: Listener,
    followed: HashSet<SubjectId>,
    ended: (mpsc::Sender<SubjectId>, mpsc::Receiver<SubjectId>),
    /// For each task, the log position when its supervisor last ended, and how often it did there.
    restarts: HashMap<SubjectId, (u64, u32)>,
    files: FileWatch,
}

impl<'p> Watch<'p> {
    pub(crate) fn new(services: &'p Services) -> Result<Self> {
        Ok(Self {
            services,
            listener: services.store.notifier.listen(Topic::Everything)?,
            followed: HashSet::new(),
            ended: mpsc::channel(),
            restarts: HashMap::new(),
            files: FileWatch::default(),
        })
    }

    pub(crate) fn waker(&self) -> Arc<Notify> {
        self.listener.waker()
    }

    /// Sleeps until something may have changed. `active` are the tasks that the caller counts on.
    pub(crate) async fn changed(
        &mut self,
        active: impl IntoIterator<Item = SubjectId>,
    ) -> Result<()> {
        let ended: HashSet<_> = self.ended.1.try_iter().collect();
        self.followed.retain(|key| !ended.contains(key));
        // A worker starts no supervisors, so it need not watch for their end.
        for key in active.into_iter().filter(|_| !self.services.is_in_worker()) {
            if ended.contains(&key) {
                self.count_restart(key)?;
            }
            if self.followed.insert(key) {
                self.follow(key)?;
            }
        }
        for key in ended {
            ensure_supervisor(self.services, key)?;
        }
        self.listener.notified().await;
        Ok(())
    }

    /// As [`Self::changed`], for a caller that also waits for predicates.
    pub(crate) async fn changed_or_woken(
        &mut self,
        active: impl IntoIterator<Item = SubjectId>,
        wake_on: &WakeConditions,
    ) -> Result<()> {
        if self.files.follow(&wake_on.files)? {
            return Ok(());
        }
        let touched = self.files.waker();
        tokio::select! {
            changed = self.changed(active) => changed,
            () = touched.notified() => Ok(()),
            () = after(wake_on.retry_after) => Ok(()),
        }
    }

    fn follow(&self, key: SubjectId) -> Result<()> {
        ensure_supervisor(self.services, key)?;
        let (lock, ended, wake) = (
            self.services.home.lock(key),
            self.ended.0.clone(),
            self.waker(),
        );
        std::thread::spawn(move || {
            if FileLock::take(&lock).map(drop).is_ok() && ended.send(key).is_ok() {
                wake.notify_one();
            }
        });
        Ok(())
    }

    fn count_restart(&mut self, key: SubjectId) -> Result<()> {
        let position = self.services.store.log_position()?;
        let (at, times) = self.restarts.entry(key).or_default();
        *times = if *at == position { *times + 1 } else { 0 };
        *at = position;
        if *times < RESTARTS {
            return Ok(());
        }
        let id = self.services.store.task(key)?.id;
        let log = self.services.home.logs(&id).supervisor_errors();
        Err(Error::SupervisorLost { id, log })
    }
}

/// The task, as soon as `reached` holds of it.
pub(crate) async fn until(
    services: &Services,
    key: SubjectId,
    reached: impl Fn(&Task) -> bool,
) -> Result<Task> {
    let mut watch = Watch::new(services)?;
    loop {
        let task = services.store.task(key)?;
        if reached(&task) {
            return Ok(task);
        }
        watch
            .changed(task.state().is_active().then_some(key))
            .await?;
    }
}

/// The tasks, at a moment when none of them is running or verifying, but for those that are blocked until a
/// person acts.
pub(crate) async fn until_none_is_active(
    services: &Services,
    keys: &[SubjectId],
) -> Result<Vec<Task>> {
    let mut watch = Watch::new(services)?;
    loop {
        let tasks = services.store.read(|view| {
            let tasks = keys.iter().map(|&key| store::load_key(view, key));
            tasks.collect::<Result<Vec<_>>>()
        })?;
        let active = tasks
            .iter()
            .filter(|task| task.state().is_active() && !task.is_blocked());
        let active = Vec::from_iter(active.map(|task| task.key));
        if active.is_empty() {
            return Ok(tasks);
        }
        watch.changed(active).await?;
    }
}
