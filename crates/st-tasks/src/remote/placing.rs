//! Which machine each worker gets: one that has a free slot, answers, and has the agent.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use st_gates::Variables;
use st_graph::{SubjectId, View};

use super::wire::{Greeting, Request};
use super::{Fleet, LOCAL, Machine, Machines, Remote};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::machine::TaskState;
use crate::project::Project;
use crate::store::{self, Scope};
use crate::task::{Spec, Task};
use crate::{fan, gates};

/// One start asks a machine once.
const FRESH: Duration = Duration::from_secs(2);

/// What machines have just answered.
#[derive(Debug, Default)]
pub(crate) struct Greetings(Mutex<HashMap<String, (Instant, Greeting)>>);

/// The workers that hold a slot, in any run. One that only waits for a gate holds none.
#[derive(Debug, Default)]
pub(crate) struct Usage {
    taken: HashMap<String, usize>,
    pub holders: Vec<SubjectId>,
}

impl Usage {
    pub(crate) fn of(view: &View<'_>) -> Result<Self> {
        let mut usage = Self::default();
        for task in store::tasks(view, Scope::All, None, &TaskState::ACTIVE)? {
            if task.spec.machine.is_some() && task.spec.fan.is_none() && !task.is_parked() {
                let name = task.remote().map_or(LOCAL, |remote| &remote.machine.name);
                *usage.taken.entry(name.to_owned()).or_default() += 1;
                usage.holders.push(task.key);
            }
        }
        Ok(usage)
    }

    fn of_machine(&self, name: &str) -> usize {
        self.taken.get(name).copied().unwrap_or_default()
    }

    /// Whether there are slots for workers on these machines. A fan that could never fit gets idle ones.
    pub(crate) fn has_room(&self, fleet: &Fleet, names: &[String]) -> bool {
        names.iter().all(|name| {
            let (needed, taken) = (
                names.iter().filter(|it| *it == name).count(),
                self.of_machine(name),
            );
            taken == 0
                || fleet
                    .slots(name)
                    .is_none_or(|slots| taken + needed <= slots)
        })
    }

    /// A machine for each worker, whether or not there is room. One that is `kept` stays where it is.
    fn deal(
        &self,
        fleet: &Fleet,
        wanted: &Machines,
        kept: &[Option<String>],
        down: &[String],
    ) -> Option<Vec<String>> {
        let mut open = fleet.candidates(wanted);
        let in_turn = kept.len() > 1 && !wanted.names().is_empty();
        open.retain(|name| !down.iter().any(|it| it == name) || in_turn);
        let mut dealt = Vec::<String>::new();
        for (index, kept) in kept.iter().enumerate() {
            let load = |name: &&str| {
                let taken = self.of_machine(name) + dealt.iter().filter(|it| it == name).count();
                (fleet.slots(name).is_some_and(|slots| taken >= slots), taken)
            };
            let free = match in_turn {
                true => open.get(index % open.len()).copied(),
                false => open.iter().copied().min_by_key(load),
            };
            dealt.push(kept.as_deref().or(free)?.to_owned());
        }
        dealt
            .iter()
            .all(|name| !down.contains(name))
            .then_some(dealt)
    }

    /// Whether the task could have its slots now, if every machine answers.
    pub(crate) fn admits(&self, fleet: &Fleet, wanted: &Machines, workers: usize) -> bool {
        let dealt = self.deal(fleet, wanted, &vec![None; workers], &[]);
        dealt.is_none_or(|names| self.has_room(fleet, &names))
    }
}

/// Where one worker is to run.
pub(crate) struct Berth {
    pub name: String,
    pub remote: Option<Remote>,
    /// It knows the agents that are installed there.
    pub config: Config,
    pub lacks_tmux: bool,
}

impl Spec {
    pub(crate) fn workers(&self) -> usize {
        self.fan.map_or(1, |size| size.get().into())
    }

    /// The other machines that its gates name.
    pub(crate) fn hosts(&self, variables: &Variables) -> Result<BTreeSet<String>> {
        let gates = gates::of(self)?;
        let hosts = gates.iter().filter_map(|gate| gate.host(variables));
        Ok(hosts.filter(|host| host != LOCAL).collect())
    }
}

impl Project {
    fn greet(&self, machine: &Machine, config: &Config) -> Result<Greeting> {
        let known = || {
            self.greetings
                .0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        if let Some((_, greeting)) = known()
            .get(&machine.name)
            .filter(|(at, _)| at.elapsed() < FRESH)
        {
            return Ok(greeting.clone());
        }
        let greeting: Greeting = self
            .link(machine)?
            .ask_stranger(&Request::Greet(config.all_agents()))?;
        let machine = machine.name.clone();
        if let Err(why) = &greeting.git {
            return Err(Error::Unfit {
                machine,
                why: format!("git is {why}"),
            });
        }
        known().insert(machine, (Instant::now(), greeting.clone()));
        Ok(greeting)
    }

    /// Refuses machines that are unknown, out of reach or unfit.
    pub(crate) fn require_machines(
        &self,
        config: &Config,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<()> {
        for name in names {
            let machine = config.fleet.machine(name.as_ref())?;
            machine
                .map(|machine| self.greet(&machine, config))
                .transpose()?;
        }
        Ok(())
    }

    /// A berth for each of the task's workers. Of machines that it may choose from, one that is out of
    /// reach is passed over.
    pub(crate) fn berths(&self, task: &Task, config: &Config) -> Result<Vec<Berth>> {
        let here = || Berth {
            name: LOCAL.to_owned(),
            remote: None,
            config: config.clone(),
            lacks_tmux: false,
        };
        let Some(wanted) = &task.spec.machine else {
            return Ok(Vec::from_iter((0..task.spec.workers()).map(|_| here())));
        };
        config.fleet.require(wanted)?;
        let (usage, mut earlier) = self
            .store
            .read(|view| Ok((Usage::of(view)?, fan::members(view, task)?)))?;
        earlier.extend(task.spec.fan.is_none().then(|| task.clone()));
        let kept = |task: &Task| {
            task.tree().filter(|tree| tree.worktree.exists())?;
            Some(
                task.remote()
                    .map_or(LOCAL, |it| &it.machine.name)
                    .to_owned(),
            )
        };
        let kept =
            Vec::from_iter((0..task.spec.workers()).map(|at| earlier.get(at).and_then(kept)));
        let berth = |name: &String| {
            let Some(machine) = config.fleet.machine(name)? else {
                return Ok(here());
            };
            let greeting = self.greet(&machine, config)?;
            Ok(Berth {
                name: name.clone(),
                config: config.on(name, greeting.agents),
                remote: Some(Remote::new(machine)),
                lacks_tmux: !greeting.has_tmux,
            })
        };
        // Those that failed a moment ago are tried only if no other will do.
        let was_down = |name: &&str| {
            let link = config
                .fleet
                .entry(name)
                .and_then(|machine| self.link(&machine).ok());
            link.is_some_and(|link| link.was_down())
        };
        let mut down = Vec::from_iter(
            config
                .fleet
                .candidates(wanted)
                .into_iter()
                .filter(was_down)
                .map(String::from),
        );
        if usage.deal(&config.fleet, wanted, &kept, &down).is_none() {
            down.clear();
        }
        let mut failure = Error::NoSlot(task.id.clone());
        while let Some(names) = usage.deal(&config.fleet, wanted, &kept, &down) {
            match names
                .iter()
                .map(|name| berth(name).map_err(|error: Error| (name, error)))
                .collect()
            {
                Err((name, error)) if error.is_out_of_reach() => {
                    down.push(name.clone());
                    failure = error;
                }
                berths => return berths.map_err(|(_, error)| error),
            }
        }
        Err(failure)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deal(taken: &[(&str, usize)], wanted: &str, workers: usize, down: &[&str]) -> String {
        let fleet: Fleet = toml::from_str("a.slots = 2\nb.slots = 1\nc.ssh = 'c'").unwrap();
        let usage = Usage {
            taken: taken
                .iter()
                .map(|&(name, n)| (name.to_owned(), n))
                .collect(),
            holders: Vec::new(),
        };
        let down = Vec::from_iter(down.iter().map(|&name| name.to_owned()));
        match usage.deal(
            &fleet,
            &wanted.parse().unwrap(),
            &vec![None; workers],
            &down,
        ) {
            None => "none".to_owned(),
            Some(names) if usage.has_room(&fleet, &names) => names.join(""),
            Some(_) => "full".to_owned(),
        }
    }

    #[test]
    fn workers_go_where_there_is_room() {
        assert_eq!(deal(&[], "any", 3, &[]), "aba");
        assert_eq!(deal(&[("a", 1), ("b", 1)], "any", 1, &[]), "a");
        assert_eq!(deal(&[("a", 2), ("b", 1)], "any", 1, &[]), "full");
        assert_eq!(deal(&[("b", 1)], "any", 1, &["a"]), "full");
        assert_eq!(deal(&[], "any", 1, &["a", "b"]), "none");
        assert_eq!(deal(&[("c", 9), ("b", 1)], "b,c", 1, &[]), "c");
    }

    #[test]
    fn a_fan_takes_a_list_in_turn_and_waits_for_all_its_slots() {
        assert_eq!(deal(&[], "c,b", 4, &[]), "cbcb");
        assert_eq!(deal(&[("a", 1)], "a", 2, &[]), "full");
        assert_eq!(deal(&[], "c,b", 2, &["b"]), "none");
    }
}
