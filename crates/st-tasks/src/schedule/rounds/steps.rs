//! Making the tasks of one part of a loop, and starting them one after another.

use std::collections::HashMap;
use std::time::Duration;

use st_graph::{Change, View};

use super::{Looping, record_of};
use crate::config::{self, Config};
use crate::control::Watch;
use crate::mission::{self, PreconditionWatch};
use crate::model::{
    Declaration, Error, GateSpec, Id, InRound, LOCAL, Name, Part, Phase, Result, Round,
    RoundOutcome, Spec, Task, TaskState, headline,
};
use crate::remote::MachineFinder;
use crate::schedule::{StartSettings, start_task};
use crate::store::{self, Scope, fans, news, rounds};

/// How long a loop waits before it asks a machine again that was out of reach.
const MACHINE_PAUSE: Duration = Duration::from_secs(15);

pub(super) enum Ending {
    Passed,
    Failed(String),
    OutOfTime,
}

impl Looping<'_> {
    pub(super) fn open_round(&self, change: &Change<'_>, task: &mut Task) -> Result<()> {
        let record = record_of(task);
        let number = record.rounds.len() as u32 + 1;
        record.rounds.push(Round {
            number,
            outcome: RoundOutcome::Open,
            why: None,
            tried: None,
            scores: Default::default(),
            workers: Vec::new(),
            until: None,
        });
        news::add(change, task, format!("began round {number}"))?;
        self.begin(change, task, Part::Round)?;
        // It is for the loop's first round only.
        task.remarks.feedback = None;
        Ok(())
    }

    /// Makes the part's tasks, of which there may be none.
    pub(super) fn begin(&self, change: &Change<'_>, task: &mut Task, part: Part) -> Result<()> {
        let steps = match self.rules.parts.get(&part) {
            None if part == Part::Round => vec![self.own_round(change)?],
            steps => steps.cloned().unwrap_or_default(),
        };
        let (mut made, mut current) = (HashMap::<Name, Task>::new(), Vec::new());
        for step in steps {
            let id = self.free_id(change, task, part, &step)?;
            let mut spec = self.spec_of(task, part, &step);
            if let Some(own) = &mut spec.step {
                let renamed = |(name, end)| Some((made.get(&name)?.id.name().clone(), end));
                own.ends = std::mem::take(&mut own.ends)
                    .into_iter()
                    .filter_map(renamed)
                    .collect();
            }
            let deps = Vec::from_iter(step.needs.iter().filter_map(|it| Some(made.get(it)?.key)));
            let mut new = store::insert(change, id, Scope::All, &deps, spec)?;
            new.remarks.feedback = task
                .remarks
                .feedback
                .clone()
                .filter(|_| part == Part::Round);
            store::save(change, &new)?;
            store::set_text(change, new.key, &step.text)?;
            current.push((new.id.name().clone(), step.name.clone()));
            made.insert(step.name, new);
        }
        let record = record_of(task);
        record.tasks.extend(current.iter().map(|it| it.0.clone()));
        if let Some(round) = record.rounds.last_mut().filter(|_| part == Part::Round) {
            round.workers = current.iter().map(|it| it.0.clone()).collect();
        }
        (record.current, record.phase) = (current, Phase::Doing(part));
        Ok(())
    }

    /// A round of `--rounds` is the task itself, as it is declared now. People are asked only about the best.
    fn own_round(&self, view: &View<'_>) -> Result<Declaration> {
        let mut spec = Spec {
            fan: self.rules.fan,
            rounds: None,
            budget: None,
            optional: false,
            ..self.task.spec.clone()
        };
        let is_for_people = |text: &str| {
            config::restore_gate(&self.services.registry, text)
                .is_ok_and(|it| it.stage() == st_gates::Stage::Person)
        };
        spec.gates
            .retain(|it| !matches!(it, GateSpec::Kdl(text) if is_for_people(text)));
        if let Some(step) = &mut spec.step {
            (step.conditions, step.baselines, step.first, step.may_fail) = Default::default();
        }
        Ok(Declaration {
            name: self.task.id.name().clone(),
            spec,
            text: store::text(view, self.task.key)?,
            needs: Vec::new(),
        })
    }

    /// `LOOP-r3-STEP`, with a number if another task has that name.
    fn free_id(&self, view: &View<'_>, task: &Task, part: Part, step: &Declaration) -> Result<Id> {
        let suffix = match part {
            Part::Round if self.rules.parts.is_empty() => String::new(),
            Part::OnKeep => format!("-keep-{}", step.name),
            Part::OnDiscard => format!("-discard-{}", step.name),
            Part::Round | Part::Measure | Part::Until | Part::Review => format!("-{}", step.name),
        };
        let number = task.loop_record().map_or(0, |it| it.rounds.len());
        let stem = format!("{}-r{number}{suffix}", task.id.name());
        let (mut name, mut tries) = (stem.clone(), 1);
        loop {
            let id = Id::new(task.id.run().clone(), name.parse()?);
            match fans::require_free(view, &id)
                .and_then(|()| fans::require_names(view, &id, step.spec.fan, None))
            {
                Err(Error::NameTaken(_) | Error::NameReserved { .. }) => tries += 1,
                free => return free.map(|()| id),
            }
            name = format!("{stem}.{tries}");
        }
    }

    /// `task` is the loop as it is in this transaction, with the decision on the latest round.
    fn spec_of(&self, task: &Task, part: Part, step: &Declaration) -> Spec {
        let (mut spec, record) = (
            step.spec.clone(),
            task.loop_record().unwrap_or(&self.record),
        );
        let origin = task.tree().map(|it| it.base.clone());
        if spec.worktree || spec.is_agentless() {
            let candidate = record.candidate.clone().filter(|_| part == Part::Measure);
            spec.branches.base = candidate
                .or(record.best.clone())
                .or(origin.clone())
                .or(spec.branches.base);
        }
        // The loop holds a slot on its machine, and its scores have to be comparable.
        let is_spread = spec.fan.is_some()
            && spec
                .machine
                .as_ref()
                .is_some_and(|it| !it.names().is_empty());
        if spec.machine.is_some() && spec.machine == task.spec.machine && !is_spread {
            spec.machine = task
                .remote()
                .map_or(LOCAL, |it| &it.machine.name)
                .parse()
                .ok();
        }
        spec.round = Some(Box::new(InRound {
            of: task.id.name().clone(),
            number: record.rounds.len() as u32,
            step: step.name.clone(),
            feedback: super::decide::feedback(record),
            rules: self.rules_in_words(record),
            origin: origin.filter(|_| step.needs.is_empty()),
        }));
        spec
    }

    /// Starts the next task, or waits for a change. It gives the ending once the part has one.
    pub(super) async fn drive_steps(
        &self,
        part: Part,
        watch: &mut Watch<'_>,
    ) -> Result<Option<Ending>> {
        let (store, mut preconditions) = (&self.services.store, PreconditionWatch::default());
        for task in store.read(|view| rounds::current(view, &self.task))? {
            mission::check_step_of_round(self.services, &task, &mut preconditions).await?;
        }
        let tasks = store.read(|view| rounds::current(view, &self.task))?;
        let time_left = self
            .rules
            .time_left(&self.record)
            .filter(|_| part != Part::Review);
        // A predicate that does not hold only waits. Here that is an answer, unless a person has been asked.
        let is_unmet = |it: &Task| {
            let is_plain = it
                .activity()
                .is_some_and(|it| it.asks.is_empty() && it.needs.is_none() && it.pause.is_none());
            matches!(part, Part::Until | Part::Measure) && it.waits_on_gates() && is_plain
        };
        let has_ended = |it: &Task| it.state().has_ended() || is_unmet(it) || it.awaits_pick();
        if tasks.iter().all(has_ended) || tasks.iter().any(Task::awaits_pick) {
            let failed = tasks
                .iter()
                .find(|it| it.is_lost() || (has_ended(it) && it.state().is_active()));
            return Ok(Some(failed.map_or(Ok(Ending::Passed), |it| {
                self.why_failed(it, tasks.len()).map(Ending::Failed)
            })?));
        } else if time_left.is_some_and(|it| it.is_zero()) {
            return Ok(Some(Ending::OutOfTime));
        }

        let mut wake_on = preconditions.wake_on;
        let is_busy = tasks
            .iter()
            .any(|it| it.state().is_active() && !it.waits_on_gates());
        if let Some(next) = tasks
            .iter()
            .find(|it| it.state() == TaskState::Ready)
            .filter(|_| !is_busy)
        {
            match self.start(next) {
                Ok(()) | Err(Error::WrongState { .. }) => return Ok(None),
                Err(error @ Error::DependencyConflict { .. }) => {
                    return Ok(Some(Ending::Failed(error.to_string())));
                }
                Err(Error::NoSlot(_) | Error::SeatTaken { .. }) => {}
                Err(error) if error.is_out_of_reach() => wake_on.retry_after = Some(MACHINE_PAUSE),
                Err(error) => return Err(error),
            }
        }
        wake_on.retry_after = wake_on.retry_after.into_iter().chain(time_left).min();
        let active = tasks.iter().filter(|it| it.state().is_active());
        watch
            .changed_or_woken(active.map(|it| it.key), &wake_on)
            .await
            .map(|()| None)
    }

    fn start(&self, task: &Task) -> Result<()> {
        // No later round could start either.
        if let Some(why) = task.remarks.start_error.clone() {
            return Err(Error::StartFailed {
                id: task.id.clone(),
                why,
            });
        }
        let config = Config::load(&task.spec.top, &self.services.config_file)?;
        let settings = StartSettings {
            finder: MachineFinder::new(self.services, &config),
            agent: self.record.agent.as_deref(),
            host: self.task.worker()?.host.clone(),
            targets: None,
            merge_each: false,
            ignores_slots: true,
        };
        start_task(self.services, task, &settings).map(drop)
    }

    /// With the name of the step, if the part has several.
    fn why_failed(&self, task: &Task, steps: usize) -> Result<String> {
        let members = self.services.store.read(|view| fans::members(view, task))?;
        let failure = members
            .iter()
            .chain([task])
            .find_map(|it| it.attempt.failure.as_ref());
        let why = match (failure, task.activity()) {
            _ if task.awaits_pick() => "none of its workers has a score".to_owned(),
            (Some(failure), _) if task.state() == TaskState::Failed => headline(&failure.reason),
            (_, Some(activity)) if task.state().is_active() => activity.waits.join("; "),
            _ => "it was cancelled".to_owned(),
        };
        Ok(match task.spec.round.as_ref().filter(|_| steps > 1) {
            Some(round) => format!("{}: {why}", round.step),
            None => why,
        })
    }
}
