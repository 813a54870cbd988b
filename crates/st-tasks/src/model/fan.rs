//! Fans: several workers on one task, of which one is picked.
//!
//! Each worker, a *member*, is a task of its own outside the plan, with its own attempts and verdicts.
//! The fan's task has no agent, and its stage follows from theirs.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::lifecycle::{Event, Stage, TaskState};
use super::name::{Id, Name};
use super::task::Task;

/// How many workers a fan has: 2 to 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "u8")]
pub struct FanSize(u8);

impl FanSize {
    pub(crate) fn get(self) -> u8 {
        self.0
    }
}

impl TryFrom<u8> for FanSize {
    type Error = Error;

    fn try_from(size: u8) -> Result<Self> {
        (2..=8)
            .contains(&size)
            .then_some(Self(size))
            .ok_or(Error::FanSize)
    }
}

impl FromStr for FanSize {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse::<u8>().map_err(|_| Error::FanSize)?.try_into()
    }
}

/// What a member stores about its fan. Part of the format on disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub fan: Name,
    pub pick: Option<Pick>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pick {
    /// The other members' worktrees are still to be removed, once this one is done.
    pub clear: bool,
}

impl Task {
    /// Whether it is a fan whose workers have been started.
    pub(crate) fn has_fanned_out(&self) -> bool {
        self.spec.is_fan() && self.worker.is_some()
    }

    /// Whether it is a fan that only a person's pick can move on.
    pub(crate) fn awaits_pick(&self) -> bool {
        self.has_fanned_out()
            && self
                .activity()
                .is_some_and(|activity| activity.needs.is_some())
    }

    pub(crate) fn fan_id(&self) -> Option<Id> {
        Some(Id::new(
            self.id.run().clone(),
            self.spec.member.as_ref()?.fan.clone(),
        ))
    }

    pub(crate) fn pick(&self) -> Option<Pick> {
        self.spec.member.as_ref()?.pick
    }

    pub(crate) fn is_picked(&self) -> bool {
        self.pick().is_some()
    }

    pub(crate) fn set_pick(&mut self, pick: Option<Pick>) {
        if let Some(member) = &mut self.spec.member {
            member.pick = pick;
        }
    }
}

/// The names of a fan's workers.
pub(crate) fn member_names(fan: &Name, size: Option<FanSize>) -> Result<Vec<Name>> {
    let numbers = 1..=size.map_or(0, |size| size.0);
    numbers
        .map(|number| format!("{fan}-{number}").parse())
        .collect()
}

/// All of a member that matters to its fan.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MemberStatus {
    pub state: TaskState,
    has_tree: bool,
    pub pick: Option<Pick>,
    /// What its pending gates wait for. While there is any, it takes no slot.
    pub waits: Vec<String>,
    pub has_broken_gate: bool,
    pub is_blocked: bool,
}

impl MemberStatus {
    pub(crate) fn of(task: &Task) -> Option<Self> {
        task.spec.member.as_ref().map(|member| Self {
            state: task.state(),
            has_tree: task.tree().is_some(),
            pick: member.pick,
            has_broken_gate: task.has_broken_gate(),
            is_blocked: task.is_blocked(),
            waits: task
                .activity()
                .map(|activity| activity.waits.clone())
                .unwrap_or_default(),
        })
    }

    /// Whether it may yet be the fan's result.
    pub(crate) fn may_be_picked(&self) -> bool {
        self.state.is_active() || (self.state == TaskState::Done && self.has_tree)
    }
}

/// The stage that a fan with these members should be in.
pub(crate) fn fan_stage(members: &[MemberStatus]) -> Stage {
    let picked = members.iter().find_map(|it| Some((it.state, it.pick?)));
    match picked {
        Some((TaskState::Running, _)) => Stage::Working,
        Some((TaskState::Verifying, _) | (TaskState::Done, Pick { clear: true })) => {
            Stage::Verifying
        }
        Some((TaskState::Done, _)) => Stage::Done,
        Some(_) => Stage::Failed,
        None if members.iter().any(|it| it.state == TaskState::Running) => Stage::Working,
        None if members.iter().any(MemberStatus::may_be_picked) => Stage::Verifying,
        None => Stage::Failed,
    }
}

/// The next event on the way from one stage to another.
pub(crate) fn event_towards(now: Stage, wanted: Stage) -> Event {
    match (now, wanted) {
        (_, Stage::Working) => Event::Resume { attempts: 1 },
        (Stage::Working | Stage::Verifying, Stage::Failed) => Event::AttemptFailed,
        (Stage::Working, _) => Event::Reported,
        (Stage::Verifying, _) => Event::Passed,
        _ => Event::Verify,
    }
}

/// Forgets the pick of a member that failed or was cancelled before it was merged, so that another
/// can be picked.
pub(crate) fn drop_lost_pick(task: &mut Task) {
    let is_lost = matches!(task.state(), TaskState::Failed | TaskState::Cancelled);
    let tree = task.worker.as_ref().and_then(|worker| worker.tree.as_ref());
    if is_lost && tree.is_none_or(|tree| tree.merged.is_none()) {
        task.set_pick(None);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn status() -> impl Strategy<Value = MemberStatus> {
        (prop::sample::select(TaskState::ALL.to_vec()), any::<bool>()).prop_map(
            |(state, has_tree)| MemberStatus {
                state,
                has_tree,
                pick: None,
                waits: Vec::new(),
                has_broken_gate: false,
                is_blocked: false,
            },
        )
    }

    proptest! {
        #[test]
        fn a_fan_is_done_only_through_a_picked_worker_that_is_done(
            mut members in prop::collection::vec(status(), 2..=8),
            pick in any::<Option<bool>>(),
        ) {
            members[0].pick = pick.map(|clear| Pick { clear });
            let is_pick_done = pick == Some(false) && members[0].state == TaskState::Done;
            prop_assert_eq!(fan_stage(&members) == Stage::Done, is_pick_done);
            if pick.is_none() {
                prop_assert_eq!(fan_stage(&members) == Stage::Failed, !members.iter().any(MemberStatus::may_be_picked));
            }
        }
    }
}
