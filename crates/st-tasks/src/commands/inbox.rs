//! `attention ls` and `attention dismiss`.

use st_graph::SubjectId;

use super::caller::Caller;
use crate::control::inbox::{self, Item};
use crate::model::{Error, Id, Result, TaskState};
use crate::services::Services;
use crate::store::{Run, runs};
use crate::{control, workspace};

pub(crate) fn list_inbox(
    services: &Services,
    caller: &Caller,
    person: Option<&str>,
) -> Result<Vec<Item>> {
    let user = inbox::person(services, None)?;
    let runs = services.store.read(|view| match &caller.run {
        Some(run) => Ok(vec![Run::named(view, run)?]),
        None => runs::runs_of(view, &caller.place.key),
    })?;
    let mut items = Vec::new();
    for run in &runs {
        control::ensure_supervisors(services, &run.name)?;
        if !services.is_in_worker() {
            workspace::notice_undone(&services.store, run)?;
        }
        items.extend(
            services
                .store
                .read(|view| inbox::items_of(view, run, &user))?,
        );
    }
    if person.is_some() {
        let person = inbox::person(services, person)?;
        items.retain(|item| item.reviewer == person);
    }
    Ok(items)
}

/// The task that an id of the inbox is about, and the item within it, unless the id is only the task's.
pub(super) fn find_item<'a>(
    services: &Services,
    caller: &Caller,
    id: &'a str,
) -> Option<(SubjectId, Option<&'a str>)> {
    let (name, item) = id
        .split_once(':')
        .map_or((id, None), |(name, item)| (name, Some(item)));
    Some((caller.resolve(services, name, "task").ok()?.key, item))
}

/// Takes a failure, or an item about a pull request, out of the inbox. `id` is that of its item, or of a failed task.
pub(crate) fn dismiss(services: &Services, caller: &Caller, id: &str) -> Result<Id> {
    if let Some(task) = (services.store).write(|change| inbox::dismiss_pull(change, id))? {
        return Ok(task);
    }
    let unknown = || Error::NotInInbox {
        what: "failed task",
        id: id.to_owned(),
    };
    let (key, item) = find_item(services, caller, id).ok_or_else(unknown)?;
    services.store.update(key, |task, _| {
        let attempt = task.progress.attempt;
        if task.state() != TaskState::Failed
            || item.is_some_and(|it| it != format!("failed-{attempt}"))
        {
            return Err(unknown());
        }
        task.remarks.dismissed = Some(attempt);
        Ok(task.id.clone())
    })
}
