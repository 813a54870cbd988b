//! Waiting on gates that are pending. The task then holds no slot, seat or folder, and its
//! supervisor sleeps until a fact, a file or an answer comes.

use st_gates::Stage;
use st_graph::View;
use st_worktree::TreeId;

use super::Supervisor;
use super::reminder::Reminder;
use crate::control::inbox::{self, Item};
use crate::model::{Error, Judgement, Result, Task, command_line};
use crate::services::Services;
use crate::store::{self, FACT_KIND, asks, facts, news};
use crate::sys::{WakeConditions, after};
use crate::verify::Pending;

/// Why there is no verdict yet.
pub(super) enum Waiting {
    Gates(Pending, Option<TreeId>),
    /// A task that this agentless step follows is no longer done.
    Work(Vec<String>),
}

impl Supervisor<'_> {
    /// Puts a gate that cannot run in the inbox. The attempt stays open until a command moves the task on.
    pub(super) async fn wait_for_repair(&mut self, task: &Task, error: &Error) -> Result<()> {
        let needs = error.in_a_line("");
        self.release_pod(task)?;
        self.supervised.advance(task, |task, change| {
            let activity = &mut task.worker_mut()?.activity;
            activity.clear_waits();
            (activity.has_broken_gate, activity.gave_up_folder) = (true, true);
            (activity.needs, activity.waits) = (Some(needs.clone()), vec![needs.clone()]);
            news::add(change, task, format!("needs a person: {needs}"))
        })?;
        inbox::announce(self.supervised.services, task.id.run())?;
        // A judge's server may come back by itself.
        let is_outage = st_agents::Interruption::from_error(&needs, None)
            .is_some_and(|it| it.cause == st_agents::Cause::Outage);
        tokio::select! {
            mended = self.supervised.until(task, |_, now| Ok(now.failure().is_some())) => mended,
            () = after(is_outage.then(|| crate::model::backoff(task.attempt.round.saturating_sub(1)))) => {
                self.supervised.advance(task, |task, change| store::apply(change, task, crate::model::Event::Verify, "verify"))
            }
        }
    }

    /// Returns when the gates are worth running again. Their last run began at the log position
    /// `since`.
    pub(super) async fn wait_for_gates(
        &mut self,
        task: &Task,
        waiting: Waiting,
        since: u64,
    ) -> Result<()> {
        let (mut wake_on, mut owes_products, mut tokens) =
            (WakeConditions::default(), false, Vec::new());
        let waits = match waiting {
            Waiting::Work(waits) => waits,
            Waiting::Gates(Pending { stage, judgements }, tree) => {
                judgements.iter().for_each(|it| wake_on.add(&it.outcome));
                let definitions = Vec::from_iter(judgements.iter().map(|it| &*it.definition));
                let store = &self.supervised.services.store;
                tokens =
                    store.read(|view| asks::tokens(view, task, tree.as_ref(), &definitions))?;
                owes_products = stage == Stage::Product && !task.spec.is_agentless();
                judgements.iter().map(awaited).collect()
            }
        };
        let next_look = self.supervised.services.observer.next_look();
        wake_on.retry_after = wake_on.retry_after.into_iter().chain(next_look).min();
        let follows_run = waits.iter().any(|it| it.contains(facts::RUN_PREFIX));
        if owes_products
            && !task.attempt.reminded
            && task.worker()?.adopted.is_none()
            && !task.worker()?.agent()?.agent.runs_script()
        {
            return self.remind(task, Reminder::Products(waits));
        } else if !tokens.is_empty() {
            self.release_pod(task)?;
        }
        self.supervised.advance(task, |task, change| {
            let activity = &mut task.worker_mut()?.activity;
            let before = (activity.waits.clone(), activity.asks.clone());
            (activity.waits, activity.asks, activity.owes_products) =
                (waits.clone(), tokens, owes_products);
            activity.gave_up_folder = true;
            let mut lines =
                Vec::from_iter(waits.iter().filter(|it| !before.0.contains(it)).cloned());
            if !activity.asks.is_empty() {
                let mut asks = asks::open(change, task)?;
                asks.retain(|ask| !before.1.contains(&ask.token));
                let line = |item: Item| {
                    format!(
                        "{}: {} To approve: {}",
                        item.reviewer,
                        item.question,
                        command_line(&item.approve)
                    )
                };
                lines = asks
                    .into_iter()
                    .map(|ask| line(Item::of_ask(&task.id, ask)))
                    .collect();
            }
            (lines.iter()).try_for_each(|line| news::add(change, task, format!("waits for {line}")))
        })?;
        inbox::announce(self.supervised.services, task.id.run())?;
        if self.files.follow(&wake_on.files)? {
            return Ok(());
        }
        let reads_facts =
            !wake_on.files.is_empty() || has_fact_gates(self.supervised.services, task)?;
        let mut seen = since;
        let has_changed = |view: &View<'_>, now: &Task| {
            let fact = reads_facts && !view.log_after(seen, FACT_KIND)?.is_empty();
            let nudged = store::was_nudged(view, task.key, seen)?;
            let run = follows_run && view.changed_after(seen)?.iter().any(|it| *it != task.key);
            seen = view.log_position()?;
            Ok(fact || run || nudged || now.failure().is_some())
        };
        tokio::select! {
            result = self.supervised.until(task, has_changed) => result,
            () = self.files.changed() => Ok(()),
            () = after(wake_on.retry_after) => Ok(()),
        }
    }
}

fn has_fact_gates(services: &Services, task: &Task) -> Result<bool> {
    let gates = services.gates_of(&task.spec)?;
    Ok(gates.iter().any(|gate| gate.stage() <= Stage::Graph))
}

/// What a pending gate waits for. A product comes with the command that sets it.
fn awaited(judgement: &Judgement) -> String {
    let (reason, evidence) = (&judgement.outcome.reason, &judgement.outcome.evidence);
    match (
        evidence["subject"].as_str(),
        evidence["expected"].as_object(),
    ) {
        (Some(subject), Some(fields)) => {
            format!(
                "a product: {reason}; set it with `{}`",
                facts::command_to_set(subject, fields)
            )
        }
        _ => format!("gate {:?}: {reason}", judgement.gate),
    }
}
