//! Staying with an agent while it works: recording what it reports, passing messages on, and
//! keeping its time.

use std::time::{Duration, Instant};

use st_agents::{Event as AgentEvent, Exit, Host, Pane, Running};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::{Desk, Moment, Supervisor};
use crate::error::{Error, Result};
use crate::machine::{Event, Stage};
use crate::news;
use crate::project::Project;
use crate::remote::Attendance;
use crate::store;
use crate::task::{Failure, Task, Worker};
use crate::watch::after;

type OnEvent = Box<dyn Fn(AgentEvent) + Send + Sync>;

/// An agent that this supervisor hears from.
pub(super) struct Live {
    line: Line,
    events: UnboundedReceiver<AgentEvent>,
    /// Since when it has been at work, unless it waits for somebody.
    busy_since: Option<Instant>,
    exit: Option<Exit>,
}

enum Line {
    Here(Running),
    /// The other machine keeps the agent's time.
    There(Attendance),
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
        Self::on(|tell| Ok(connect(tell)?.map(Line::Here)))
    }

    /// Joins the latest launch of a remote worker, which with `start` is started unless it has been.
    pub(super) fn afar(project: &Project, task: &Task, start: bool) -> Result<Option<Self>> {
        Self::on(|tell| Ok(Attendance::join(project, task, start, tell)?.map(Line::There)))
    }

    fn on(connect: impl FnOnce(OnEvent) -> Result<Option<Line>>) -> Result<Option<Self>> {
        let (sender, events) = unbounded_channel();
        let line = connect(Box::new(move |event| drop(sender.send(event))))?;
        Ok(line.map(|line| Self {
            line,
            events,
            busy_since: Some(Instant::now()),
            exit: None,
        }))
    }

    pub(super) fn pane(&self) -> Option<&Pane> {
        match &self.line {
            Line::Here(running) => running.pane(),
            Line::There(_) => None,
        }
    }

    /// Why the other machine could not start it.
    pub(super) fn refusal(&mut self) -> Option<Error> {
        match &mut self.line {
            Line::Here(_) => None,
            Line::There(attendance) => attendance.refusal.take(),
        }
    }

    fn is_here(&self) -> bool {
        matches!(self.line, Line::Here(_))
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
        record(
            desk,
            event,
            worked.filter(|_| self.is_here()).unwrap_or_default(),
        )
    }
}

fn record(desk: &Desk<'_>, event: AgentEvent, worked: Duration) -> Result<()> {
    // It gives the id if what needs a person has changed.
    let stirred = desk.project.store.update(desk.key, |task, change| {
        // When an attempt is due, these are the last words of the one before.
        let current = matches!(task.stage(), Stage::Working | Stage::Verifying);
        let (working, id) = (task.stage() == Stage::Working, task.id.clone());
        if current {
            task.attempt.worked += worked;
        }
        let is_report = working && task.remote().is_none() && reports_by_exiting(task.worker()?);
        let life = &mut task.worker_mut()?.life;
        let before = life.needs.clone();
        match event {
            AgentEvent::Session(session) => life.session = Some(session),
            AgentEvent::Usage(tokens) => life.launch_tokens = tokens,
            AgentEvent::Said(text) if current => task.attempt.said = Some(text),
            // In this transaction, so that no kill comes between the agent's end and its report.
            AgentEvent::Exited(Exit::Success) if is_report => store::apply(change, task, Event::Reported, "report for")?,
            AgentEvent::Working if working => life.needs = None,
            AgentEvent::Idle if working => {
                life.needs = Some(format!("it ended its turn without reporting; st worker attach {id}, or st worker send {id} TEXT"));
            }
            AgentEvent::NeedsPerson(why) if working => life.needs = Some(format!("{why}; st worker attach {id}")),
            _ => {}
        }
        let needs = task.worker()?.life.needs.clone();
        if let (None, Some(needs)) = (&before, &needs) {
            news::tell(change, task, format!("needs a person: {needs}"))?;
        }
        Ok((before != needs).then_some(id))
    })?;
    stirred.map_or(Ok(()), |id| desk.project.announce(id.run()))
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
            Heard::Exited(Exit::Vanished) if task.worker()?.host == Host::Headless => {
                Failure::vanished("the agent's process is gone")
            }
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
            if task.stage() == Stage::Working && task.worker()?.life.unreachable.is_none() {
                match self.hand_over_messages(&task) {
                    Err(error) if error.is_out_of_reach() => {}
                    handed => handed.map(drop)?,
                }
            }
            let Some(agent) = &mut self.agent else {
                return Ok(Heard::Quiet);
            };
            if let (Some(_), Line::There(line)) = (&agent.exit, &agent.line)
                && line.is_out_of_time()
            {
                return Ok(Heard::OutOfTime(
                    task.spec.timeout.unwrap_or(task.attempt.worked),
                ));
            } else if let Some(exit) = &agent.exit {
                return Ok(Heard::Exited(exit.clone()));
            } else if grace.is_some() && agent.busy_since.is_none() {
                return Ok(Heard::Quiet);
            }
            let limit = task.spec.timeout.filter(|_| agent.is_here());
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
        if messages.is_empty() || !self.give(task, messages, true)? {
            return Ok(false);
        }
        self.desk.forget_messages(messages.len()).map(|()| true)
    }

    /// Gives texts to an agent in a window, and says whether it took them.
    pub(super) fn give(&mut self, task: &Task, texts: &[String], queued: bool) -> Result<bool> {
        let Some(agent) = self.agent.as_mut().filter(|agent| agent.exit.is_none()) else {
            return Ok(false);
        };
        let taken = match (&agent.line, task.remote()) {
            (Line::Here(running), _) => running.send(&texts.join("\n\n")).is_ok(),
            (_, Some(remote)) => match self.desk.project.send_afar(task, remote, texts, queued) {
                Err(error) if error.is_out_of_reach() => return Err(error),
                taken => taken.unwrap_or(false),
            },
            (_, None) => false,
        };
        if taken {
            agent.busy_since.get_or_insert_with(Instant::now);
        }
        Ok(taken)
    }

    /// Ends the agent of the latest launch, and records its last tokens.
    pub(super) fn stop_agent(&mut self, task: &Task) -> Result<()> {
        let Some(Live {
            line, mut events, ..
        }) = self.agent.take()
        else {
            return self.desk.project.end_agent(task);
        };
        match (line, task.remote()) {
            (Line::Here(running), _) => running.stop(),
            (Line::There(line), Some(remote)) => {
                self.desk.project.stop_afar(task, remote, Some(line))?
            }
            (Line::There(_), None) => {}
        }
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
