//! What judges have in common with agents: they spend from a budget, and run into usage limits.

use st_agents::{Cause, Interruption, Tokens};
use st_gates::Outcome;

use crate::model::{DOLLAR, Error, Result, Task, Use};
use crate::services::Services;
use crate::store::Store;
use crate::store::budgets::Account;

pub(super) fn require_budget(services: &Services, task: &Task) -> Result<()> {
    // As it is now, with what the judges before this one used.
    let task = services.store.task(task.key)?;
    services
        .accounts_of(&task)?
        .iter()
        .try_for_each(Account::require_room)
}

/// Adds what a judge has used to the task's spending.
pub(crate) fn count_judge(store: &Store, task: &Task, outcome: &Outcome) -> Result<()> {
    let evidence = &outcome.evidence;
    let Some(total) = evidence["tokens"].as_u64().filter(|it| *it > 0) else {
        return Ok(());
    };
    let output = evidence["output_tokens"]
        .as_u64()
        .unwrap_or_default()
        .min(total);
    let used = Use {
        model: evidence["model"].as_str().map(String::from),
        tokens: Tokens {
            input: total - output,
            output,
            cached: 0,
        },
        cost: evidence["cost_usd"]
            .as_f64()
            .map(|it| (it * DOLLAR).round() as u64),
        ..Use::default()
    };
    store.update(task.key, |task, _| {
        task.worker_mut()?.activity.add_use(used);
        Ok(())
    })
}

/// A usage limit ends by itself, so it is waited out. Any other outage may be a wrong address.
pub(super) fn require_no_limit(task: &Task, outcome: &Outcome) -> Result<()> {
    let met = Interruption::from_error(&outcome.reason, None);
    if outcome.evidence["ending"] != "outage" || met.is_none_or(|it| it.cause != Cause::UsageLimit)
    {
        return Ok(());
    }
    Err(Error::JudgeLimited {
        id: task.id.clone(),
        model: outcome.evidence["model"]
            .as_str()
            .unwrap_or_default()
            .to_owned(),
        why: outcome.reason.clone(),
    })
}
