//! The state of a launch, and the events that report its changes. Events are computed as the
//! difference between two states, so there are few, and a process that rejoins late needs no
//! special handling.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tracing::debug;

use crate::lines::clip;
use crate::{Event, Exit, Interruption, Tokens};

/// The most that is kept of a message.
pub(crate) const MAX_SAID: usize = 8 * 1024;
/// Within a turn, messages are passed on at most this often.
const MIN_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Phase {
    #[default]
    Starting,
    Working,
    Idle,
    NeedsPerson(String),
    Exited(Exit),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    pub(crate) session: Option<String>,
    pub(crate) usage: Tokens,
    pub(crate) said: Option<String>,
    pub(crate) phase: Phase,
    /// How many turns have begun, so that a turn that starts and ends between two reads is still
    /// reported.
    pub(crate) turns: u64,
    pub(crate) model: Option<String>,
    pub(crate) cost: Option<u64>,
    pub(crate) denied: Vec<String>,
    pub(crate) retrying: Option<String>,
    pub(crate) is_in_background: bool,
    pub(crate) interruption: Option<Interruption>,
}

impl Status {
    pub(crate) fn say(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.said = Some(clip(text.trim(), MAX_SAID).into_owned());
        }
    }

    pub(crate) fn work(&mut self) {
        if self.turns == 0 || self.phase == Phase::Idle {
            self.turns += 1;
        }
        self.phase = Phase::Working;
    }

    fn events_since(&self, old: &Self) -> Vec<Event> {
        let mut events = Vec::new();
        if self.session != old.session {
            events.extend(self.session.clone().map(Event::Session));
        }
        let new_turn = self.turns != old.turns;
        let has_recovered = old.retrying.is_some() && self.retrying.is_none();
        if new_turn
            || (self.phase == Phase::Working && (old.phase != Phase::Working || has_recovered))
        {
            events.push(Event::Working);
        }
        if self.model != old.model {
            events.extend(self.model.clone().map(Event::Model));
        }
        // Before the tokens, so that they never seem to have no price.
        if self.cost != old.cost {
            events.extend(self.cost.map(Event::Cost));
        }
        if self.usage != old.usage {
            events.push(Event::Usage(self.usage));
        }
        if self.said != old.said {
            events.extend(self.said.clone().map(Event::Said));
        }
        events.extend(
            self.denied
                .iter()
                .skip(old.denied.len())
                .cloned()
                .map(Event::Denied),
        );
        if self.retrying != old.retrying {
            events.extend(self.retrying.clone().map(Event::Retrying));
        }
        if self.is_in_background && (new_turn || !old.is_in_background) {
            events.push(Event::InBackground);
        }
        if new_turn || self.interruption != old.interruption {
            events.extend(self.interruption.clone().map(Event::Interrupted));
        }
        if self.phase != Phase::Working && (new_turn || self.phase != old.phase) {
            events.extend(self.phase.event());
        }
        events
    }
}

impl Phase {
    fn event(&self) -> Option<Event> {
        match self {
            Self::Starting => None,
            Self::Working => Some(Event::Working),
            Self::Idle => Some(Event::Idle),
            Self::NeedsPerson(why) => Some(Event::NeedsPerson(why.clone())),
            Self::Exited(exit) => Some(Event::Exited(exit.clone())),
        }
    }
}

/// Holds back changes of the latest message alone. Tokens pass at once, since a budget may hang on them.
#[derive(Default)]
pub(crate) struct Throttle {
    passed: Status,
    at: Option<Instant>,
}

impl Throttle {
    /// How long until `status` is due; `None` if it holds nothing new.
    pub(crate) fn due_in(&self, status: &Status) -> Option<Duration> {
        let old = &self.passed;
        let said = old.said.clone();
        let minor = *old
            == Status {
                said,
                ..status.clone()
            };
        let held = self
            .at
            .filter(|_| minor)
            .map(|at| MIN_INTERVAL.saturating_sub(at.elapsed()));
        (status != old).then(|| held.unwrap_or_default())
    }

    /// Whether to pass `status` on now.
    pub(crate) fn admit(&mut self, status: &Status) -> bool {
        let due = self.due_in(status) == Some(Duration::ZERO);
        if due {
            *self = Self {
                passed: status.clone(),
                at: Some(Instant::now()),
            };
        }
        due
    }
}

/// Turns states into calls of the caller's function.
pub(crate) struct Reporter {
    on_event: Box<dyn Fn(Event) + Send + Sync>,
    reported: Status,
    /// Set once the caller no longer listens.
    pub(crate) muted: Arc<AtomicBool>,
}

impl Reporter {
    pub(crate) fn new(on_event: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self {
            on_event: Box::new(on_event),
            reported: Status::default(),
            muted: Arc::default(),
        }
    }

    pub(crate) fn report(&mut self, status: &Status) {
        self.emit(status.events_since(&self.reported), status);
    }

    /// Reports the current state only, without the turns that led to it.
    pub(crate) fn replay(&mut self, status: &Status) {
        let facts = Status {
            phase: Phase::Starting,
            turns: 0,
            ..status.clone()
        };
        let mut events = facts.events_since(&Status::default());
        events.extend(status.phase.event());
        self.emit(events, status);
    }

    fn emit(&mut self, events: Vec<Event>, status: &Status) {
        for event in events {
            // The texts in events are the agent's own words, and stay out of the trace.
            match &event {
                Event::Working => debug!("the agent is working"),
                Event::Idle => debug!("the agent is idle"),
                Event::NeedsPerson(_) => debug!("the agent needs a person"),
                Event::Exited(Exit::Success) => debug!("the launch succeeded"),
                Event::Exited(Exit::Failed(_)) => debug!("the launch failed"),
                Event::Exited(Exit::Vanished) => debug!("the agent's window is gone"),
                Event::Interrupted(it) => debug!(cause = ?it.cause, "the agent is interrupted"),
                _ => {}
            }
            if !self.muted.load(Ordering::Relaxed) {
                (self.on_event)(event);
            }
        }
        self.reported = status.clone();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_between_two_reads_is_still_reported() {
        let before = Status {
            phase: Phase::Idle,
            turns: 1,
            ..Status::default()
        };
        let mut after = before.clone();
        after.work();
        after.say("again");
        after.phase = Phase::Idle;
        let reported = [Event::Working, Event::Said("again".into()), Event::Idle];
        assert_eq!(after.events_since(&before), reported);
    }

    #[test]
    fn a_change_of_phase_is_never_held_back() {
        let (mut throttle, mut status) = (Throttle::default(), Status::default());
        status.work();
        assert!(throttle.admit(&status));
        assert_eq!(throttle.due_in(&status), None);
        status.phase = Phase::Idle;
        assert!(throttle.admit(&status));
    }
}
