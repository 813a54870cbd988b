//! Fans: several workers on one task, of which one is picked.
//!
//! Each worker, a *member*, is a task of its own outside the plan, with its own attempts and verdicts.
//! The fan's task has no agent. Its state follows from theirs, in the same transaction.

mod best;
mod compare;
mod follow;
mod pick;
mod start;

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use st_graph::{SubjectId, View};

pub use self::compare::FanWorker;
pub(crate) use self::follow::{Standing, cancel_members, follow, tell_fan, void_lost_pick};
pub use self::pick::{PickOptions, Picked};
pub(crate) use self::pick::{is_undecided, pick_from_now_on};
pub(crate) use self::start::start;
use crate::error::{Error, Result};
use crate::name::{Id, Name};
use crate::project::Project;
use crate::store;
use crate::task::Task;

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

/// Part of the format on disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub fan: Name,
    pub pick: Option<Pick>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pick {
    /// The others are still to be removed, once this one is through.
    pub clear: bool,
}

impl Task {
    /// Whether it is a fan whose workers have been started.
    pub(crate) fn has_fanned_out(&self) -> bool {
        self.spec.fan.is_some() && self.worker.is_some()
    }

    /// Whether it is a fan that only a person's pick can move on.
    pub(crate) fn awaits_pick(&self) -> bool {
        self.has_fanned_out() && self.life().is_some_and(|life| life.needs.is_some())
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
pub(crate) fn names(fan: &Name, size: Option<FanSize>) -> Result<Vec<Name>> {
    let numbers = 1..=size.map_or(0, |size| size.0);
    numbers
        .map(|number| format!("{fan}-{number}").parse())
        .collect()
}

/// Refuses a name that a task has, or that a fan will need.
pub(crate) fn require_free(view: &View<'_>, id: &Id) -> Result<()> {
    if store::find(view, id)?.is_some() {
        return Err(Error::NameTaken(id.clone()));
    }
    let stem = id.name().as_str().rsplit_once('-');
    if let Some(Ok(fan)) = stem.map(|(stem, _)| stem.parse::<Name>())
        && let Some(task) = store::load_id(view, &Id::new(id.run().clone(), fan.clone()))?
        && names(&fan, task.spec.fan)?.contains(id.name())
    {
        return Err(Error::NameReserved {
            id: id.clone(),
            fan,
        });
    }
    Ok(())
}

/// Refuses to make a task a fan of `size` if a name that it has not kept `before` is taken.
pub(crate) fn require_names(
    view: &View<'_>,
    id: &Id,
    size: Option<FanSize>,
    before: Option<FanSize>,
) -> Result<()> {
    let kept = before.map_or(0, |size| usize::from(size.0));
    let mut new = names(id.name(), size)?.into_iter().skip(kept);
    new.try_for_each(|name| require_free(view, &Id::new(id.run().clone(), name)))
}

/// A fan's members, in order. Any other task has none.
pub(crate) fn members(view: &View<'_>, task: &Task) -> Result<Vec<Task>> {
    let mut members = Vec::new();
    for name in names(task.id.name(), task.spec.fan)? {
        members.extend(store::load_id(view, &Id::new(task.id.run().clone(), name))?);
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
    task.fan_id()
        .map_or(Ok(None), |id| store::load_id(view, &id))
}

/// The members of the fan that a task is, or belongs to.
pub(crate) fn kin(view: &View<'_>, task: &Task) -> Result<Vec<Task>> {
    members(view, parent(view, task)?.as_ref().unwrap_or(task))
}

/// The task whose work counts as this one's: the picked member of a fan that is done, or else itself.
pub(crate) fn stand_in(view: &View<'_>, task: Task) -> Result<Task> {
    let picked = members(view, &task)?.into_iter().find(Task::is_picked);
    let is_done = task.state() == crate::TaskState::Done;
    Ok(picked.filter(|_| is_done).unwrap_or(task))
}

impl Project {
    /// As [`Self::wake`], also for the members of a fan.
    pub(crate) fn wake_with_members(&self, key: SubjectId) -> Result<()> {
        let members = (self.store).read(|view| members(view, &store::load_key(view, key)?))?;
        let mut keys = members.iter().map(|member| member.key).chain([key]);
        keys.try_for_each(|key| self.wake(key))
    }

    /// Starts the supervisor of a member's fan, which the member may have brought back to life.
    pub(crate) fn ensure_lead(&self, member: &Task) -> Result<()> {
        let fan = self.store.read(|view| parent(view, member))?;
        fan.map_or(Ok(()), |fan| self.ensure_supervisor(fan.key))
    }

    /// The fan that `reference` names, or that the worker which it names belongs to.
    fn fan_of(&self, reference: &str) -> Result<Task> {
        let task = self.resolve(reference, "worker")?;
        let fan = self.store.read(|view| parent(view, &task))?.unwrap_or(task);
        match fan.spec.fan {
            Some(_) => fan.worker().map(drop)?,
            None => return Err(Error::NotAFan(fan.id)),
        }
        Ok(fan)
    }
}
