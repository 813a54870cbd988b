//! The inbox's items about pull requests.

use st_graph::{Change, View};

use super::{Item, ItemKind};
use crate::model::{Id, Name, PullRecord, Result, Task};
use crate::store::pulls;
use crate::sys::Digest;

/// Each new need has a label of its own, so that `notify` hears of it, and dismissing one does not hide the next.
fn label(need: &str) -> String {
    format!("pr-{}", &Digest::default().text(need).finish()[..6])
}

/// What needs a person, unless they have dismissed it.
pub(crate) fn open_need(record: &PullRecord) -> Option<&str> {
    (record.need()).filter(|need| record.dismissed != Some(label(need)))
}

pub(super) fn add_items(
    view: &View<'_>,
    run: &Name,
    active: &[Task],
    user: &str,
    items: &mut Vec<Item>,
) -> Result<()> {
    for (task, record) in pulls::all(view, run)? {
        let Some(need) = open_need(&record) else {
            continue;
        };
        let task = task.map(|name| Id::new(run.clone(), name));
        let owner = task.as_ref().map_or(run.to_string(), Id::to_string);
        let id = format!("{owner}:{}", label(need));
        // A task that failed on a new base is mended, not retried.
        items.retain(|it| it.kind != ItemKind::Failed || it.task != task);
        let item = Item::new(ItemKind::Pull, id, run, user, need.to_owned());
        items.push(Item { task, ..item });
    }
    let is_delivered = pulls::plan(view, run)?.is_some_and(|it| it.is_for_all);
    for task in active.iter().filter(|it| !(is_delivered && it.planned)) {
        let is_listed = items.iter().any(|it| it.task.as_ref() == Some(&task.id));
        if !is_listed && task.waits_for_push() {
            let (id, name) = (&task.id, task.id.name());
            let need =
                format!("{name} waits for the checks of its pull request; st worker pr {id}");
            items.push(Item::of_task(ItemKind::Pull, task, "pr", user, need));
        }
    }
    Ok(())
}

/// Takes the item `id` out of the inbox, if it is about a pull request. Gives a task that it is about.
pub(crate) fn dismiss_pull(change: &Change<'_>, id: &str) -> Result<Option<Id>> {
    let Some((owner, wanted)) = id.split_once(':').filter(|it| it.1.starts_with("pr-")) else {
        return Ok(None);
    };
    let (run, task): (Name, Option<Name>) = match owner.split_once('/') {
        Some((run, task)) => (run.parse()?, Some(task.parse()?)),
        None => (owner.parse()?, None),
    };
    let about = pulls::edit(change, &run, task.as_ref(), |record| {
        record.need().filter(|need| label(need) == wanted)?;
        record.dismissed = Some(wanted.to_owned());
        let last = record.pushed().and_then(|it| it.parts.last());
        Some((task.clone().or(last.map(|it| it.task.clone()))).unwrap_or_else(|| run.clone()))
    })?;
    Ok(about.map(|name| Id::new(run, name)))
}
