//! A fan's workers side by side.

use std::time::Duration;

use serde::Serialize;
use st_gates::kdl::Registry;
use st_graph::View;
use st_worktree::Tally;

use super::gates::GateReport;
use super::summaries::WorkerSummary;
use crate::model::{Error, Result, Stage, Task};
use crate::services::Services;
use crate::store::{self, fans};
use crate::workspace;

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
    /// Whether any of its work has been merged.
    pub merged: bool,
}

impl FanWorker {
    fn of(view: &View<'_>, registry: &Registry, task: &Task, tally: Option<Tally>) -> Result<Self> {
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
            gates: GateReport::latest(registry, task, &store::judgements(view, task.key)?)?,
            seconds: (worked + Duration::from_millis(500)).as_secs(),
            picked: task.is_picked(),
            merged: task.has_merged_work(),
        })
    }
}

/// Looks through all the worktrees at once. One that cannot be read must not hide the others.
fn tallies(services: &Services, workers: &[Task]) -> Result<Vec<Option<Tally>>> {
    let first = workers.iter().find_map(Task::tree);
    let shared = first
        .map(|tree| Ok::<_, Error>((tree, tree.upstream()?)))
        .transpose()?
        // After a rewrite, each may have another part of what the branch used to hold.
        .filter(|(_, upstream)| upstream.stand_in() == upstream.tip())
        .map(|(tree, upstream)| {
            Ok::<_, Error>((&tree.base, upstream.baseline(&tree.worktree, &tree.base)?))
        })
        .transpose()?;
    let tally = |task: &Task| {
        let tree = task.tree()?;
        services.executor(task).fetch_work().ok()?;
        let against = match &shared {
            // The user's branch has the change by now.
            _ if tree.merged.is_some() => tree
                .result
                .as_ref()
                .and_then(|it| it.start.clone())
                .unwrap_or(tree.base.clone()),
            Some((base, against)) if **base == tree.base => against.clone(),
            _ => workspace::baseline(tree).ok()?,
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

pub(crate) fn compare_workers(services: &Services, fan: &Task) -> Result<Vec<FanWorker>> {
    let workers = services.store.read(|view| fans::workers(view, fan))?;
    let tallies = tallies(services, &workers)?;
    services.store.read(|view| {
        let rows = workers.iter().zip(tallies);
        rows.map(|(task, tally)| FanWorker::of(view, &services.registry, task, tally))
            .collect()
    })
}
