//! Conditions and baselines: the predicates that hold a step back before it has a supervisor. With
//! no daemon to watch them, they are checked by each command that sets a fact or starts steps.

use st_gates::{Context, Outcome, Verdict};

use crate::model::{Error, Event, Id, MissionRecord, Name, Result, Stage, Task};
use crate::services::Services;
use crate::store::{self, Store, news, order, runs};
use crate::sys::WakeConditions;
use crate::{agent, config};

#[derive(Debug, Default)]
pub(crate) struct PreconditionWatch {
    pub wake_on: WakeConditions,
    /// A line for each unmet predicate of the steps whose dependencies are all met.
    pub awaited: Vec<String>,
}

/// Which predicates to check.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CheckScope {
    Everything,
    /// Those that need no network. This runs whenever a fact is set, so that a condition does not
    /// miss a fact that is true only for a moment.
    Facts,
}

/// One step's predicates at one moment.
#[derive(Default)]
struct StepCheck {
    met: Vec<usize>,
    held: Vec<String>,
    failed: Option<String>,
}

/// Checks the predicates of the steps that have not started, and makes those steps ready or cancels
/// them accordingly.
pub(crate) async fn check_preconditions(
    services: &Services,
    run: &Name,
    scope: CheckScope,
) -> Result<PreconditionWatch> {
    let mut preconditions = PreconditionWatch::default();
    let Some(mission) = services.store.read(|view| runs::mission_of(view, run))? else {
        return Ok(preconditions);
    };
    for name in &mission.watched {
        let id = Id::new(run.clone(), name.clone());
        check_one(services, &id, &mission, scope, &mut preconditions).await?;
    }
    Ok(preconditions)
}

/// The same for one of a loop's steps, which its loop looks after.
pub(crate) async fn check_step_of_round(
    services: &Services,
    task: &Task,
    preconditions: &mut PreconditionWatch,
) -> Result<()> {
    if task.spec.step.as_ref().is_some_and(|it| it.is_watched()) {
        let mission = services
            .store
            .read(|view| runs::mission_of(view, task.id.run()))?;
        check_one(
            services,
            &task.id,
            &mission.unwrap_or_default(),
            CheckScope::Everything,
            preconditions,
        )
        .await?;
    }
    Ok(())
}

async fn check_one(
    services: &Services,
    id: &Id,
    mission: &MissionRecord,
    scope: CheckScope,
    preconditions: &mut PreconditionWatch,
) -> Result<()> {
    let found = services.store.read(|view| {
        let subject = store::find(view, id)?;
        let subject = subject.filter(|it| matches!(&*it.state, "waiting" | "ready"));
        let task = subject.map(|it| store::load(view, &it)).transpose()?;
        let due = |task: &Task| order::unmet(view, task).map(|unmet| unmet.is_empty());
        task.map(|task| Ok((due(&task)?, task))).transpose()
    })?;
    let Some((due, task)) = found else {
        return Ok(());
    };
    let wake_on = &mut preconditions.wake_on;
    let check = check_step(services, &task, mission, due, scope, wake_on).await?;
    wake_on.retry_after = wake_on
        .retry_after
        .into_iter()
        .chain(services.observer.next_look())
        .min();
    if due && check.failed.is_none() {
        let awaited = check.held.iter();
        (preconditions.awaited)
            .extend(awaited.map(|what| format!("{} waits for {what}", id.name())));
    }
    record_check(&services.store, &task, check)
}

async fn check_step(
    services: &Services,
    task: &Task,
    mission: &MissionRecord,
    due: bool,
    scope: CheckScope,
    wake_on: &mut WakeConditions,
) -> Result<StepCheck> {
    let (mut check, Some(step)) = (StepCheck::default(), &task.spec.step) else {
        return Ok(StepCheck::default());
    };
    let context = agent::task_context(services, task, &task.spec.dir)?;
    let mut is_met = async |text: &str, label: &str, now: bool, check: &mut StepCheck| {
        let outcome = check_predicate(services, text, mission, &context, now, scope).await?;
        wake_on.add(&outcome);
        let reason = format!("{label}: {}", outcome.reason);
        match outcome.verdict {
            Verdict::Pass => return Ok::<_, Error>(true),
            Verdict::Pending => check.held.push(reason),
            Verdict::Fail => check.failed = Some(reason),
        }
        Ok(false)
    };
    for (index, text) in step.conditions.iter().enumerate() {
        let met = task.remarks.met.contains(&index);
        if met || is_met(text, "a condition", true, &mut check).await? {
            check.met.push(index);
        }
    }
    // Work changes what a baseline describes, so it is asked only before the first attempt.
    let whole = mission.baselines.iter().filter(|_| step.first);
    for baseline in (whole.chain(&step.baselines)).filter(|_| task.progress.attempt == 0) {
        let label = format!("the baseline {:?}", baseline.name);
        for text in &baseline.predicates {
            is_met(text, &label, due, &mut check).await?;
        }
    }
    Ok(check)
}

fn record_check(store: &Store, seen: &Task, check: StepCheck) -> Result<()> {
    let same = (&seen.remarks.met, &seen.remarks.held) == (&check.met, &check.held);
    if same && check.failed.is_none() {
        return Ok(());
    }
    store.update(seen.key, |task, change| {
        // The task changed during this check, and that change wakes any waiter. Keep only the
        // conditions that were met, since those stay met.
        if task.remarks != seen.remarks || !matches!(task.stage(), Stage::Waiting | Stage::Ready) {
            let met = check.met.into_iter().chain(task.remarks.met.clone());
            task.remarks.met = std::collections::BTreeSet::from_iter(met)
                .into_iter()
                .collect();
            return Ok(());
        }
        if let Some(why) = check.failed {
            news::add(change, task, format!("cannot start, because of {why}"))?;
            return store::apply(change, task, Event::Cancel, "cancel");
        }
        (task.remarks.met, task.remarks.held) = (check.met, check.held);
        store::reconsider(change, task)
    })
}

async fn check_predicate(
    services: &Services,
    text: &str,
    mission: &MissionRecord,
    context: &Context,
    now: bool,
    scope: CheckScope,
) -> Result<Outcome> {
    let predicate = config::restore_gate(&services.registry, text)?;
    let online = ["checks-pass", "merged", "ci-passed"]
        .iter()
        .any(|it| text.starts_with(it))
        || mission.observed.iter().any(|it| text.contains(&it.subject));
    Ok(if now && !(online && scope == CheckScope::Facts) {
        predicate.check(context).await
    } else {
        Outcome::pending(format!("needs {}", predicate.describe(context.variables())))
    })
}
