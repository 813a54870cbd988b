//! Staying with an agent while it works: recording what it reports, passing messages on, and
//! keeping its time.

use std::time::{Duration, Instant};

use st_agents::{Event as AgentEvent, Exit, Host, Pane, Running};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::{Desk, Moment, Supervisor};
use crate::error::Result;
use crate::machine::{Event, Stage};
use crate::news;
use crate::store;
use crate::task::{Failure, Task, Worker};
use crate::watch::after;

type OnEvent = Box<dyn Fn(AgentEvent) + Send + Sync>;

/// An agent that this supervisor hears from.
pub(super) struct Live {
    running: Running,
    events: UnboundedReceiver<AgentEvent>,
    /// Since when it has been at work, unless it waits for somebody.
    busy_since: Option<Instant>,
    exit: Option<Exit>,
}

/// Why listening to an agent ended.
pub(super) enum Heard {
    /// A command moved the task on.
    Overtaken,
    Exited(Exit),
    /// It is no longer at work, or its grace is over.
    Quiet,
    OutOfTime(Duration),
}

impl Live {
    pub(super) fn new(
        connect: impl FnOnce(OnEvent) -> st_agents::Result<Option<Running>>,
    ) -> Result<Option<Self>> {
        let (sender, events) = unbounded_channel();
        let running = connect(Box::new(move |event| drop(sender.send(event))))?;
        let busy_since = Some(Instant::now());
        Ok(running.map(|running| Self {
            running,
            events,
            busy_since,
            exit: None,
        }))
    }

    pub(super) fn pane(&self) -> Option<&Pane> {
        self.running.pane()
    }

    /// Gives a message to an agent in a window, and says whether it took it.
    pub(super) fn take(&mut self, text: &str) -> bool {
        let taken = self.exit.is_none() && self.running.send(text).is_ok();
        if taken {
            self.busy_since.get_or_insert_with(Instant::now);
        }
        taken
    }

    /// Records the events that have come, and says whether the agent has been at work since the
    /// last look.
    pub(super) fn catch_up(&mut self, desk: &Desk<'_>) -> Result<bool> {
        let mut worked = self.busy_since.is_some();
        while let Ok(event) = self.events.try_recv() {
            self.record(desk, event)?;
            worked |= self.busy_since.is_some();
        }
        Ok(worked)
    }

    fn record(&mut self, desk: &Desk<'_>, event: AgentEvent) -> Result<()> {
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
        if let AgentEvent::Exited(exit) = &event {
            self.exit = Some(exit.clone());
        }
        record(desk, event, worked.unwrap_or_default())
    }
}

fn record(desk: &Desk<'_>, event: AgentEvent, worked: Duration) -> Result<()> {
    let stirs = matches!(
        event,
        AgentEvent::Working | AgentEvent::Idle | AgentEvent::NeedsPerson(_)
    );
    desk.project.store.update(desk.key, |task, change| {
        // When an attempt is due, these are the last words of the one before.
        let current = matches!(task.stage(), Stage::Working | Stage::Verifying);
        let (working, id) = (task.stage() == Stage::Working, task.id.clone());
        if current {
            task.attempt.worked += worked;
        }
        let life = &mut task.worker_mut()?.life;
        let needs = match event {
            AgentEvent::Session(session) => { life.session = Some(session); return Ok(()); }
            AgentEvent::Usage(tokens) => { life.launch_tokens = tokens; return Ok(()); }
            AgentEvent::Said(text) if current => { task.attempt.said = Some(text); return Ok(()); }
            AgentEvent::Working if working => None,
            AgentEvent::Idle if working => Some(format!(
                "it ended its turn without reporting; st worker attach {id}, or st worker send {id} TEXT"
            )),
            AgentEvent::NeedsPerson(why) if working => Some(format!("{why}; st worker attach {id}")),
            _ => return Ok(()),
        };
        match (std::mem::replace(&mut life.needs, needs.clone()), needs) {
            (None, Some(needs)) => news::tell(change, task, format!("needs a person: {needs}")),
            _ => Ok(()),
        }
    })?;
    match stirs {
        true => desk.project.announce(desk.task()?.id.run()),
        false => Ok(()),
    }
}

/// Whether the agent's exit status says how its work went. In its own interface it does not.
pub(super) fn reports_by_exiting(worker: &Worker) -> bool {
    matches!(worker.host, Host::Headless) || !worker.converses()
}

impl Supervisor<'_> {
    pub(super) async fn attend(&mut self, task: &Task) -> Result<()> {
        if self.agent.is_none() {
            let failure = Failure::vanished("the agent died with its supervisor");
            return self.desk.fail(task, failure);
        }
        let failure = match self.listen(task, None).await? {
            Heard::Overtaken | Heard::Quiet => return Ok(()),
            Heard::OutOfTime(limit) => self.time_out(task, limit)?,
            Heard::Exited(Exit::Success) if reports_by_exiting(task.worker()?) => {
                return self.desk.advance(task, |task, change| {
                    store::apply(change, task, Event::Reported, "report for")
                });
            }
            Heard::Exited(Exit::Success) => Failure::vanished("the agent quit without reporting"),
            Heard::Exited(Exit::Failed(why)) => exit_failure(&why),
            Heard::Exited(Exit::Vanished) => Failure::vanished("the agent's window is gone"),
        };
        self.desk.fail(task, failure)
    }

    pub(super) fn time_out(&mut self, task: &Task, limit: Duration) -> Result<Failure> {
        self.stop_agent(task)?;
        let limit = humantime::format_duration(limit);
        Ok(Failure::new(format!("it timed out after {limit} of work")))
    }

    /// Listens until the agent exits. With `grace`, also until it is quiet, or for that long.
    pub(super) async fn listen(&mut self, seen: &Task, grace: Option<Duration>) -> Result<Heard> {
        let deadline = grace.map(|grace| Instant::now() + grace);
        loop {
            let task = self.desk.task()?;
            if Moment::of(&task) != Moment::of(seen) {
                return Ok(Heard::Overtaken);
            }
            if task.stage() == Stage::Working {
                self.hand_over_messages(&task)?;
            }
            let Some(agent) = &mut self.agent else {
                return Ok(Heard::Quiet);
            };
            if let Some(exit) = &agent.exit {
                return Ok(Heard::Exited(exit.clone()));
            } else if grace.is_some() && agent.busy_since.is_none() {
                return Ok(Heard::Quiet);
            }
            let limit = task.spec.timeout;
            let left = limit
                .zip(agent.busy_since)
                .map(|(limit, since)| limit.saturating_sub(task.attempt.worked + since.elapsed()));
            tokio::select! {
                biased;
                event = agent.events.recv() => {
                    let event = event.unwrap_or(AgentEvent::Exited(Exit::Vanished));
                    agent.record(&self.desk, event)?;
                }
                () = self.desk.wake.notified() => {}
                () = after(left) => return Ok(Heard::OutOfTime(limit.unwrap_or_default())),
                () = after(deadline.map(|at| at - Instant::now())) => return Ok(Heard::Quiet),
            }
        }
    }

    /// Gives an agent in a window the messages that wait for it, and says whether it took them.
    /// At a dialog they stay queued; a headless agent gets them with its next launch.
    pub(super) fn hand_over_messages(&mut self, task: &Task) -> Result<bool> {
        let messages = &task.worker()?.life.messages;
        let take = |agent: &mut Live| agent.take(&messages.join("\n\n"));
        if messages.is_empty() || !self.agent.as_mut().is_some_and(take) {
            return Ok(false);
        }
        self.desk.forget_messages(messages.len()).map(|()| true)
    }

    /// Ends the agent of the latest launch, and records its last tokens.
    pub(super) fn stop_agent(&mut self, task: &Task) -> Result<()> {
        let Some(Live {
            running,
            mut events,
            ..
        }) = self.agent.take()
        else {
            return self.desk.project.end_agent(task);
        };
        running.stop();
        while let Ok(event) = events.try_recv() {
            if matches!(event, AgentEvent::Session(_) | AgentEvent::Usage(_)) {
                record(&self.desk, event, Duration::ZERO)?;
            }
        }
        Ok(())
    }
}

pub(super) fn exit_failure(why: &str) -> Failure {
    let (first, rest) = why.split_once('\n').unwrap_or((why, ""));
    Failure::new(format!("the agent failed with {first}")).with_detail(rest.to_owned())
}
