//! Starting a fan's members, all from one commit and in the transaction that starts the fan.

use st_agents::Host;
use st_graph::Change;

use crate::control;
use crate::model::{
    AgentSetup, Event, Id, Member, Result, Seat, Spec, Target, Task, TaskState, member_names,
};
use crate::remote::MachineSlot;
use crate::store::{self, Scope, Store, fans};
use crate::workspace::{self, FolderPlan};

/// The agent, model and folder of one member.
pub(crate) struct MemberPlan {
    id: Id,
    agent: AgentSetup,
    model: Option<String>,
    seat: Option<Seat>,
    folder: FolderPlan,
}

/// Plans each member. The fan's agents, or its step's seats, are assigned round-robin.
pub(crate) fn plan_members(
    store: &Store,
    fan: &Task,
    default_agents: Option<&str>,
    target: Option<&Target>,
    slots: &[MachineSlot],
) -> Result<Vec<MemberPlan>> {
    let own = fan.spec.agent.as_deref();
    let seats = fan.spec.seats().iter().filter(|_| own.is_none());
    let mut agents =
        Vec::from_iter(seats.map(|seat| (seat.agent.as_deref().or(default_agents), Some(seat))));
    match own.or(default_agents) {
        _ if !agents.is_empty() => {}
        Some(names) => agents.extend(names.split(',').map(|name| (Some(name.trim()), None))),
        None => agents.push((None, None)),
    }
    let start = workspace::start_point(store, fan, target)?;
    let names = member_names(fan.id.name(), fan.spec.fan)?;
    let plan = |((name, slot), (agent, seat)): ((_, &MachineSlot), (_, Option<&Seat>))| {
        let id = Id::new(fan.id.run().clone(), name);
        let earlier = store.read(|view| store::load_id(view, &id))?;
        Ok(MemberPlan {
            folder: match earlier.as_ref().and_then(FolderPlan::kept) {
                Some(kept) => kept.on_machine(slot.remote.as_ref(), slot.lacks_tmux),
                None => workspace::plan_worktree(store, &start, &id)?
                    .on_machine(slot.remote.as_ref(), slot.lacks_tmux),
            },
            model: fan.spec.model.clone().or_else(|| seat?.model.clone()),
            seat: seat.cloned(),
            agent: slot.config.agent(agent)?,
            id,
        })
    };
    names
        .into_iter()
        .zip(slots)
        .zip(agents.into_iter().cycle())
        .map(plan)
        .collect()
}

/// Starts each member that is not at work, and has not passed already.
pub(crate) fn start_members(
    change: &Change<'_>,
    fan: &mut Task,
    plans: Vec<MemberPlan>,
    host: &Host,
) -> Result<()> {
    if plans.is_empty() {
        return Ok(());
    }
    // Members look for a free block of ports among the tasks on record.
    store::save(change, fan)?;
    let deps = Vec::from_iter(change.dependencies(fan.key)?.into_iter().map(|it| it.id));
    let (text, feedback) = (store::text(change, fan.key)?, fan.remarks.feedback.take());
    let catch_up = fan.remarks.catch_up.take();
    for plan in plans {
        let spec = spec_of(fan, &plan);
        let mut member = match store::load_id(change, &plan.id)? {
            Some(earlier) => earlier,
            None => store::insert(change, plan.id, Scope::All, &deps, spec.clone())?,
        };
        let events: &[Event] = match member.state() {
            TaskState::Running | TaskState::Verifying => continue,
            TaskState::Done if member.tree().is_some() => continue,
            TaskState::Done => &[Event::Merge, Event::Cancel, Event::Retry],
            TaskState::Failed | TaskState::Cancelled => &[Event::Retry],
            TaskState::Waiting | TaskState::Ready => &[],
        };
        member.spec = spec;
        member.remarks.feedback.clone_from(&feedback);
        member.remarks.catch_up.clone_from(&catch_up);
        for &event in events {
            store::apply(change, &mut member, event, "start")?;
        }
        store::set_text(change, member.key, &text)?;
        let worker = control::new_worker(change, &mut member, Some(plan.agent), plan.folder, host)?;
        control::start_attempt(change, &mut member, worker)?;
        store::save(change, &member)?;
    }
    fans::follow(change, fan, false)
}

/// A member's spec: the fan's, without the parts that only decide when the fan starts.
fn spec_of(fan: &Task, plan: &MemberPlan) -> Spec {
    let mut spec = fan.spec.clone();
    if let Some(step) = &mut spec.step {
        // Only for its effort. The fan occupies the seats.
        step.seats = Vec::from_iter(plan.seat.clone().filter(|it| it.effort.is_some()));
        step.conditions.clear();
        step.baselines.clear();
        step.first = false;
    }
    Spec {
        agent: Some(plan.agent.agent.name().to_owned()),
        model: plan.model.clone(),
        fan: None,
        member: Some(Member {
            fan: fan.id.name().clone(),
            pick: None,
        }),
        ..spec
    }
}
