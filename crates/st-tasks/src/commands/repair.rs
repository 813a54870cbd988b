//! What the next command does about a process that was killed. A repair finishes what had got past
//! the point of no return, and takes back the rest. A repair that is killed can be repeated.

use tracing::debug;

use super::caller::Caller;
use super::edit::enforce_bounds;
use super::start::forget_unstarted;
use crate::control::{self, CleanOptions};
use crate::mission;
use crate::model::{Error, Result, Task, TaskState};
use crate::services::Services;
use crate::sys::{FileLock, Intent, Leftovers};
use crate::{fan, merge, remote, workspace};

fn repair(services: &Services) -> Result<()> {
    if services.is_in_worker() {
        return Ok(());
    }
    let Leftovers {
        task_locks,
        intents,
    } = Leftovers::find(&services.home)?;
    for (id, note) in task_locks {
        let Some(task) = services
            .store
            .find_task(&id)?
            .filter(|task| note.ends_with(task.key.to_string()))
        else {
            let _ = std::fs::remove_file(note);
            continue;
        };
        if let Some(_lock) = FileLock::try_take(&services.home.lock(task.key))? {
            drop(control::take_over(services, task.key)?);
        }
        control::ensure_supervisor(services, task.key)?;
    }
    for (intent, guard) in intents {
        debug!(?intent, "repair");
        repair_one(services, intent)
            .or_else(|error| control::warn_unless_fatal(services, error))?;
        guard.finish();
    }
    Ok(())
}

fn repair_one(services: &Services, intent: Intent) -> Result<()> {
    let task = |id| services.store.find_task(id)?.ok_or(Error::Removed);
    let when_idle = |task: Task, repair: &dyn Fn(&Task) -> Result<()>| {
        if task.state().is_active() {
            Ok(())
        } else {
            services.block_on(
                None,
                control::while_idle(services, task.key, "repair", async |task| repair(&task)),
            )
        }
    };
    let restore = |id, back| {
        when_idle(task(id)?, &|task| match task.tree() {
            Some(_) => Ok(()),
            None => control::restore_tree(services, task, back, true).map(drop),
        })
    };
    match &intent {
        Intent::Judge(id) => when_idle(task(id)?, &|task| control::tidy(services, task.key)),
        Intent::Merge(parts) => (parts.iter()).try_for_each(|(id, head, left)| {
            merge::record_if_merged(&services.store, &task(id)?, head, left)
        }),
        Intent::Revert(ids, commit) => merge::record_if_reverted(services, ids, commit),
        Intent::Pick { id, pick, merged } => match task(id)? {
            member if member.require_tree()?.merged == *merged => Ok(()),
            member => fan::record_pick(services, &member, *pick),
        },
        &Intent::Clean {
            ref id,
            keep_branch,
        } => when_idle(task(id)?, &|task| match task.tree() {
            Some(tree) if tree.worktree.exists() => Ok(()),
            Some(_) => control::remove_tree(
                services,
                task,
                &CleanOptions {
                    force: true,
                    keep_branch,
                },
            )
            .map(drop),
            None => control::finish_supervision(services, task.key),
        }),
        Intent::Restore(id) => restore(id, 0),
        Intent::RestoreEarlier(id, back) => restore(id, *back),
        Intent::Start(id) => match task(id)? {
            task if task.state() == TaskState::Ready && !task.planned => {
                forget_unstarted(services, &task)
            }
            _ => Ok(()),
        },
        Intent::Bounds(id) => enforce_bounds(services, task(id)?.key).map(drop),
        Intent::Scrub => services.store.scrub(),
        Intent::Snapshot(checkout) => {
            workspace::remove_unused_shadow(&services.store, checkout);
            Ok(())
        }
    }
}

/// Puts right what killed processes left, and starts a supervisor for each of the current run's tasks that
/// has lost its own.
pub(crate) fn recover(services: &Services, caller: &Caller) -> Result<()> {
    repair(services)?;
    if let Some(run) = services.store.read(|view| caller.current_run(view))? {
        control::ensure_supervisors(services, &run.name)?;
        if !services.is_in_worker() {
            mission::finish_killed_revision(services, &run.name)
                .or_else(|error| control::warn_unless_fatal(services, error))?;
        }
    }
    remote::ensure_retries(services)
}
