//! From a worker's report to a verdict: letting the agent finish, running the gates, and merging
//! where passing means being merged.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use st_agents::{Exit, Host};
use st_worktree::{Checkout, Snapshot};
use tokio::sync::Notify;

use super::attend::{Heard, Live, exit_failure, reports_by_exiting};
use super::{Desk, Supervisor};
use crate::error::{Error, Result, mend_merged, resolve_conflict};
use crate::machine::Event;
use crate::merge::{MergeOptions, is_accepted};
use crate::news;
use crate::store;
use crate::task::{Failure, Target, Task};
use crate::verify::Work;
use crate::watch::watch_paths;

/// How long an agent gets to end its turn after it has reported.
const TURN_GRACE: Duration = Duration::from_secs(60);
/// The same for a program in a window that tells nothing of its turns, and may never exit.
const EXIT_GRACE: Duration = Duration::from_secs(2);
/// How often the gates start over because the agent changed the work under them.
const RESTARTS: usize = 3;

/// The branch that a pass took into account, or why there is no pass.
type Decision = Result<Option<Target>, Failure>;

impl Supervisor<'_> {
    pub(super) async fn verify(&mut self, task: &Task) -> Result<()> {
        let worker = task.worker()?;
        let grace = match (&worker.host, worker.agent.agent.converses()) {
            (Host::Headless, _) if task.attempt.failure.is_none() => None,
            (Host::Headless, _) | (_, true) => Some(TURN_GRACE),
            (_, false) => Some(EXIT_GRACE),
        };
        let ending = match self.listen(task, grace).await? {
            Heard::Overtaken => return Ok(()),
            Heard::OutOfTime(limit) => Some(self.time_out(task, limit)?),
            Heard::Exited(exit) => {
                self.agent = None;
                match exit {
                    Exit::Failed(why) if reports_by_exiting(worker) => Some(exit_failure(&why)),
                    _ => None,
                }
            }
            Heard::Quiet => None,
        };
        // The worker may have amended its report meanwhile.
        let (seen, task) = (task, &self.desk.task()?);
        if let Some(failure) = task.attempt.failure.clone().or(ending) {
            if matches!(worker.host, Host::Headless) {
                self.stop_agent(task)?;
            }
            return self.desk.fail(seen, failure);
        }
        if !task.worker()?.life.messages.is_empty() {
            return self
                .desk
                .advance(seen, |task, change| store::resume(change, task));
        }

        let decide = decide(&self.desk, task, &mut self.agent);
        let decision = match self.desk.unless_overtaken(seen, decide).await? {
            None => return Ok(()),
            // A supervisor that cannot write the state cannot record a failure either.
            Some(Err(error @ Error::Graph(_))) => return Err(error),
            Some(decision) => decision.unwrap_or_else(|error| Err(failure_of(error))),
        };
        self.desk.advance(seen, |task, change| {
            match (decision, task.attempt.failure.clone()) {
                (_, Some(failure)) | (Err(failure), _) => {
                    store::fail_attempt(change, task, failure)
                }
                // `task run --merge` came in between, so there is more to do.
                (Ok(target), _) if target != task.worker()?.merge_into => Ok(()),
                (Ok(_), _) => store::apply(change, task, Event::Passed, "pass"),
            }
        })
    }
}

async fn decide(desk: &Desk<'_>, task: &Task, agent: &mut Option<Live>) -> Result<Decision> {
    let (project, worker) = (desk.project, task.worker()?);
    for _ in 0..=RESTARTS {
        let work = task.tree().map(|tree| tree.work()).transpose()?;
        let tree = work.as_ref().map(|work| &work.tree);
        let failed = match work.as_ref().is_some_and(|work| is_accepted(task, work)) {
            true => None,
            false => {
                project
                    .judge(
                        task,
                        Work {
                            dir: &worker.dir,
                            tree,
                            merged: false,
                        },
                    )
                    .await?
            }
        };
        let stirred = agent
            .as_mut()
            .map(|agent| agent.catch_up(desk))
            .transpose()?;
        if let Some(failed) = failed {
            return Ok(Err(failed.failure()));
        }
        let (Some(tree), Some(work)) = (task.tree(), work) else {
            return Ok(Ok(worker.merge_into.clone()));
        };
        let result = project.deliver(task, tree, &work)?;
        if stirred == Some(true) && result.littered.is_some() {
            continue;
        }
        let task = project.store.update(task.key, |task, _| {
            task.tree_mut()?.result = Some(result);
            Ok(task.clone())
        })?;
        let target = task.worker()?.merge_into.clone();
        if let Some(target) = &target {
            merge(desk, &task, work, target).await?;
        }
        return Ok(Ok(target));
    }
    Ok(Err(Failure::new(
        "the agent kept changing its files while the gates ran",
    )))
}

/// Merges, waiting for as long as the obstacle is the user's and not the worker's.
async fn merge(desk: &Desk<'_>, task: &Task, work: Snapshot, target: &Target) -> Result<()> {
    let (project, tree) = (desk.project, task.require_tree()?);
    let work = crate::merge::commit(task, tree, work)?;
    let (changed, mut watched) = (Arc::new(Notify::new()), None);
    loop {
        let options = MergeOptions::default();
        let error = match project
            .merge(task, work.clone(), &options, Some(target))
            .await
        {
            Ok(_) => return Ok(()),
            Err(error) => error,
        };
        let Some(paths) = users_obstacle(&error, tree.worktree.checkout()) else {
            return Err(error);
        };
        let advice = error
            .hint()
            .unwrap_or_else(|| format!("then st task verify {}", task.id));
        let needs = [vec![error.to_string()], error.details(), vec![advice]]
            .concat()
            .join("; ");
        desk.advance(task, |task, change| {
            match task.worker_mut()?.life.needs.replace(needs.clone()) {
                Some(before) if before == needs => Ok(()),
                _ => news::tell(change, task, format!("needs a person: {needs}")),
            }
        })?;
        match &watched {
            Some((known, _)) if *known == paths => changed.notified().await,
            // It may have been mended before the watch began, so look once more first.
            _ => watched = Some((paths.clone(), watch_paths(&paths, changed.clone())?)),
        }
    }
}

/// If only the user can mend `error`, the files whose change may mean that they have.
fn users_obstacle(error: &Error, checkout: &Checkout) -> Option<Vec<PathBuf>> {
    use st_worktree::Error::{CommitRefused, Locked, Unfinished};
    let mut paths = match error {
        Error::InTheWay { files, .. } => files.iter().map(|f| checkout.root().join(f)).collect(),
        Error::Git(Locked { path }) => vec![path.clone()],
        Error::LeftBranch { .. } | Error::Git(Unfinished { .. } | CommitRefused { .. }) => {
            Vec::new()
        }
        _ => return None,
    };
    let state = [
        "HEAD",
        "index",
        "MERGE_HEAD",
        "rebase-merge",
        "rebase-apply",
        "CHERRY_PICK_HEAD",
    ];
    paths.extend(state.map(|name| checkout.git_dir().join(name)));
    paths.push(checkout.common_dir().join("config"));
    Some(paths)
}

/// An error on the way to a verdict, in words for the next attempt.
fn failure_of(error: Error) -> Failure {
    let advice = match &error {
        Error::Conflict { branch, .. } => Some(resolve_conflict(branch)),
        Error::MergedResultFailed { branch, .. } => Some(mend_merged(branch)),
        _ => None,
    };
    let reason = match &error {
        Error::Conflict { .. } => format!("{error}: {}", error.details().join(", ")),
        _ => error.to_string(),
    };
    let detail: Vec<_> = error.details().into_iter().chain(advice).collect();
    Failure::new(reason).with_detail(detail.join("\n"))
}
