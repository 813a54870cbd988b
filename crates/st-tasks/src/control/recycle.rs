//! `[merge] clean`: a worktree becomes a spare as soon as it is merged, and is made anew for a message.

use std::time::SystemTime;

use st_graph::SubjectId;

use super::clean::{CleanOptions, remove_tree};
use super::take_over::while_idle;
use crate::config::Config;
use crate::model::{CatchUp, Error, Remote, Result, Started, Task, TaskState, Tree, TreeState};
use crate::services::Services;
use crate::store::news;
use crate::workspace;

fn is_due(services: &Services, task: &Task) -> bool {
    task.state() == TaskState::Done
        && task.has_only_merged_work()
        // A broken config is reported by whatever needs it more.
        && Config::load(&task.spec.top, &services.config_file).is_ok_and(|it| it.cleans_merged)
}

/// For the holder of the task's lock. The merge has happened, so a worktree that cannot go only stays.
pub(super) fn recycle_held(services: &Services, task: &Task) -> Result<()> {
    if !is_due(services, task) {
        return Ok(());
    }
    let mark = |is_recycled| {
        services.store.update(task.key, |task, _| {
            task.tree_mut()?.delivery.is_recycled = is_recycled;
            Ok(task.clone())
        })
    };
    match remove_tree(services, &mark(true)?, &CleanOptions::default()) {
        Ok(_) => Ok(()),
        Err(error @ Error::Graph(_)) => Err(error),
        Err(error) => {
            (services.store).add_news(&mark(false)?, format!("its worktree stays: {error}"))
        }
    }
}

/// Cleans the worktrees of those of `tasks` that are merged, if the config asks for that.
pub(crate) async fn recycle(
    services: &Services,
    tasks: impl IntoIterator<Item = SubjectId>,
) -> Result<()> {
    for key in tasks {
        if is_due(services, &services.store.task(key)?) {
            match while_idle(services, key, "clean", async |task| {
                recycle_held(services, &task)
            })
            .await
            {
                Err(Error::WrongState { .. }) => {}
                cleaned => cleaned?,
            }
        }
    }
    Ok(())
}

/// Gives a task whose worktree was recycled a new one, with the latest of the branch that has its work.
pub(crate) async fn bring_back(services: &Services, key: SubjectId) -> Result<()> {
    let make = async |task: Task| {
        let is_recycled = |it: &&Tree| it.presence == TreeState::Cleaned && it.delivery.is_recycled;
        let Some(old) = task.worker()?.tree.as_ref().filter(is_recycled) else {
            return Ok(());
        };
        let _shadow = workspace::refresh_shadow(services, &task)?;
        let (at, tip) = (SystemTime::now(), old.tip_to_merge_into()?);
        // An earlier call may have been killed.
        old.worktree.undo_create(&tip)?;
        let spares = workspace::spares(&services.home, &task.spec);
        old.worktree.create_with(&tip, Some(&spares), &drop)?;
        crate::sys::make_private(&task.worker()?.dir)?;
        services.store.update(key, |task, change| {
            let tree = task.tree_mut()?;
            (tree.presence, tree.generated, tree.delivery.is_recycled) =
                (TreeState::Made, None, false);
            (tree.base, tree.started) = (tip.clone(), Some(Started { from: tip, at }));
            match &mut task.worker_mut()?.remote {
                // It gets a new home there, with its setup.
                Some(remote) => *remote = Remote::new(remote.machine.clone()),
                None => {
                    task.remarks.catch_up = Some(CatchUp {
                        needs_setup: true,
                        target: None,
                    })
                }
            }
            news::add(change, task, "its worktree was made anew".to_owned())
        })
    };
    match while_idle(services, key, "resume", make).await {
        // Another message was quicker.
        Err(Error::WrongState { .. }) => Ok(()),
        made => made,
    }
}
