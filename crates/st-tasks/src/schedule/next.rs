//! `task wait`: waiting for a task that can start, for a coordinator that starts them itself.

use std::time::Duration;

use super::ranks::Ranks;
use crate::control::Watch;
use crate::mission::{self, CheckScope};
use crate::model::{Error, Name, Result, TaskState};
use crate::services::Services;
use crate::store::{self, Scope};
use crate::views::{self, TaskSummary};
use crate::workspace;

/// What a coordinator can do next.
#[derive(Debug)]
#[non_exhaustive]
pub enum Next {
    /// This task can start.
    Start(Name),
    /// Every task is done.
    AllDone,
    /// Nothing runs, and these failed or cancelled tasks hold back the rest.
    HeldBack(Vec<TaskSummary>),
    /// Nothing runs, and no task can start until the caller mends these.
    Blocked(Vec<Error>),
}

pub(crate) fn wait_for_task(
    services: &Services,
    run: &Name,
    timeout: Option<Duration>,
) -> Result<Next> {
    let deadline = async {
        mission::enforce_deadline(services, run).await?;
        std::future::pending().await
    };
    let next = async {
        let mut watch = Watch::new(services)?;
        loop {
            mission::finish_revision(services, run).await?;
            let preconditions =
                mission::check_preconditions(services, run, CheckScope::Everything).await?;
            let (ready, mut active, lost) = services.store.read(|view| {
                let mut ready = store::list(view, Scope::Plan, Some(run), &[TaskState::Ready])?;
                if ready.len() > 1 {
                    let ranks = Ranks::of(view, run)?;
                    ready.sort_by_key(|it| ranks.get(it.id));
                }
                Ok((
                    ready,
                    store::tasks(view, Scope::Plan, Some(run), &TaskState::ACTIVE)?,
                    views::lost_summaries(view, run)?,
                ))
            })?;
            let picks = active.extract_if(.., |task| task.awaits_pick());
            let mut blocked = Vec::from_iter(picks.map(|fan| Error::NotPicked(fan.id)));
            let broken = active.extract_if(.., |task| task.is_blocked());
            blocked.extend(broken.map(|task| {
                Error::NeedsPerson {
                    what: task
                        .activity()
                        .map(|it| it.waits.join("; "))
                        .unwrap_or_default(),
                    id: task.id,
                }
            }));
            for subject in ready {
                let task = services.store.task(subject.id)?;
                if services.store.read(|view| task.free_seat(view)).is_err() {
                    continue;
                }
                match workspace::plan_folder(&services.store, &task, None) {
                    Err(
                        error @ (Error::DependencyNotMerged { .. }
                        | Error::DependencyNotCommitted { .. }
                        | Error::DependencyUndone { .. }
                        | Error::DependencyConflict { .. }),
                    ) => blocked.push(error),
                    // Any other obstacle is for the start to explain.
                    _ => return Ok(Next::Start(task.id.name().clone())),
                }
            }
            let idle = active.is_empty() && preconditions.awaited.is_empty();
            match (idle, blocked.is_empty(), lost.is_empty()) {
                (false, ..) => {
                    watch
                        .changed_or_woken(
                            active.iter().map(|task| task.key),
                            &preconditions.wake_on,
                        )
                        .await?
                }
                (true, false, _) => return Ok(Next::Blocked(blocked)),
                (true, true, false) => return Ok(Next::HeldBack(lost)),
                (true, true, true) => return Ok(Next::AllDone),
            }
        }
    };
    services.block_on(timeout, async {
        tokio::select! {
            biased;
            failed = deadline => failed,
            next = next => next,
        }
    })
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;
    use crate::model::MissionRecord;
    use crate::remote::testing::services_for;
    use crate::store::testing::{TestRun, spec};

    fn next(run: &TestRun) -> String {
        let (services, _dir) = services_for(run);
        match wait_for_task(&services, &run.name, Some(Duration::from_secs(10))).unwrap() {
            Next::Start(name) => format!("start {name}"),
            Next::HeldBack(lost) => format!("held back by {}", lost[0].name),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn the_oldest_ready_task_is_next_until_all_are_done() {
        let run = TestRun::new();
        run.add("a", &[], spec());
        run.add("b", &["a"], spec());
        run.add("c", &[], spec());
        for name in ["a", "b", "c"] {
            assert_eq!(next(&run), format!("start {name}"));
            run.pass(name);
        }
        assert_eq!(next(&run), "AllDone");
    }

    #[test]
    fn nothing_is_offered_after_the_missions_deadline() {
        let run = TestRun::new();
        let record = MissionRecord {
            deadline: Some(SystemTime::UNIX_EPOCH),
            ..MissionRecord::default()
        };
        run.write(|change| record.save(change, &run.name));
        run.add("a", &[], spec());
        assert_eq!(next(&run), "held back by a");
    }

    #[test]
    fn a_failure_is_reported_only_once_nothing_else_can_start() {
        let run = TestRun::new();
        run.add("a", &[], spec());
        run.add("b", &["a"], spec());
        run.add("c", &[], spec());
        run.fail("a");
        assert_eq!(next(&run), "start c");
        run.pass("c");
        assert_eq!(next(&run), "held back by a");
    }
}
