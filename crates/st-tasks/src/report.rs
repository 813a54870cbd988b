//! What callers get to see of tasks and workers. These types are also the JSON of the command
//! line, so keys may be added and never removed.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;
use st_agents::Tokens;
use st_gates::{Evidence, Gate, Outcome, Verdict};
use st_graph::{Subject, SubjectId, View};

use crate::attention::{self, Item};
use crate::error::{Error, Result};
use crate::machine::{Stage, TaskState};
use crate::name::{Id, Name};
use crate::news::News;
use crate::owns::{self, Refusal};
use crate::project::Project;
use crate::runs;
use crate::store::{self, Scope};
use crate::task::{Judgement, Life, Task};
use crate::text::pasted;
use crate::{asks, fan, gates, order};

/// A line of `task list`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TaskSummary {
    /// The task's name.
    pub name: Name,
    /// Where it stands.
    pub state: TaskState,
    /// The tasks that it depends on.
    pub deps: Vec<Name>,
    /// Its worker or its fan, once it has been started.
    pub worker: Option<Id>,
}

impl TaskSummary {
    pub(crate) fn of(view: &View<'_>, key: SubjectId) -> Result<Self> {
        Self::at(view, &view.get(key)?.ok_or(Error::Removed)?)
    }

    pub(crate) fn at(view: &View<'_>, subject: &Subject) -> Result<Self> {
        let id = store::id_of(subject)?;
        let deps = view.dependencies(subject.id)?;
        let name = |needed| Ok(store::id_of(needed)?.name().clone());
        Ok(Self {
            name: id.name().clone(),
            state: store::state_of(subject)?,
            deps: deps.iter().map(name).collect::<Result<_>>()?,
            worker: store::has_worker(view, subject.id)?.then_some(id),
        })
    }
}

/// Where a worker stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WorkerState {
    /// Its agent is at work.
    Running,
    /// It needs a person.
    Waiting,
    /// Its gates are deciding.
    Verifying,
    /// Its task is done.
    Passed,
    /// Its last attempt failed.
    Failed,
    /// It was stopped, or its agent disappeared.
    Gone,
    /// Its machine, or that of a gate, does not answer. It carries on there.
    Unreachable,
}

impl WorkerState {
    pub(crate) fn of(task: &Task) -> Self {
        let needs = task
            .worker
            .as_ref()
            .is_some_and(|worker| worker.life.needs.is_some());
        match (task.state(), &task.attempt.failure) {
            _ if task.life().is_some_and(|life| life.unreachable.is_some()) => Self::Unreachable,
            (TaskState::Running | TaskState::Verifying, _) if needs => Self::Waiting,
            (TaskState::Running, _) => Self::Running,
            (TaskState::Verifying, _) => Self::Verifying,
            (TaskState::Done, _) => Self::Passed,
            (_, Some(failure)) if !failure.vanished => Self::Failed,
            _ => Self::Gone,
        }
    }
}

impl fmt::Display for WorkerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Verifying => "verifying",
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Gone => "gone",
            Self::Unreachable => "unreachable",
        })
    }
}

/// A line of `worker list`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WorkerSummary {
    /// `<run>/<name>`.
    pub id: Id,
    /// Its name in the run.
    pub name: Name,
    /// Where it stands.
    pub state: WorkerState,
    /// Its agent's name.
    pub agent: String,
    /// The folder that it works in; for a worker on another machine, the copy of that here.
    pub dir: PathBuf,
    /// The other machine that it runs on.
    pub machine: Option<String>,
    /// Its folder there.
    pub machine_dir: Option<PathBuf>,
    /// Why it is unreachable.
    pub unreachable: Option<String>,
    /// Its worktree's branch.
    pub branch: Option<String>,
    /// The tmux pane of its latest launch.
    pub pane: Option<String>,
    /// The first of its ten ports.
    pub port: u16,
    /// The number of its current or last attempt.
    pub attempt: u32,
    /// What it said about its work.
    pub summary: Option<String>,
    /// What it has used, over all attempts.
    pub tokens: Tokens,
    /// What a person has to do before it can go on.
    pub needs: Option<String>,
    /// What it waits for while it is verified.
    pub checking: Option<String>,
    /// Why its last attempt failed.
    pub failure: Option<String>,
    /// The patterns of the paths that it may change. None means its whole folder.
    pub owns: Vec<String>,
    /// The fan that it is a worker of.
    pub fan: Option<Id>,
    /// From a start or a change of ownership: what the user should know.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl WorkerSummary {
    pub(crate) fn of(task: &Task) -> Result<Self> {
        let worker = task.worker()?;
        let failure = task
            .attempt
            .failure
            .as_ref()
            .filter(|_| task.state() != TaskState::Done);
        Ok(Self {
            id: task.id.clone(),
            name: task.id.name().clone(),
            state: WorkerState::of(task),
            agent: (worker.agent.as_ref())
                .map_or("none", |it| it.agent.name())
                .to_owned(),
            dir: worker.dir.clone(),
            machine: task.remote().map(|it| it.machine.name.clone()),
            machine_dir: task.remote().and_then(|it| it.dir.clone()),
            unreachable: worker.life.unreachable.clone(),
            branch: worker
                .tree
                .as_ref()
                .map(|tree| tree.worktree.branch().to_owned()),
            pane: worker.life.pane.as_ref().map(|pane| pane.id().to_owned()),
            port: worker.port,
            attempt: task.progress.attempt,
            summary: task.attempt.summary().map(String::from),
            tokens: worker.life.tokens(),
            needs: worker.life.needs.clone(),
            checking: (worker.life.checking.clone()).or_else(|| worker.life.waits.first().cloned()),
            failure: failure.map(|failure| failure.reason.clone()),
            owns: task.spec.owns.clone(),
            fan: task.fan_id(),
            warnings: Vec::new(),
        })
    }
}

/// A gate, and what it found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GateReport {
    /// The gate's name.
    pub name: String,
    /// `None` if it has not run.
    pub verdict: Option<Verdict>,
    /// The verdict's reason, in a line.
    pub reason: Option<String>,
    /// What the verdict rests on.
    pub evidence: Option<Evidence>,
    /// The gate as it was declared.
    pub definition: String,
    /// The git tree that was judged, for work in a worktree.
    pub tree: Option<String>,
    /// Whether that tree was the result of a merge.
    pub merged: bool,
}

impl GateReport {
    /// Each of the task's gates, with its verdict in the latest verification.
    pub(crate) fn latest(task: &Task, judgements: &[Judgement]) -> Result<Vec<Self>> {
        let gate = |gate: &std::sync::Arc<dyn Gate>| {
            let definition = gate.definition();
            let current = |it: &&Judgement| it.is_current(task) && it.definition == definition;
            match judgements.iter().rfind(current) {
                Some(found) => Self {
                    name: gate.name().to_owned(),
                    ..found.into()
                },
                None => Self::new(&**gate, None),
            }
        };
        Ok(gates::of(&task.spec)?.iter().map(gate).collect())
    }

    pub(crate) fn new(gate: &dyn Gate, outcome: Option<&Outcome>) -> Self {
        Self {
            name: gate.name().to_owned(),
            verdict: outcome.map(|it| it.verdict),
            reason: outcome.map(|it| it.reason.clone()),
            evidence: outcome.map(|it| it.evidence.clone()),
            definition: gate.definition(),
            tree: None,
            merged: false,
        }
    }
}

impl From<&Judgement> for GateReport {
    fn from(it: &Judgement) -> Self {
        Self {
            name: it.gate.clone(),
            verdict: Some(it.outcome.verdict),
            reason: Some(it.outcome.reason.clone()),
            evidence: Some(it.outcome.evidence.clone()),
            definition: it.definition.clone(),
            tree: it.tree.as_ref().map(ToString::to_string),
            merged: it.merged,
        }
    }
}

/// One attempt at a task.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AttemptReport {
    /// Its number, from 1.
    pub number: u32,
    /// When it began, in RFC 3339.
    pub started: Option<String>,
    /// When it ended, in RFC 3339.
    pub ended: Option<String>,
    /// What the worker said about its work.
    pub summary: Option<String>,
    /// Why it failed.
    pub failure: Option<String>,
    /// Every verdict, in order.
    pub gates: Vec<GateReport>,
}

/// Everything on record about a task.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TaskReport {
    /// `<run>/<name>`.
    pub id: Id,
    /// Its name, state, dependencies and worker.
    #[serde(flatten)]
    pub task: TaskSummary,
    /// What the worker is asked to do.
    pub text: String,
    /// The number of the current or last attempt; 0 before the first.
    pub attempt: u32,
    /// What has to happen before it can move on.
    pub waiting_for: Vec<String>,
    /// Each declared gate, with its verdict in the latest verification.
    pub gates: Vec<GateReport>,
    /// Every attempt.
    pub attempts: Vec<AttemptReport>,
    /// The reason, if it is done by `task accept`.
    pub accepted: Option<String>,
    /// What its worker said about the work.
    pub summary: Option<String>,
    /// What its worker has used.
    pub tokens: Tokens,
    /// The patterns of the paths that it may change. None means its whole folder.
    pub owns: Vec<String>,
    /// The paths that its worker was kept from changing.
    pub refusals: Vec<Refusal>,
    /// Temporary files that its worker made outside what it owns, and that are still there.
    pub leftovers: Vec<String>,
    /// What happened to it, in order.
    pub history: Vec<String>,
    /// For a fan, its workers.
    pub workers: Vec<Id>,
    /// For a fan, the worker that was picked. The gates, attempts and summary are then that one's.
    pub picked: Option<Id>,
}

impl TaskReport {
    pub(crate) fn of(view: &View<'_>, task: &Task) -> Result<Self> {
        let (own, members) = (Self::alone(view, task)?, fan::members(view, task)?);
        if members.is_empty() {
            return Ok(own);
        }
        let picked = members.iter().find(|member| member.is_picked());
        let judged = picked.map_or_else(|| Ok(own.clone()), |it| Self::alone(view, it))?;
        Ok(Self {
            gates: judged.gates,
            attempt: judged.attempt,
            attempts: judged.attempts,
            accepted: judged.accepted,
            summary: judged.summary,
            tokens: members
                .iter()
                .filter_map(Task::life)
                .map(Life::tokens)
                .sum(),
            picked: picked.map(|member| member.id.clone()),
            workers: members.iter().map(|member| member.id.clone()).collect(),
            ..own
        })
    }

    fn alone(view: &View<'_>, task: &Task) -> Result<Self> {
        let judgements = store::judgements(view, task.key)?;
        let time = |at: SystemTime| humantime::format_rfc3339_seconds(at).to_string();
        let attempt = |number| {
            let attempt = store::attempt(view, task.key, number)?;
            let its = judgements.iter().filter(|it| it.attempt == number);
            Ok(AttemptReport {
                number,
                started: attempt.started.map(time),
                ended: attempt.ended.map(time),
                summary: attempt.summary().map(String::from),
                failure: attempt.failure.map(|failure| failure.reason),
                gates: its.map(GateReport::from).collect(),
            })
        };
        Ok(Self {
            id: task.id.clone(),
            task: TaskSummary::of(view, task.key)?,
            text: store::text(view, task.key)?,
            attempt: task.progress.attempt,
            waiting_for: waiting_for(view, task)?,
            gates: GateReport::latest(task, &judgements)?,
            attempts: (1..=task.progress.attempt)
                .map(attempt)
                .collect::<Result<_>>()?,
            accepted: task.remarks.accepted.clone(),
            summary: task.attempt.summary().map(String::from),
            tokens: task
                .worker
                .as_ref()
                .map(|worker| worker.life.tokens())
                .unwrap_or_default(),
            owns: task.spec.owns.clone(),
            refusals: owns::refusals(view, task)?,
            leftovers: owns::leftovers(view, task)?,
            history: News::about(view, task.key)?
                .into_iter()
                .map(|news| news.text)
                .collect(),
            workers: Vec::new(),
            picked: None,
        })
    }
}

fn waiting_for(view: &View<'_>, task: &Task) -> Result<Vec<String>> {
    let life = task.worker.as_ref().map(|worker| &worker.life);
    let needs = life.and_then(|life| Some(format!("a person: {}", life.needs.as_ref()?)));
    Ok(match task.state() {
        _ if let Some(why) = life.and_then(|life| life.unreachable.as_ref()) => {
            vec![format!("its machine: {why}")]
        }
        TaskState::Waiting => {
            let unmet = order::unmet(view, task)?;
            let held = task.remarks.held.iter().cloned().map(Ok);
            unmet
                .iter()
                .map(store::describe)
                .chain(held)
                .collect::<Result<_>>()?
        }
        TaskState::Ready => {
            let failed = |why| format!("another start; the last one failed: {why}");
            task.remarks.start_error.iter().map(failed).collect()
        }
        TaskState::Running | TaskState::Verifying if task.has_fanned_out() => match needs {
            Some(needs) => vec![needs],
            None => {
                let members = fan::members(view, task)?.into_iter();
                let active = members.filter(|member| member.state().is_active());
                active
                    .map(|it| format!("its worker {}, which is {}", it.id.name(), it.state()))
                    .collect()
            }
        },
        TaskState::Running if task.stage() == Stage::Due && task.is_displaced(view)? => {
            vec!["its seat or its folder, where another task is at work".to_owned()]
        }
        TaskState::Running => vec![needs.unwrap_or_else(|| "its worker's report".to_owned())],
        TaskState::Verifying => {
            let checking = life.and_then(|life| life.checking.clone());
            let mut waits = life.map(|life| life.waits.clone()).unwrap_or_default();
            for ask in asks::open(view, task)? {
                let item = Item::of_ask(&task.id, ask);
                let (yes, no) = (pasted(&item.approve), pasted(&item.reject));
                waits.push(format!("an answer: `{yes}` or `{no}`"));
            }
            let otherwise = match task.spec.is_agentless() {
                true => "its gates",
                false => "its agent to end its turn",
            };
            match needs.or(checking) {
                None if !waits.is_empty() => waits,
                other => vec![other.unwrap_or_else(|| otherwise.to_owned())],
            }
        }
        _ => Vec::new(),
    })
}

/// A run on one screen.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The run, if the project has one.
    pub run: Option<Name>,
    /// How many tasks are in each state.
    pub counts: BTreeMap<TaskState, usize>,
    /// Its tasks.
    pub tasks: Vec<TaskSummary>,
    /// Its workers. Those that are `waiting` need a person.
    pub workers: Vec<WorkerSummary>,
    /// The paths that its workers were kept from changing.
    pub refusals: Vec<Refusal>,
    /// What needs a person.
    pub attention: Vec<Item>,
    /// What they have used.
    pub tokens: Tokens,
}

impl Project {
    /// The current run's tasks, oldest first: all of them, or those in one state.
    pub fn tasks(&self, state: Option<TaskState>) -> Result<Vec<TaskSummary>> {
        self.store.read(|view| match self.current_run(view)? {
            Some(run) => summaries(view, &run.name, state),
            None => Ok(Vec::new()),
        })
    }

    /// Everything on record about a task.
    pub fn task(&self, task: &str) -> Result<TaskReport> {
        let key = self.resolve(task, "task")?.key;
        self.store
            .read(|view| TaskReport::of(view, &store::load_key(view, key)?))
    }

    /// One worker, of any run.
    pub fn worker(&self, worker: &str) -> Result<WorkerSummary> {
        WorkerSummary::of(&self.resolve_worker(worker)?)
    }

    /// The current run's workers, oldest first.
    pub fn workers(&self) -> Result<Vec<WorkerSummary>> {
        self.store.read(|view| match self.current_run(view)? {
            Some(run) => started(view, &run.name)?
                .iter()
                .map(WorkerSummary::of)
                .collect(),
            None => Ok(Vec::new()),
        })
    }

    /// The current run, at one moment.
    pub fn status(&self) -> Result<Status> {
        let user = self.person(None)?;
        self.store.read(|view| {
            let Some(run) = self.current_run(view)? else {
                return Ok(Status::default());
            };
            let (mut workers, mut refusals) = (Vec::new(), Vec::new());
            for task in started(view, &run.name)? {
                workers.push(WorkerSummary::of(&task)?);
                refusals.extend(owns::refusals(view, &task)?);
            }
            Ok(Status {
                refusals,
                counts: runs::tally(view, &run.name)?,
                tasks: summaries(view, &run.name, None)?,
                tokens: workers.iter().map(|worker| worker.tokens).sum(),
                attention: attention::of_run(view, &run, &user)?,
                workers,
                run: Some(run.name),
            })
        })
    }
}

fn summaries(view: &View<'_>, run: &Name, state: Option<TaskState>) -> Result<Vec<TaskSummary>> {
    let states = state.map_or(TaskState::ALL.to_vec(), |state| vec![state]);
    let subjects = store::list(view, Scope::Plan, Some(run), &states)?;
    subjects
        .iter()
        .map(|subject| TaskSummary::at(view, subject))
        .collect()
}

/// The tasks on which an agent has been started.
fn started(view: &View<'_>, run: &Name) -> Result<Vec<Task>> {
    let mut workers = Vec::new();
    for subject in store::list(view, Scope::All, Some(run), &TaskState::ALL)? {
        if store::has_worker(view, subject.id)? {
            workers.push(store::load(view, &subject)?);
        }
    }
    workers.retain(|task| !task.has_fanned_out());
    Ok(workers)
}
