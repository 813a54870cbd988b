//! Tasks in the graph: how they are named, loaded and saved there. The effects of the state
//! machine are carried out here, in the transaction of the event that caused them.

use std::cell::RefCell;
use std::time::SystemTime;

use st_graph::{Change, Graph, Subject, SubjectId, View};

use crate::bell::{Bells, Topic};
use crate::error::{Error, Result};
use crate::home::Home;
use crate::machine::{self, Effect, Event, Progress, Stage, TaskState};
use crate::name::{Id, Name};
use crate::news::{self, News};
use crate::task::{Attempt, Failure, Judgement, Spec, Task};
use crate::text::Text;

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

#[derive(Debug)]
pub(crate) struct Store {
    graph: RefCell<Graph>,
    pub bells: Bells,
}

impl Store {
    pub(crate) fn open(home: &Home) -> Result<Self> {
        Ok(Self {
            graph: RefCell::new(Graph::open(home.database())?),
            bells: Bells::new(home.bells()),
        })
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&View<'_>) -> Result<T>) -> Result<T> {
        read(&self.graph.borrow_mut().read()?)
    }

    /// Runs `write` as one transaction, then wakes whoever waits for a change.
    pub(crate) fn write<T>(&self, write: impl FnOnce(&Change<'_>) -> Result<T>) -> Result<T> {
        let mut graph = self.graph.borrow_mut();
        let change = graph.write()?;
        let before = change.log_position()?;
        let value = write(&change)?;
        let changed = change.log_position()? != before;
        change.commit()?;
        if changed {
            self.bells.ring(Topic::Everything);
        }
        Ok(value)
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
            let value = edit(&mut task, change)?;
            save(change, &task)?;
            Ok(value)
        })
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
        remarks: view.field(key, "remarks")?.unwrap_or_default(),
    })
}

pub(crate) fn load_key(view: &View<'_>, key: SubjectId) -> Result<Task> {
    load(view, &view.get(key)?.ok_or(Error::Removed)?)
}

pub(crate) fn has_worker(view: &View<'_>, key: SubjectId) -> Result<bool> {
    let worker = view.field::<Option<serde::de::IgnoredAny>>(key, "worker")?;
    Ok(worker.flatten().is_some())
}

pub(crate) fn attempt(view: &View<'_>, key: SubjectId, number: u32) -> Result<Attempt> {
    Ok(view
        .field(key, &format!("attempt/{number}"))?
        .unwrap_or_default())
}

pub(crate) fn text(view: &View<'_>, key: SubjectId) -> Result<String> {
    Ok(view.field(key, "text")?.unwrap_or_default())
}

pub(crate) fn set_text(change: &Change<'_>, key: SubjectId, text: &Text) -> Result<()> {
    Ok(change.set_field(key, "text", text.as_str())?)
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

/// The dependencies that are not done.
pub(crate) fn unmet(view: &View<'_>, key: SubjectId) -> Result<Vec<Subject>> {
    let mut needed = view.dependencies(key)?;
    needed.retain(|subject| subject.state != TaskState::Done.as_str());
    Ok(needed)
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
    check_dependencies(change, &mut task)?;
    save(change, &task)?;
    Ok(task)
}

pub(crate) fn save(change: &Change<'_>, task: &Task) -> Result<()> {
    change.set_state(task.key, task.state().as_str())?;
    change.set_field(task.key, "progress", &task.progress)?;
    change.set_field(task.key, "spec", &task.spec)?;
    change.set_field(task.key, "remarks", &task.remarks)?;
    change.set_field(task.key, "worker", &task.worker)?;
    save_attempt(change, task)
}

fn save_attempt(change: &Change<'_>, task: &Task) -> Result<()> {
    match task.progress.attempt {
        0 => Ok(()),
        number => Ok(change.set_field(task.key, &format!("attempt/{number}"), &task.attempt)?),
    }
}

/// Moves the task on by `event`, or says that it cannot `action` in its state.
pub(crate) fn apply(
    change: &Change<'_>,
    task: &mut Task,
    event: Event,
    action: &'static str,
) -> Result<()> {
    let (next, effects) = machine::step(task.progress, event).ok_or_else(|| task.refuse(action))?;
    if let Some(text) = news::describe(task, event, next) {
        News::new(task, next, text).post(change, task.key)?;
    }
    if effects.contains(&Effect::CloseAttempt) {
        task.attempt.ended = Some(SystemTime::now());
        save_attempt(change, task)?;
    }
    if next.attempt < task.progress.attempt {
        task.attempt = attempt(change, task.key, next.attempt)?;
    }
    task.progress = next;
    if let Some(worker) = &mut task.worker {
        worker.life.needs = None;
        worker.life.checking = None;
    }
    for effect in effects {
        match effect {
            Effect::CloseAttempt => {}
            Effect::OpenAttempt => open_attempt(task),
            Effect::CheckDependencies => check_dependencies(change, task)?,
            Effect::CheckDependents => {
                change.set_state(task.key, task.state().as_str())?;
                check_dependents(change, task.key)?;
            }
        }
    }
    if matches!(event, Event::Reported | Event::Verify) {
        task.attempt.round += 1;
    }
    if matches!(event, Event::Verify | Event::Resume { .. }) {
        task.attempt.failure = None;
        task.remarks.accepted = None;
    }
    Ok(())
}

/// Has the agent go on with its conversation, to act on the messages that it was sent.
pub(crate) fn resume(change: &Change<'_>, task: &mut Task) -> Result<()> {
    let attempts = task.spec.attempts;
    apply(change, task, Event::Resume { attempts }, "resume")?;
    task.attempt.summary = None;
    task.worker_mut()?.life.resume = true;
    Ok(())
}

pub(crate) fn fail_attempt(change: &Change<'_>, task: &mut Task, failure: Failure) -> Result<()> {
    task.attempt.failure = Some(failure);
    task.worker_mut()?.life.resume = false;
    apply(change, task, Event::AttemptFailed, "fail")
}

fn open_attempt(task: &mut Task) {
    let failure = task.attempt.failure.as_ref().map(Failure::to_string);
    let parts: Vec<_> = failure
        .into_iter()
        .chain(task.remarks.feedback.clone())
        .collect();
    task.attempt = Attempt {
        started: Some(SystemTime::now()),
        feedback: (!parts.is_empty()).then(|| parts.join("\n\n")),
        ..Attempt::default()
    };
    task.remarks.accepted = None;
}

fn check_dependencies(change: &Change<'_>, task: &mut Task) -> Result<()> {
    match (task.stage(), unmet(change, task.key)?.is_empty()) {
        (Stage::Waiting, true) => apply(change, task, Event::Released, "release"),
        (Stage::Ready, false) => apply(change, task, Event::HeldBack, "hold back"),
        _ => Ok(()),
    }
}

fn check_dependents(change: &Change<'_>, key: SubjectId) -> Result<()> {
    for subject in change.dependents(key)? {
        if matches!(state_of(&subject)?, TaskState::Waiting | TaskState::Ready) {
            let mut dependent = load(change, &subject)?;
            check_dependencies(change, &mut dependent)?;
            save(change, &dependent)?;
        }
    }
    Ok(())
}
