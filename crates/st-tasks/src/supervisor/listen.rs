//! Following an agent while it works: recording what it reports, passing messages on, and counting
//! its working time.

use std::time::{Duration, Instant};

use st_agents::{Event as AgentEvent, Exit, Host, Interruption, Pane};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::{Supervised, Supervisor};
use crate::control::{self, inbox};
use crate::model::{Error, Event, Failure, Result, Stage, Task, Worker};
use crate::services::{OnEvent, RunningAgent};
use crate::store::budgets::Account;
use crate::store::{self, news, pauses};
use crate::sys::after;

/// A running agent, and the channel of its events.
pub(super) struct AgentListener {
    agent: Box<dyn RunningAgent>,
    events: UnboundedReceiver<AgentEvent>,
    /// Since when it has been at work, unless it waits for somebody.
    busy_since: Option<Instant>,
    exit: Option<Exit>,
    interruption: Option<Interruption>,
    /// Its turn has ended only until something in the background has.
    is_in_background: bool,
}

/// Why listening to an agent ended.
pub(super) enum ListenEnd {
    /// A command moved the task on.
    MovedOn,
    Exited(Exit),
    /// It is no longer at work, or the grace period is over.
    Quiet,
    OutOfTime(Duration),
    Interrupted(Interruption),
    OverBudget(Error),
}

impl AgentListener {
    /// Gives `connect` the callback for the agent's events.
    pub(super) fn new(
        connect: impl FnOnce(OnEvent) -> Result<Option<Box<dyn RunningAgent>>>,
    ) -> Result<Option<Self>> {
        let (sender, events) = unbounded_channel();
        let agent = connect(Box::new(move |event| drop(sender.send(event))))?;
        Ok(agent.map(|agent| Self {
            agent,
            events,
            busy_since: Some(Instant::now()),
            exit: None,
            interruption: None,
            is_in_background: false,
        }))
    }

    pub(super) fn pane(&self) -> Option<&Pane> {
        self.agent.pane()
    }

    /// Whether the supervisor counts its working time.
    fn is_timed_here(&self) -> bool {
        !self.agent.keeps_own_time()
    }

    /// Records the events that have come, and says whether the agent has been at work since the
    /// last call.
    pub(super) fn catch_up(&mut self, supervised: &Supervised<'_>) -> Result<bool> {
        let mut worked = self.busy_since.is_some();
        while let Ok(event) = self.events.try_recv() {
            self.record(supervised, event)?;
            worked |= self.busy_since.is_some();
        }
        Ok(worked)
    }

    fn record(&mut self, supervised: &Supervised<'_>, event: AgentEvent) -> Result<()> {
        let worked = match &event {
            AgentEvent::Idle | AgentEvent::NeedsPerson(_) | AgentEvent::Exited(_) => {
                self.busy_since.take().map(|since| since.elapsed())
            }
            AgentEvent::Working => {
                self.busy_since.get_or_insert_with(Instant::now);
                None
            }
            _ => None,
        };
        match &event {
            AgentEvent::Exited(exit) => self.exit = Some(exit.clone()),
            AgentEvent::Interrupted(met) => self.interruption = Some(met.clone()),
            AgentEvent::InBackground => self.is_in_background = true,
            AgentEvent::Working => (self.interruption, self.is_in_background) = (None, false),
            _ => {}
        }
        // It will go on by itself, so nobody is needed.
        let event = if event == AgentEvent::Idle && self.is_in_background {
            AgentEvent::InBackground
        } else {
            event
        };
        record(
            supervised,
            event,
            worked.filter(|_| self.is_timed_here()).unwrap_or_default(),
        )
    }
}

fn record(supervised: &Supervised<'_>, event: AgentEvent, worked: Duration) -> Result<()> {
    // Holds the task's id if its need for a person has changed, so that the inbox can be told.
    let changed_id = supervised.services.store.update(supervised.key, |task, change| {
        // In any other stage, this is a late event of the previous attempt.
        let current = matches!(task.stage(), Stage::Working | Stage::Verifying);
        let (working, id) = (task.stage() == Stage::Working, task.id.clone());
        if current {
            task.attempt.worked += worked;
        }
        let is_report = working && task.remote().is_none() && reports_by_exiting(task.worker()?);
        if matches!(event, AgentEvent::Usage(_) | AgentEvent::Exited(Exit::Success)) && !task.worker()?.runs_script() {
            pauses::note_success(change, task)?;
        }
        let is_denied = |call: &String| task.attempt.denied.contains(call);
        if matches!(&event, AgentEvent::Denied(call) if is_denied(call)) {
            return Ok(None);
        }
        let activity = &mut task.worker_mut()?.activity;
        let before = activity.needs.clone();
        match event {
            AgentEvent::Session(session) => activity.session = Some(session),
            AgentEvent::Usage(tokens) => {
                activity.launch_tokens = tokens;
                activity.launch_use.iter_mut().for_each(|it| it.is_uncounted = false);
            }
            AgentEvent::Model(model) => activity.launch_use.iter_mut().for_each(|it| it.model = Some(model.clone())),
            AgentEvent::Cost(cost) => activity.launch_use.iter_mut().for_each(|it| it.cost = Some(cost)),
            AgentEvent::Retrying(error) if current => {
                let is_first = activity.retrying.replace(error.clone()).is_none();
                if is_first {
                    news::add(change, task, format!("its agent is trying again after: {error}"))?;
                }
            }
            AgentEvent::Denied(call) if current => {
                news::add(change, task, format!("was refused a permission: {call}"))?;
                task.attempt.denied.push(call);
            }
            AgentEvent::Said(text) if current => task.attempt.said = Some(text),
            // In this transaction, so that no kill comes between the agent's end and its report.
            AgentEvent::Exited(Exit::Success) if is_report => store::apply(change, task, Event::Reported, "report for")?,
            AgentEvent::Working if working => (activity.needs, activity.retrying) = (None, None),
            AgentEvent::Idle if working => {
                activity.needs = Some(format!("it ended its turn without reporting; st worker attach {id}, or st worker send {id} TEXT"));
            }
            AgentEvent::NeedsPerson(why) if working => activity.needs = Some(format!("{why}; st worker attach {id}")),
            _ => {}
        }
        let needs = task.worker()?.activity.needs.clone();
        if let (None, Some(needs)) = (&before, &needs) {
            news::add(change, task, format!("needs a person: {needs}"))?;
        }
        Ok((before != needs).then_some(id))
    })?;
    changed_id.map_or(Ok(()), |id| inbox::announce(supervised.services, id.run()))
}

/// Why the agent has to stop for a budget, if it has to. One that has finished its work is left to its gates.
fn over_budget(
    supervised: &Supervised<'_>,
    task: &Task,
    agent: &AgentListener,
) -> Result<Option<Error>> {
    // A CLI that keeps to a budget by itself stops with an error.
    let has_stopped =
        matches!(agent.exit, Some(Exit::Failed(_))) && task.worker()?.activity.max_cost.is_some();
    if !(agent.busy_since.is_some() || has_stopped)
        || !agent.events.is_empty()
        || !task.worker()?.has_sessions()
    {
        return Ok(None);
    }
    Ok(supervised
        .services
        .accounts_of(task)?
        .iter()
        .try_for_each(Account::require_room)
        .err())
}

/// Whether the agent's exit status says how its work went. It does not for an interactive agent in
/// a window, which has to report.
pub(super) fn reports_by_exiting(worker: &Worker) -> bool {
    matches!(worker.host, Host::Headless) || !worker.has_sessions()
}

impl Supervisor<'_> {
    pub(super) async fn follow_agent(&mut self, task: &Task) -> Result<()> {
        if self.agent.is_none() {
            let failure = Failure::vanished("the agent died with its supervisor");
            return self.supervised.fail(task, failure);
        }
        let failure = match self.listen(task, None).await? {
            ListenEnd::MovedOn | ListenEnd::Quiet => return Ok(()),
            ListenEnd::OutOfTime(limit) => self.time_out(task, limit)?,
            ListenEnd::Interrupted(met) => return self.interrupt(task, &met),
            ListenEnd::OverBudget(error) => return self.stop_for_budget(task, &error),
            ListenEnd::Exited(Exit::Success) if reports_by_exiting(task.worker()?) => {
                return self.supervised.advance(task, |task, change| {
                    store::apply(change, task, Event::Reported, "report for")
                });
            }
            ListenEnd::Exited(Exit::Success) => {
                Failure::vanished("the agent quit without reporting")
            }
            ListenEnd::Exited(Exit::Failed(why)) => exit_failure(&why),
            ListenEnd::Exited(Exit::Vanished) if task.worker()?.host == Host::Headless => {
                Failure::vanished("the agent's process is gone")
            }
            ListenEnd::Exited(Exit::Vanished) => Failure::vanished("the agent's window is gone"),
        };
        self.supervised.fail(task, failure)
    }

    pub(super) fn time_out(&mut self, task: &Task, limit: Duration) -> Result<Failure> {
        self.stop_agent(task)?;
        let limit = humantime::format_duration(limit);
        Ok(Failure::new(format!("it timed out after {limit} of work")))
    }

    /// Listens until the agent exits. With `grace`, also until it is quiet, or for that long.
    pub(super) async fn listen(
        &mut self,
        seen: &Task,
        grace: Option<Duration>,
    ) -> Result<ListenEnd> {
        let deadline = grace.map(|grace| Instant::now() + grace);
        loop {
            let task = self.supervised.task()?;
            if task.position() != seen.position() {
                return Ok(ListenEnd::MovedOn);
            }
            if task.stage() == Stage::Working && task.worker()?.activity.unreachable.is_none() {
                match self.hand_over_messages(&task) {
                    Err(error) if error.is_out_of_reach() => {}
                    taken => taken.map(drop)?,
                }
            }
            let Some(agent) = &mut self.agent else {
                return Ok(ListenEnd::Quiet);
            };
            if let Some(loss) = agent
                .exit
                .as_ref()
                .and_then(|_| agent.agent.take_pod_loss())
            {
                return Err(loss);
            } else if agent.exit.is_some() && agent.agent.is_out_of_time() {
                return Ok(ListenEnd::OutOfTime(
                    task.spec.timeout.unwrap_or(task.attempt.worked),
                ));
            } else if let Some(met) = agent.interruption.take() {
                return Ok(ListenEnd::Interrupted(met));
            } else if let Some(error) = over_budget(&self.supervised, &task, agent)? {
                return Ok(ListenEnd::OverBudget(error));
            } else if let Some(exit) = &agent.exit {
                return Ok(ListenEnd::Exited(exit.clone()));
            } else if grace.is_some() && agent.busy_since.is_none() {
                return Ok(ListenEnd::Quiet);
            }
            let limit = task.spec.timeout.filter(|_| agent.is_timed_here());
            let left = limit
                .zip(agent.busy_since)
                .map(|(limit, since)| limit.saturating_sub(task.attempt.worked + since.elapsed()));
            tokio::select! {
                biased;
                event = agent.events.recv() => {
                    let event = event.unwrap_or(AgentEvent::Exited(Exit::Vanished));
                    agent.record(&self.supervised, event)?;
                }
                () = self.supervised.listener.notified() => {}
                () = after(left) => return Ok(ListenEnd::OutOfTime(limit.unwrap_or_default())),
                () = after(deadline.map(|at| at - Instant::now())) => return Ok(ListenEnd::Quiet),
            }
        }
    }

    /// Gives an agent in a window the messages that wait for it, and says whether it took them.
    /// At a dialog they stay queued; a headless agent gets them with its next launch.
    pub(super) fn hand_over_messages(&mut self, task: &Task) -> Result<bool> {
        let messages = &task.worker()?.activity.messages;
        if messages.is_empty() || !self.give(task, messages, true)? {
            return Ok(false);
        }
        self.supervised
            .forget_messages(messages.len())
            .map(|()| true)
    }

    /// Gives texts to an agent in a window, and says whether it took them.
    pub(super) fn give(&mut self, task: &Task, texts: &[String], queued: bool) -> Result<bool> {
        let Some(agent) = self.agent.as_mut().filter(|agent| agent.exit.is_none()) else {
            return Ok(false);
        };
        // The message may name a branch that is new.
        crate::workspace::sync_git(task);
        let taken = agent.agent.send(task, texts, queued)?;
        if taken {
            agent.busy_since.get_or_insert_with(Instant::now);
        }
        Ok(taken)
    }

    /// Ends the agent of the latest launch, and records its last tokens.
    pub(super) fn stop_agent(&mut self, task: &Task) -> Result<()> {
        let Some(AgentListener {
            agent,
            mut events,
            busy_since,
            ..
        }) = self.agent.take()
        else {
            return control::end_agent(self.supervised.services, task);
        };
        // The attempt may go on with another launch, which has that much less time.
        if let Some(since) = busy_since.filter(|_| !agent.keeps_own_time()) {
            self.supervised.services.store.update(task.key, |now, _| {
                if now.progress.attempt == task.progress.attempt {
                    now.attempt.worked += since.elapsed();
                }
                Ok(())
            })?;
        }
        agent.stop(task)?;
        while let Ok(event) = events.try_recv() {
            if matches!(
                event,
                AgentEvent::Session(_)
                    | AgentEvent::Usage(_)
                    | AgentEvent::Cost(_)
                    | AgentEvent::Model(_)
            ) {
                record(&self.supervised, event, Duration::ZERO)?;
            }
        }
        Ok(())
    }
}

pub(super) fn exit_failure(why: &str) -> Failure {
    let (first, rest) = why.split_once('\n').unwrap_or((why, ""));
    Failure::new(format!("the agent failed with {first}")).with_detail(rest.to_owned())
}
