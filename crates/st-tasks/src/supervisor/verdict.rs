//! From a worker's report to a verdict: letting the agent finish, having the work judged, and recording
//! the result.

use std::time::Duration;

use st_agents::{Exit, Host};

use super::Supervisor;
use super::agentless::decide_step;
use super::listen::{ListenEnd, exit_failure, reports_by_exiting};
use super::pending::Waiting;
use super::reminder::Reminder;
use super::work::decide_work;
use crate::merge::Resolution;
use crate::model::{
    Error, Event, Failure, Result, Target, Task, TaskKind, conflict_advice, cut,
    merged_result_advice,
};
use crate::store::{self, news};
use crate::verify::Pass;
use crate::{agent, ownership};

/// How long an agent gets to end its turn after it has reported.
pub(super) const TURN_GRACE: Duration = Duration::from_secs(60);

/// The same for a program in a window that does not report its turns, and may never exit.
const EXIT_GRACE: Duration = Duration::from_secs(2);

pub(super) enum Decision {
    /// With the merge target at the time, so that one that was set meanwhile is noticed.
    Pass(Option<Target>, Pass),
    /// The agent has to be told something first.
    Remind(Reminder),
    /// The agent gets a free turn to make its work fit the branch.
    Resolve(Box<Resolution>),
    Fail(Failure),
    Wait(Waiting),
    /// There is other work to judge now.
    Again,
}

impl Supervisor<'_> {
    pub(super) async fn verify(&mut self, task: &Task) -> Result<()> {
        let worker = task.worker()?;
        let grace = match (&worker.host, worker.has_sessions()) {
            (Host::Headless, _) if task.attempt.failure.is_none() => None,
            (Host::Headless, _) | (_, true) => Some(TURN_GRACE),
            (_, false) => Some(EXIT_GRACE),
        };
        let ending = match self.listen(task, grace).await? {
            ListenEnd::MovedOn => return Ok(()),
            ListenEnd::OutOfTime(limit) => Some(self.time_out(task, limit)?),
            ListenEnd::Exited(exit) => {
                self.agent = None;
                match exit {
                    Exit::Failed(why) if reports_by_exiting(worker) => Some(exit_failure(&why)),
                    _ => None,
                }
            }
            ListenEnd::Quiet => None,
            ListenEnd::Interrupted(met) if self.supervised.task()?.attempt.is_reminder_open => {
                return self.interrupt(task, &met);
            }
            ListenEnd::OverBudget(error) if self.supervised.task()?.attempt.is_reminder_open => {
                return self.stop_for_budget(task, &error);
            }
            // It has reported, so only its last words are cut short.
            ListenEnd::Interrupted(_) | ListenEnd::OverBudget(_) => {
                self.stop_agent(task).map(|()| None)?
            }
        };
        // The worker may have amended its report meanwhile.
        let (seen, task) = (task, &self.supervised.task()?);
        if let Some(failure) = task.failure().cloned().or(ending) {
            if matches!(worker.host, Host::Headless) {
                self.stop_agent(task)?;
            }
            return self.supervised.fail(seen, failure);
        }
        if !task.worker()?.activity.messages.is_empty() {
            return self
                .supervised
                .advance(seen, |task, change| store::resume(change, task));
        }

        let since = self.supervised.services.store.log_position()?;
        let decide = async {
            match task.spec.kind() {
                TaskKind::Agent | TaskKind::FanMember | TaskKind::Loop => {
                    decide_work(&self.supervised, &mut self.agent).await
                }
                // A fan has no verdict of its own, and never gets here.
                TaskKind::Agentless | TaskKind::Fan(_) => {
                    agent::write_worker_files(self.supervised.services, task)?;
                    decide_step(&self.supervised, task, &mut self.scratch).await
                }
            }
        };
        let decision = match self.supervised.unless_moved_on(seen, decide).await? {
            None | Some(Ok(Decision::Again)) => return Ok(()),
            // A supervisor that cannot write the state cannot record a failure either.
            Some(Err(error @ Error::Graph(_))) => return Err(error),
            Some(Err(error)) if error.is_about_a_pod() => return Err(error),
            Some(Err(error @ Error::GateBroken { .. })) => {
                return self.wait_for_repair(seen, &error).await;
            }
            Some(Err(error @ Error::OverBudget { .. })) => {
                return self.pause_for_budget(task, &error);
            }
            Some(Err(Error::JudgeLimited { model, why, .. })) => {
                return self.pause_for_judge(seen, &model, &why);
            }
            Some(Err(error)) => Err(failure_of(error)),
            Some(Ok(Decision::Remind(reminder))) => return self.remind(seen, reminder),
            Some(Ok(Decision::Resolve(merge))) => {
                return (self.supervised)
                    .advance(seen, |task, change| merge.give_free_turn(change, task));
            }
            Some(Ok(Decision::Fail(failure))) => Err(failure),
            Some(Ok(Decision::Pass(target, pass))) => Ok((target, pass)),
            Some(Ok(Decision::Wait(waiting))) => {
                return self.wait_for_gates(seen, waiting, since).await;
            }
        };
        let decision = match decision {
            Err(failure) => Err(self.supervised.with_files(failure)?),
            passed => passed,
        };
        self.supervised.advance(seen, |task, change| {
            match (decision, task.failure().cloned()) {
                (_, Some(failure)) | (Err(failure), _) => {
                    store::fail_attempt(change, task, failure)
                }
                // `task run --merge` came in between, so there is more to do.
                (Ok((target, _)), _) if target != task.worker()?.merge_into => Ok(()),
                (Ok((_, pass)), _) => {
                    let attempt = &mut task.attempt;
                    (attempt.proof, attempt.is_flaky) = (pass.proof, pass.is_flaky);
                    attempt.removed_tests = pass.removed_tests;
                    let left = ownership::leftovers(change, task)?.join(", ");
                    if !left.is_empty() {
                        news::add(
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

/// An error on the way to a verdict, in words for the next attempt.
fn failure_of(error: Error) -> Failure {
    let advice = match &error {
        Error::OutOfBounds { .. } => Some("Put them back with `git restore --source`, or remove new ones with `git clean`, and commit.".to_owned()),
        Error::ConflictMarkers { .. } => Some("Resolve each conflict, remove its markers and commit.".to_owned()),
        Error::Conflict { branch, .. } => Some(conflict_advice(branch)),
        Error::MergedResultFailed { branch, .. } => Some(merged_result_advice(branch)),
        Error::Git(st_worktree::Error::Unfinished { .. }) => {
            Some("Finish or abort it, and commit.".to_owned())
        }
        _ => None,
    };
    let reason = match &error {
        Error::Conflict { .. } | Error::OutOfBounds { .. } | Error::ConflictMarkers { .. } => {
            cut(&format!("{error}: {}", error.details().join(", ")), 2_000)
        }
        _ => error.to_string(),
    };
    let detail: Vec<_> = error.details().into_iter().chain(advice).collect();
    Failure {
        out_of_bounds: matches!(
            error,
            Error::OutOfBounds { .. } | Error::ConflictMarkers { .. }
        ),
        ..Failure::new(reason).with_detail(detail.join("\n"))
    }
}
