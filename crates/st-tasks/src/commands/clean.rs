//! Removing worktrees and whole runs, and bringing a worktree back.

use std::fs;

use st_graph::View;

use super::caller::Caller;
use super::remove::remove_leftovers;
use crate::control::{self, CleanOptions};
use crate::model::{Error, IoContext, Name, Result, Task, TaskState};
use crate::services::Services;
use crate::store::{self, Run, Scope, fans, runs};
use crate::sys::Intent;
use crate::workspace;

pub(crate) fn clean(services: &Services, task: Task, options: &CleanOptions) -> Result<Vec<Task>> {
    let mut tasks = services.store.read(|view| fans::members(view, &task))?;
    tasks.retain(|member| member.tree().is_some() || member.state().is_active());
    if !task.has_fanned_out() {
        task.worker()?.agent()?;
        task.require_tree()?;
        tasks.push(task.clone());
    }
    if options.force {
        services.block_on(None, control::stop_task(services, task.key))?;
    } else if task.has_fanned_out() {
        // Check every member first, so that either all are cleaned or none.
        for member in &tasks {
            if member.state().is_active() {
                return Err(member.refuse("clean"));
            }
            services.executor(member).require_collected()?;
            workspace::require_saved(member, options.keep_branch)?;
        }
    }
    let mut cleaned = Vec::new();
    for member in tasks {
        // One that was stopped as it started has nothing left.
        if !task.has_fanned_out() || services.store.task(member.key)?.tree().is_some() {
            cleaned
                .push(services.block_on(None, control::clean_one(services, member.key, options))?);
        }
    }
    Ok(cleaned)
}

pub(crate) fn clean_merged(
    services: &Services,
    caller: &Caller,
    options: &CleanOptions,
) -> Result<Vec<Task>> {
    let options = CleanOptions {
        force: false,
        ..options.clone()
    };
    let mut cleaned = Vec::new();
    for task in caller.run_tasks(services, Scope::All, &TaskState::ALL)? {
        let Some(tree) = task.tree().filter(|_| !task.state().is_active()) else {
            continue;
        };
        // A branch that was pushed is safe to clean, but it is not merged.
        let checkout = tree.worktree.checkout();
        let merged = match checkout.tip(tree.worktree.branch())? {
            Some(tip) if tree.merged.as_ref() == Some(&tip) => true,
            Some(tip) => checkout.contains(&checkout.head()?, &tip)?,
            None => false,
        };
        if merged {
            match services.block_on(None, control::clean_one(services, task.key, &options)) {
                Err(Error::Unsaved { .. }) => {}
                Err(error) if error.is_out_of_reach() => {}
                summary => cleaned.push(summary?),
            }
        }
    }
    Ok(cleaned)
}

pub(crate) fn restore(services: &Services, caller: &Caller, worker: &str) -> Result<Task> {
    let earlier = worker.rsplit_once('~');
    let earlier = earlier.and_then(|(worker, back)| Some((worker, back.parse().ok()?)));
    let (worker, back) = earlier.unwrap_or((worker, 0));
    let key = match caller.resolve_worker(services, worker) {
        Err(unknown @ Error::Unknown { .. }) => match worker.parse() {
            Ok(id) => services
                .store
                .write(|change| control::revive_from_trash(change, &id))?
                .ok_or(unknown)?,
            Err(_) => return Err(unknown),
        },
        task => task?.key,
    };
    let restore = control::while_idle(services, key, "restore", async |task| {
        // One that was deleted by hand goes by way of the trash, which saves what git still has of it.
        if task
            .tree()
            .is_some_and(|tree| !tree.worktree.path().exists())
        {
            control::remove_tree(services, &task, &CleanOptions::FORCE)?;
        }
        control::restore_tree(services, &task, back, false)
    });
    services.block_on(None, restore)
}

pub(crate) fn remove_run(services: &Services, name: &Name, force: bool) -> Result<()> {
    let require_idle = |view: &View<'_>| {
        let tasks = store::tasks(view, Scope::All, Some(name), &TaskState::ALL)?;
        match tasks
            .iter()
            .find(|task| task.state().is_active() && !task.awaits_pick())
        {
            Some(task) => Err(task.refuse("remove")),
            None => Ok((Run::named(view, name)?, tasks)),
        }
    };
    let (_, tasks) = services.store.read(require_idle)?;
    if !force {
        for task in &tasks {
            services.executor(task).require_collected()?;
            workspace::require_saved(task, false)?;
        }
    }
    let options = CleanOptions {
        force,
        keep_branch: false,
    };
    // Newest first, so that a fan's workers go before the fan, which ends with the last of them.
    for task in tasks.iter().rev().filter(|task| task.worker.is_some()) {
        services.block_on(None, control::discard(services, task.key, &options))?;
    }
    control::compact_trash(services, name)?;
    let mut checkouts = Vec::from_iter(tasks.iter().filter_map(Task::checkout));
    checkouts.dedup();
    for checkout in checkouts {
        checkout.pack_shadow()?;
    }
    let _intent = Intent::Scrub.note(&services.home)?;
    services.store.write(|change| {
        let (run, tasks) = require_idle(change)?;
        for task in tasks.iter().rev() {
            // It was started since, and its worktree would be orphaned.
            if task.tree().is_some() {
                return Err(task.refuse("remove"));
            }
            change.purge(task.key)?;
        }
        change.purge(run.key)?;
        control::erase_texts_in_trash(change, name)?;
        // Older releases kept the log entries of workers that never started and of expired trash.
        for kind in ["task", "worker", "trash"] {
            change.purge_removed(&format!("{kind}/{name}/"))?;
        }
        let project = &run.record.project;
        if runs::current_of(change, project)?.as_ref() == Some(name) {
            let latest = runs::runs_of(change, project)?.pop();
            runs::set_current(change, project, latest.as_ref().map(|run| &run.name))?;
        }
        Ok(())
    })?;
    tasks.iter().for_each(|it| remove_leftovers(services, it));
    let _ = fs::remove_file(services.home.revision_lock(name));
    let _ = fs::remove_file(services.home.pulls_lock(name));
    let logs = services.home.run_logs(name);
    if logs.exists() {
        fs::remove_dir_all(&logs).at("remove", &logs)?;
    }
    services.store.scrub()
}
