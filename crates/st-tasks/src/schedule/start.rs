//! Starting a task. This only checks and records the intent. The supervisor makes the worktree
//! and launches the agent, so a Ctrl-C here cannot leave either half made.

use std::time::SystemTime;

use st_agents::Host;
use st_graph::View;

use crate::config::{self, Config};
use crate::merge::MergeTargets;
use crate::model::{AgentSetup, Error, Result, Stage, Task, TaskKind, TreeState, hold_name};
use crate::remote::{MachineFinder, MachineSlot, SlotUsage};
use crate::services::{Placement, Services};
use crate::store::{Run, budgets, news, order, pauses, runs};
use crate::workspace::{self, FolderPlan, PinnedShadow};
use crate::{agent, control, fan};

/// The parts of a start that are the same for every task of a `task run`.
pub(crate) struct StartSettings<'a> {
    pub finder: MachineFinder<'a>,
    pub agent: Option<&'a str>,
    pub host: Host,
    /// Set if the work is to be merged.
    pub targets: Option<&'a MergeTargets<'a>>,
    /// Whether each task is merged as it passes. A mission is merged whole, at its end.
    pub merge_each: bool,
    /// Set for a start by hand. A machine that was asked for by name is used although its slots are taken, and
    /// a worker whose agent cannot be used now is made all the same, and waits.
    pub ignores_slots: bool,
}

impl<'a> StartSettings<'a> {
    /// For a start that a person asks for by itself.
    pub(crate) fn by_hand(
        services: &'a Services,
        config: &'a Config,
        agent: Option<&'a str>,
        placement: Placement,
    ) -> Result<Self> {
        control::resume_tasks(services, pauses::lift_logins)?;
        Ok(Self {
            finder: MachineFinder::new(services, config),
            agent,
            host: placement.host()?,
            targets: None,
            merge_each: false,
            ignores_slots: true,
        })
    }
}

/// Records the start and hands the task to a supervisor. Of two callers, one wins. It gives what
/// the user should know about the worker's folder.
pub(crate) fn start_task(
    services: &Services,
    task: &Task,
    settings: &StartSettings<'_>,
) -> Result<Option<String>> {
    services.store.read(|view| require_ready(view, task))?;
    let seat = services.store.read(|view| task.free_seat(view))?;
    let seated = seat.and_then(|seat| seat.agent.as_deref());
    let agent = task.spec.agent.as_deref().or(seated).or(settings.agent);
    // Of the agents of its rounds' fans, a loop itself gets the first.
    let agent = agent.and_then(|it| {
        if task.spec.rounds.is_some() {
            it.split(',').next()
        } else {
            Some(it)
        }
    });
    let slots = settings.finder.slots_for(task)?;
    let agent = task
        .spec
        .kind()
        .runs_agent()
        .then(|| slots[0].config.agent(agent))
        .transpose()?;
    if !settings.ignores_slots {
        require_usable(services, task, agent.as_ref(), &slots[0])?;
    }
    let known = agent::variables(services, task, &task.spec.dir)?;
    settings
        .finder
        .require(config::gate_hosts(&services.registry, &task.spec, &known)?)?;
    let shadow = workspace::refresh_shadow(services, task)?;
    let windowless = slots
        .iter()
        .find(|it| it.lacks_tmux && settings.host != Host::Headless);
    let windowless =
        windowless.map(|it| format!("{} has no tmux, so its workers run headless", it.name));
    let note = shadow.as_ref().and_then(PinnedShadow::note).or(windowless);
    let target = settings.targets.map(|it| it.of(task)).transpose()?;
    let target = target.as_ref();
    let planned = match task.spec.kind() {
        TaskKind::Fan(_) => {
            fan::plan_members(&services.store, task, settings.agent, target, &slots)
                .map(|plans| (FolderPlan::at(task.spec.dir.clone()), plans))
        }
        TaskKind::Agent | TaskKind::Agentless | TaskKind::FanMember | TaskKind::Loop => {
            workspace::plan_folder(&services.store, task, target).map(|folder| {
                (
                    folder.on_machine(slots[0].remote.as_ref(), slots[0].lacks_tmux),
                    Vec::new(),
                )
            })
        }
    };
    let (dir, attempt) = (task.spec.dir.clone(), task.progress.attempt);
    services.store.update(task.key, |task, change| {
        // If another caller was quicker, that explains whatever is wrong with the folder.
        require_ready(change, task)?;
        if task.progress.attempt != attempt {
            return Err(task.refuse("start"));
        }
        let (folder, members) = planned?;
        require_slots(change, task, settings, &slots)?;
        task.spec.dir = dir;
        if task.spec.rounds.is_some() {
            let record = task.remarks.rounds.get_or_insert_default();
            record.agent = settings.agent.map(String::from);
            record.resume(
                folder
                    .tree
                    .as_ref()
                    .is_some_and(|it| it.presence == TreeState::Planned),
            );
        }
        let mut worker = control::new_worker(change, task, agent, folder, &settings.host)?;
        worker.seat = seat.map(|seat| seat.subject.clone());
        worker.merge_into = target.cloned().filter(|_| settings.merge_each);

        worker.picks = !members.is_empty() && (target.is_some() || task.spec.round.is_some());
        Run::edit(change, task.id.run(), |record| {
            (record.stuck, record.default_budget) = (None, settings.finder.config.budget)
        })?;
        if task.spec.step.as_ref().is_some_and(|step| step.first)
            && let Some(mut mission) = runs::mission_of(change, task.id.run())?
        {
            mission.baselines.clear();
            mission.save(change, task.id.run())?;
        }
        control::start_attempt(change, task, worker)?;
        if let Some(note) = &note {
            news::add(change, task, note.clone())?;
        }
        fan::start_members(change, task, members, &settings.host)
    })?;
    control::wake_with_members(services, task.key)?;
    Ok(note)
}

/// Refuses a start that would only be paused, so that no worktree is made for it.
fn require_usable(
    services: &Services,
    task: &Task,
    agent: Option<&AgentSetup>,
    slot: &MachineSlot,
) -> Result<()> {
    if agent.map_or(task.spec.is_agentless(), |it| it.agent.runs_script()) {
        return Ok(());
    }
    let machine = slot.remote.as_ref().map(|it| &*it.machine.name);
    let names = Vec::from_iter(
        agent
            .iter()
            .flat_map(|it| it.names())
            .map(|name| hold_name(name, machine)),
    );
    services.store.read(|view| {
        budgets::run_account(view, task.id.run(), || services.prices())?
            .map_or(Ok(()), |it| it.require_room())?;
        pauses::first_usable(view, &names)?
            .map(drop)
            .map_err(|hold| {
                let (now, patience) = (SystemTime::now(), hold.attention_from());
                let why = if hold.until.is_some() {
                    hold.describe()
                } else {
                    format!("because {}", hold.describe())
                };
                Error::AgentHeld {
                    id: task.id.clone(),
                    why,
                    until: hold
                        .until
                        .filter(|_| patience > now)
                        .map(|it| it.min(patience)),
                }
            })
    })
}

fn require_slots(
    view: &View<'_>,
    task: &Task,
    settings: &StartSettings<'_>,
    slots: &[MachineSlot],
) -> Result<()> {
    let wanted = task.spec.machine.as_ref();
    if wanted.is_none_or(|wanted| settings.ignores_slots && !wanted.names().is_empty()) {
        return Ok(());
    }
    let names = Vec::from_iter(slots.iter().map(|slot| slot.name.clone()));
    if SlotUsage::of(view)?.has_room(&settings.finder.config.machines, &names) {
        Ok(())
    } else {
        Err(Error::NoSlot(task.id.clone()))
    }
}

fn require_ready(view: &View<'_>, task: &Task) -> Result<()> {
    match task.stage() {
        Stage::Ready => Ok(()),
        Stage::Waiting => order::require_dependencies(view, task).and(Err(Error::Held {
            id: task.id.clone(),
            what: task.remarks.held.clone(),
        })),
        _ => Err(task.refuse("start")),
    }
}
