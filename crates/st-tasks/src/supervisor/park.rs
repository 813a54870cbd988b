//! Waiting on gates that are pending. The task then holds no slot, seat or folder, and its
//! supervisor sleeps until a fact, a file or an answer comes.

use std::sync::Arc;

use st_gates::Stage;
use st_graph::View;
use st_worktree::TreeId;
use tokio::sync::Notify;

use super::{Moment, Supervisor};
use crate::attention::Item;
use crate::bell::Topic;
use crate::error::Result;
use crate::facts::{self, command_to_set};
use crate::task::{Judgement, Task};
use crate::text::pasted;
use crate::verify::Pending;
use crate::vigil::Cues;
use crate::watch::after;
use crate::{asks, news, store};

/// Why there is no verdict yet.
pub(super) enum Hold {
    Gates(Pending, Option<TreeId>),
    /// The work that an agentless step follows has been taken up again.
    Work(Vec<String>),
}

impl Supervisor<'_> {
    /// Returns when the gates are worth another look. They last began at the log position `since`.
    pub(super) async fn park(&mut self, task: &Task, hold: Hold, since: u64) -> Result<()> {
        let (mut cues, mut owes, mut tokens) = (Cues::default(), false, Vec::new());
        let waits = match hold {
            Hold::Work(waits) => waits,
            Hold::Gates(Pending { stage, judgements }, tree) => {
                judgements.iter().for_each(|it| cues.add(&it.outcome));
                let definitions = Vec::from_iter(judgements.iter().map(|it| &*it.definition));
                let store = &self.desk.project.store;
                tokens =
                    store.read(|view| asks::tokens(view, task, tree.as_ref(), &definitions))?;
                owes = stage == Stage::Product && !task.spec.is_agentless();
                judgements.iter().map(awaited).collect()
            }
        };
        if owes
            && !task.attempt.reminded
            && task.worker()?.adopted.is_none()
            && !task.worker()?.agent()?.agent.runs_script()
        {
            return self.remind(task, &reminder(&waits));
        }
        self.desk.advance(task, |task, change| {
            let life = &mut task.worker_mut()?.life;
            let before = (life.waits.clone(), life.asks.clone());
            (life.waits, life.asks, life.owes) = (waits.clone(), tokens, owes);
            life.yielded = true;
            let mut lines =
                Vec::from_iter(waits.iter().filter(|it| !before.0.contains(it)).cloned());
            if !life.asks.is_empty() {
                let mut asks = asks::open(change, task)?;
                asks.retain(|ask| !before.1.contains(&ask.token));
                let line = |item: Item| {
                    format!(
                        "{}: {} To approve: {}",
                        item.reviewer,
                        item.question,
                        pasted(&item.approve)
                    )
                };
                lines = asks
                    .into_iter()
                    .map(|ask| line(Item::of_ask(&task.id, ask)))
                    .collect();
            }
            (lines.iter())
                .try_for_each(|line| news::tell(change, task, format!("waits for {line}")))
        })?;
        self.desk.project.announce(task.id.run())?;
        if self.files.follow(&cues.files)? {
            return Ok(());
        }
        let reads_facts = !cues.files.is_empty() || has_fact_gates(task)?;
        let mut seen = since;
        let stirred = |view: &View<'_>, now: &Task| {
            let fact = reads_facts && !view.log_after(seen, facts::KIND)?.is_empty();
            let nudged = store::was_nudged(view, task.key, seen)?;
            seen = view.log_position()?;
            Ok(fact || nudged || now.failure().is_some())
        };
        tokio::select! {
            result = self.desk.until(task, stirred) => result,
            () = self.files.changed() => Ok(()),
            () = after(cues.retry_after) => Ok(()),
        }
    }
}

impl super::Desk<'_> {
    /// Sleeps until `reached` holds after some change of the graph, or the task moves on from `seen`.
    pub(super) async fn until(
        &self,
        seen: &Task,
        mut reached: impl FnMut(&View<'_>, &Task) -> Result<bool>,
    ) -> Result<()> {
        let (store, wake) = (&self.project.store, Arc::new(Notify::new()));
        let _listener = store.bells.listen(Topic::Everything, wake.clone())?;
        while !store.read(|view| {
            let now = store::load_key(view, self.key)?;
            Ok(Moment::of(&now) != Moment::of(seen) || reached(view, &now)?)
        })? {
            wake.notified().await;
        }
        Ok(())
    }
}

fn has_fact_gates(task: &Task) -> Result<bool> {
    let gates = crate::gates::of(&task.spec)?;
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
                command_to_set(subject, fields)
            )
        }
        _ => format!("gate {:?}: {reason}", judgement.gate),
    }
}

fn reminder(waits: &[String]) -> String {
    format!(
        "Your task is not done yet. It waits for:\n\n- {}\n\nFinish what each stands for, then set \
         it and end your turn. If you cannot, run `st worker fail --reason \"why\"`.",
        waits.join("\n- ")
    )
}
