//! Driving a loop, which its supervisor does in place of an agent. Each step reads the loop's record and ends in one
//! transaction, so a new supervisor carries on from a killed one.

mod best;
mod decide;
mod steps;

use st_graph::Change;
use st_worktree::fail_point;

use self::steps::Ending;
use crate::agent;
use crate::control::{Watch, inbox};
use crate::model::{
    Error, Event, Failure, LoopRecord, LoopSpec, Part, Phase, Result, RoundOutcome, Stage, Task,
    TreeState, fill_in,
};
use crate::services::Services;
use crate::store::{self, budgets, news, runs};

/// Returns once the loop has moved on from its stage.
pub(crate) async fn drive_rounds(services: &Services, task: &Task) -> Result<()> {
    if task.stage() == Stage::Due {
        return Looping::of(services, task.clone())?.edit(|task, change| {
            let worker = task.worker_mut()?;
            worker.activity.starting = false;
            worker
                .tree
                .iter_mut()
                .for_each(|it| it.presence = TreeState::Made);
            store::apply(change, task, Event::Launched, "launch")
        });
    }
    let mut watch = Watch::new(services)?;
    loop {
        let now = Looping::of(services, services.store.task(task.key)?)?;
        if now.task.position() != task.position() {
            return Ok(());
        }
        match now.step(&mut watch).await {
            Ok(()) => {}
            // A supervisor that cannot write the state cannot record a failure either.
            Err(error @ Error::Graph(_)) => return Err(error),
            Err(error) => now.fail(error.in_a_line("").trim_end_matches("; ").to_owned())?,
        }
        // Lets a command that has moved the loop on, or the mission's time limit, in between two steps.
        futures_lite::future::yield_now().await;
    }
}

/// A loop at one moment.
struct Looping<'a> {
    services: &'a Services,
    task: Task,
    rules: LoopSpec,
    record: LoopRecord,
}

impl<'a> Looping<'a> {
    fn of(services: &'a Services, task: Task) -> Result<Self> {
        let known = task.spec.loop_rules().zip(task.loop_record().cloned());
        let (rules, record) = known.ok_or_else(|| Error::Damaged(task.id.to_string()))?;
        Ok(Self {
            services,
            task,
            rules,
            record,
        })
    }

    /// Makes a change, unless a command has moved the loop on meanwhile.
    fn edit(&self, edit: impl FnOnce(&mut Task, &Change<'_>) -> Result<()>) -> Result<()> {
        self.services.store.update(self.task.key, |task, change| {
            if task.position() != self.task.position() {
                return Ok(());
            }
            let activity = &mut task.worker_mut()?.activity;
            activity.clear_waits();
            activity.checking = None;
            edit(task, change)
        })
    }

    async fn step(&self, watch: &mut Watch<'_>) -> Result<()> {
        let part = match self.record.phase {
            Phase::Doing(part) => part,
            Phase::Between | Phase::Over => return self.begin_round().await,
        };
        let ending = self.drive_steps(part, watch).await?;
        match (part, ending) {
            (_, None) => Ok(()),
            (Part::Round, Some(ending)) => self.conclude_work(ending),
            (_, Some(Ending::OutOfTime)) => self.edit(|task, change| {
                store::rounds::cancel_current(change, task)?;
                record_of(task).fail_open_round("the loop's time ran out");
                record_of(task).phase = Phase::Between;
                Ok(())
            }),
            (Part::Measure, Some(_)) => self.keep_or_discard().await,
            (Part::OnKeep | Part::OnDiscard, Some(Ending::Failed(why))) => {
                let name = if part == Part::OnKeep {
                    "on-keep"
                } else {
                    "on-discard"
                };
                self.fail(format!("its {name} failed: {why}"))
            }
            (Part::OnKeep | Part::OnDiscard, Some(Ending::Passed)) => self.edit(|task, change| {
                let has_failed = self
                    .record
                    .rounds
                    .last()
                    .is_some_and(|it| it.outcome == RoundOutcome::Failed);
                if has_failed || !self.rules.parts.contains_key(&Part::Until) {
                    record_of(task).phase = Phase::Between;
                    return Ok(());
                }
                self.begin(change, task, Part::Until)
            }),
            (Part::Until, Some(Ending::Passed)) => self.finish("its `until` gates pass").await,
            (Part::Until, Some(Ending::Failed(why))) => self.edit(|task, change| {
                store::rounds::cancel_current(change, task)?;
                let record = record_of(task);
                record
                    .rounds
                    .last_mut()
                    .into_iter()
                    .for_each(|it| it.until = Some(why.clone()));
                record.phase = Phase::Between;
                Ok(())
            }),
            (Part::Review, Some(Ending::Passed)) => {
                self.finish("a person has accepted the best so far").await
            }
            (Part::Review, Some(Ending::Failed(why))) => {
                self.fail(format!("the best so far was not accepted: {why}"))
            }
        }
    }

    /// Opens the next round, unless a limit has been reached.
    async fn begin_round(&self) -> Result<()> {
        if self.record.start.is_none() {
            return self.measure_start().await;
        } else if self.show_best()? {
            return Ok(());
        }
        self.clean_rounds().await?;
        let prices = self.services.prices();
        let spent =
            (self.services.store).read(|view| budgets::spent_on(view, &self.task, &prices))?;
        let Some(why) = self.rules.limit_reached(&self.record, spent.tokens.total()) else {
            fail_point("a round is about to begin");
            return self.edit(|task, change| self.open_round(change, task));
        };
        let is_task = self.rules.parts.is_empty();
        if self.rules.succeeds_if_exhausted || (is_task && self.record.best.is_some()) {
            return self.finish(&why).await;
        }
        self.edit(|task, change| {
            record_of(task).exhausted = Some(why.clone());
            if self.rules.parts.contains_key(&Part::Review) {
                news::add(change, task, why)?;
                return self.begin(change, task, Part::Review);
            }
            let lacking = match self.record.rounds.last().and_then(|it| it.until.as_ref()) {
                _ if is_task => ", and none was kept".to_owned(),
                Some(until) => format!("; {until}"),
                None => String::new(),
            };
            self.fail_in(change, task, format!("{why}{lacking}"))
        })
    }

    /// Hands the best so far over to be verified and merged.
    async fn finish(&self, why: &str) -> Result<()> {
        if self.show_best()? {
            return Ok(());
        }
        self.clean_rounds().await?;
        fail_point("a loop's rounds are over");
        self.edit(|task, change| {
            let summary = self.summary();
            news::add(change, task, format!("{why}; {summary}"))?;
            if self.record.best.is_none() {
                // Its gates are its rounds', which a start that needed mending does not pass.
                task.spec.gates.clear();
                task.attempt.no_change = task.spec.worktree.then(|| "no round was kept".to_owned());
            }
            task.attempt.summary = Some(self.account(&summary));
            record_of(task).phase = Phase::Over;
            store::apply(change, task, Event::Reported, "report for")
        })
    }

    fn fail(&self, why: String) -> Result<()> {
        self.edit(|task, change| self.fail_in(change, task, why))?;
        inbox::announce(self.services, self.task.id.run())
    }

    fn fail_in(&self, change: &Change<'_>, task: &mut Task, why: String) -> Result<()> {
        let variables =
            agent::stored_variables(task, runs::mission_of(change, task.id.run())?.as_ref());
        let title = self
            .rules
            .attention
            .iter()
            .map(|it| format!("{}: ", fill_in(&it.title, &variables)));
        record_of(task).fail_open_round(&why);
        store::fail_attempt(
            change,
            task,
            Failure::new(format!("{}{why}", String::from_iter(title))),
        )
    }
}

fn record_of(task: &mut Task) -> &mut LoopRecord {
    task.remarks.rounds.get_or_insert_default()
}
