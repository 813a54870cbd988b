//! The life of a task, as one pure function from a state and an event to effects. Commands and
//! supervisors all go through [`step`], so a rule that holds here holds everywhere.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Where a task stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TaskState {
    /// A dependency is not done.
    Waiting,
    /// It can start.
    Ready,
    /// Its worker is at it.
    Running,
    /// Its worker has reported, and the gates decide.
    Verifying,
    /// It passed every gate, or was accepted.
    Done,
    /// Its last attempt failed.
    Failed,
    /// It was called off.
    Cancelled,
}

impl TaskState {
    pub(crate) const ALL: [Self; 7] = [
        Self::Waiting,
        Self::Ready,
        Self::Running,
        Self::Verifying,
        Self::Done,
        Self::Failed,
        Self::Cancelled,
    ];

    /// The states in which a task has a supervisor.
    pub(crate) const ACTIVE: [Self; 2] = [Self::Running, Self::Verifying];

    /// The state's name, as in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Ready => "ready",
            Self::Running => "running",
            Self::Verifying => "verifying",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    /// Whether the task is running or verifying.
    pub fn is_active(self) -> bool {
        Self::ACTIVE.contains(&self)
    }

    /// Whether the task is done, failed or cancelled.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

impl fmt::Display for TaskState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A task's state in the detail that a supervisor needs to carry on from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stage {
    Waiting,
    Ready,
    /// The worker's folder is being made.
    Preparing,
    /// The agent is to be launched, or handed a message.
    Due,
    Working,
    Verifying,
    Done,
    Failed,
    Cancelled,
}

impl Stage {
    pub(crate) fn state(self) -> TaskState {
        match self {
            Self::Waiting => TaskState::Waiting,
            Self::Ready => TaskState::Ready,
            Self::Preparing | Self::Due | Self::Working => TaskState::Running,
            Self::Verifying => TaskState::Verifying,
            Self::Done => TaskState::Done,
            Self::Failed => TaskState::Failed,
            Self::Cancelled => TaskState::Cancelled,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub stage: Stage,
    /// The number of the current or latest attempt; 0 before the first.
    pub attempt: u32,
    /// The attempt after whose failure the task fails. It is 0 while only the gates run again, with no attempt
    /// under way.
    pub last_attempt: u32,
}

impl Progress {
    pub(crate) const NEW: Self = Self {
        stage: Stage::Waiting,
        attempt: 0,
        last_attempt: 0,
    };

    /// Applies a change in the number of attempts to those under way. If fewer are left than have been
    /// used, the current one is the last.
    pub(crate) fn change_attempts(&mut self, from: u32, to: u32) {
        if self.last_attempt > 0 {
            self.last_attempt = self.last_attempt.saturating_add(to).saturating_sub(from);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    /// Every dependency is done.
    Released,
    /// A dependency is no longer done.
    HeldBack,
    Start {
        attempts: u32,
    },
    /// The start failed before the agent did any work, which costs no attempt.
    StartFailed,
    Prepared,
    Launched,
    /// The supervisor was killed before it got to the agent, which costs no attempt.
    NotLaunched,
    /// The agent is to be launched again later, which costs no attempt.
    Interrupted,
    /// The worker claims to be complete.
    Reported,
    /// The worker has a message to act on.
    Resume {
        attempts: u32,
    },
    Passed,
    AttemptFailed,
    /// A reviewer's feedback, which brings an attempt of its own.
    SentBack,
    /// The gates again, without the agent.
    Verify,
    /// A task that is done is to be merged, which is the last stage of verifying.
    Merge,
    /// Its work has been taken out of the branch again.
    Revert,
    Retry,
    /// Its declaration has changed, so it is to be done anew, whatever its state.
    Reopen,
    Cancel,
    Accept,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    CloseAttempt,
    OpenAttempt,
    /// See whether the task's own dependencies are done.
    CheckDependencies,
    /// The task's dependents may have become ready, or stopped being so.
    CheckDependents,
}

/// What `event` makes of `now`, or `None` if it cannot happen there.
pub(crate) fn step(now: Progress, event: Event) -> Option<(Progress, Vec<Effect>)> {
    use {Event as E, Stage as S};

    let to = |stage| Progress { stage, ..now };
    let begin = |stage, attempts: u32| Progress {
        stage,
        attempt: now.attempt + 1,
        last_attempt: now.attempt.saturating_add(attempts),
    };
    let next = match (now.stage, event) {
        (S::Waiting, E::Released) => to(S::Ready),
        (S::Ready, E::HeldBack) | (S::Failed | S::Cancelled, E::Retry) => to(S::Waiting),
        (_, E::Reopen) => to(S::Waiting),
        (S::Ready, E::Start { attempts }) => begin(S::Preparing, attempts),
        (S::Preparing | S::Working, E::StartFailed) => Progress {
            attempt: now.attempt - 1,
            ..to(S::Waiting)
        },
        (S::Preparing, E::Prepared) | (S::Working, E::NotLaunched) => to(S::Due),
        (S::Due, E::Launched) => to(S::Working),
        (S::Working, E::Reported) => to(S::Verifying),
        (S::Working | S::Verifying, E::Resume { .. } | E::Interrupted) => to(S::Due),
        (S::Done | S::Failed | S::Cancelled, E::Resume { attempts }) if now.attempt > 0 => {
            begin(S::Due, attempts)
        }
        (S::Verifying, E::Passed) => to(S::Done),
        (S::Working | S::Verifying, E::AttemptFailed) if now.attempt < now.last_attempt => {
            Progress {
                attempt: now.attempt + 1,
                ..to(S::Due)
            }
        }
        (S::Working | S::Verifying, E::AttemptFailed) => to(S::Failed),
        (S::Verifying, E::SentBack) => Progress {
            stage: S::Due,
            attempt: now.attempt + 1,
            last_attempt: now.last_attempt.max(now.attempt).saturating_add(1),
        },
        (S::Verifying, E::Verify) => to(S::Verifying),
        (S::Done, E::Merge) if now.attempt > 0 => to(S::Verifying),
        (S::Done | S::Failed | S::Cancelled, E::Verify) if now.attempt > 0 => Progress {
            last_attempt: 0,
            ..to(S::Verifying)
        },
        (S::Done, E::Revert) => to(S::Cancelled),
        (stage, E::Cancel) if !stage.state().has_ended() => to(S::Cancelled),
        (stage, E::Accept) if !matches!(stage, S::Waiting | S::Done) => to(S::Done),
        _ => return None,
    };

    let retried = next.attempt > now.attempt;
    let ended = retried || next.stage.state().has_ended() || event == E::Reopen;
    let ending = |it: Progress| Some(it.stage).filter(|it| it.state().has_ended());
    let effects = [
        (Effect::CloseAttempt, now.stage.state().is_active() && ended),
        (Effect::OpenAttempt, retried),
        (
            Effect::CheckDependencies,
            matches!(event, E::Retry | E::Reopen | E::StartFailed),
        ),
        (Effect::CheckDependents, ending(now) != ending(next)),
    ];
    let due = effects
        .into_iter()
        .filter_map(|(effect, due)| due.then_some(effect));
    Some((next, due.collect()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Event::*;
    use super::*;

    fn play(events: &[Event]) -> Option<Progress> {
        let next = |now, &event| step(now, event).map(|(next, _)| next);
        events.iter().try_fold(Progress::NEW, next)
    }

    const WORKING: [Event; 4] = [Released, Start { attempts: 2 }, Prepared, Launched];

    fn after_working(events: &[Event]) -> Option<(Stage, u32)> {
        play(&[&WORKING, events].concat()).map(|end| (end.stage, end.attempt))
    }

    #[test]
    fn a_report_leads_to_verifying_and_never_to_done() {
        assert_eq!(after_working(&[Reported]), Some((Stage::Verifying, 1)));
        assert_eq!(after_working(&[Passed]), None);
    }

    #[test]
    fn failures_use_up_the_attempts_and_a_retry_brings_new_ones() {
        let twice = [Reported, AttemptFailed, Launched, AttemptFailed];
        assert_eq!(after_working(&twice[..2]), Some((Stage::Due, 2)));
        assert_eq!(after_working(&twice), Some((Stage::Failed, 2)));
        let again = [&twice[..], &[Retry], &WORKING, &[AttemptFailed]].concat();
        assert_eq!(after_working(&again), Some((Stage::Due, 4)));
    }

    #[test]
    fn a_change_of_the_attempts_counts_for_those_under_way() {
        let after_a_failure = |events: &[Event], changes: &[(u32, u32)]| {
            let mut now = play(&[&WORKING, events].concat()).unwrap();
            changes
                .iter()
                .for_each(|&(from, to)| now.change_attempts(from, to));
            step(now, AttemptFailed).unwrap().0.stage
        };
        let second = [AttemptFailed, Launched];
        assert_eq!(after_a_failure(&second, &[]), Stage::Failed);
        assert_eq!(after_a_failure(&second, &[(2, 3)]), Stage::Due);
        assert_eq!(after_a_failure(&second, &[(2, 3), (3, 1)]), Stage::Failed);
        assert_eq!(after_a_failure(&second, &[(2, 1), (1, 2)]), Stage::Failed);
        assert_eq!(
            after_a_failure(&[Reported, Passed, Verify], &[(2, 9)]),
            Stage::Failed
        );
    }

    #[test]
    fn a_task_at_work_is_accepted_in_one_step() {
        assert_eq!(after_working(&[Accept]), Some((Stage::Done, 1)));
        assert_eq!(after_working(&[Reported, Accept]), Some((Stage::Done, 1)));
        assert_eq!(play(&[Accept]), None);
    }

    #[test]
    fn verifying_again_never_calls_the_agent() {
        let events = [Reported, Passed, Verify, AttemptFailed];
        assert_eq!(after_working(&events), Some((Stage::Failed, 1)));
    }

    #[test]
    fn a_failed_start_costs_no_attempt() {
        assert_eq!(after_working(&[StartFailed]), Some((Stage::Waiting, 0)));
    }

    fn event() -> impl Strategy<Value = Event> {
        prop::sample::select(vec![
            Released,
            HeldBack,
            Start { attempts: 2 },
            StartFailed,
            Prepared,
            Launched,
            NotLaunched,
            Reported,
            Resume { attempts: 1 },
            Passed,
            AttemptFailed,
            SentBack,
            Verify,
            Merge,
            Revert,
            Retry,
            Cancel,
            Accept,
        ])
    }

    proptest! {
        #[test]
        fn only_gates_or_an_override_make_a_task_done(
            events in prop::collection::vec(event(), 0..300),
        ) {
            let mut now = Progress::NEW;
            for event in events {
                let Some((next, effects)) = step(now, event) else { continue };
                if next.stage == Stage::Done {
                    prop_assert!(event == Accept || (now.stage, event) == (Stage::Verifying, Passed));
                    prop_assert!(effects.contains(&Effect::CheckDependents));
                }
                if next.stage.state().is_active() {
                    prop_assert!(now.stage != Stage::Waiting);
                    prop_assert!(next.attempt > 0 && (next.attempt <= next.last_attempt || next.last_attempt == 0));
                }
                now = next;
            }
        }
    }
}
