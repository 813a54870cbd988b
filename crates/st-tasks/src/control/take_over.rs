//! Taking a task's lock, and tidying up after a holder that was killed.

use std::time::Duration;

use st_graph::SubjectId;
use st_worktree::Checkout;

use super::stop::{clean_up_after, end_agent, finish_supervision, release_pod};
use super::wake::ensure_supervisor;
use crate::model::{Error, Result, Task, TreeState};
use crate::services::Services;
use crate::sys::{FileLock, IntentGuard, LANES, trial_beside};
use crate::{agent, store};

/// Runs `work` on a task that is not running or verifying, and keeps supervisors and other commands off it
/// meanwhile. `action` is the verb for the error about one that is.
pub(crate) async fn while_idle<T>(
    services: &Services,
    key: SubjectId,
    action: &'static str,
    work: impl AsyncFnOnce(Task) -> Result<T>,
) -> Result<T> {
    let load_idle = || match services.store.task(key)? {
        task if task.state().is_active() => Err(task.refuse(action)),
        task => Ok(task),
    };
    let lock = loop {
        load_idle()?;
        match FileLock::try_take(&services.home.lock(key))? {
            Some(lock) => break lock,
            // A supervisor on its way out, or another command. Blocking on the lock instead
            // could mean waiting out a whole new attempt.
            None => tokio::time::sleep(Duration::from_millis(5)).await,
        }
    };
    let outcome = match take_over(services, key).and_then(|intent| Ok((intent, load_idle()?))) {
        Ok((_intent, task)) => {
            let is_in_cluster = task.remote().is_some_and(|it| it.machine.has_pods());
            let outcome = work(task).await;
            let released = is_in_cluster.then(|| release_pod(services, key));
            outcome.and_then(|value| released.transpose().map(|_| value))
        }
        Err(error) => Err(error),
    };
    drop(lock);
    ensure_supervisor(services, key)?;
    outcome
}

/// Tidies up if the previous holder of the task's lock was killed. Call it right after taking the
/// lock, and keep the guard for as long as the lock.
pub(crate) fn take_over(services: &Services, key: SubjectId) -> Result<IntentGuard> {
    let subject = services
        .store
        .read(|view| view.get(key)?.ok_or(Error::Removed))?;
    let (intent, was_killed) =
        IntentGuard::for_task_lock(&services.home, key, &store::id_of(&subject)?)?;
    if was_killed
        && let Err(error) = tidy(services, key).or_else(|error| warn_unless_fatal(services, error))
    {
        intent.keep();
        return Err(error);
    }
    Ok(intent)
}

/// Ends the gates, and finishes or undoes the git work, that a killed process left behind.
pub(crate) fn tidy(services: &Services, key: SubjectId) -> Result<()> {
    agent::end_gates(&services.home, key);
    let task = services.store.task(key)?;
    let tree = task.worker.as_ref().and_then(|worker| worker.tree.as_ref());
    if let Some(tree) = tree.filter(|tree| tree.presence != TreeState::Cleaned) {
        tree.worktree.recover()?;
    }
    if let Some(checkout) = task.checkout() {
        drop_scratches(services, key, checkout)?;
    }
    if task.worker.is_some() {
        services.store.set_checking(key, None)?;
    }
    if !task.state().is_active() {
        clean_up_after(services, &task, || end_agent(services, &task))?;
        finish_supervision(services, key)?;
    }
    Ok(())
}

/// Removes the checkouts for gates that a killed process left behind.
pub(super) fn drop_scratches(
    services: &Services,
    key: SubjectId,
    checkout: &Checkout,
) -> Result<()> {
    let lanes = (0..LANES).map(|number| services.home.lane(key, number));
    let lanes = lanes.flat_map(|it| [trial_beside(&it), it]);
    let mut all = services.home.scratches(key).into_iter().chain(lanes);
    Ok(all.try_for_each(|it| checkout.drop_scratch(it))?)
}

/// Turns a failed repair into a warning, so that it does not block every later command.
pub(crate) fn warn_unless_fatal(services: &Services, error: Error) -> Result<()> {
    match error {
        Error::Graph(_) => return Err(error),
        Error::Removed => {}
        _ => services.show_progress(&format!(
            "warning: a killed st left something that could not be put right: {error}"
        )),
    }
    Ok(())
}
