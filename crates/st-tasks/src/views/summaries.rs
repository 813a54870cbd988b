//! The lines of `task list`, `worker list` and `run list`, and `status`, which has them all.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use st_agents::Tokens;
use st_graph::{Subject, SubjectId, View};

use crate::control::inbox::{self, Item};
use crate::model::{
    Error, Id, Name, PauseReason, Prices, Proof, Result, Task, TaskState, WorkerState, timestamp,
};
use crate::ownership::{self, Refusal};
use crate::store::{self, Run, Scope, budgets, fans, order, runs};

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
    /// What its pass is worth, once it is done.
    pub proof: Option<Proof>,
}

impl TaskSummary {
    pub(crate) fn of(view: &View<'_>, key: SubjectId) -> Result<Self> {
        Self::at(view, &view.get(key)?.ok_or(Error::Removed)?)
    }

    pub(crate) fn at(view: &View<'_>, subject: &Subject) -> Result<Self> {
        let id = store::id_of(subject)?;
        let deps = view.dependencies(subject.id)?;
        let name = |needed| Ok(store::id_of(needed)?.name().clone());
        let state = store::state_of(subject)?;
        let done = (state == TaskState::Done)
            .then(|| fans::picked_or_self(view, store::load(view, subject)?));
        Ok(Self {
            name: id.name().clone(),
            state,
            proof: done.transpose()?.and_then(|it| it.proof()),
            deps: deps.iter().map(name).collect::<Result<_>>()?,
            worker: store::has_worker(view, subject.id)?.then_some(id),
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
    /// False if its agent has used tokens that it did not report.
    pub tokens_complete: bool,
    /// Why it is paused.
    pub paused: Option<PauseReason>,
    /// When its pause ends by itself, in RFC 3339.
    pub until: Option<String>,
    /// What a person has to do before it can go on.
    pub needs: Option<String>,
    /// What it waits for while it is verified, is paused or has no pod yet, or why its agent is trying a request again.
    pub checking: Option<String>,
    /// Why its last attempt failed.
    pub failure: Option<String>,
    /// The patterns of the paths that it may change. None means its whole folder.
    pub owns: Vec<String>,
    /// What its pass is worth, once it has passed.
    pub proof: Option<Proof>,
    /// Whether a gate of that pass failed first, and passed when it was run again.
    pub flaky: bool,
    /// The fan that it is a worker of.
    pub fan: Option<Id>,
    /// The loop that it does a round for.
    pub round_of: Option<Id>,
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
            unreachable: worker.activity.unreachable.clone(),
            branch: worker
                .tree
                .as_ref()
                .map(|tree| tree.worktree.branch().to_owned()),
            pane: worker
                .activity
                .pane
                .as_ref()
                .map(|pane| pane.id().to_owned()),
            port: worker.port,
            attempt: task.progress.attempt,
            summary: task.attempt.summary().map(String::from),
            tokens: worker.activity.tokens(),
            tokens_complete: !task.spent(&Prices::new()).lacks_tokens,
            paused: task.pause().map(|it| it.reason),
            until: task.pause().and_then(|it| it.until).map(timestamp),
            needs: worker.activity.needs.clone(),
            checking: (worker
                .activity
                .pending_pod
                .as_ref()
                .map(|why| format!("its pod: {why}")))
            .or_else(|| worker.activity.checking.clone())
            .or_else(|| worker.activity.waits.first().cloned())
            .or_else(|| {
                Some(format!(
                    "trying again after: {}",
                    worker.activity.retrying.as_ref()?
                ))
            }),
            failure: failure.map(|failure| failure.reason.clone()),
            owns: task.spec.owns.clone(),
            proof: task.proof(),
            flaky: task.proof().is_some() && task.attempt.is_flaky,
            fan: task.fan_id(),
            round_of: (task.spec.round.as_ref())
                .map(|it| Id::new(task.id.run().clone(), it.of.clone())),
            warnings: Vec::new(),
        })
    }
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
    /// Its workers. Those that are `waiting` need a person, or are paused.
    pub workers: Vec<WorkerSummary>,
    /// The paths that its workers were kept from changing.
    pub refusals: Vec<Refusal>,
    /// What needs a person.
    pub attention: Vec<Item>,
    /// What they have used.
    pub tokens: Tokens,
    /// The same with the judges, and what it has cost.
    pub spending: super::Spending,
    /// What the run may spend.
    pub budget: Option<crate::model::Budget>,
}

pub(crate) fn task_summaries(
    view: &View<'_>,
    run: &Name,
    state: Option<TaskState>,
) -> Result<Vec<TaskSummary>> {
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

/// A line of `run list`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunSummary {
    /// The run's name.
    pub name: Name,
    /// Whether commands act on it by default.
    pub current: bool,
    /// How many of its tasks are in each state that any is in.
    pub tasks: BTreeMap<TaskState, usize>,
}

impl Status {
    /// Inbox items other than gates have no reviewer, and are assigned to `user`.
    pub(crate) fn of(view: &View<'_>, run: Run, user: &str, prices: &Prices) -> Result<Self> {
        let (mut workers, mut refused) = (Vec::new(), Vec::new());
        for task in started(view, &run.name)? {
            workers.push(WorkerSummary::of(&task)?);
            refused.extend(ownership::refusals(view, &task)?);
        }
        Ok(Self {
            refusals: refused,
            spending: super::Spending::of(&budgets::spent_in(view, &run.name, prices)?),
            budget: run.record.budget(),
            counts: runs::tally(view, &run.name)?,
            tasks: task_summaries(view, &run.name, None)?,
            tokens: workers.iter().map(|worker| worker.tokens).sum(),
            attention: inbox::items_of(view, &run, user)?,
            workers,
            run: Some(run.name),
        })
    }
}

pub(crate) fn worker_summaries(view: &View<'_>, run: &Name) -> Result<Vec<WorkerSummary>> {
    started(view, run)?.iter().map(WorkerSummary::of).collect()
}

/// The run's failed and cancelled tasks, without the steps that were only skipped.
pub(crate) fn lost_summaries(view: &View<'_>, run: &Name) -> Result<Vec<TaskSummary>> {
    order::lost(view, run)?
        .iter()
        .map(|it| TaskSummary::at(view, it))
        .collect()
}

pub(crate) fn run_summaries(
    view: &View<'_>,
    project: &Path,
    current: Option<&Name>,
) -> Result<Vec<RunSummary>> {
    let summary = |run: Run| {
        Ok(RunSummary {
            current: current == Some(&run.name),
            tasks: runs::tally(view, &run.name)?,
            name: run.name,
        })
    };
    runs::runs_of(view, project)?
        .into_iter()
        .map(summary)
        .collect()
}
