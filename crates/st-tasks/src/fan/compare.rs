//! A fan's workers side by side.

use std::time::Duration;

use serde::Serialize;
use st_graph::View;
use st_worktree::Tally;

use crate::error::{Error, Result};
use crate::machine::{Stage, TaskState};
use crate::project::Project;
use crate::report::{GateReport, WorkerSummary};
use crate::store::{self, Scope};
use crate::task::Task;
use crate::trees::baseline;

/// A line of `worker fan`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FanWorker {
    /// Its agent, state, tokens and summary.
    #[serde(flatten)]
    pub worker: WorkerSummary,
    /// How many files it changed. `None` while it has no worktree.
    pub files: Option<usize>,
    /// Lines added.
    pub added: Option<u64>,
    /// Lines removed.
    pub removed: Option<u64>,
    /// Whether it left changes uncommitted.
    pub uncommitted: bool,
    /// Each declared gate, with its verdict in the latest verification.
    pub gates: Vec<GateReport>,
    /// How long its agent has worked, over all attempts.
    pub seconds: u64,
    /// Whether it was picked.
    pub picked: bool,
}

impl FanWorker {
    fn of(view: &View<'_>, task: &Task, tally: Option<Tally>) -> Result<Self> {
        let mut worked = match (task.stage(), task.attempt.started) {
            (Stage::Working, Some(since)) => since.elapsed().unwrap_or_default(),
            _ => task.attempt.worked,
        };
        for number in 1..task.progress.attempt {
            worked += store::attempt(view, task.key, number)?.worked;
        }
        Ok(Self {
            worker: WorkerSummary::of(task)?,
            files: tally.map(|it| it.files),
            added: tally.map(|it| it.added),
            removed: tally.map(|it| it.removed),
            uncommitted: tally.is_some_and(|it| it.uncommitted),
            gates: GateReport::latest(task, &store::judgements(view, task.key)?)?,
            seconds: (worked + Duration::from_millis(500)).as_secs(),
            picked: task.is_picked(),
        })
    }
}

impl Project {
    /// The workers of a fan, which one of them may stand for. The default is the current run's newest.
    pub fn fan(&self, fan: Option<&str>) -> Result<Vec<FanWorker>> {
        let fan = match fan {
            Some(fan) => self.fan_of(fan)?,
            None => {
                let tasks = self.run_tasks(Scope::All, &TaskState::ALL)?.into_iter();
                let since = |fan: &Task| fan.attempt.started;
                tasks
                    .filter(Task::has_fanned_out)
                    .max_by_key(since)
                    .ok_or(Error::NoFan)?
            }
        };
        let workers = self.store.read(|view| super::workers(view, &fan))?;
        let tallies = tallies(self, &workers)?;
        self.store.read(|view| {
            let rows = workers.iter().zip(tallies);
            rows.map(|(task, tally)| FanWorker::of(view, task, tally))
                .collect()
        })
    }
}

/// Looks through all the worktrees at once. One that cannot be read must not hide the others.
fn tallies(project: &Project, workers: &[Task]) -> Result<Vec<Option<Tally>>> {
    let first = workers.iter().find_map(Task::tree);
    let shared = first
        .map(|tree| Ok::<_, Error>((&tree.base, baseline(tree)?)))
        .transpose()?;
    let tally = |task: &Task| {
        let tree = task.tree()?;
        project.refresh(task).ok()?;
        let against = match &shared {
            Some((base, against)) if **base == tree.base => against.clone(),
            _ => baseline(tree).ok()?,
        };
        tree.worktree
            .tally(&against, !task.state().is_active())
            .ok()
    };
    Ok(std::thread::scope(|scope| {
        let threads = Vec::from_iter(workers.iter().map(|task| scope.spawn(|| tally(task))));
        threads
            .into_iter()
            .map(|it| it.join().ok().flatten())
            .collect()
    }))
}
