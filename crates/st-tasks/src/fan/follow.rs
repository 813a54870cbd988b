//! How a fan's state follows from its members'.

use st_graph::Change;

use super::{Pick, members, parent};
use crate::error::{Error, Result};
use crate::machine::{Event, Stage, TaskState};
use crate::task::{Failure, Task};
use crate::{news, store};

/// All of a member that matters to its fan.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Standing {
    state: TaskState,
    has_tree: bool,
    pick: Option<Pick>,
    /// What it waits for, if it holds nothing meanwhile.
    waits: Vec<String>,
}

impl Standing {
    pub(crate) fn of(task: &Task) -> Option<Self> {
        task.spec.member.as_ref().map(|member| Self {
            state: task.state(),
            has_tree: task.tree().is_some(),
            pick: member.pick,
            waits: task
                .life()
                .map(|life| life.waits.clone())
                .unwrap_or_default(),
        })
    }

    /// Whether it may yet be the fan's result.
    fn is_hopeful(&self) -> bool {
        self.state.is_active() || (self.state == TaskState::Done && self.has_tree)
    }
}

/// The stage of a fan whose members stand like this.
fn stage_of(members: &[Standing]) -> Stage {
    let picked = members.iter().find_map(|it| Some((it.state, it.pick?)));
    match picked {
        Some((TaskState::Running, _)) => Stage::Working,
        Some((TaskState::Verifying, _) | (TaskState::Done, Pick { clear: true })) => {
            Stage::Verifying
        }
        Some((TaskState::Done, _)) => Stage::Done,
        Some(_) => Stage::Failed,
        None if members.iter().any(|it| it.state == TaskState::Running) => Stage::Working,
        None if members.iter().any(Standing::is_hopeful) => Stage::Verifying,
        None => Stage::Failed,
    }
}

/// The next event on the way from one stage to another.
fn towards(now: Stage, wanted: Stage) -> Event {
    match (now, wanted) {
        (_, Stage::Working) => Event::Resume { attempts: 1 },
        (Stage::Working | Stage::Verifying, Stage::Failed) => Event::AttemptFailed,
        (Stage::Working, _) => Event::Reported,
        (Stage::Verifying, _) => Event::Passed,
        _ => Event::Verify,
    }
}

/// Passes a member's change on to its fan. Call it once the member is saved.
pub(crate) fn tell_fan(change: &Change<'_>, member: &Task, before: Option<Standing>) -> Result<()> {
    let Some(now) = Standing::of(member).filter(|now| Some(now) != before.as_ref()) else {
        return Ok(());
    };
    let Some(mut fan) = parent(change, member)? else {
        return Ok(());
    };
    follow(change, &mut fan, now.is_hopeful())?;
    store::save(change, &fan)
}

/// Brings a fan in line with its members. One that has ended stays so, unless it is to `revive`.
pub(crate) fn follow(change: &Change<'_>, fan: &mut Task, revive: bool) -> Result<()> {
    let has_ended = fan.state().has_ended();
    if !fan.has_fanned_out() || !(fan.state().is_active() || (has_ended && revive)) {
        return Ok(());
    }
    let members = members(change, fan)?;
    let not_started =
        |it: &Task| it.state() == TaskState::Ready && it.remarks.start_error.is_some();
    if fan.stage() == Stage::Working && members.iter().all(not_started) {
        fan.remarks.start_error = members
            .first()
            .and_then(|it| it.remarks.start_error.clone());
        store::apply(change, fan, Event::StartFailed, "start")?;
        if fan.progress.attempt == 0 {
            fan.worker = None;
        }
        return Ok(());
    }
    let standings = Vec::from_iter(members.iter().filter_map(Standing::of));
    let (wanted, picked) = (
        stage_of(&standings),
        members.iter().find(|it| it.is_picked()),
    );
    if has_ended && wanted != fan.stage() {
        // As for any task that is taken up again by hand.
        let worker = fan.worker_mut()?;
        (worker.picks, worker.merge_into) = (false, None);
    }
    while fan.stage() != wanted {
        let event = towards(fan.stage(), wanted);
        if event == Event::AttemptFailed {
            fan.attempt.failure = Some(failure(picked, &members));
        }
        store::apply(change, fan, event, "follow")?;
    }
    fan.attempt.summary = picked.and_then(|it| it.attempt.summary()).map(String::from);
    if wanted == Stage::Verifying {
        note_waits(change, fan, &standings)?;
    }
    Ok(())
}

/// A fan holds a slot only while one of its members would.
fn note_waits(change: &Change<'_>, fan: &mut Task, members: &[Standing]) -> Result<()> {
    let active = Vec::from_iter(members.iter().filter(|it| it.state.is_active()));
    let undecided = active.is_empty() && members.iter().all(|it| it.pick.is_none());
    let error = Error::NotPicked(fan.id.clone());
    let needs = (undecided && !fan.worker()?.picks).then(|| {
        format!(
            "one of its workers is to be picked; {}",
            error.hint().unwrap_or_default()
        )
    });
    if let Some(needs) = needs.as_ref().filter(|_| !fan.awaits_pick()) {
        news::tell(change, fan, needs.clone())?;
    }
    let life = &mut fan.worker_mut()?.life;
    life.waits = match active.iter().all(|it| !it.waits.is_empty()) {
        true => active
            .iter()
            .flat_map(|it| it.waits.clone())
            .chain(needs.clone())
            .collect(),
        false => Vec::new(),
    };
    life.needs = needs;
    Ok(())
}

fn failure(picked: Option<&Task>, members: &[Task]) -> Failure {
    let reason = match picked {
        Some(picked) => format!(
            "{}, which was picked, is {}",
            picked.id.name(),
            picked.state()
        ),
        None if members.iter().any(|it| it.state() == TaskState::Done) => {
            "the workers that passed were cleaned".to_owned()
        }
        None => "none of its workers passed".to_owned(),
    };
    Failure::new(reason)
}

/// A pick that came to nothing leaves the choice open again.
pub(crate) fn void_lost_pick(task: &mut Task) {
    let is_lost = matches!(task.state(), TaskState::Failed | TaskState::Cancelled);
    let tree = task.worker.as_ref().and_then(|worker| worker.tree.as_ref());
    if is_lost && tree.is_none_or(|tree| tree.merged.is_none()) {
        task.set_pick(None);
    }
}

/// Cancels the members that have not ended.
pub(crate) fn cancel_members(change: &Change<'_>, fan: &Task) -> Result<()> {
    for mut member in members(change, fan)? {
        if !member.state().has_ended() {
            store::apply(change, &mut member, Event::Cancel, "cancel")?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn standing() -> impl Strategy<Value = Standing> {
        (prop::sample::select(TaskState::ALL.to_vec()), any::<bool>()).prop_map(
            |(state, has_tree)| Standing {
                state,
                has_tree,
                pick: None,
                waits: Vec::new(),
            },
        )
    }

    proptest! {
        #[test]
        fn a_fan_is_done_only_through_a_picked_worker_that_is(
            mut members in prop::collection::vec(standing(), 2..=8),
            pick in any::<Option<bool>>(),
        ) {
            members[0].pick = pick.map(|clear| Pick { clear });
            let through = pick == Some(false) && members[0].state == TaskState::Done;
            prop_assert_eq!(stage_of(&members) == Stage::Done, through);
            if pick.is_none() {
                prop_assert_eq!(stage_of(&members) == Stage::Failed, !members.iter().any(Standing::is_hopeful));
            }
        }
    }
}
