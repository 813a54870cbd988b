//! Removing workers' worktrees. What they hold goes to the trash first.

use std::time::SystemTime;

use st_graph::SubjectId;
use st_worktree::CommitId;

use super::stop::end_agent;
use super::take_over::{drop_scratches, while_idle};
use super::trash::{empty_trash, record_in_trash};
use crate::model::{MergedAs, Proof, Result, Task, TreeState};
use crate::services::Services;
use crate::store::news;
use crate::sys::Intent;
use crate::{agent, workspace};

/// How to clean.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CleanOptions {
    /// Go ahead although the worker runs or its work is not merged. The work goes to the trash.
    pub force: bool,
    /// Leave the branch.
    pub keep_branch: bool,
}

pub(crate) async fn clean_one(
    services: &Services,
    key: SubjectId,
    options: &CleanOptions,
) -> Result<Task> {
    while_idle(services, key, "clean", async |task| {
        remove_tree(services, &task, options)
    })
    .await
}

pub(crate) fn remove_tree(
    services: &Services,
    task: &Task,
    options: &CleanOptions,
) -> Result<Task> {
    // The user may have merged the branch themselves, with what was not committed in the worktree.
    if let Some((tree, result)) = task.tree().and_then(|it| Some((it, it.result.as_ref()?)))
        && result.commit != result.head
        && result.merged_as.is_none()
        && (tree.tip_to_merge_into()).is_ok_and(|tip| {
            tree.worktree
                .checkout()
                .contains(&tip, &result.commit)
                .unwrap_or(false)
        })
    {
        let _ = tree.worktree.adopt(&result.commit);
    }
    if !options.force {
        services.executor(task).require_collected()?;
        workspace::require_saved(task, options.keep_branch)?;
    }
    let (tree, user) = (task.require_tree()?, services.user_settings()?);
    let (checkout, name) = (tree.worktree.checkout(), task.id.to_string());
    end_agent(services, task)?;
    agent::end_readers(&services.home, task)?;
    // What cannot be collected now is put in the trash by the removal on its machine.
    let is_collected =
        services.executor(task).fetch_work().is_ok() && services.executor(task).is_collected()?;
    let mut removal = services.executor(task).plan_removal()?;
    drop_scratches(services, task.key, checkout)?;
    // It is only for looking at, and must not keep a worktree from being removed.
    let _ = workspace::MergedWork::save_copy(&services.home, task);
    let launched = services.home.logs(&task.id).first_launch();
    let hidden = workspace::hidden_files(&tree.worktree, &task.spec.warm, &launched);
    // The shadow may be deleted after this, so a result that the folder already has is marked as
    // merged now.
    let in_folder = |commit: &CommitId| {
        checkout.is_shadow()
            && checkout
                .head()
                .is_ok_and(|head| checkout.contains(&head, commit).unwrap_or(false))
    };
    let is_merged = tree
        .result
        .as_ref()
        .is_some_and(|result| in_folder(&result.commit));
    let redundant = checkout.is_shadow()
        && is_collected
        && hidden.is_empty()
        && tree
            .worktree
            .snapshot()
            .is_ok_and(|work| work.uncommitted.is_empty() && in_folder(&work.head))
        && workspace::require_saved(task, false).is_ok();

    let mut spares = workspace::spares(&services.home, &task.spec);
    spares.most = user.spares.unwrap_or(spares.most);
    // What a worker built without passing must not help the next one pass.
    if matches!(task.proof(), None | Some(Proof::Accepted)) {
        spares.warm.clear();
    }
    let intent = Intent::Clean {
        id: task.id.clone(),
        keep_branch: options.keep_branch,
    };
    let _intent = intent.note(&services.home)?;
    if !options.keep_branch {
        // So that a restore puts the branch where the worker had it.
        tree.worktree.show_on_branch(None)?;
    }
    let (began, was_deleted) = (SystemTime::now(), !tree.worktree.path().exists());
    tree.worktree
        .remove_saving(&name, options.keep_branch, Some(&spares), &hidden)?;
    checkout.forget(&workspace::gate_writes_ref(task))?;
    if was_deleted {
        workspace::save_result(task, tree)?;
    } else if redundant {
        checkout.expire(&name, began, SystemTime::now())?;
    }

    let (cleaned, recorded) = services.store.update(task.key, |task, change| {
        let tree = task.tree_mut()?;
        (tree.presence, tree.gate_writes) = (TreeState::Cleaned, None);
        if let Some(result) = tree.result.as_mut().filter(|_| is_merged) {
            result.merged_as = Some(MergedAs::Merged);
        }
        // Before the item in the trash, whose expiry takes along only what is older.
        let recorded = removal.as_mut().map(|it| it.record(change));
        if !redundant {
            record_in_trash(change, task, user.trash)?;
        }
        news::add(change, task, "its worktree was cleaned".to_owned())?;
        Ok((task.clone(), recorded.transpose()?))
    })?;
    if let Some((recorded, removal)) = recorded.zip(removal) {
        removal.try_now(services, recorded)?;
    }
    workspace::remove_unused_shadow(&services.store, checkout);
    empty_trash(services)?;
    Ok(cleaned)
}

/// Removes all that a worker has outside the graph, when it or its run is removed.
pub(crate) async fn discard(
    services: &Services,
    key: SubjectId,
    options: &CleanOptions,
) -> Result<()> {
    discard_if(services, key, options, |_| true).await
}

/// As [`discard`], if the task `is_due` once its lock is taken.
pub(crate) async fn discard_if(
    services: &Services,
    key: SubjectId,
    options: &CleanOptions,
    is_due: impl Fn(&Task) -> bool,
) -> Result<()> {
    let discard = async |task: Task| {
        if task.worker.is_none() || !is_due(&task) {
            return Ok(());
        }
        end_agent(services, &task)?;
        if let Some(combined) = &task.worker()?.combined {
            let _ = drop_scratches(services, key, &combined.checkout);
            let _ = combined.checkout.forget(&workspace::result_ref(&task));
            workspace::remove_unused_shadow(&services.store, &combined.checkout);
        }
        let Some(tree) = &task.worker()?.tree else {
            return Ok(());
        };
        if task.tree().is_some() {
            remove_tree(services, &task, options)?;
        }
        let mut names = vec![workspace::result_ref(&task), workspace::merged_ref(&task)];
        let notes = services
            .store
            .read(|view| crate::store::reviews::notes(view, key))?;
        names.extend(notes.last.map(|_| workspace::reviewed_ref(&task)));
        names.extend(
            task.spec
                .rounds
                .iter()
                .map(|_| workspace::candidate_ref(&task)),
        );
        for name in names {
            // The repository may be long gone, and a ref that stays does no harm.
            let _ = tree.worktree.checkout().forget(&name);
        }
        workspace::remove_unused_shadow(&services.store, tree.worktree.checkout());
        Ok(())
    };
    while_idle(services, key, "remove", discard).await
}

impl CleanOptions {
    /// For work that goes to the trash whatever it holds.
    pub(crate) const FORCE: Self = Self {
        force: true,
        keep_branch: false,
    };
}
