//! What a task, its fan and its run have spent, against what they may.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use st_graph::{Subject, SubjectId, View};

use super::fans;
use super::rounds;
use super::runs::Run;
use super::tasks::{self, Scope};
use crate::model::{
    Budget, Error, Name, Pause, PauseReason, Prices, Result, Spent, Task, TaskState,
};

/// A budget that holds for a task, and what has been spent of it.
pub(crate) struct Account {
    budget: Budget,
    spent: Spent,
    /// Whose it is, in words.
    owner: String,
    /// The command that changes it, up to the amount.
    command: String,
}

fn sum<'a>(tasks: impl IntoIterator<Item = &'a Task>, prices: &Prices) -> Spent {
    let mut spent = Spent::default();
    tasks
        .into_iter()
        .for_each(|task| spent += task.spent(prices));
    spent
}

/// With that of its workers, if it is a fan or a loop.
pub(crate) fn spent_on(view: &View<'_>, task: &Task, prices: &Prices) -> Result<Spent> {
    Ok(sum(
        rounds::helpers(view, task)?.iter().chain([task]),
        prices,
    ))
}

pub(crate) fn spent_in(view: &View<'_>, run: &Name, prices: &Prices) -> Result<Spent> {
    let mut spent = Spent::default();
    for subject in tasks::list(view, Scope::All, Some(run), &TaskState::ALL)? {
        if tasks::has_begun(view, subject.id)? {
            spent += tasks::load(view, &subject)?.spent(prices);
        }
    }
    Ok(spent)
}

/// What each task of a run had spent at one position of the log. A supervisor looks at the run's budget after each
/// event of its agent, and with this it loads only the tasks that have changed since.
struct Ledger {
    basis: Basis,
    position: u64,
    spent: BTreeMap<SubjectId, Spent>,
}

/// What a ledger holds for. One process may open several homes, whose runs differ in when they were made.
#[derive(PartialEq)]
struct Basis {
    run: SubjectId,
    project: PathBuf,
    made: Option<SystemTime>,
    prices: String,
}

static LAST_LEDGER: Mutex<Option<Ledger>> = Mutex::new(None);

impl Ledger {
    /// As [`spent_in`], carrying on from the last call if that was for the same run.
    fn total(view: &View<'_>, run: &Run, prices: &Prices) -> Result<Spent> {
        let basis = Basis {
            run: run.key,
            project: run.record.project.clone(),
            made: view.log(run.key)?.first().map(|entry| entry.at),
            prices: format!("{prices:?}"),
        };
        let position = view.log_position()?;
        let mut last = LAST_LEDGER.lock().unwrap_or_else(PoisonError::into_inner);
        let known = (last.take()).filter(|it| it.basis == basis && it.position <= position);
        let (mut spent, changed) = match known {
            Some(known) => (known.spent, view.changed_after(known.position)?),
            None => {
                let all = tasks::list(view, Scope::All, Some(&run.name), &TaskState::ALL)?;
                (BTreeMap::new(), all.iter().map(|it| it.id).collect())
            }
        };
        let prefixes = ["task", "worker"].map(|kind| format!("{kind}/{}/", run.name));
        let is_in_run = |it: &Subject| prefixes.iter().any(|prefix| it.name.starts_with(prefix));
        for key in changed {
            spent.remove(&key);
            if let Some(subject) = view.get(key)?.filter(is_in_run)
                && tasks::has_begun(view, key)?
            {
                spent.insert(key, tasks::load(view, &subject)?.spent(prices));
            }
        }
        let mut total = Spent::default();
        spent.values().for_each(|it| total += it.clone());
        *last = Some(Self {
            basis,
            position,
            spent,
        });
        Ok(total)
    }
}

/// The run's account, if it has a budget. `prices` is called only then.
///
/// What it reads is remembered, so `view` must not be a change that may yet be rolled back.
pub(crate) fn run_account(
    view: &View<'_>,
    run: &Name,
    prices: impl Fn() -> Prices,
) -> Result<Option<Account>> {
    let stored = Run::named(view, run)?;
    let Some(budget) = stored.record.budget() else {
        return Ok(None);
    };
    Ok(Some(Account {
        budget,
        spent: Ledger::total(view, &stored, &prices())?,
        owner: format!("the run {run}"),
        command: format!("st task run --run {run} --budget"),
    }))
}

/// The accounts that a task spends from: its own or its fan's, its loop's, and its run's.
pub(crate) fn accounts(
    view: &View<'_>,
    task: &Task,
    prices: impl Fn() -> Prices,
) -> Result<Vec<Account>> {
    let mut accounts = Vec::new();
    let fan = task
        .spec
        .budget
        .map(|_| fans::parent(view, task))
        .transpose()?
        .flatten();
    let parent = rounds::loop_of(view, task)?;
    let own = (fan.as_ref().unwrap_or(task), task.spec.budget);
    for (owner, budget) in [own]
        .into_iter()
        .chain(parent.iter().map(|it| (it, it.spec.budget)))
    {
        if let Some(budget) = budget.filter(|it| !it.is_unlimited()) {
            accounts.push(Account {
                budget,
                spent: spent_on(view, owner, &prices())?,
                owner: owner.id.name().to_string(),
                command: format!("st task edit {} --budget", owner.id),
            });
        }
    }
    accounts.extend(run_account(view, task.id.run(), prices)?);
    Ok(accounts)
}

impl Account {
    pub(crate) fn dollars_left(&self) -> Option<u64> {
        self.budget.dollars_left(&self.spent)
    }

    /// Refuses further work if the budget is used up, or if it is in dollars and they cannot be counted.
    pub(crate) fn require_room(&self) -> Result<()> {
        let Self {
            budget,
            owner,
            command,
            ..
        } = self;
        let (why, advice) = match (budget.used_up_by(&self.spent), &self.spent.unpriced) {
            (Some((used, more)), _) => (
                format!("{owner} has used {used} of its budget of {budget}"),
                format!("to go on: {command} {more}"),
            ),
            (None, Some(model)) if self.dollars_left().is_some() => (
                format!("{owner} has a budget of {budget}, and the price of {model} is not known"),
                format!("add [prices.{model:?}] to your config.toml, then: {command} {budget}"),
            ),
            (None, _) => return Ok(()),
        };
        Err(Error::OverBudget { why, advice })
    }
}

/// The pause for an [`Error::OverBudget`].
pub(crate) fn pause_for(task: &Task, error: &Error) -> Pause {
    let launch = task.activity().map_or(0, |it| it.launch);
    let advice = error.hint().unwrap_or_default();
    Pause::for_person(
        PauseReason::Budget,
        format!("budget-{launch}"),
        error.to_string(),
        advice,
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Use;
    use crate::store::testing::{START, TestRun, spec};

    #[test]
    fn the_ledger_follows_what_tasks_use_their_removal_and_the_prices() {
        let run = TestRun::new();
        let spend = |name: &str, input| {
            let mut used = Use {
                model: Some("m".into()),
                ..Use::default()
            };
            used.tokens.input = input;
            run.edit(name, |task| {
                task.worker_mut().unwrap().activity.add_use(used)
            });
        };
        let cost_at = |dollars: u32| {
            let prices =
                toml::from_str(&format!("m = {{ input = {dollars}.0, output = 0.0 }}")).unwrap();
            let total =
                run.read(|view| Ledger::total(view, &Run::named(view, &run.name)?, &prices));
            assert_eq!(
                total.cost,
                run.read(|view| spent_in(view, &run.name, &prices)).cost
            );
            total.cost
        };
        for (name, total) in [("a", 10), ("b", 20)] {
            run.add(name, &[], spec());
            run.play(name, &START);
            spend(name, 10);
            assert_eq!(cost_at(1), total);
        }
        spend("a", 5);
        assert_eq!(cost_at(1), 25);
        assert_eq!(cost_at(2), 50);
        let removed = run.task("a").key;
        run.write(|change| Ok(change.purge(removed)?));
        assert_eq!(cost_at(2), 20);
    }
}
