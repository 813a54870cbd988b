//! `task rm`: taking tasks out of the plan. Their work goes to the trash.

use std::collections::HashSet;
use std::fs;

use serde::Serialize;
use st_graph::{Change, SubjectId, View};

use crate::control::{self, CleanOptions};
use crate::model::{Error, Id, Name, PullState, Result, Task};
use crate::services::Services;
use crate::store::{self, rounds};
use crate::views::PullRequest;
use crate::workspace;

/// What was taken out of a plan.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct RemovedTasks {
    /// The tasks.
    pub removed: Vec<Name>,
    /// The tasks that depended on them, and now depend on what those did.
    pub dependents: Vec<Name>,
    /// The workers whose worktrees went to the trash.
    pub trashed: Vec<Id>,
}

/// Removes all of `tasks` or none. Without `force`, none may be at work, and no other may depend on them.
pub(crate) fn remove_tasks(
    services: &Services,
    mut tasks: Vec<Task>,
    force: bool,
) -> Result<RemovedTasks> {
    let mut keys = HashSet::new();
    tasks.retain(|it| keys.insert(it.key));
    let check = |view: &View<'_>| {
        let mut all = Vec::new();
        for seen in &tasks {
            let task = store::load_key(view, seen.key)?;
            require_removable(view, &task, &keys, force)?;
            all.extend(rounds::helpers(view, &task)?);
            all.push(task);
        }
        Ok(all)
    };
    let mut outcome = RemovedTasks::default();
    let all = services.store.read(check)?;
    for task in all
        .iter()
        .filter(|it| keys.contains(&it.key) && it.state().is_active())
    {
        services.block_on(None, control::stop_task(services, task.key))?;
    }
    for task in services
        .store
        .read(check)?
        .iter()
        .filter(|it| it.worker.is_some())
    {
        services.block_on(
            None,
            control::discard(services, task.key, &CleanOptions::FORCE),
        )?;
        outcome.trashed.extend(task.tree().map(|_| task.id.clone()));
    }
    let all = services.store.write(|change| {
        let (all, mut dependents) = (check(change)?, Vec::new());
        for task in &all {
            // It was started since, and its worktree would be orphaned.
            if task.tree().is_some() || task.state().is_active() {
                return Err(task.refuse("remove"));
            }
            dependents.extend(take_out(change, task)?);
        }
        dependents.sort();
        dependents.dedup();
        for key in dependents {
            let Some(subject) = change.get(key)?.filter(store::is_planned) else {
                continue;
            };
            let mut task = store::load(change, &subject)?;
            store::reconsider(change, &mut task)?;
            store::save(change, &task)?;
            outcome.dependents.push(task.id.name().clone());
        }
        Ok(all)
    })?;
    for task in &all {
        remove_leftovers(services, task);
        // A new task of this name must not show this one's output.
        let _ = fs::remove_dir_all(services.home.logs(&task.id).dir());
    }
    outcome.removed = tasks.iter().map(|it| it.id.name().clone()).collect();
    Ok(outcome)
}

/// Removes a task so that the order of the others holds, and gives those that depended on it.
fn take_out(change: &Change<'_>, task: &Task) -> Result<Vec<SubjectId>> {
    let needs = |key| {
        Ok::<_, Error>(Vec::from_iter(
            change.dependencies(key)?.iter().map(|it| it.id),
        ))
    };
    let dependents = Vec::from_iter(change.dependents(task.key)?.iter().map(|it| it.id));
    for &key in &dependents {
        store::set_dependencies(change, key, &[needs(key)?, needs(task.key)?].concat())?;
    }
    store::pulls::edit(change, task.id.run(), Some(task.id.name()), |it| {
        *it = Default::default()
    })?;
    store::remove(change, task.key).map(|()| dependents)
}

fn require_removable(
    view: &View<'_>,
    task: &Task,
    going: &HashSet<SubjectId>,
    force: bool,
) -> Result<()> {
    let (id, name) = (&task.id, task.id.name());
    let declined = |what: String, advice: String| Err(Error::Declined { what, advice });
    let owner = task.fan_id().map(|it| it.name().clone()).or(task
        .spec
        .round
        .as_ref()
        .map(|it| it.of.clone()));
    if let Some(owner) = owner {
        return declined(
            format!("{name} works for {owner}"),
            format!(
                "st task rm {}/{owner} removes that with all its workers",
                id.run()
            ),
        );
    } else if task.spec.step.is_some() {
        return declined(
            format!("{name} is a step of a mission"),
            "take it out of the file, then `st mission apply FILE`".to_owned(),
        );
    } else if let Some(pull) =
        PullRequest::of_task(view, id)?.filter(|it| it.state == PullState::Open)
    {
        return declined(
            format!("{name} has an open pull request"),
            format!("close {}, then st run follow --once", pull.url),
        );
    } else if task.state().is_active() && !task.awaits_pick() && !force {
        return declined(
            format!("{name} is {}", task.state()),
            format!("st task rm {id} --force stops it first"),
        );
    }
    let mut dependents = Vec::new();
    for subject in view
        .dependents(task.key)?
        .iter()
        .filter(|it| store::is_planned(it) && !going.contains(&it.id))
    {
        dependents.push(store::load(view, subject)?);
    }
    // Their worktrees hold its work, which would be merged with theirs.
    let is_unmerged = store::fans::picked_or_self(view, task.clone())?.awaits_merge();
    let is_built_on = is_unmerged && dependents.iter().any(|it| it.worker.is_some());
    if dependents.is_empty() || (force && !is_built_on) {
        return Ok(());
    }
    let all = String::from_iter(dependents.iter().map(|it| format!(" {}", it.id)));
    let advice = if is_built_on {
        format!("they are built on its work; st task rm {id}{all} removes them too")
    } else {
        format!("st task rm {id} --force lets them go on without it")
    };
    let dependents = dependents.iter().map(|it| it.id.name().clone()).collect();
    Err(Error::DependedOn {
        id: id.clone(),
        dependents,
        advice,
    })
}

/// What is left of a task that is no longer in the graph.
pub(super) fn remove_leftovers(services: &Services, task: &Task) {
    let (home, key) = (&services.home, task.key);
    for lock in [
        home.lock(key),
        home.pick_lock(key),
        home.copy_lock(key),
        home.bounds_lock(key),
    ] {
        let _ = fs::remove_file(lock);
    }
    workspace::forget_seed(&services.store, &task.id, &task.spec);
}
