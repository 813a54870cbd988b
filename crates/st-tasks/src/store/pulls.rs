//! Pull requests in the graph. All of a run's are fields of its own subject, so they are listed without a look at each
//! task, and are removed with the run.

use st_graph::{Change, View};

use super::Run;
use crate::model::{Name, PullPlan, PullRecord, Result};

const PLAN: &str = "pulls";
const WHOLE: &str = "pull";

/// A record belongs to a task, or with `None` to the whole run.
fn field(task: Option<&Name>) -> String {
    task.map_or(WHOLE.to_owned(), |name| format!("{WHOLE}/{name}"))
}

pub(crate) fn plan(view: &View<'_>, run: &Name) -> Result<Option<PullPlan>> {
    Ok(view.field(Run::named(view, run)?.key, PLAN)?)
}

pub(crate) fn set_plan(change: &Change<'_>, run: &Name, plan: PullPlan) -> Result<()> {
    Ok(change.set_field(Run::named(change, run)?.key, PLAN, &plan)?)
}

pub(crate) fn load(view: &View<'_>, run: &Name, task: Option<&Name>) -> Result<PullRecord> {
    let record = view.field(Run::named(view, run)?.key, &field(task))?;
    Ok(record.unwrap_or_default())
}

pub(crate) fn edit<T>(
    change: &Change<'_>,
    run: &Name,
    task: Option<&Name>,
    edit: impl FnOnce(&mut PullRecord) -> T,
) -> Result<T> {
    let before = load(change, run, task)?;
    let mut record = before.clone();
    let value = edit(&mut record);
    if record != before {
        change.set_field(Run::named(change, run)?.key, &field(task), &record)?;
    }
    Ok(value)
}

/// Every record of the run, by name.
pub(crate) fn all(view: &View<'_>, run: &Name) -> Result<Vec<(Option<Name>, PullRecord)>> {
    let mut records = Vec::new();
    if plan(view, run)?.is_none() {
        return Ok(records);
    }
    for (key, value) in view.fields(Run::named(view, run)?.key)? {
        let task = match key.split_once('/') {
            Some((WHOLE, name)) => Some(name.parse()?),
            None if key == WHOLE => None,
            _ => continue,
        };
        let record = serde_json::from_value(value).map_err(st_graph::Error::from)?;
        records.push((task, record));
    }
    Ok(records)
}
