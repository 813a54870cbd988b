//! The scheduler's loop: which ready task gets a slot, a seat and its folder next.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::num::NonZeroUsize;
use std::ops::Bound;
use std::time::SystemTime;

use st_graph::SubjectId;
use tracing::debug;

use super::ranks::Rank;
use super::start::{StartSettings, start_task};
use super::states::States;
use super::{RunEvent, RunOutcome, mark_stuck};
use crate::config::Config;
use crate::control::{self, Watch};
use crate::merge;
use crate::mission::{self, CheckScope};
use crate::model::{Error, Hold, Id, Machines, Name, Result, Task, TaskKind, TaskState};
use crate::remote::SlotUsage;
use crate::services::Services;
use crate::store::{self, News, Run, Scope, SharedFolder, fans, order, pauses, runs};
use crate::sys::CLOCK_CHECK;
use crate::views::{TaskSummary, WorkerSummary};

const JOBS: usize = 4;

/// How many tasks may be at work, unless those in machines' slots come on top.
pub(super) fn limit_on_all(jobs: Option<NonZeroUsize>, config: &Config) -> Option<usize> {
    jobs.map(NonZeroUsize::get)
        .or((!config.machines.has_slots()).then_some(JOBS))
}

pub(super) struct Scheduler<'a> {
    services: &'a Services,
    run: &'a Name,
    settings: StartSettings<'a>,
    jobs: usize,
    /// Whether tasks that take a machine's slot do not count against `jobs`.
    slots_are_extra: bool,
    /// The workers, of any run, whose slots a ready task waits for.
    slot_holders: Vec<SubjectId>,
    is_mission: bool,
    /// Only these are run, with what they need. None at all means the whole plan.
    pub named: Vec<SubjectId>,
    /// The log position up to which news has been passed on.
    seen: u64,
    /// What each ready task that has been looked at needs.
    needs: HashMap<Id, Needs>,
    /// Starts that were refused since the last task got done, and why.
    refused: BTreeMap<Id, String>,
    /// The holds on agents, and the ready tasks that they keep back, each with why and when to look again.
    holds: Vec<Hold>,
    kept_back: BTreeMap<Id, (String, Option<SystemTime>)>,
    /// Why nothing more can start, if the run has spent its budget.
    over_budget: Option<String>,
    /// The task and attempt of each start so far, so that a start that failed is not repeated.
    begun: HashSet<(SubjectId, u32)>,
    /// What `on_event` has been told already, so that it is not repeated each round.
    reported: HashSet<String>,
}

/// What a task has to get before it can start.
struct Needs {
    agentless: bool,
    folder: Option<SharedFolder>,
    seats: Vec<String>,
    /// It needs all of those seats, not just one.
    takes_all_seats: bool,
    machine: Option<Machines>,
    workers: usize,
}

/// What the tasks at work hold. Agentless steps have slots of their own, so that checks do not
/// queue behind agents, and a task that only waits for a gate holds nothing.
#[derive(Default)]
struct Held {
    agents: usize,
    agentless: usize,
    folders: Vec<(Id, SharedFolder)>,
    seats: HashSet<String>,
    /// Looked up when a task needs a machine.
    machines: Option<SlotUsage>,
}

impl Held {
    fn add(&mut self, task: &Task, is_extra: bool) {
        match task.spec.kind() {
            TaskKind::Agentless => self.agentless += 1,
            TaskKind::Agent | TaskKind::Fan(_) | TaskKind::FanMember | TaskKind::Loop => {
                self.agents += usize::from(!is_extra)
            }
        }
        self.machines = None;
        let share = SharedFolder::of(task);
        (self.folders).extend(share.map(|share| (task.id.clone(), share)));
        if task.state() == TaskState::Running {
            self.seats
                .extend(task.held_seats().into_iter().map(String::from));
        }
    }
}

impl<'a> Scheduler<'a> {
    pub(super) fn new(
        services: &'a Services,
        run: &'a Name,
        settings: StartSettings<'a>,
        jobs: Option<NonZeroUsize>,
        is_mission: bool,
        seen: u64,
    ) -> Self {
        Self {
            services,
            run,
            slots_are_extra: limit_on_all(jobs, settings.finder.config).is_none(),
            settings,
            jobs: jobs.map_or(JOBS, NonZeroUsize::get),
            slot_holders: Vec::new(),
            is_mission,
            named: Vec::new(),
            seen,
            needs: HashMap::new(),
            refused: BTreeMap::new(),
            holds: Vec::new(),
            kept_back: BTreeMap::new(),
            over_budget: None,
            begun: HashSet::new(),
            reported: HashSet::new(),
        }
    }

    pub(super) async fn drive(
        &mut self,

        on_event: &mut impl FnMut(RunEvent<'_>),
    ) -> Result<RunOutcome> {
        let (services, run) = (self.services, self.run);
        let (mut watch, mut states) = (
            Watch::new(services)?,
            States::new(self.is_mission, self.named.clone()),
        );
        loop {
            let before = services.store.log_position()?;
            mission::finish_revision(services, run).await?;
            let mut preconditions =
                mission::check_preconditions(services, run, CheckScope::Everything).await?;
            let mut held = Held::default();
            let (news, mut active, workers) = services.store.read(|view| {
                let active = store::tasks(view, Scope::Plan, Some(run), &TaskState::ACTIVE)?;
                (active.iter().filter(|task| !task.waits_on_gates()))
                    .for_each(|task| held.add(task, self.is_extra(task.spec.machine.as_ref())));
                if states.catch_up(view, run)? {
                    self.needs.clear();
                    self.refused.clear();
                }
                let mut workers = Vec::new();
                for task in &active {
                    workers.extend(fans::workers(view, task)?);
                }
                Ok((News::since(view, &mut self.seen)?, active, workers))
            })?;
            for news in news.iter().filter(|news| news.id.run() == run) {
                on_event(RunEvent::News(news));
                self.needs.remove(&news.id);
                self.kept_back.remove(&news.id);
                (self.refused).retain(|id, _| news.state != TaskState::Done && *id != news.id);
            }
            // Other tasks matter only while they keep one of these from starting.
            let is_waiting = !states.ready.is_empty();
            active.retain(|it| states.covers(it.key) || (is_waiting && !it.is_held_up()));
            if !self.named.is_empty() && !states.counts.contains_key(&TaskState::Waiting) {
                preconditions.awaited.clear();
            }
            let picks = Vec::from_iter(
                active
                    .extract_if(.., |task| task.awaits_pick())
                    .map(|fan| fan.id),
            );
            let broken = active.extract_if(.., |task| task.has_broken_gate());
            let broken = Vec::from_iter(broken.map(|task| task.id));
            let paused = Vec::from_iter(
                active
                    .extract_if(.., |task| task.is_blocked())
                    .map(|task| task.id),
            );
            let workers = workers.iter().map(WorkerSummary::of);
            on_event(RunEvent::Progress {
                tasks: &states.counts,
                workers: &workers.collect::<Result<Vec<_>>>()?,
            });

            // If the graph changed since the preconditions were checked, check them again before
            // concluding that nothing is left to do.
            let has_started = match self.start_some(&states, held, on_event) {
                // The next round knows of that.
                Err(Error::Removed) => true,
                started => started?,
            };
            if has_started || (active.is_empty() && self.seen != before) {
                // Lets an interrupt or the timeout in between two rounds. Tokio's own `yield_now` would
                // leave the wake-up to the caller's runtime, which this call may be blocking.
                futures_lite::future::yield_now().await;
                continue;
            }
            let next_try = self.kept_back.values().filter_map(|(_, at)| *at).min();
            let wait = next_try.map(|at| {
                at.duration_since(SystemTime::now())
                    .unwrap_or_default()
                    .min(CLOCK_CHECK)
            });
            let is_idle = active.is_empty() && self.slot_holders.is_empty() && wait.is_none();
            if is_idle && preconditions.awaited.is_empty() {
                return Ok(RunOutcome {
                    broken,
                    paused,
                    ..self.outcome(states, picks)?
                });
            } else if is_idle {
                let why = preconditions.awaited.join("; ");
                if preconditions.wake_on.retry_after.is_none() {
                    mark_stuck(services, run, &why)?;
                }
                if self.reported.insert(why.clone()) {
                    on_event(RunEvent::Stuck(&why));
                }
            }
            let wake_on = &mut preconditions.wake_on;
            wake_on.retry_after = wake_on.retry_after.into_iter().chain(wait).min();
            let awaited = active
                .iter()
                .map(|task| task.key)
                .chain(self.slot_holders.clone());
            watch
                .changed_or_woken(awaited, &preconditions.wake_on)
                .await?;
        }
    }

    fn outcome(&self, states: States, picks: Vec<Id>) -> Result<RunOutcome> {
        let (services, run) = (self.services, self.run);
        let kept_back = self.kept_back.values().map(|(why, _)| why);
        match self
            .refused
            .values()
            .chain(&self.over_budget)
            .chain(kept_back)
            .next()
        {
            Some(why) => mark_stuck(services, run, why).map(drop)?,
            None => services
                .store
                .write(|change| Run::set_stuck(change, run, None))?,
        }
        let (failed, mission) = services.store.read(|view| {
            let lost = order::lost(view, run)?
                .into_iter()
                .filter(|it| states.covers(it.id));
            let failed = lost
                .map(|it| TaskSummary::at(view, &it))
                .collect::<Result<Vec<_>>>()?;
            Ok((failed, runs::mission_of(view, run)?))
        })?;
        let counts = states.counts;
        let done = failed.is_empty() && counts.keys().all(|state| state.has_ended());
        Ok(RunOutcome {
            run: Some(run.clone()),
            done,
            counts,
            failed,
            timed_out: !done && mission.is_some_and(|mission| mission.timed_out),
            merged: Vec::new(),
            picks,
            broken: Vec::new(),
            paused: Vec::new(),
            space: None,
        })
    }

    /// The next ready task after `last` that there may be a slot for.
    fn next_candidate(
        &self,
        states: &States,
        held: &Held,
        last: Option<Rank>,
    ) -> Option<(Rank, Id)> {
        let ready = if held.agents < self.jobs || self.slots_are_extra {
            &states.ready
        } else if held.agentless < self.jobs {
            &states.ready_agentless
        } else {
            return None;
        };
        let (key, id) = ready
            .range((
                last.map_or(Bound::Unbounded, Bound::Excluded),
                Bound::Unbounded,
            ))
            .next()?;
        Some((*key, id.clone()))
    }

    fn is_extra(&self, machine: Option<&Machines>) -> bool {
        self.slots_are_extra
            && machine.is_some_and(|it| self.settings.finder.config.machines.bounds(it))
    }

    /// Fills the free slots, and says whether that changed anything.
    fn start_some(
        &mut self,
        states: &States,
        mut held: Held,
        on_event: &mut impl FnMut(RunEvent<'_>),
    ) -> Result<bool> {
        let mut started = false;
        self.slot_holders.clear();
        self.over_budget = None;
        let holds = self.services.store.read(pauses::holds_in_force)?;
        if std::mem::replace(&mut self.holds, holds) != self.holds {
            self.kept_back.clear();
        }
        self.kept_back
            .retain(|_, (_, at)| at.is_none_or(|at| at > SystemTime::now()));
        let mut last = None;
        while let Some((rank, id)) = self.next_candidate(states, &held, last) {
            let key = rank.key;
            last = Some(rank);
            if self.refused.contains_key(&id)
                || self.kept_back.contains_key(&id)
                || !self.fits(&id, key, &mut held, on_event)?
            {
                continue;
            }
            debug!(task = %id, "it has a slot");
            let task = self.services.store.task(key)?;
            let start = (task.key, task.progress.attempt);
            if let Some(why) = &task.remarks.start_error
                && self.begun.contains(&start)
            {
                let why = format!("{} could not start: {why}", id.name());
                self.refused.insert(id, why);
                continue;
            }
            match start_task(self.services, &task, &self.settings) {
                // These errors mean that another process got there first. The slot counts as taken
                // either way.
                Ok(_)
                | Err(
                    Error::WrongState { .. }
                    | Error::DependencyNotDone { .. }
                    | Error::Held { .. }
                    | Error::SeatTaken { .. },
                ) => {
                    self.begun.insert(start);
                    held.add(
                        &self.services.store.task(task.key)?,
                        self.is_extra(task.spec.machine.as_ref()),
                    );
                    started = true;
                }
                // The machines that had room are out of reach, or another run was quicker.
                Err(Error::NoSlot(_)) => {
                    self.slot_holders = self.services.store.read(SlotUsage::of)?.holders;
                    started |= self.slot_holders.is_empty();
                }
                Err(Error::AgentHeld { why, until, .. }) => {
                    if self.reported.insert(why.clone()) {
                        on_event(RunEvent::Stuck(&why));
                    }
                    let why = format!(
                        "{} waits {why}; then st task run --run {}",
                        id.name(),
                        self.run
                    );
                    self.kept_back.insert(id, (why, until));
                }
                Err(error @ Error::OverBudget { .. }) => {
                    if self.reported.insert("the run's budget".to_owned()) {
                        on_event(RunEvent::Refused(&error));
                    }
                    self.over_budget = Some(error.in_a_line(""));
                    break;
                }
                Err(error) => {
                    // Whatever goes wrong with that, the refusal has the better message.
                    if let Ok(Some(resolver)) = merge::offer_free_turn(self.services, &error) {
                        control::wake(self.services, resolver)?;
                        return Ok(true);
                    }
                    if self.reported.insert(format!("{id}: {error}")) {
                        on_event(RunEvent::Refused(&error));
                    }
                    self.refused.insert(id, error.in_a_line("then st task run"));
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
        on_event: &mut impl FnMut(RunEvent<'_>),
    ) -> Result<bool> {
        if !self.needs.contains_key(id) {
            let task = self.services.store.task(key)?;
            let needs = Needs {
                agentless: task.spec.is_agentless(),
                folder: SharedFolder::of(&task),
                takes_all_seats: task.spec.takes_all_seats(),
                machine: task.spec.machine.clone(),
                workers: task.spec.kind().workers(),
                seats: Vec::from_iter(task.spec.seats().iter().map(|it| it.subject.clone())),
            };
            self.needs.insert(id.clone(), needs);
        }
        let needs = &self.needs[id];
        let at_work = if needs.agentless {
            held.agentless
        } else {
            held.agents
        };
        let taken = |seat| held.seats.contains(seat);
        let seatless = needs.seats.iter().any(taken)
            && (needs.takes_all_seats || needs.seats.iter().all(taken));
        if (at_work >= self.jobs && !self.is_extra(needs.machine.as_ref())) || seatless {
            return Ok(false);
        }
        if let Some(wanted) = &needs.machine {
            let usage = held
                .machines
                .take()
                .map_or_else(|| self.services.store.read(SlotUsage::of), Ok)?;
            let usage = held.machines.insert(usage);
            if !usage.admits(&self.settings.finder.config.machines, wanted, needs.workers) {
                self.slot_holders.clone_from(&usage.holders);
                return Ok(false);
            }
        }
        let clashes = |(_, theirs): &&(Id, SharedFolder)| {
            needs.folder.as_ref().is_some_and(|own| own.clashes(theirs))
        };
        let Some((with, _)) = held.folders.iter().find(clashes) else {
            return Ok(true);
        };
        if self.reported.insert(id.to_string()) {
            on_event(RunEvent::SharesFolder { id, with });
        }
        Ok(false)
    }
}
