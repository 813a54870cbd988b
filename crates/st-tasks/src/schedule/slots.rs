//! The scheduler's loop: which ready task gets a slot, a seat and its folder next.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::num::NonZeroUsize;

use st_graph::{Subject, SubjectId};

use super::{RunEvent, RunOutcome};
use crate::error::{Error, Result};
use crate::machine::TaskState;
use crate::name::{Id, Name};
use crate::news::News;
use crate::obstacle::in_a_line;
use crate::owns::Share;
use crate::project::Project;
use crate::remote::{Machines, Usage};
use crate::report::WorkerSummary;
use crate::start::Starter;
use crate::store::{self, Scope};
use crate::task::Task;
use crate::vigil::Reach;
use crate::watch::Watch;
use crate::{fan, mission, runs, wait};

const JOBS: usize = 4;

pub(super) struct Scheduler<'a> {
    project: &'a Project,
    run: &'a Name,
    starter: Starter<'a>,
    jobs: usize,
    /// Tasks in the slots of machines come on top of `jobs`.
    slots_are_extra: bool,
    /// The workers, of any run, whose slots a ready task waits for.
    rivals: Vec<SubjectId>,
    is_mission: bool,
    /// What each ready task that has been looked at needs.
    claims: HashMap<Id, Claim>,
    /// Starts that were refused since the last task got done, and why.
    refused: BTreeMap<Id, String>,
    /// Starts that were made. One that came to nothing is not repeated.
    begun: HashSet<(SubjectId, u32)>,
    told: HashSet<String>,
}

struct Claim {
    agentless: bool,
    folder: Option<Share>,
    seats: Vec<String>,
    /// It needs all of those seats, not just one.
    is_fan: bool,
    machine: Option<Machines>,
    workers: usize,
}

/// What the tasks at work hold. Agentless steps have slots of their own, so that checks do not
/// queue behind agents, and a task that only waits for a gate holds nothing.
#[derive(Default)]
struct Held {
    agents: usize,
    agentless: usize,
    folders: Vec<(Id, Share)>,
    seats: HashSet<String>,
    /// Looked up when a task needs a machine.
    machines: Option<Usage>,
}

impl Held {
    fn add(&mut self, task: &Task, is_extra: bool) {
        match task.spec.is_agentless() {
            true => self.agentless += 1,
            false => self.agents += usize::from(!is_extra),
        }
        self.machines = None;
        let share = Share::of(task);
        (self.folders).extend(share.map(|share| (task.id.clone(), share)));
        if task.state() == TaskState::Running {
            self.seats
                .extend(task.held_seats().into_iter().map(String::from));
        }
    }
}

impl<'a> Scheduler<'a> {
    pub(super) fn new(
        project: &'a Project,
        run: &'a Name,
        starter: Starter<'a>,
        jobs: Option<NonZeroUsize>,
        is_mission: bool,
    ) -> Self {
        Self {
            project,
            run,
            slots_are_extra: jobs.is_none() && starter.config.fleet.has_slots(),
            starter,
            jobs: jobs.map_or(JOBS, NonZeroUsize::get),
            rivals: Vec::new(),
            is_mission,
            claims: HashMap::new(),
            refused: BTreeMap::new(),
            begun: HashSet::new(),
            told: HashSet::new(),
        }
    }

    pub(super) async fn drive(
        &mut self,
        seen: &mut u64,
        tell: &mut impl FnMut(RunEvent<'_>),
    ) -> Result<RunOutcome> {
        let (project, run) = (self.project, self.run);
        let (mut watch, mut tally) = (Watch::new(project)?, None);
        loop {
            let before = project.store.read(|view| Ok(view.log_position()?))?;
            let vigil = project.keep_vigil(run, Reach::Everything).await?;
            let mut held = Held::default();
            let (news, mut active, workers, ready, counts) = project.store.read(|view| {
                let active = store::tasks(view, Scope::Plan, Some(run), &TaskState::ACTIVE)?;
                (active.iter().filter(|task| !task.is_parked()))
                    .for_each(|task| held.add(task, self.is_extra(task.spec.machine.as_ref())));
                let ready = match self.has_room(&held) {
                    true => store::list(view, Scope::Plan, Some(run), &[TaskState::Ready])?,
                    false => Vec::new(),
                };
                let mut workers = Vec::new();
                for task in &active {
                    workers.extend(fan::workers(view, task)?);
                }
                // Counting goes through the whole run, and most changes move no task.
                let moved = ["state", "created", "removed"].map(|kind| {
                    view.log_after(*seen, kind)
                        .map_or(true, |it| !it.is_empty())
                });
                let counts = tally
                    .take()
                    .filter(|_| moved == [false; 3])
                    .map_or_else(|| runs::tally(view, run), Ok)?;
                tally = Some(counts.clone());
                Ok((News::since(view, seen)?, active, workers, ready, counts))
            })?;
            for news in news.iter().filter(|news| news.id.run() == run) {
                tell(RunEvent::News(news));
                self.claims.remove(&news.id);
                (self.refused).retain(|id, _| news.state != TaskState::Done && *id != news.id);
            }
            let picks = Vec::from_iter(
                active
                    .extract_if(.., |task| task.awaits_pick())
                    .map(|fan| fan.id),
            );
            let workers = workers.iter().map(WorkerSummary::of);
            tell(RunEvent::Progress {
                tasks: &counts,
                workers: &workers.collect::<Result<Vec<_>>>()?,
            });

            // What the vigil found is only good for the state that it looked at.
            if self.start_some(&ready, held, tell)? || (active.is_empty() && *seen != before) {
                // Lets an interrupt or the timeout in between two rounds.
                tokio::task::yield_now().await;
                continue;
            }
            let is_idle = active.is_empty() && self.rivals.is_empty();
            if is_idle && vigil.awaited.is_empty() {
                return self.outcome(counts, picks);
            } else if is_idle {
                let why = vigil.awaited.join("; ");
                if vigil.cues.retry_after.is_none() {
                    project.mark_stuck(run, &why)?;
                }
                if self.told.insert(why.clone()) {
                    tell(RunEvent::Stuck(&why));
                }
            }
            let awaited = active
                .iter()
                .map(|task| task.key)
                .chain(self.rivals.clone());
            watch.changed_or_cued(awaited, &vigil.cues).await?;
        }
    }

    fn outcome(&self, counts: BTreeMap<TaskState, usize>, picks: Vec<Id>) -> Result<RunOutcome> {
        let (project, run) = (self.project, self.run);
        match self.refused.values().next() {
            Some(why) => project.mark_stuck(run, why).map(drop)?,
            None => (project.store).write(|change| runs::Run::set_stuck(change, run, None))?,
        }
        let (failed, mission) = (project.store)
            .read(|view| Ok((wait::lost(view, run)?, mission::record(view, run)?)))?;
        let done = failed.is_empty() && counts.keys().all(|state| state.has_ended());
        Ok(RunOutcome {
            run: Some(run.clone()),
            done,
            counts,
            failed,
            timed_out: !done && mission.is_some_and(|mission| mission.timed_out),
            merged: Vec::new(),
            picks,
        })
    }

    fn has_room(&self, held: &Held) -> bool {
        held.agents < self.jobs
            || self.slots_are_extra
            || (self.is_mission && held.agentless < self.jobs)
    }

    fn is_extra(&self, machine: Option<&Machines>) -> bool {
        self.slots_are_extra && machine.is_some_and(|it| self.starter.config.fleet.bounds(it))
    }

    /// Fills the free slots, and says whether that changed anything.
    fn start_some(
        &mut self,
        ready: &[Subject],
        mut held: Held,
        tell: &mut impl FnMut(RunEvent<'_>),
    ) -> Result<bool> {
        let mut started = false;
        self.rivals.clear();
        for subject in ready {
            let id = store::id_of(subject)?;
            if !self.has_room(&held) {
                break;
            } else if self.refused.contains_key(&id)
                || !self.fits(&id, subject.id, &mut held, tell)?
            {
                continue;
            }
            let task = self.project.store.task(subject.id)?;
            let start = (task.key, task.progress.attempt);
            if let Some(why) = &task.remarks.start_error
                && self.begun.contains(&start)
            {
                let why = format!("{} could not start: {why}", id.name());
                self.refused.insert(id, why);
                continue;
            }
            match self.project.begin(&task, &self.starter) {
                // Somebody else was quicker, which takes the slot all the same.
                Ok(_)
                | Err(
                    Error::WrongState { .. }
                    | Error::DependencyNotDone { .. }
                    | Error::Held { .. }
                    | Error::SeatTaken { .. },
                ) => {
                    self.begun.insert(start);
                    held.add(
                        &self.project.store.task(task.key)?,
                        self.is_extra(task.spec.machine.as_ref()),
                    );
                    started = true;
                }
                // The machines that had room are out of reach, or another run was quicker.
                Err(Error::NoSlot(_)) => {
                    self.rivals = self.project.store.read(Usage::of)?.holders;
                    started |= self.rivals.is_empty();
                }
                Err(error) => {
                    if self.told.insert(format!("{id}: {error}")) {
                        tell(RunEvent::Refused(&error));
                    }
                    self.refused
                        .insert(id, in_a_line(&error, "then st task run"));
                }
            }
        }
        Ok(started)
    }

    fn fits(
        &mut self,
        id: &Id,
        key: SubjectId,
        held: &mut Held,
        tell: &mut impl FnMut(RunEvent<'_>),
    ) -> Result<bool> {
        if !self.claims.contains_key(id) {
            let task = self.project.store.task(key)?;
            let claim = Claim {
                agentless: task.spec.is_agentless(),
                folder: Share::of(&task),
                is_fan: task.spec.fan.is_some(),
                machine: task.spec.machine.clone(),
                workers: task.spec.workers(),
                seats: Vec::from_iter(task.spec.seats().iter().map(|it| it.subject.clone())),
            };
            self.claims.insert(id.clone(), claim);
        }
        let claim = &self.claims[id];
        let at_work = if claim.agentless {
            held.agentless
        } else {
            held.agents
        };
        let taken = |seat| held.seats.contains(seat);
        let seatless =
            claim.seats.iter().any(taken) && (claim.is_fan || claim.seats.iter().all(taken));
        if (at_work >= self.jobs && !self.is_extra(claim.machine.as_ref())) || seatless {
            return Ok(false);
        }
        if let Some(wanted) = &claim.machine {
            let usage = held
                .machines
                .take()
                .map_or_else(|| self.project.store.read(Usage::of), Ok)?;
            let usage = held.machines.insert(usage);
            if !usage.admits(&self.starter.config.fleet, wanted, claim.workers) {
                self.rivals.clone_from(&usage.holders);
                return Ok(false);
            }
        }
        let clashes = |(_, theirs): &&(Id, Share)| {
            claim.folder.as_ref().is_some_and(|own| own.clashes(theirs))
        };
        let Some((with, _)) = held.folders.iter().find(clashes) else {
            return Ok(true);
        };
        if self.told.insert(id.to_string()) {
            tell(RunEvent::SharesFolder { id, with });
        }
        Ok(false)
    }
}
