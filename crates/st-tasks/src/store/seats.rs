//! Seats and shared folders, which tasks take turns to use. A seat is a mission's place for one
//! agent: it does one step at a time, and is free while that step is verified.

use std::path::PathBuf;

use st_graph::View;
use st_owns::Matcher;

use super::tasks::{self, Scope};
use crate::model::{Error, Result, Seat, Stage, Task, TaskState};
use crate::sys::folders_overlap;

impl Task {
    /// The seat in which the task can start now, or an error if it has to wait for one. A task
    /// without seats gets `None`, and so does one that needs all of its seats to be free.
    pub(crate) fn free_seat(&self, view: &View<'_>) -> Result<Option<&Seat>> {
        let seats = self.spec.seats();
        if seats.is_empty() {
            return Ok(None);
        }
        let running = self.others(view, &[TaskState::Running])?;
        let at_work = running.iter().filter(|it| !it.waits_on_gates());
        let held = Vec::from_iter(at_work.flat_map(Task::held_seats));
        let (taken, free): (Vec<_>, Vec<_>) = seats
            .iter()
            .partition(|seat| held.contains(&&*seat.subject));
        match (taken.first(), free.first()) {
            (None, _) if self.spec.takes_all_seats() => Ok(None),
            (Some(seat), free) if free.is_none() || self.spec.takes_all_seats() => {
                Err(Error::SeatTaken {
                    id: self.id.clone(),
                    seat: seat.subject.clone(),
                })
            }
            (_, free) => Ok(free.copied()),
        }
    }

    /// Whether another task now works in the seat, the folder or the slot that this one gave up while it was
    /// verified or paused.
    pub(crate) fn is_displaced(&self, view: &View<'_>) -> Result<bool> {
        if self.lacks_slot(view)? {
            return Ok(true);
        }
        let gave_up_folder = self.worker()?.activity.gave_up_folder;
        let folder = SharedFolder::of(self).filter(|_| gave_up_folder);
        if self.seat().is_none() && folder.is_none() {
            return Ok(false);
        }
        let in_the_way = |other: &Task| {
            let folders = folder.as_ref().zip(SharedFolder::of(other));
            let in_folder = folders.is_some_and(|(a, b)| a.clashes(&b));
            match other.stage() {
                _ if other.waits_on_gates() => false,
                Stage::Working => {
                    in_folder
                        || self
                            .seat()
                            .is_some_and(|seat| other.held_seats().contains(&seat))
                }
                Stage::Verifying => in_folder,
                _ => false,
            }
        };
        let active = self.others(view, &TaskState::ACTIVE)?;
        Ok(active.iter().any(in_the_way))
    }

    /// A fan's workers share their fan's slot, and do not wait for it.
    fn lacks_slot(&self, view: &View<'_>) -> Result<bool> {
        if !self.planned || !self.worker()?.activity.gave_up_slot {
            return Ok(false);
        }
        let Some(jobs) = super::Run::named(view, self.id.run())?.record.jobs else {
            return Ok(false);
        };
        let has_slot = |it: &&Task| {
            !it.spec.is_agentless()
                && !it.waits_on_gates()
                && it.activity().is_some_and(|it| !it.gave_up_slot)
        };
        Ok(self
            .others(view, &TaskState::ACTIVE)?
            .iter()
            .filter(has_slot)
            .count()
            >= jobs)
    }

    fn others(&self, view: &View<'_>, states: &[TaskState]) -> Result<Vec<Task>> {
        let mut tasks = tasks::tasks(view, Scope::Plan, Some(self.id.run()), states)?;
        // A loop holds its seats and its folder for its rounds.
        let own_loop = self.spec.round.as_ref().map(|it| &it.of);
        tasks.retain(|task| task.key != self.key && Some(task.id.name()) != own_loop);
        Ok(tasks)
    }
}

/// What a task may write in a folder that it shares.
#[derive(Clone, Debug)]
pub(crate) struct SharedFolder {
    dir: PathBuf,
    owned: Matcher,
}

impl SharedFolder {
    pub(crate) fn of(task: &Task) -> Option<Self> {
        let dir = task.shared_folder()?;
        Some(Self {
            dir: dir.to_owned(),
            owned: Matcher::new(dir, &task.spec.owns),
        })
    }

    /// Whether the two could write one file.
    pub(crate) fn clashes(&self, other: &Self) -> bool {
        let bounded = !self.owned.is_everything() && !other.owned.is_everything();
        (bounded || folders_overlap(&self.dir, &other.dir)) && self.owned.overlaps(&other.owned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Event, Spec, Step};
    use crate::store::testing::{START, TestRun, spec, step_spec};

    #[test]
    fn a_seat_is_free_while_its_step_is_verified() {
        let run = TestRun::new();
        let seats = vec![Seat {
            subject: "agent/dev".into(),
            agent: None,
            model: None,
            effort: None,
        }];
        let seated = step_spec(Step {
            seats,
            ..Step::default()
        });
        run.add("a", &[], seated.clone());
        let b = run.add("b", &[], seated);
        let start = |name| {
            run.play(name, &START);
            run.edit(name, |task| {
                task.worker_mut().unwrap().seat = Some("agent/dev".into())
            });
        };
        let seat_for_b = || run.store.read(|view| b.free_seat(view));

        start("a");
        assert!(matches!(seat_for_b(), Err(Error::SeatTaken { .. })));
        run.play("a", &[Event::Reported]);
        assert_eq!(seat_for_b().unwrap().unwrap().subject, "agent/dev");

        let a = run.task("a");
        assert!(!run.read(|view| a.is_displaced(view)));
        start("b");
        assert!(run.read(|view| a.is_displaced(view)));
    }

    #[test]
    fn tasks_in_one_folder_clash_if_they_could_write_the_same_file() {
        let run = TestRun::new();
        let folder = |name, dir: &str, owns: &[&str]| {
            let (dir, owns) = (dir.into(), owns.iter().map(|&it| it.into()).collect());
            SharedFolder::of(&run.add(
                name,
                &[],
                Spec {
                    dir,
                    owns,
                    ..spec()
                },
            ))
            .unwrap()
        };
        let (all, src) = (
            folder("all", "/project", &[]),
            folder("src", "/project", &["src/**"]),
        );
        assert!(all.clashes(&src));
        assert!(src.clashes(&folder("inner", "/project/src", &["lib.rs"])));
        assert!(!src.clashes(&folder("docs", "/project", &["docs/**"])));
        assert!(!all.clashes(&folder("elsewhere", "/other", &[])));
    }
}
