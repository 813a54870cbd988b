//! The tasks that a loop has made, and what the loop shows of them.

use st_graph::{Change, View};

use super::tasks::{load_id, save};
use super::{apply, fans};
use crate::model::{Event, Id, Name, Result, Task};

/// The loop that has made a task.
pub(crate) fn loop_of(view: &View<'_>, task: &Task) -> Result<Option<Task>> {
    let id = task
        .spec
        .round
        .as_ref()
        .map(|it| Id::new(task.id.run().clone(), it.of.clone()));
    id.map_or(Ok(None), |id| load_id(view, &id))
}

fn load_all<'a>(
    view: &View<'_>,
    parent: &Task,
    names: impl Iterator<Item = &'a Name>,
) -> Result<Vec<Task>> {
    let load =
        |name: &Name| load_id(view, &Id::new(parent.id.run().clone(), name.clone())).transpose();
    names.filter_map(load).collect()
}

/// The tasks of the part that a loop is at.
pub(crate) fn current(view: &View<'_>, task: &Task) -> Result<Vec<Task>> {
    let names = task.loop_record().into_iter().flat_map(|it| &it.current);
    load_all(view, task, names.map(|it| &it.0))
}

/// The tasks outside the plan that work for this one: a fan's members, and all that a loop has made. A member comes
/// before its fan.
pub(crate) fn helpers(view: &View<'_>, task: &Task) -> Result<Vec<Task>> {
    let mut all = fans::members(view, task)?;
    for made in load_all(
        view,
        task,
        task.loop_record().into_iter().flat_map(|it| &it.tasks),
    )? {
        all.extend(fans::members(view, &made)?);
        all.push(made);
    }
    Ok(all)
}

/// Cancels what a loop has under way.
pub(crate) fn cancel_current(change: &Change<'_>, task: &Task) -> Result<()> {
    // The last first, so that none is skipped or released for another's sake.
    for mut open in current(change, task)?.into_iter().rev() {
        if !open.state().has_ended() {
            apply(change, &mut open, Event::Cancel, "cancel")?;
            fans::cancel_members(change, &open)?;
        }
    }
    Ok(())
}

/// Has a loop wait, and give up its slot, while all that it has under way does. Call it once `task` is saved.
pub(crate) fn update_loop(change: &Change<'_>, task: &Task) -> Result<()> {
    let Some(mut parent) =
        loop_of(change, task)?.filter(|it| it.state().is_active() && it.is_looping())
    else {
        return Ok(());
    };
    let mut active = current(change, &parent)?;
    active.retain(|it| it.state().is_active());
    let all = |holds: fn(&Task) -> bool| !active.is_empty() && active.iter().all(holds);
    let waits = active
        .iter()
        .filter_map(Task::activity)
        .flat_map(|it| it.waits.clone());
    let now = (
        Vec::from_iter(waits.filter(|_| all(Task::waits_on_gates))),
        all(Task::has_broken_gate),
        all(Task::is_blocked),
    );
    let activity = &mut parent.worker_mut()?.activity;
    if (
        &activity.waits,
        activity.has_broken_gate,
        activity.is_blocked,
    ) == (&now.0, now.1, now.2)
    {
        return Ok(());
    }
    (
        activity.waits,
        activity.has_broken_gate,
        activity.is_blocked,
    ) = now;
    parent.keep_time();
    save(change, &parent)
}
