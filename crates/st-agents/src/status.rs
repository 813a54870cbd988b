//! The state of a launch, and the events that tell a change of it. Events are differences
//! between two states, which keeps them few and makes a late joiner no special case.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::lines::clip;
use crate::{Event, Exit, Tokens};

/// The most that is kept of a message.
pub(crate) const MAX_SAID: usize = 8 * 1024;
/// Within a turn, usage and messages are passed on at most this often.
const PACE: Duration = Duration::from_secs(2);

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
pub(crate) struct Status {
    pub(crate) session: Option<String>,
    pub(crate) usage: Tokens,
    pub(crate) said: Option<String>,
    pub(crate) phase: Phase,
    /// Turns begun, so that one which passed between two looks is still told.
    pub(crate) turns: u64,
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
        if new_turn || (self.phase == Phase::Working && old.phase != Phase::Working) {
            events.push(Event::Working);
        }
        if self.usage != old.usage {
            events.push(Event::Usage(self.usage));
        }
        if self.said != old.said {
            events.extend(self.said.clone().map(Event::Said));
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

/// Holds back changes that only move the counters or the latest message.
#[derive(Default)]
pub(crate) struct Pacer {
    passed: Status,
    at: Option<Instant>,
}

impl Pacer {
    /// How long until `status` is due; `None` if it holds nothing new.
    pub(crate) fn due_in(&self, status: &Status) -> Option<Duration> {
        let old = &self.passed;
        let minor =
            (&status.phase, status.turns, &status.session) == (&old.phase, old.turns, &old.session);
        let held = self
            .at
            .filter(|_| minor)
            .map(|at| PACE.saturating_sub(at.elapsed()));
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
    told: Status,
    /// Set once the caller no longer listens.
    pub(crate) muted: Arc<AtomicBool>,
}

impl Reporter {
    pub(crate) fn new(on_event: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self {
            on_event: Box::new(on_event),
            told: Status::default(),
            muted: Arc::default(),
        }
    }

    pub(crate) fn report(&mut self, status: &Status) {
        self.tell(status.events_since(&self.told), status);
    }

    /// Tells where things stand, and nothing of how they came about.
    pub(crate) fn replay(&mut self, status: &Status) {
        let facts = Status {
            phase: Phase::Starting,
            turns: 0,
            ..status.clone()
        };
        let mut events = facts.events_since(&Status::default());
        events.extend(status.phase.event());
        self.tell(events, status);
    }

    fn tell(&mut self, events: Vec<Event>, status: &Status) {
        for event in events {
            if !self.muted.load(Ordering::Relaxed) {
                (self.on_event)(event);
            }
        }
        self.told = status.clone();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_between_two_looks_is_still_told() {
        let before = Status {
            phase: Phase::Idle,
            turns: 1,
            ..Status::default()
        };
        let mut after = before.clone();
        after.work();
        after.say("again");
        after.phase = Phase::Idle;
        let told = [Event::Working, Event::Said("again".into()), Event::Idle];
        assert_eq!(after.events_since(&before), told);
    }

    #[test]
    fn a_change_of_phase_is_never_held_back() {
        let (mut pacer, mut status) = (Pacer::default(), Status::default());
        status.work();
        assert!(pacer.admit(&status));
        assert_eq!(pacer.due_in(&status), None);
        status.phase = Phase::Idle;
        assert!(pacer.admit(&status));
    }
}
