//! From a worker's report to a verdict: letting the agent finish, running the gates, and merging
//! where passing means being merged.

use std::time::Duration;

use st_agents::{Exit, Host};
use st_gates::Stage;
use st_worktree::Snapshot;

use super::attend::{Heard, Live, exit_failure, reports_by_exiting};
use super::park::Hold;
use super::{Desk, Supervisor, agentless};
use crate::error::{Error, Result, mend_merged, resolve_conflict};
use crate::machine::Event;
use crate::merge::{MergeOptions, is_accepted};
use crate::news;
use crate::obstacle::{in_a_line, users_obstacle};
use crate::store;
use crate::task::{Failure, Target, Task};
use crate::text::cut;
use crate::verify::{Judged, Work};
use crate::watch::FileWatch;

/// How long an agent gets to end its turn after it has reported.
const TURN_GRACE: Duration = Duration::from_secs(60);
/// The same for a program in a window that tells nothing of its turns, and may never exit.
const EXIT_GRACE: Duration = Duration::from_secs(2);
/// How often the gates start over because the agent changed the work under them.
const RESTARTS: usize = 3;

pub(super) enum Decision {
    /// With the branch that it took into account.
    Pass(Option<Target>),
    Fail(Failure),
    Hold(Hold),
    /// There is other work to judge now.
    Again,
}

impl Supervisor<'_> {
    pub(super) async fn verify(&mut self, task: &Task) -> Result<()> {
        let worker = task.worker()?;
        let grace = match (&worker.host, worker.converses()) {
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
        if let Some(failure) = task.failure().cloned().or(ending) {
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

        let since = self
            .desk
            .project
            .store
            .read(|view| Ok(view.log_position()?))?;
        let decide = async {
            if !task.spec.is_agentless() {
                return decide(&self.desk, task, &mut self.agent).await;
            }
            self.desk.project.write_worker_files(task)?;
            agentless::decide(&self.desk, task, &mut self.bench).await
        };
        let decision = match self.desk.unless_overtaken(seen, decide).await? {
            None | Some(Ok(Decision::Again)) => return Ok(()),
            // A supervisor that cannot write the state cannot record a failure either.
            Some(Err(error @ Error::Graph(_))) => return Err(error),
            Some(Err(error)) => Err(failure_of(error)),
            Some(Ok(Decision::Fail(failure))) => Err(failure),
            Some(Ok(Decision::Pass(target))) => Ok(target),
            Some(Ok(Decision::Hold(hold))) => return self.park(seen, hold, since).await,
        };
        self.desk.advance(seen, |task, change| {
            match (decision, task.failure().cloned()) {
                (_, Some(failure)) | (Err(failure), _) => {
                    store::fail_attempt(change, task, failure)
                }
                // `task run --merge` came in between, so there is more to do.
                (Ok(target), _) if target != task.worker()?.merge_into => Ok(()),
                (Ok(_), _) => {
                    let left = crate::owns::leftovers(change, task)?.join(", ");
                    if !left.is_empty() {
                        news::tell(
                            change,
                            task,
                            cut(&format!("left files that it does not own: {left}"), 2_000),
                        )?;
                    }
                    store::apply(change, task, Event::Passed, "pass")
                }
            }
        })
    }
}

async fn decide(desk: &Desk<'_>, task: &Task, agent: &mut Option<Live>) -> Result<Decision> {
    let (project, worker) = (desk.project, task.worker()?);
    for _ in 0..=RESTARTS {
        let uses_machine = needs_machine(desk, task)?;
        if uses_machine {
            project.align(task, true).await?;
        }
        let work = task.tree().map(|tree| tree.work()).transpose()?;
        let tree = work.as_ref().map(|work| &work.tree);
        let judged = match work.as_ref().is_some_and(|work| is_accepted(task, work)) {
            true => Judged::Passed,
            false => {
                // From the record as it is now, since `worker own` may have come in between.
                tree.map_or(Ok(()), |tree| project.audit(&desk.task()?, tree))?;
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
        if uses_machine && !task.spec.gates.is_empty() {
            project.collect(task).await?;
        }
        let stirred = agent
            .as_mut()
            .map(|agent| agent.catch_up(desk))
            .transpose()?;
        let hold = |pending| Decision::Hold(Hold::Gates(pending, tree.cloned()));
        let held = match judged {
            Judged::Failed(failed) => {
                if let Some(tree) = tree.filter(|_| stirred != Some(true)) {
                    project.note_litter(task, tree)?;
                }
                return Ok(Decision::Fail(failed.failure()));
            }
            // Only after commands can there be litter to tell from the work.
            Judged::Pending(pending) if pending.stage < Stage::Command => return Ok(hold(pending)),
            Judged::Pending(pending) => Some(hold(pending)),
            Judged::Passed => None,
        };
        let (Some(tree), Some(work)) = (task.tree(), work) else {
            return Ok(held.unwrap_or(Decision::Pass(worker.merge_into.clone())));
        };
        let result = project.deliver(task, tree, &work)?;
        if stirred == Some(true) && result.littered.is_some() {
            continue;
        }
        if result.littered.is_some() {
            project.note_litter(task, &work.tree)?;
        }
        let task = project.store.update(task.key, |task, _| {
            task.tree_mut()?.result = Some(result);
            Ok(task.clone())
        })?;
        if let Some(held) = held {
            return Ok(held);
        }
        let target = task.worker()?.merge_into.clone();
        if let Some(target) = &target {
            match merge(desk, &task, work, target).await {
                // A hook changed the files as they were committed.
                Err(Error::Outdated(_)) => return Ok(Decision::Again),
                merged => merged?,
            }
        }
        return Ok(Decision::Pass(target));
    }
    Ok(Decision::Fail(Failure::new(
        "the agent kept changing its files while the gates ran",
    )))
}

/// Whether a remote worker's machine has work to give, or a gate to run. A person's approval does not wait for it.
fn needs_machine(desk: &Desk<'_>, task: &Task) -> Result<bool> {
    let (project, Some(remote)) = (desk.project, task.remote()) else {
        return Ok(false);
    };
    let tree = task.require_tree()?;
    let result = tree.result.as_ref().map(|result| &result.tree);
    if !project.is_collected(task)? || result != Some(&tree.work()?.tree) {
        return Ok(true);
    }
    let open = project.open_gates(task, result)?;
    let hosts = open.iter().map(|gate| project.host_of(task, &**gate));
    Ok(hosts
        .collect::<Result<Vec<_>>>()?
        .contains(&remote.machine.name))
}

/// Merges, waiting for as long as the obstacle is the user's and not the worker's.
async fn merge(desk: &Desk<'_>, task: &Task, work: Snapshot, target: &Target) -> Result<()> {
    let (project, tree) = (desk.project, task.require_tree()?);
    let work = crate::merge::commit(task, tree, work)?;
    let mut files = FileWatch::default();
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
        let needs = in_a_line(&error, &format!("then st task verify {}", task.id));
        desk.advance(task, |task, change| {
            match task.worker_mut()?.life.needs.replace(needs.clone()) {
                Some(before) if before == needs => Ok(()),
                _ => news::tell(change, task, format!("needs a person: {needs}")),
            }
        })?;
        project.announce(task.id.run())?;
        if !files.follow(&paths)? {
            files.changed().await;
        }
    }
}

/// An error on the way to a verdict, in words for the next attempt.
fn failure_of(error: Error) -> Failure {
    let advice = match &error {
        Error::OutOfBounds { .. } => Some("Put them back with `git restore --source`, or remove new ones with `git clean`, and commit.".to_owned()),
        Error::Conflict { branch, .. } => Some(resolve_conflict(branch)),
        Error::MergedResultFailed { branch, .. } => Some(mend_merged(branch)),
        Error::Git(st_worktree::Error::Unfinished { .. }) => {
            Some("Finish or abort it, and commit.".to_owned())
        }
        _ => None,
    };
    let reason = match &error {
        Error::Conflict { .. } | Error::OutOfBounds { .. } => {
            cut(&format!("{error}: {}", error.details().join(", ")), 2_000)
        }
        _ => error.to_string(),
    };
    let detail: Vec<_> = error.details().into_iter().chain(advice).collect();
    Failure {
        out_of_bounds: matches!(error, Error::OutOfBounds { .. }),
        ..Failure::new(reason).with_detail(detail.join("\n"))
    }
}
