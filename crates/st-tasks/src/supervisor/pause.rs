//! Waiting that costs no attempt: for a usage limit, an outage, a login, a budget or an answer. A paused task has
//! no agent, and its supervisor sleeps until the time is up or a command changes the task.

use std::time::SystemTime;

use st_agents::{Cause, Interruption};

use super::Supervisor;
use super::listen::ListenEnd;
use super::pods::SHORT_PAUSE;
use super::verdict::TURN_GRACE;
use crate::control::inbox;
use crate::model::{Error, Failure, Pause, PauseReason, Result, Task};
use crate::store::budgets::{self, Account};
use crate::store::{news, pauses};
use crate::sys::{CLOCK_CHECK, Topic, after};

impl Supervisor<'_> {
    /// Takes one step through the task's pause.
    pub(super) async fn sit_out(&mut self, task: &Task, pause: &Pause) -> Result<()> {
        let now = SystemTime::now();
        if !task.waits_on_gates() {
            if task.worker()?.adopted.is_none() {
                // Its conversation is resumed later, so the turn in which it asked should be whole.
                if pause.reason == PauseReason::Question
                    && matches!(
                        self.listen(task, Some(TURN_GRACE)).await?,
                        ListenEnd::MovedOn
                    )
                {
                    return Ok(());
                }
                self.stop_agent(task)?;
            }
            if pause.until.is_none_or(|end| end > now + SHORT_PAUSE) {
                self.release_pod(task)?;
            }
        } else if pause.until.is_some_and(|end| end <= now) {
            return self.change_pause(task, pauses::resume);
        } else if task.is_blocked() || pause.needs(now).is_none() {
            let left = pause
                .next_change(now)
                .map(|at| at.duration_since(now).unwrap_or_default().min(CLOCK_CHECK));
            tokio::select! {
                () = self.supervised.listener.notified() => {}
                () = after(left) => {}
            }
            return Ok(());
        }
        self.change_pause(task, pauses::settle)?;
        inbox::announce(self.supervised.services, task.id.run())
    }

    fn change_pause(
        &self,
        seen: &Task,
        edit: fn(&st_graph::Change<'_>, &mut Task) -> Result<()>,
    ) -> Result<()> {
        self.supervised.advance(seen, |task, change| {
            if task.pause() == seen.pause() {
                edit(change, task)
            } else {
                Ok(())
            }
        })
    }

    /// Says whether the task's agent may be launched as it is. If not, the task has been paused or handed on.
    pub(super) fn admit(&mut self, task: &Task) -> Result<bool> {
        let (services, setup) = (self.supervised.services, task.worker()?.agent()?);
        if setup.agent.runs_script() {
            return Ok(true);
        }
        let accounts = services.accounts_of(task)?;
        if let Err(error) = accounts.iter().try_for_each(Account::require_room) {
            return self.pause_for_budget(task, &error).map(|()| false);
        }
        let names = Vec::from_iter(setup.names().map(|name| task.hold_name(name)));
        let max_cost = accounts.iter().filter_map(Account::dollars_left).min();
        if services
            .store
            .read(|view| pauses::first_usable(view, &names))?
            == Ok(0)
        {
            let activity = &task.worker()?.activity;
            if activity.launch == 0 && !accounts.is_empty() && !setup.agent.has_sessions() {
                let line = format!(
                    "warning: {} reports no tokens, so no budget can stop it",
                    setup.agent.name()
                );
                services.store.add_news(task, line)?;
            }
            if activity.max_cost != max_cost {
                self.supervised.advance(task, |task, _| {
                    task.worker_mut().map(|it| it.activity.max_cost = max_cost)
                })?;
            }
            return Ok(true);
        }
        self.stop_agent(task)?;
        self.supervised.advance(task, |task, change| {
            match pauses::first_usable(change, &names)? {
                Ok(0) => Ok(()),
                Ok(place) => pauses::hand_on(change, task, place),
                Err(hold) => pauses::pause(
                    task,
                    Pause {
                        holds: names.clone(),
                        ..hold.pause(&task.id)
                    },
                ),
            }
        })?;
        inbox::announce(services, task.id.run()).map(|()| false)
    }

    /// Ends the agent's turn for a reason that is not its work. The next launch finds the hold.
    pub(super) fn interrupt(&mut self, task: &Task, met: &Interruption) -> Result<()> {
        let (worker, is_stall) = (task.worker()?, met.cause == Cause::Stall);
        if is_stall && (task.attempt.was_nudged || worker.runs_script()) {
            self.stop_agent(task)?;
            return self
                .supervised
                .fail(task, Failure::new(format!("it stalled: {}", met.message)));
        }
        let name = task.hold_name(worker.agent()?.agent.name());
        // On record first, so that a kill in between does not pass for the agent's death.
        self.supervised.advance(task, |task, change| {
            if !is_stall {
                let hold = pauses::hold(change, name, task.id.run(), met)?;
                pauses::interrupt(change, task, None)?;
                return news::add(change, task, format!("{} was interrupted: {}", hold.name, hold.message));
            }
            let nudge = format!(
                "You were stopped after {}. If a command hung, do not run it that way again. Carry on with your task.",
                met.message
            );
            task.attempt.was_nudged = true;
            pauses::interrupt(change, task, Some(nudge))?;
            news::add(change, task, format!("stalled, with {}; it is told to go on", met.message))
        })?;
        self.stop_agent(task)
    }

    /// Stops an agent that is at work for its budget, and has the others look at their run's.
    pub(super) fn stop_for_budget(&mut self, task: &Task, error: &Error) -> Result<()> {
        self.supervised.advance(task, |task, change| {
            pauses::interrupt(change, task, None)?;
            pauses::pause(task, budgets::pause_for(task, error))
        })?;
        self.wake_those_at_work(task)
    }

    pub(super) fn pause_for_budget(&self, task: &Task, error: &Error) -> Result<()> {
        // If the budget has been raised meanwhile, nothing would end the pause.
        let spec = task.spec.budget;
        self.supervised.advance(task, |task, _| {
            if task.spec.budget == spec {
                pauses::pause(task, budgets::pause_for(task, error))
            } else {
                Ok(())
            }
        })
    }

    pub(super) fn wake_those_at_work(&self, task: &Task) -> Result<()> {
        let store = &self.supervised.services.store;
        let states = [crate::model::TaskState::Running];
        for other in store.read(|view| {
            crate::store::list(view, crate::store::Scope::All, Some(task.id.run()), &states)
        })? {
            store.notifier.notify(Topic::Task(other.id));
        }
        Ok(())
    }

    /// Has the gates wait for a judge's usage limit to reset.
    pub(super) fn pause_for_judge(&self, task: &Task, model: &str, why: &str) -> Result<()> {
        let met = Interruption::from_error(why, None)
            .unwrap_or_else(|| Interruption::new(Cause::UsageLimit, why));
        self.supervised.advance(task, |task, change| {
            let hold = pauses::hold(change, format!("the judge {model}"), task.id.run(), &met)?;
            pauses::pause(task, hold.pause(&task.id))
        })
    }
}
