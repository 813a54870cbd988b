//! Starting a fan's members, all from one commit and in the transaction that starts the fan.

use st_agents::Host;
use st_graph::Change;

use super::{Member, follow, names};
use crate::error::Result;
use crate::machine::{Event, TaskState};
use crate::name::Id;
use crate::project::Project;
use crate::remote::Berth;
use crate::site::Site;
use crate::start::{Starter, hire, set_to_work};
use crate::store::{self, Scope};
use crate::task::{AgentSetup, Spec, Task};

/// What one member is to get.
pub(crate) struct Share {
    id: Id,
    agent: AgentSetup,
    model: Option<String>,
    site: Site,
}

impl Project {
    /// Deals out the agents, or a step's seats, in turn.
    pub(crate) fn fan_out(
        &self,
        fan: &Task,
        starter: &Starter<'_>,
        berths: &[Berth],
    ) -> Result<Vec<Share>> {
        let own = fan.spec.agent.as_deref();
        let seats = fan.spec.seats().iter().filter(|_| own.is_none());
        let mut agents = Vec::from_iter(
            seats.map(|seat| (seat.agent.as_deref().or(starter.agent), seat.model.clone())),
        );
        match own.or(starter.agent) {
            _ if !agents.is_empty() => {}
            Some(names) => agents.extend(names.split(',').map(|name| (Some(name.trim()), None))),
            None => agents.push((None, None)),
        }
        let origin = self.origin(fan, starter.target.as_ref())?;
        let names = names(fan.id.name(), fan.spec.fan)?;
        let share = |((name, berth), (agent, model)): ((_, &Berth), (_, Option<String>))| {
            let id = Id::new(fan.id.run().clone(), name);
            let earlier = self.store.read(|view| store::load_id(view, &id))?;
            Ok(Share {
                site: match earlier.as_ref().and_then(Site::kept) {
                    Some(kept) => kept.at_berth(berth),
                    None => self.site_from(&origin, &id)?.at_berth(berth),
                },
                model: fan.spec.model.clone().or(model),
                agent: berth.config.agent(agent)?,
                id,
            })
        };
        names
            .into_iter()
            .zip(berths)
            .zip(agents.into_iter().cycle())
            .map(share)
            .collect()
    }
}

/// Starts each member that is not at work, and has not passed already.
pub(crate) fn start(
    change: &Change<'_>,
    fan: &mut Task,
    shares: Vec<Share>,
    host: &Host,
) -> Result<()> {
    if shares.is_empty() {
        return Ok(());
    }
    // Members look for a free block of ports among the tasks on record.
    store::save(change, fan)?;
    let deps = Vec::from_iter(change.dependencies(fan.key)?.into_iter().map(|it| it.id));
    let (text, feedback) = (store::text(change, fan.key)?, fan.remarks.feedback.take());
    for share in shares {
        let spec = spec_of(fan, &share);
        let mut member = match store::load_id(change, &share.id)? {
            Some(earlier) => earlier,
            None => store::insert(change, share.id, Scope::All, &deps, spec.clone())?,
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
        for &event in events {
            store::apply(change, &mut member, event, "start")?;
        }
        store::set_text(change, member.key, &text)?;
        let worker = hire(change, &mut member, Some(share.agent), share.site, host)?;
        set_to_work(change, &mut member, worker)?;
        store::save(change, &member)?;
    }
    follow(change, fan, false)
}

/// The fan's own terms, but for what only decides when it starts.
fn spec_of(fan: &Task, share: &Share) -> Spec {
    let mut spec = fan.spec.clone();
    if let Some(step) = &mut spec.step {
        step.seats.clear();
        step.conditions.clear();
        step.baselines.clear();
        step.first = false;
    }
    Spec {
        agent: Some(share.agent.agent.name().to_owned()),
        model: share.model.clone(),
        fan: None,
        member: Some(Member {
            fan: fan.id.name().clone(),
            pick: None,
        }),
        ..spec
    }
}
