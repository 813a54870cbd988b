//! The graph: how tasks, runs, facts and questions are kept in it, and the changes that must happen in
//! one transaction.

pub(crate) mod asks;
pub(crate) mod budgets;
pub(crate) mod facts;
pub(crate) mod fans;
pub(crate) mod news;
pub(crate) mod order;
pub(crate) mod pauses;
pub(crate) mod ports;
pub(crate) mod pulls;
pub(crate) mod reviews;
pub(crate) mod rounds;
pub(crate) mod runs;
mod seats;
pub(crate) mod sent;
mod tasks;
#[cfg(test)]
pub(crate) mod testing;
mod transition;

use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use st_graph::{Change, Graph, SubjectId, View};
use st_worktree::fail_point;
use tracing::debug;

pub use self::asks::Answered;
pub(crate) use self::asks::{Ask, Reviewers};
pub(crate) use self::facts::{FACT_KIND, ProjectFacts};
pub use self::facts::{Fact, FactChange};
pub use self::news::News;
pub use self::reviews::{Comment, ReviewNotes};
pub(crate) use self::runs::{CheckoutTarget, Run, RunRecord};
pub(crate) use self::seats::SharedFolder;
pub use self::sent::{MessageState, SentMessage};
use self::tasks::save_changes;
pub(crate) use self::tasks::{
    Scope, add_judgement, add_task, attempt, count, dependencies, describe, find, has_worker,
    id_of, insert, is_note_taken, is_planned, judgements, list, load, load_id, load_key,
    next_worker_id, note_new_order, nudge, planned_keys, priority, remove, reporting_to, save,
    set_dependencies, set_text, state_of, take_note_once, tasks, text, unknown, was_nudged,
};
pub(crate) use self::transition::{
    apply, apply_all, cancel, drop_steps, fail_attempt, reconsider, resume, update_dependents,
};
use crate::model::{Error, Id, IoContext, MemberStatus, Result, Task};
use crate::sys::{FileLock, Home, Notifier};

/// Clones share one connection, so none may be used inside a transaction of another.
#[derive(Clone, Debug)]
pub(crate) struct Store {
    graph: Arc<Mutex<Graph>>,
    home: Home,
    pub notifier: Notifier,
}

impl Store {
    pub(crate) fn open(home: &Home) -> Result<Self> {
        // SQLite would treat a truncated file as a new database, and the runs would seem to be
        // gone.
        if home.database().metadata().is_ok_and(|it| it.len() == 0) && home.has_runs() {
            return Err(st_graph::Error::Damaged("the file is empty".into()).into());
        }
        let graph = Graph::open(home.database())
            .map_err(|error| explain_storage_error(home, error.into()))?;
        Ok(Self {
            graph: Arc::new(Mutex::new(graph)),
            home: home.clone(),
            notifier: Notifier::new(home),
        })
    }

    fn graph(&self) -> MutexGuard<'_, Graph> {
        self.graph.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&View<'_>) -> Result<T>) -> Result<T> {
        read(&self.graph().read()?)
    }

    /// Runs `write` as one transaction, and wakes whoever waits for a change. Writers queue for the write lock,
    /// where SQLite would have them poll and give up.
    pub(crate) fn write<T>(&self, write: impl FnOnce(&Change<'_>) -> Result<T>) -> Result<T> {
        let mut graph = self.graph();
        let _write_lock = FileLock::take(&self.home.write_lock())?;
        let _span = tracing::debug_span!("write_lock").entered();
        let transact = || {
            let change = graph.write()?;
            let before = change.log_position()?;
            let value = write(&change)?;
            let changed = change.changed_after(before)?;
            if !changed.is_empty() {
                debug!(subjects = changed.len(), "commit");
                self.notifier.notify_for(changed);
                fail_point("before a commit");
                change.commit()?;
                fail_point("after a commit");
            }
            Ok(value)
        };
        transact().map_err(|error| explain_storage_error(&self.home, error))
    }

    /// Rewrites the database without the bytes of what has been purged.
    pub(crate) fn scrub(&self) -> Result<()> {
        self.graph()
            .scrub()
            .map(drop)
            .map_err(|error| explain_storage_error(&self.home, error.into()))
    }

    pub(crate) fn home(&self) -> &Home {
        &self.home
    }

    pub(crate) fn log_position(&self) -> Result<u64> {
        self.read(|view| Ok(view.log_position()?))
    }

    pub(crate) fn find_task(&self, id: &Id) -> Result<Option<Task>> {
        self.read(|view| load_id(view, id))
    }

    /// Records what the verifier is busy with, for `status` to show.
    pub(crate) fn set_checking(&self, key: SubjectId, what: Option<String>) -> Result<()> {
        self.update(key, |task, _| {
            task.worker_mut()?.activity.checking = what;
            Ok(())
        })
    }

    /// Adds a line to a task's history.
    pub(crate) fn add_news(&self, task: &Task, text: String) -> Result<()> {
        self.write(|change| news::add(change, task, text))
    }

    pub(crate) fn task(&self, key: SubjectId) -> Result<Task> {
        self.read(|view| load_key(view, key))
    }

    /// Loads a task, lets `edit` change it, and saves it, all in one transaction.
    pub(crate) fn update<T>(
        &self,
        key: SubjectId,
        edit: impl FnOnce(&mut Task, &Change<'_>) -> Result<T>,
    ) -> Result<T> {
        self.write(|change| {
            let mut task = load_key(change, key)?;
            let (before, loaded) = (MemberStatus::of(&task), task.clone());
            let position = change.log_position()?;
            let value = edit(&mut task, change)?;
            task.keep_time();
            // Unless `edit` has saved something itself, the record is as it was loaded.
            let is_untouched = change
                .log_after(position, "field")?
                .iter()
                .all(|it| it.subject != key);
            save_changes(change, &task, is_untouched.then_some(&loaded))?;
            fans::update_parent(change, &task, before)?;
            rounds::update_loop(change, &task)?;
            Ok(value)
        })
    }
}

/// SQLite's errors are vague about a full or read-only disk, so this tries a write of its own to
/// get the system's error.
fn explain_storage_error(home: &Home, error: Error) -> Error {
    let probe = || tempfile::tempfile_in(home.state())?.write_all(&[0; 1 << 16]);
    match error {
        Error::Graph(st_graph::Error::Storage(_)) => match probe().at("write in", &home.state()) {
            Err(cause) => st_graph::Error::Storage(cause.to_string().into()).into(),
            Ok(()) => error,
        },
        error => error,
    }
}
