//! Making sure that each active task has a supervisor.
//!
//! A supervisor holds the task's lock. A command that finds that lock taken relies on the holder, so
//! whoever lets it go looks at the task once more afterwards, with [`ensure_supervisor`].

use st_graph::{SubjectId, View};

use crate::model::{Id, Name, Result, Task, TaskState};
use crate::services::{SUPERVISOR_COMMAND, Services};
use crate::store::runs;
use crate::store::{self, Scope, fans};
use crate::sys::{FileLock, Topic, make_private};

/// Has the task's supervisor look at it, and starts one if it needs one and has none.
pub(crate) fn wake(services: &Services, key: SubjectId) -> Result<()> {
    // A commit notifies the supervisors of the tasks that it changed, except for the writer's own
    // task. So only a supervisor has to notify here.
    if services.is_supervisor() {
        services.store.notifier.notify(Topic::Task(key));
    }
    ensure_supervisor(services, key)
}

/// Runs a change that ends the pauses of some tasks, and wakes those.
pub(crate) fn resume_tasks(
    services: &Services,
    resume: impl FnOnce(&st_graph::Change<'_>) -> Result<Vec<SubjectId>>,
) -> Result<()> {
    services
        .store
        .write(resume)?
        .into_iter()
        .try_for_each(|key| wake(services, key))
}

pub(crate) fn ensure_supervisors(services: &Services, run: &Name) -> Result<()> {
    let active = services
        .store
        .read(|view| store::list(view, Scope::All, Some(run), &TaskState::ACTIVE))?;
    active
        .iter()
        .try_for_each(|task| ensure_supervisor(services, task.id))
}

pub(crate) fn ensure_supervisor(services: &Services, key: SubjectId) -> Result<()> {
    // One started from inside a worker would be confined by that agent's sandbox.
    if services.is_in_worker() {
        return Ok(());
    }
    let active = |view: &View<'_>| match view.get(key)? {
        Some(subject) if store::state_of(&subject)?.is_active() => Ok(Some(subject)),
        _ => Ok(None),
    };
    let unsupervised = || {
        services.store.read(|view| {
            let task = active(view)?.map(|it| store::load(view, &it)).transpose()?;
            match task {
                Some(task) if needs_supervisor(view, &task)? => Ok(Some(task.id)),
                _ => Ok(None),
            }
        })
    };
    let mut may_need_one = services.store.read(active)?.is_some();
    while may_need_one && let Some(lock) = FileLock::try_take(&services.home.lock(key))? {
        if let Some(id) = unsupervised()? {
            return spawn_supervisor(services, &id, lock);
        }
        drop(lock);
        may_need_one = unsupervised()?.is_some();
    }
    Ok(())
}

fn spawn_supervisor(services: &Services, id: &Id, lock: FileLock) -> Result<()> {
    let logs = services.home.logs(id);
    make_private(logs.dir())?;
    let errors = FileLock::open(&logs.supervisor_errors())?;
    let mut command = services.detached(SUPERVISOR_COMMAND, &id.to_string());
    command.stdin(lock.into_stdin()).stderr(errors);
    services.spawn_detached(command)
}

/// As [`wake`], also for the members of a fan and the rounds of a loop.
pub(crate) fn wake_with_members(services: &Services, key: SubjectId) -> Result<()> {
    let members = services
        .store
        .read(|view| store::rounds::helpers(view, &store::load_key(view, key)?))?;
    let mut keys = members.iter().map(|member| member.key).chain([key]);
    keys.try_for_each(|key| wake(services, key))
}

/// Starts the supervisor of a member's fan, which the member may have brought back to life.
pub(crate) fn ensure_fan_supervisor(services: &Services, member: &Task) -> Result<()> {
    let fan = services.store.read(|view| fans::parent(view, member))?;
    fan.map_or(Ok(()), |fan| ensure_supervisor(services, fan.key))
}

/// Whether there is anything for a supervisor to do. While a fan awaits its pick, that is only to enforce
/// its mission's time limit.
pub(crate) fn needs_supervisor(view: &View<'_>, task: &Task) -> Result<bool> {
    if !task.state().is_active() || !task.awaits_pick() {
        return Ok(task.state().is_active());
    }
    let mission = runs::mission_of(view, task.id.run())?;
    Ok(mission.is_some_and(|it| it.deadline.is_some()))
}
