//! Where an attempt's time goes. Part of the format on disk.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Attempt;
use super::lifecycle::{Stage, TaskState};
use super::task::Task;

/// An attempt's timeline has up to this many parts. The last one then takes in the rest.
const MOST_SWITCHES: usize = 200;

/// What a task spends time on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Doing {
    /// Its folder is being made, or its agent is at work.
    Working,
    /// It is paused, or waits for a person, a pending gate or its machine.
    Waiting,
    /// Its gates or its merge run.
    Verifying,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Times {
    pub working: Duration,
    pub waiting: Duration,
    pub verifying: Duration,
    /// What the time is being spent on now, and since when.
    current: Option<(Doing, SystemTime)>,
}

impl Times {
    /// The times with all counted up to now.
    pub(crate) fn stopped(mut self) -> Self {
        if let Some((doing, since)) = self.current.take() {
            *match doing {
                Doing::Working => &mut self.working,
                Doing::Waiting => &mut self.waiting,
                Doing::Verifying => &mut self.verifying,
            } += since.elapsed().unwrap_or_default();
        }
        self
    }
}

impl Attempt {
    /// Moves its clock on if it is doing something else than before. `None` stops that.
    pub(crate) fn switch_to(&mut self, doing: Option<Doing>) {
        let Some(times) = self
            .times
            .as_mut()
            .filter(|it| it.current.map(|(before, _)| before) != doing)
        else {
            return;
        };
        let now = SystemTime::now();
        *times = Times {
            current: doing.map(|it| (it, now)),
            ..times.stopped()
        };
        self.switches.truncate(MOST_SWITCHES - 1);
        self.switches.push((doing, now));
    }
}

impl Task {
    pub(crate) fn keep_time(&mut self) {
        self.attempt.switch_to(self.doing());
    }

    fn doing(&self) -> Option<Doing> {
        let activity = self.activity().filter(|_| self.state().is_active())?;
        let is_put_off = self.stage() == Stage::Due
            && (activity.gave_up_slot
                || self
                    .attempt
                    .not_before
                    .is_some_and(|at| at > SystemTime::now()));
        Some(
            if is_put_off
                || self.is_held_up()
                || activity.unreachable.is_some()
                || activity.pending_pod.is_some()
            {
                Doing::Waiting
            } else if self.state() == TaskState::Verifying {
                Doing::Verifying
            } else {
                Doing::Working
            },
        )
    }
}
