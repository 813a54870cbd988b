//! What a task's dependencies mean for it: whether it waits, may start, or never can.

use st_graph::{Subject, View};

use crate::error::Result;
use crate::machine::{Event, Stage, TaskState};
use crate::mission::{Condition, Role};
use crate::store;
use crate::task::Task;

/// Whether it was cancelled only because it could no longer start. That fails no mission.
pub(crate) fn is_skipped(task: &Task) -> bool {
    task.state() == TaskState::Cancelled && task.remarks.skipped.is_some()
}

/// Whether a task failed, or was cancelled by somebody.
pub(crate) fn is_lost(view: &View<'_>, subject: &Subject) -> Result<bool> {
    Ok(match store::state_of(subject)? {
        TaskState::Failed => true,
        TaskState::Cancelled => store::remarks(view, subject.id)?.skipped.is_none(),
        _ => false,
    })
}

/// The dependencies that have not ended as the task needs them to.
pub(crate) fn unmet(view: &View<'_>, task: &Task) -> Result<Vec<Subject>> {
    let mut unmet = Vec::new();
    for needed in view.dependencies(task.key)? {
        let state = store::state_of(&needed)?;
        let named = match task.spec.step.as_ref().filter(|step| !step.ends.is_empty()) {
            Some(step) => step.ends.get(store::id_of(&needed)?.name()),
            None => None,
        };
        let met = match (named, task.role()) {
            (Some(Condition::Completed), _) | (None, Role::Work) => state == TaskState::Done,
            (Some(Condition::Failed), _) => state == TaskState::Failed,
            (Some(Condition::Terminal), _) | (None, Role::Finally) => state.has_ended(),
            (None, Role::Whole) => state.has_ended() && !is_lost(view, &needed)?,
        };
        unmet.extend((!met).then_some(needed));
    }
    Ok(unmet)
}

/// The event that follows for a task that has not started, if any does.
///
/// A plain task waits for a failed dependency to be retried. A step is skipped, so that its mission
/// can end, and comes back with that retry.
pub(crate) fn next(view: &View<'_>, task: &mut Task) -> Result<Option<Event>> {
    if !matches!(task.stage(), Stage::Waiting | Stage::Ready) && !is_skipped(task) {
        return Ok(None);
    }
    let unmet = unmet(view, task)?;
    let ended = |it: &&Subject| store::state_of(it).is_ok_and(TaskState::has_ended);
    let hopeless = unmet
        .iter()
        .find(ended)
        .filter(|_| task.spec.step.is_some());
    let free = unmet.is_empty() && task.remarks.held.is_empty();
    Ok(match (task.stage(), hopeless) {
        (Stage::Cancelled, Some(_)) => None,
        (Stage::Cancelled, None) => Some(Event::Retry),
        (_, Some(needed)) => {
            let name = store::id_of(needed)?;
            task.remarks.skipped = Some(format!("{} is {}", name.name(), needed.state));
            Some(Event::Cancel)
        }
        (Stage::Waiting, None) if free => Some(Event::Released),
        (Stage::Ready, None) if !free => Some(Event::HeldBack),
        _ => None,
    })
}
