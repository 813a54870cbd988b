//! Waiting that is no fault of a worker's, and costs it no attempt. These types are part of the format on disk.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use st_agents::{Cause, Interruption};

use super::name::{Id, Name};
use super::task::Task;
use super::text::{cut, headline, local_time};

const FIRST_BACKOFF: Duration = Duration::from_secs(30);
const LONGEST_BACKOFF: Duration = Duration::from_secs(15 * 60);

/// A wait that lasts this long goes to the inbox.
pub(crate) const PATIENCE: Duration = Duration::from_secs(12 * 60 * 60);

/// An interruption that comes this long after the last one ended has nothing to do with it.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(60 * 60);

/// Why a worker is paused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PauseReason {
    /// Its agent or its judge has reached a usage limit.
    UsageLimit,
    /// Its model's service is overloaded or out of reach.
    Outage,
    /// Its agent's login has expired, or the account cannot pay.
    Login,
    /// Its budget, or its run's, is used up or cannot be counted.
    Budget,
    /// It has asked a question.
    Question,
    /// Its cluster cannot start a pod for it, or its pods keep dying.
    Machine,
}

/// A task's wait, during which it has no agent and holds no slot, seat or folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pause {
    pub reason: PauseReason,
    /// What it waits for.
    pub text: String,
    /// Tells its item in the inbox from the task's other ones.
    pub item: String,
    /// When it goes on by itself.
    pub until: Option<SystemTime>,
    /// From when on it needs a person.
    pub attention_from: SystemTime,
    /// The command for that person.
    pub advice: String,
    /// The names of the holds that it waits out.
    pub holds: Vec<String>,
}

impl Pause {
    /// One that only a person can end.
    pub(crate) fn for_person(
        reason: PauseReason,
        item: String,
        text: String,
        advice: String,
    ) -> Self {
        Self {
            reason,
            text,
            item,
            until: None,
            attention_from: SystemTime::UNIX_EPOCH,
            advice,
            holds: Vec::new(),
        }
    }

    /// For a person to mend what `text` says about a cluster. A retry of one such task is one of all on that machine.
    pub(crate) fn for_machine(task: &Id, machine: &str, text: String) -> Self {
        let advice = format!("once that is mended: st task retry {task}");
        Self {
            holds: vec![hold_name("pods", Some(machine))],
            ..Self::for_person(PauseReason::Machine, "pod".to_owned(), text, advice)
        }
    }

    pub(crate) fn needs(&self, now: SystemTime) -> Option<String> {
        (self.attention_from <= now).then(|| format!("{}; {}", self.text, self.advice))
    }

    /// When it next ends or comes to need a person.
    pub(crate) fn next_change(&self, now: SystemTime) -> Option<SystemTime> {
        self.until
            .into_iter()
            .chain(Some(self.attention_from).filter(|at| *at > now))
            .min()
    }
}

/// Keeps all workers from an agent, or from a judge's model, that cannot be used now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hold {
    /// The agent, with its machine if that is another.
    pub name: String,
    pub reason: PauseReason,
    pub message: String,
    /// The run that met it last.
    pub run: Name,
    /// When the first of an unbroken row of interruptions came.
    pub since: SystemTime,
    /// None if only a person can end it.
    pub until: Option<SystemTime>,
    /// How many times in a row the backoff has been waited out.
    pub tries: u32,
}

impl Hold {
    /// The hold that follows from an interruption, given the one before.
    pub(crate) fn after(
        earlier: Option<Self>,
        name: String,
        run: &Name,
        met: &Interruption,
        now: SystemTime,
    ) -> Self {
        let earlier = earlier.filter(|it| it.until.is_none_or(|end| now < end + FORGOTTEN_AFTER));
        let reason = match met.cause {
            Cause::Login => PauseReason::Login,
            Cause::UsageLimit => PauseReason::UsageLimit,
            _ => PauseReason::Outage,
        };
        // Workers that meet one outage side by side count as one try.
        let tries = earlier
            .as_ref()
            .map_or(0, |it| it.tries + u32::from(!it.is_in_force(now)));
        let backoff = backoff(tries);
        // A server that keeps saying "in a second" gets the backoff after a few tries.
        let told = met
            .until
            .filter(|at| *at > now && (tries < 3 || *at > now + backoff));
        let until = told
            .unwrap_or(now + backoff)
            .max(earlier.as_ref().and_then(|it| it.until).unwrap_or(now));
        Self {
            name,
            reason,
            message: cut(&headline(&met.message), 300),
            run: run.clone(),
            since: earlier.map_or(now, |it| it.since),
            until: (reason != PauseReason::Login).then_some(until),
            tries,
        }
    }

    pub(crate) fn is_in_force(&self, now: SystemTime) -> bool {
        self.until.is_none_or(|end| now < end)
    }

    pub(crate) fn attention_from(&self) -> SystemTime {
        self.until
            .map_or(SystemTime::UNIX_EPOCH, |_| self.since + PATIENCE)
    }

    pub(crate) fn describe(&self) -> String {
        let (name, message) = (&self.name, &self.message);
        match (self.until.map(local_time), self.reason) {
            (None, _) => format!("{name} needs you to log in or to pay: {message}"),
            (Some(end), PauseReason::UsageLimit) => {
                format!("until {end}, for the usage limit of {name}: {message}")
            }
            (Some(end), _) => format!("until {end}, for an outage of {name}: {message}"),
        }
    }

    pub(crate) fn pause(&self, task: &Id) -> Pause {
        let advice = match self.until {
            None => format!("once that is done: st task retry {task}"),
            Some(_) => format!(
                "this began at {}; to try at once: st task retry {task}",
                local_time(self.since)
            ),
        };
        Pause {
            reason: self.reason,
            text: self.describe(),
            item: format!(
                "wait-{}",
                self.since
                    .duration_since(SystemTime::UNIX_EPOCH)
                    .unwrap_or_default()
                    .as_secs()
            ),
            until: self.until,
            attention_from: self.attention_from(),
            advice,
            holds: vec![self.name.clone()],
        }
    }
}

/// How long to wait after this many tries in vain.
pub(crate) fn backoff(tries: u32) -> Duration {
    FIRST_BACKOFF
        .saturating_mul(2_u32.saturating_pow(tries))
        .min(LONGEST_BACKOFF)
}

/// The name of the hold on an agent. Another machine has a login of its own.
pub(crate) fn hold_name(agent: &str, machine: Option<&str>) -> String {
    machine.map_or_else(
        || agent.to_owned(),
        |machine| format!("{agent} on {machine}"),
    )
}

impl Task {
    pub(crate) fn pause(&self) -> Option<&Pause> {
        self.activity()?.pause.as_ref()
    }

    /// Whether nothing is at work on it, or will be before a person acts. Nothing waits for such a task.
    pub(crate) fn is_blocked(&self) -> bool {
        self.activity()
            .is_some_and(|it| it.has_broken_gate || it.is_blocked)
    }

    pub(crate) fn hold_name(&self, agent: &str) -> String {
        hold_name(agent, self.remote().map(|it| &*it.machine.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meet(earlier: Option<Hold>, met: &Interruption, now: SystemTime) -> Hold {
        Hold::after(earlier, "a".into(), &"r".parse().unwrap(), met, now)
    }

    #[test]
    fn the_backoff_grows_and_the_wait_needs_a_person_after_twelve_hours() {
        let (start, met) = (SystemTime::now(), Interruption::new(Cause::Outage, "down"));
        let (mut now, mut hold, mut waits) = (start, None, Vec::new());
        loop {
            let first = meet(hold, &met, now);
            assert_eq!(meet(Some(first.clone()), &met, now), first);
            if first.pause(&"r/t".parse().unwrap()).needs(now).is_some() {
                break;
            }
            waits.push(first.until.unwrap().duration_since(now).unwrap().as_secs());
            (now, hold) = (first.until.unwrap(), Some(first));
        }
        assert_eq!(waits[..7], [30, 60, 120, 240, 480, 900, 900]);
        assert!((start + PATIENCE..start + PATIENCE + LONGEST_BACKOFF).contains(&now));
    }

    #[test]
    fn a_reset_is_waited_for_unless_it_has_gone_by() {
        let (now, mut met) = (
            SystemTime::now(),
            Interruption::new(Cause::UsageLimit, "limit"),
        );
        met.until = Some(now + PATIENCE * 4);
        let pause = meet(None, &met, now).pause(&"r/t".parse().unwrap());
        assert_eq!((pause.until, pause.needs(now)), (met.until, None));
        assert_eq!(pause.next_change(now), Some(now + PATIENCE));
        assert_eq!(pause.next_change(now + PATIENCE), met.until);

        met.until = Some(now - FIRST_BACKOFF);
        assert_eq!(meet(None, &met, now).until, Some(now + FIRST_BACKOFF));
    }
}
