//! A fan's members in the graph, and how the fan's state follows from theirs in the same transaction.

use st_graph::{Change, View};

use super::news;
use super::tasks::{find, load_id, save};
use super::transition::apply;
use crate::model::{
    Error, Event, Failure, FanSize, Id, MemberStatus, Name, Result, Stage, Task, TaskState,
    event_towards, fan_stage, member_names,
};

/// Refuses a name that a task has, or that a fan will need.
pub(crate) fn require_free(view: &View<'_>, id: &Id) -> Result<()> {
    if find(view, id)?.is_some() {
        return Err(Error::NameTaken(id.clone()));
    }
    let stem = id.name().as_str().rsplit_once('-');
    if let Some(Ok(fan)) = stem.map(|(stem, _)| stem.parse::<Name>())
        && let Some(task) = load_id(view, &Id::new(id.run().clone(), fan.clone()))?
        && member_names(&fan, task.spec.fan)?.contains(id.name())
    {
        return Err(Error::NameReserved {
            id: id.clone(),
            fan,
        });
    }
    Ok(())
}

/// Refuses to make a task a fan of `size` if a new member's name is taken. The names that it had
/// reserved at its size `before` are not checked.
pub(crate) fn require_names(
    view: &View<'_>,
    id: &Id,
    size: Option<FanSize>,
    before: Option<FanSize>,
) -> Result<()> {
    let kept = before.map_or(0, |size| usize::from(size.get()));
    let mut new = member_names(id.name(), size)?.into_iter().skip(kept);
    new.try_for_each(|name| require_free(view, &Id::new(id.run().clone(), name)))
}

/// A fan's members, in order. Any other task has none.
pub(crate) fn members(view: &View<'_>, task: &Task) -> Result<Vec<Task>> {
    let mut members = Vec::new();
    for name in member_names(task.id.name(), task.spec.fan)? {
        members.extend(load_id(view, &Id::new(task.id.run().clone(), name))?);
    }
    Ok(members)
}

/// The members on which an agent was started, or else the task itself.
pub(crate) fn workers(view: &View<'_>, task: &Task) -> Result<Vec<Task>> {
    if !task.has_fanned_out() {
        return Ok(vec![task.clone()]);
    }
    let mut members = members(view, task)?;
    members.retain(|member| member.worker.is_some());
    Ok(members)
}

/// The fan that a task is a member of.
pub(crate) fn parent(view: &View<'_>, task: &Task) -> Result<Option<Task>> {
    task.fan_id().map_or(Ok(None), |id| load_id(view, &id))
}

/// The members of the fan that a task is, or belongs to.
pub(crate) fn siblings(view: &View<'_>, task: &Task) -> Result<Vec<Task>> {
    members(view, parent(view, task)?.as_ref().unwrap_or(task))
}

/// The task whose work counts as this one's: the picked member of a fan that is done, or else itself.
pub(crate) fn picked_or_self(view: &View<'_>, task: Task) -> Result<Task> {
    let picked = members(view, &task)?.into_iter().find(Task::is_picked);
    let is_done = task.state() == TaskState::Done;
    Ok(picked.filter(|_| is_done).unwrap_or(task))
}

/// Passes a member's change on to its fan. Call it once the member is saved.
pub(super) fn update_parent(
    change: &Change<'_>,
    member: &Task,
    before: Option<MemberStatus>,
) -> Result<()> {
    let Some(now) = MemberStatus::of(member).filter(|now| Some(now) != before.as_ref()) else {
        return Ok(());
    };
    let Some(mut fan) = parent(change, member)? else {
        return Ok(());
    };
    follow(change, &mut fan, now.may_be_picked())?;
    save(change, &fan)
}

/// Moves a fan to the stage that its members call for. A fan that has ended is only reopened if
/// `revive` is set.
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
        apply(change, fan, Event::StartFailed, "start")?;
        if fan.progress.attempt == 0 {
            fan.worker = None;
        }
        return Ok(());
    }
    let statuses = Vec::from_iter(members.iter().filter_map(MemberStatus::of));
    let (wanted, picked) = (
        fan_stage(&statuses),
        members.iter().find(|it| it.is_picked()),
    );
    if has_ended && wanted != fan.stage() {
        // Like any task that is reopened by hand, it no longer picks or merges by itself.
        let worker = fan.worker_mut()?;
        (worker.picks, worker.merge_into) = (false, None);
    }
    while fan.stage() != wanted {
        let event = event_towards(fan.stage(), wanted);
        if event == Event::AttemptFailed {
            fan.attempt.failure = Some(failure(picked, &members));
        }
        apply(change, fan, event, "follow")?;
    }
    fan.attempt.summary = picked.and_then(|it| it.attempt.summary()).map(String::from);
    if wanted.state().is_active() {
        record_waits(change, fan, &statuses)?;
    }
    Ok(())
}

/// Records what a verifying fan waits for. A task that waits takes no slot, so the fan counts as
/// waiting only when all of its active members do, or when a person has to pick.
fn record_waits(change: &Change<'_>, fan: &mut Task, members: &[MemberStatus]) -> Result<()> {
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
        news::add(change, fan, needs.clone())?;
    }
    let activity = &mut fan.worker_mut()?.activity;
    activity.waits = if active.iter().all(|it| !it.waits.is_empty()) {
        active
            .iter()
            .flat_map(|it| it.waits.clone())
            .chain(needs.clone())
            .collect()
    } else {
        Vec::new()
    };
    activity.needs = needs;
    activity.has_broken_gate = !active.is_empty() && active.iter().all(|it| it.has_broken_gate);
    activity.is_blocked = !active.is_empty() && active.iter().all(|it| it.is_blocked);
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

/// Cancels the members that have not ended.
pub(crate) fn cancel_members(change: &Change<'_>, fan: &Task) -> Result<()> {
    for mut member in members(change, fan)? {
        if !member.state().has_ended() {
            apply(change, &mut member, Event::Cancel, "cancel")?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::TaskState::{Cancelled, Done, Failed, Ready, Running, Verifying, Waiting};
    use crate::model::{Member, Pick, Spec};
    use crate::store::cancel;
    use crate::store::testing::{START, TestRun, spec};

    fn fan_of_two() -> Spec {
        Spec {
            fan: Some(2.try_into().unwrap()),
            ..spec()
        }
    }

    /// The fan `f`, its two running members, and `next`, which depends on it.
    fn started_fan() -> TestRun {
        let run = TestRun::new();
        run.add("f", &[], fan_of_two());
        run.add("next", &["f"], spec());
        run.play("f", &[Event::Start { attempts: 1 }]);
        for name in ["f-1", "f-2"] {
            let member = Some(Member {
                fan: "f".parse().unwrap(),
                pick: None,
            });
            run.add(name, &[], Spec { member, ..spec() });
            run.play(name, &START);
        }
        run
    }

    #[test]
    fn a_fan_reserves_its_members_names() {
        let run = TestRun::new();
        run.add("f", &[], fan_of_two());
        let check = |name| run.store.read(|view| require_free(view, &run.id(name)));
        assert!(matches!(check("f"), Err(Error::NameTaken(_))));
        assert!(matches!(check("f-2"), Err(Error::NameReserved { .. })));
        assert!(check("f-3").is_ok());
    }

    #[test]
    fn a_fan_fails_with_its_last_member_and_is_reopened_with_any() {
        let run = started_fan();
        run.play("f-1", &[Event::AttemptFailed]);
        assert_eq!(run.state("f"), Running);
        run.play("f-2", &[Event::AttemptFailed]);
        assert_eq!(run.state("f"), Failed);
        assert_eq!(
            run.task("f").failure().unwrap().reason,
            "none of its workers passed"
        );
        run.play("f-1", &[Event::Resume { attempts: 1 }]);
        assert_eq!(run.state("f"), Running);
    }

    #[test]
    fn a_fan_is_done_once_its_pick_is_done_and_the_others_are_removed() {
        let run = started_fan();
        run.play("f-2", &[Event::Reported]);
        run.edit("f-2", |task| task.set_pick(Some(Pick { clear: true })));
        run.play("f-2", &[Event::Passed]);
        assert_eq!(run.states(["f", "next"]), [Verifying, Waiting]);
        run.edit("f-2", |task| task.set_pick(Some(Pick { clear: false })));
        assert_eq!(run.states(["f", "next"]), [Done, Ready]);
        let fan = run.task("f");
        assert_eq!(run.read(|view| picked_or_self(view, fan)).id, run.id("f-2"));
    }

    #[test]
    fn a_pick_that_fails_leaves_the_choice_open() {
        let run = started_fan();
        run.play("f-1", &[Event::Reported]);
        run.edit("f-1", |task| task.set_pick(Some(Pick { clear: true })));
        run.play("f-1", &[Event::AttemptFailed]);
        assert!(!run.task("f-1").is_picked());
        assert_eq!(run.state("f"), Running);
    }

    #[test]
    fn cancelling_a_fan_cancels_the_members_that_have_not_ended() {
        let run = started_fan();
        run.play("f-1", &[Event::AttemptFailed]);
        run.store.update(run.task("f").key, cancel).unwrap();
        assert_eq!(
            run.states(["f", "f-1", "f-2"]),
            [Cancelled, Failed, Cancelled]
        );
    }
}
