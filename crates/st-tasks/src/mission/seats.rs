//! Seats: each does one step at a time, and is free while that step is verified.

use st_graph::View;

use super::step::Seat;
use crate::error::{Error, Result};
use crate::machine::{Stage, TaskState};
use crate::owns::Share;
use crate::store::{self, Scope};
use crate::task::Task;

impl Task {
    /// The seat that its worker has or had.
    pub(crate) fn seat(&self) -> Option<&str> {
        self.worker.as_ref()?.seat.as_deref()
    }

    /// The seats that it takes while it runs. A fan deals out all of its own.
    pub(crate) fn held_seats(&self) -> Vec<&str> {
        match self.spec.fan {
            Some(_) => self.spec.seats().iter().map(|it| &*it.subject).collect(),
            None => Vec::from_iter(self.seat()),
        }
    }

    /// The seat in which it can start now, if it needs one.
    pub(crate) fn free_seat(&self, view: &View<'_>) -> Result<Option<&Seat>> {
        let seats = self.spec.seats();
        if seats.is_empty() {
            return Ok(None);
        }
        let running = self.others(view, &[TaskState::Running])?;
        let held = Vec::from_iter(running.iter().flat_map(Task::held_seats));
        let (taken, free): (Vec<_>, Vec<_>) = seats
            .iter()
            .partition(|seat| held.contains(&&*seat.subject));
        match (taken.first(), free.first()) {
            (None, _) if self.spec.fan.is_some() => Ok(None),
            (Some(seat), free) if free.is_none() || self.spec.fan.is_some() => {
                Err(Error::SeatTaken {
                    id: self.id.clone(),
                    seat: seat.subject.clone(),
                })
            }
            (_, free) => Ok(free.copied()),
        }
    }

    /// Whether another task now works in the seat or the folder that this one gave up while it was
    /// verified.
    pub(crate) fn is_displaced(&self, view: &View<'_>) -> Result<bool> {
        let yielded = self.worker()?.life.yielded;
        let folder = Share::of(self).filter(|_| yielded);
        if self.seat().is_none() && folder.is_none() {
            return Ok(false);
        }
        let in_the_way = |other: &Task| {
            let folders = folder.as_ref().zip(Share::of(other));
            let in_folder = folders.is_some_and(|(a, b)| a.clashes(&b));
            match other.stage() {
                Stage::Working => {
                    in_folder
                        || self
                            .seat()
                            .is_some_and(|seat| other.held_seats().contains(&seat))
                }
                Stage::Verifying => in_folder && !other.is_parked(),
                _ => false,
            }
        };
        let active = self.others(view, &TaskState::ACTIVE)?;
        Ok(active.iter().any(in_the_way))
    }

    fn others(&self, view: &View<'_>, states: &[TaskState]) -> Result<Vec<Task>> {
        let mut tasks = store::tasks(view, Scope::Plan, Some(self.id.run()), states)?;
        tasks.retain(|task| task.key != self.key);
        Ok(tasks)
    }
}
