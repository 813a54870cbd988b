//! Tasks in the graph: how they are named, loaded and saved there.

use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use st_graph::{Change, Graph, Subject, SubjectId, View};
use st_worktree::fail_point;

use crate::bell::Bells;
use crate::error::{Doing, Error, Result};
use crate::fan;
use crate::home::Home;
use crate::lease::Lease;
use crate::machine::{Progress, TaskState};
use crate::name::{Id, Name};
use crate::task::{Attempt, Judgement, Remarks, Spec, Task};
pub(crate) use crate::transition::{apply, apply_all, fail_attempt, reconsider, resume};

/// Which of a run's tasks a listing covers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scope {
    Plan,
    /// The plan, and the workers that were started on their own.
    All,
}

impl Scope {
    fn kinds(self) -> &'static [&'static str] {
        match self {
            Self::Plan => &["task"],
            Self::All => &["task", "worker"],
        }
    }
}

/// Clones share one connection, so none may be used inside a transaction of another.
#[derive(Clone, Debug)]
pub(crate) struct Store {
    graph: Arc<Mutex<Graph>>,
    home: Home,
    pub bells: Bells,
}

impl Store {
    pub(crate) fn open(home: &Home) -> Result<Self> {
        // SQLite would take it for a new one.
        if home.database().metadata().is_ok_and(|it| it.len() == 0) && home.has_runs() {
            return Err(st_graph::Error::Damaged("the file is empty".into()).into());
        }
        let graph = Graph::open(home.database()).map_err(|error| explain(home, error.into()))?;
        Ok(Self {
            graph: Arc::new(Mutex::new(graph)),
            home: home.clone(),
            bells: Bells::new(home),
        })
    }

    fn graph(&self) -> MutexGuard<'_, Graph> {
        self.graph.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&View<'_>) -> Result<T>) -> Result<T> {
        read(&self.graph().read()?)
    }

    /// Runs `write` as one transaction, and wakes whoever waits for a change. Writers queue for the pen,
    /// where SQLite would have them poll and give up.
    pub(crate) fn write<T>(&self, write: impl FnOnce(&Change<'_>) -> Result<T>) -> Result<T> {
        let mut graph = self.graph();
        let _pen = Lease::take(&self.home.pen())?;
        let transact = || {
            let change = graph.write()?;
            let before = change.log_position()?;
            let value = write(&change)?;
            let changed = change.changed_after(before)?;
            if !changed.is_empty() {
                self.bells.ring_for(changed);
                fail_point("before a commit");
                change.commit()?;
                fail_point("after a commit");
            }
            Ok(value)
        };
        transact().map_err(|error| explain(&self.home, error))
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
            let (before, loaded) = (fan::Standing::of(&task), task.clone());
            let position = change.log_position()?;
            let value = edit(&mut task, change)?;
            // Unless `edit` has saved something itself, the record is as it was loaded.
            let is_untouched = change
                .log_after(position, "field")?
                .iter()
                .all(|it| it.subject != key);
            save_changes(change, &task, is_untouched.then_some(&loaded))?;
            fan::tell_fan(change, &task, before)?;
            Ok(value)
        })
    }
}

/// SQLite has only vague words for a disk that is full or read-only, so this asks the system.
fn explain(home: &Home, error: Error) -> Error {
    let probe = || tempfile::tempfile_in(home.state())?.write_all(&[0; 1 << 16]);
    match error {
        Error::Graph(st_graph::Error::Storage(_)) => match probe().at("write in", &home.state()) {
            Err(cause) => st_graph::Error::Storage(cause.to_string().into()).into(),
            Ok(()) => error,
        },
        error => error,
    }
}

pub(crate) fn find(view: &View<'_>, id: &Id) -> Result<Option<Subject>> {
    for kind in Scope::All.kinds() {
        if let Some(subject) = view.find(&format!("{kind}/{id}"))? {
            return Ok(Some(subject));
        }
    }
    Ok(None)
}

/// The tasks in any of `states`, oldest first, of one run or of all.
pub(crate) fn list(
    view: &View<'_>,
    scope: Scope,
    run: Option<&Name>,
    states: &[TaskState],
) -> Result<Vec<Subject>> {
    let run = run.map(|run| format!("{run}/")).unwrap_or_default();
    let mut subjects = Vec::new();
    for kind in scope.kinds() {
        for state in states {
            subjects.extend(view.list_in_state(&format!("{kind}/{run}"), state.as_str())?);
        }
    }
    subjects.sort_by_key(|subject| subject.id);
    Ok(subjects)
}

/// How many tasks of a run's plan are in `state`.
pub(crate) fn count(view: &View<'_>, run: &Name, state: TaskState) -> Result<usize> {
    Ok(view.count_in_state(&format!("task/{run}/"), state.as_str())?)
}

/// As [`list`], with each task loaded.
pub(crate) fn tasks(
    view: &View<'_>,
    scope: Scope,
    run: Option<&Name>,
    states: &[TaskState],
) -> Result<Vec<Task>> {
    let subjects = list(view, scope, run, states)?;
    subjects.iter().map(|subject| load(view, subject)).collect()
}

pub(crate) fn is_planned(subject: &Subject) -> bool {
    subject.name.starts_with("task/")
}

pub(crate) fn id_of(subject: &Subject) -> Result<Id> {
    let (_kind, id) = subject.name.split_once('/').unwrap_or_default();
    id.parse()
}

pub(crate) fn state_of(subject: &Subject) -> Result<TaskState> {
    let state = TaskState::ALL
        .into_iter()
        .find(|s| s.as_str() == subject.state);
    state.ok_or_else(|| Error::Damaged(subject.name.clone()))
}

pub(crate) fn load(view: &View<'_>, subject: &Subject) -> Result<Task> {
    let key = subject.id;
    let damaged = || Error::Damaged(subject.name.clone());
    let progress: Progress = view.field(key, "progress")?.ok_or_else(damaged)?;
    Ok(Task {
        key,
        id: id_of(subject)?,
        planned: is_planned(subject),
        spec: view.field(key, "spec")?.ok_or_else(damaged)?,
        progress,
        attempt: attempt(view, key, progress.attempt)?,
        worker: view.field(key, "worker")?.flatten(),
        remarks: remarks(view, key)?,
    })
}

pub(crate) fn load_id(view: &View<'_>, id: &Id) -> Result<Option<Task>> {
    find(view, id)?.map(|it| load(view, &it)).transpose()
}

pub(crate) fn load_key(view: &View<'_>, key: SubjectId) -> Result<Task> {
    load(view, &view.get(key)?.ok_or(Error::Removed)?)
}

pub(crate) fn remarks(view: &View<'_>, key: SubjectId) -> Result<Remarks> {
    Ok(view.field(key, "remarks")?.unwrap_or_default())
}

/// Whether an agent, or a fan of them, has been started on the task.
pub(crate) fn has_worker(view: &View<'_>, key: SubjectId) -> Result<bool> {
    #[derive(serde::Deserialize)]
    struct Worker {
        agent: Option<serde::de::IgnoredAny>,
    }
    #[derive(serde::Deserialize)]
    struct Spec {
        fan: Option<serde::de::IgnoredAny>,
    }
    let worker = view.field::<Option<Worker>>(key, "worker")?;
    Ok(match worker.flatten() {
        None => false,
        Some(Worker { agent: Some(_) }) => true,
        Some(_) => (view.field::<Spec>(key, "spec")?).is_some_and(|it| it.fan.is_some()),
    })
}

pub(crate) fn attempt(view: &View<'_>, key: SubjectId, number: u32) -> Result<Attempt> {
    Ok(view
        .field(key, &format!("attempt/{number}"))?
        .unwrap_or_default())
}

pub(crate) fn text(view: &View<'_>, key: SubjectId) -> Result<String> {
    Ok(view.field(key, "text")?.unwrap_or_default())
}

pub(crate) fn set_text(change: &Change<'_>, key: SubjectId, text: &str) -> Result<()> {
    Ok(change.set_field(key, "text", text)?)
}

pub(crate) fn judgements(view: &View<'_>, key: SubjectId) -> Result<Vec<Judgement>> {
    Ok(view.notes(key, "verdict")?)
}

pub(crate) fn add_judgement(change: &Change<'_>, key: SubjectId, it: &Judgement) -> Result<()> {
    Ok(change.note(key, "verdict", it)?)
}

pub(crate) fn dependencies(view: &View<'_>, key: SubjectId) -> Result<Vec<Task>> {
    let subjects = view.dependencies(key)?;
    subjects.iter().map(|subject| load(view, subject)).collect()
}

/// A task that another waits for, in words.
pub(crate) fn describe(subject: &Subject) -> Result<String> {
    let id = id_of(subject)?;
    Ok(format!("task {}, which is {}", id.name(), subject.state))
}

/// Has a supervisor that waits on pending gates look at them again.
pub(crate) fn nudge(change: &Change<'_>, key: SubjectId) -> Result<()> {
    Ok(change.note(key, "nudge", &())?)
}

pub(crate) fn was_nudged(view: &View<'_>, key: SubjectId, since: u64) -> Result<bool> {
    let nudges = view.log_after(since, "nudge")?;
    Ok(nudges.iter().any(|entry| entry.subject == key))
}

pub(crate) fn insert(
    change: &Change<'_>,
    id: Id,
    scope: Scope,
    deps: &[SubjectId],
    spec: Spec,
) -> Result<Task> {
    let planned = scope == Scope::Plan;
    let name = format!("{}/{id}", if planned { "task" } else { "worker" });
    let mut task = Task {
        key: change.create(&name, TaskState::Waiting.as_str(), deps)?,
        id,
        planned,
        spec,
        progress: Progress::NEW,
        attempt: Attempt::default(),
        worker: None,
        remarks: Default::default(),
    };
    if task
        .spec
        .step
        .as_ref()
        .is_some_and(|step| step.is_watched())
    {
        task.remarks.held = vec!["a first look at its conditions and baselines".to_owned()];
    }
    reconsider(change, &mut task)?;
    save(change, &task)?;
    Ok(task)
}

pub(crate) fn save(change: &Change<'_>, task: &Task) -> Result<()> {
    save_changes(change, task, None)
}

/// Leaves out what is known to be `stored` as it is.
fn save_changes(change: &Change<'_>, task: &Task, stored: Option<&Task>) -> Result<()> {
    if stored.is_none_or(|it| it.progress != task.progress) {
        change.set_state(task.key, task.state().as_str())?;
        change.set_field(task.key, "progress", &task.progress)?;
    }
    if stored.is_none_or(|it| it.spec != task.spec) {
        change.set_field(task.key, "spec", &task.spec)?;
    }
    if stored.is_none_or(|it| it.remarks != task.remarks) {
        change.set_field(task.key, "remarks", &task.remarks)?;
    }
    change.set_field(task.key, "worker", &task.worker)?;
    save_attempt(change, task)
}

pub(crate) fn save_attempt(change: &Change<'_>, task: &Task) -> Result<()> {
    match task.progress.attempt {
        0 => Ok(()),
        number => Ok(change.set_field(task.key, &format!("attempt/{number}"), &task.attempt)?),
    }
}
