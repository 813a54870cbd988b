//! Ending a run early, by a command or by its mission's time limit. `finally` still runs.

use std::process::Stdio;
use std::time::SystemTime;

use st_graph::Change;

use crate::control;
use crate::model::{Event, Id, Name, Result, Role, Task, TaskState};
use crate::services::{FINISH_COMMAND, Services};
use crate::store::{self, Run, Scope, news, runs};
use crate::sys::after;

/// The run's tasks that have not ended: its `finally` steps, and the rest.
fn open_tasks(change: &Change<'_>, run: &Name) -> Result<(Vec<Task>, Vec<Task>)> {
    let open = Vec::from_iter(TaskState::ALL.into_iter().filter(|it| !it.has_ended()));
    let tasks = store::tasks(change, Scope::All, Some(run), &open)?;
    Ok(tasks.into_iter().partition(|it| it.role() == Role::Finally))
}

/// Cancels all that has not ended but `finally`. If that is all there is, it cancels `finally`.
pub(crate) fn cancel_run(services: &Services, run: &Name) -> Result<Vec<Id>> {
    // All in one transaction, so that a `task run` cannot start the next one meanwhile.
    let (tasks, finally) = services.store.write(|change| {
        let (mut finally, mut tasks) = open_tasks(change, run)?;
        if tasks.is_empty() {
            tasks.append(&mut finally);
        }
        store::apply_all(change, &mut tasks, Event::Cancel, "cancel")?;
        Run::set_stuck(change, run, None)?;
        Ok((tasks, finally))
    })?;
    let started = || tasks.iter().filter(|task| task.worker.is_some());
    started().try_for_each(|task| control::wake(services, task.key))?;
    started()
        .try_for_each(|task| services.block_on(None, control::stop_task(services, task.key)))?;
    if !finally.is_empty() {
        finish_in_background(services, run)?;
    }
    Ok(tasks.into_iter().map(|task| task.id).collect())
}

/// Completes once the mission's time is up and its work has been cancelled. Whoever waits on a
/// mission also runs this, since no daemon would. It says whether `finally` steps are left.
pub(crate) async fn enforce_deadline(services: &Services, run: &Name) -> Result<bool> {
    let deadline = services.store.read(|view| runs::mission_of(view, run))?;
    let deadline = deadline.and_then(|mission| mission.deadline);
    let left = |at: SystemTime| at.duration_since(SystemTime::now()).unwrap_or_default();
    if deadline.map(left).is_none_or(|left| !left.is_zero()) {
        after(deadline.map(left)).await;
    }
    let (tasks, finally) = services.store.write(|change| {
        let Some(mut mission) = runs::mission_of(change, run)?.filter(|it| it.deadline.is_some())
        else {
            return Ok(Default::default());
        };
        let (finally, mut tasks) = open_tasks(change, run)?;
        for task in &tasks {
            news::add(change, task, "the mission's time is up".to_owned())?;
        }
        store::apply_all(change, &mut tasks, Event::Cancel, "cancel")?;
        (mission.deadline, mission.timed_out) = (None, !tasks.is_empty());
        mission.save(change, run)?;
        Ok((tasks, finally))
    })?;
    let mut started = tasks.iter().filter(|task| task.worker.is_some());
    started.try_for_each(|task| control::wake(services, task.key))?;
    Ok(!tasks.is_empty() && !finally.is_empty())
}

pub(crate) fn finish_in_background(services: &Services, run: &Name) -> Result<()> {
    let mut command = services.detached(FINISH_COMMAND, run.as_str());
    command.stdin(Stdio::null()).stderr(Stdio::null());
    services.spawn_detached(command)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    use crate::model::{Error, MissionRecord, Step};
    use crate::remote::testing::services_for;
    use crate::store::testing::{TestRun, spec, step_spec};

    /// A mission with a step `work`, and a step `tidy` in `finally`.
    fn mission(deadline: SystemTime) -> TestRun {
        let run = TestRun::new();
        let record = MissionRecord {
            deadline: Some(deadline),
            ..MissionRecord::default()
        };
        run.write(|change| record.save(change, &run.name));
        run.add("work", &[], spec());
        run.add(
            "tidy",
            &["work"],
            step_spec(Step {
                role: Role::Finally,
                ..Step::default()
            }),
        );
        run
    }

    /// Fails with [`Error::TimedOut`] if there is no deadline to enforce yet.
    fn enforce(run: &TestRun) -> Result<bool> {
        let (services, _dir) = services_for(run);
        services.block_on(
            Some(Duration::from_millis(50)),
            enforce_deadline(&services, &run.name),
        )
    }

    fn timed_out(run: &TestRun) -> bool {
        run.read(|view| runs::mission_of(view, &run.name))
            .unwrap()
            .timed_out
    }

    #[test]
    fn the_deadline_cancels_the_work_once_and_leaves_finally_to_run() {
        let run = mission(SystemTime::UNIX_EPOCH);
        assert!(enforce(&run).unwrap());
        assert!(timed_out(&run));
        assert_eq!(run.state("work"), TaskState::Cancelled);
        assert_eq!(run.state("tidy"), TaskState::Ready);

        run.play("work", &[Event::Retry]);
        assert!(matches!(enforce(&run), Err(Error::TimedOut)));
        assert_eq!(run.state("work"), TaskState::Ready);
    }

    #[test]
    fn work_that_ended_in_time_has_not_timed_out() {
        let run = mission(SystemTime::UNIX_EPOCH);
        run.pass("work");
        assert!(!enforce(&run).unwrap());
        assert!(!timed_out(&run));
        assert_eq!(run.state("tidy"), TaskState::Ready);
    }
}
