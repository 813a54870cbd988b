//! Tasks in the graph: how they are named, loaded and saved there.

use st_graph::{Change, Subject, SubjectId, View};

use super::transition::reconsider;
use super::{fans, rounds};
use crate::model::{
    Attempt, Error, Id, Judgement, Name, Progress, Receipt, Remarks, Result, Spec, Task, TaskState,
    Text, closest, require_room_for_rounds,
};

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

pub(crate) fn find(view: &View<'_>, id: &Id) -> Result<Option<Subject>> {
    for kind in Scope::All.kinds() {
        if let Some(subject) = view.find(&format!("{kind}/{id}"))? {
            return Ok(Some(subject));
        }
    }
    Ok(None)
}

/// The tasks in any of `states`, of one run or of all: oldest first, but each after those that it depends on.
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
    Ok(view.in_dependency_order(subjects)?)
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

fn remarks(view: &View<'_>, key: SubjectId) -> Result<Remarks> {
    Ok(view.field(key, "remarks")?.unwrap_or_default())
}

/// Whether the task has a worker of any kind, without loading it.
pub(super) fn has_begun(view: &View<'_>, key: SubjectId) -> Result<bool> {
    Ok(view
        .field::<Option<serde::de::IgnoredAny>>(key, "worker")?
        .flatten()
        .is_some())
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

/// The tasks whose reports its worker is shown. A round starts from its loop's dependencies too.
pub(crate) fn reporting_to(view: &View<'_>, task: &Task) -> Result<Vec<Task>> {
    let mut all = dependencies(view, task.key)?;
    if let Some(parent) = rounds::loop_of(view, task)? {
        all.extend(dependencies(view, parent.key)?);
    }
    Ok(all)
}

/// The tasks of a run's plan that have these names.
pub(crate) fn planned_keys(view: &View<'_>, run: &Name, names: &[Name]) -> Result<Vec<SubjectId>> {
    let find = |name: &Name| match view.find(&format!("task/{run}/{name}"))? {
        Some(subject) => Ok(subject.id),
        None => {
            let known = list(view, Scope::Plan, Some(run), &TaskState::ALL)?;
            Err(unknown("task", name.as_str(), &known))
        }
    };
    names.iter().map(find).collect()
}

/// Replaces a task's dependencies. The caller brings its state up to date.
pub(crate) fn set_dependencies(
    change: &Change<'_>,
    key: SubjectId,
    deps: &[SubjectId],
) -> Result<()> {
    match change.set_dependencies(key, deps) {
        Err(st_graph::Error::Cycle(names)) => {
            Err(Error::Cycle(names.iter().map(|it| last_part(it)).collect()))
        }
        set => Ok(set?),
    }
}

/// Removes a task. What depended on it no longer does.
pub(crate) fn remove(change: &Change<'_>, key: SubjectId) -> Result<()> {
    for dependent in change.dependents(key)? {
        let others = change
            .dependencies(dependent.id)?
            .into_iter()
            .map(|it| it.id);
        change.set_dependencies(
            dependent.id,
            &Vec::from_iter(others.filter(|it| *it != key)),
        )?;
    }
    Ok(change.remove(key)?)
}

/// Has schedulers work out anew which task starts first.
pub(crate) fn note_new_order(change: &Change<'_>, key: SubjectId) -> Result<()> {
    Ok(change.note(key, "order", &())?)
}

/// A task's priority, without loading the rest.
pub(crate) fn priority(view: &View<'_>, key: SubjectId) -> Result<i32> {
    #[derive(serde::Deserialize)]
    struct Spec {
        #[serde(default)]
        priority: i32,
    }
    Ok(view.field::<Spec>(key, "spec")?.map_or(0, |it| it.priority))
}

fn last_part(path: &str) -> String {
    path.rsplit('/').next().unwrap_or_default().to_owned()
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

/// Stores a new task, in the state that its dependencies call for.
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
    task.hold_for_a_first_look();
    reconsider(change, &mut task)?;
    save(change, &task)?;
    Ok(task)
}

pub(crate) fn save(change: &Change<'_>, task: &Task) -> Result<()> {
    save_changes(change, task, None)
}

/// As [`save`], but skips the fields that are the same as in `stored`.
pub(super) fn save_changes(change: &Change<'_>, task: &Task, stored: Option<&Task>) -> Result<()> {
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

pub(super) fn save_attempt(change: &Change<'_>, task: &Task) -> Result<()> {
    match task.progress.attempt {
        0 => Ok(()),
        number => Ok(change.set_field(task.key, &format!("attempt/{number}"), &task.attempt)?),
    }
}

/// The error for a name that is not among `known`, with the closest one as a suggestion.
pub(crate) fn unknown(what: &'static str, name: &str, known: &[Subject]) -> Error {
    let known = known.iter().map(|subject| last_part(&subject.name));
    Error::Unknown {
        what,
        name: name.to_owned(),
        similar: closest(&last_part(name), known).filter(|similar| similar != name),
    }
}

/// As [`insert`], with a check of the name, and with the task's text.
pub(crate) fn add_task(
    change: &Change<'_>,
    id: Id,
    scope: Scope,
    deps: &[st_graph::SubjectId],
    spec: Spec,
    text: &Text,
) -> Result<Task> {
    fans::require_free(change, &id)?;
    fans::require_names(change, &id, spec.fan, None)?;
    if spec.rounds.is_some() {
        require_room_for_rounds(id.name(), None)?;
    }
    let task = insert(change, id, scope, deps, spec)?;
    set_text(change, task.key, text.as_str())?;
    Ok(task)
}

pub(crate) fn next_worker_id(view: &View<'_>, run: &Name) -> Result<Id> {
    let mut number = 1;
    loop {
        let id = Id::new(run.clone(), format!("w{number}").parse()?);
        if find(view, &id)?.is_none() {
            return Ok(id);
        }
        number += 1;
    }
}

/// Whether note `seq` from this remote home has been handled already.
pub(crate) fn is_note_taken(
    view: &View<'_>,
    key: SubjectId,
    remote_home: &str,
    seq: u64,
) -> Result<bool> {
    Ok(view.field::<u64>(key, &format!("heard/{remote_home}"))? >= Some(seq))
}

/// Records that note `seq` from a remote worker has arrived, and says whether it is new. Notes may
/// be sent again after a lost connection, and must take effect only once.
pub(crate) fn take_note_once(
    change: &Change<'_>,
    key: SubjectId,
    remote_home: &str,
    seq: u64,
) -> Result<bool> {
    let is_new = !is_note_taken(change, key, remote_home, seq)?;
    if is_new {
        change.set_field(key, &format!("heard/{remote_home}"), &seq)?;
    }
    Ok(is_new)
}

impl Receipt {
    /// Refuses a command that has been carried out already.
    pub(crate) fn take(&self, change: &Change<'_>, key: SubjectId) -> Result<()> {
        if take_note_once(change, key, &self.remote_home, self.seq)? {
            Ok(())
        } else {
            Err(Error::Belated)
        }
    }
}
