//! Which machine each worker gets: one that has a free slot, answers, and has the agent.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::{Duration, Instant};

use st_graph::{SubjectId, View};

use super::connection::Connection;
use super::kubernetes;
use super::wire::{MachineInfo, Request};
use crate::config::{Config, MachineConfig};
use crate::model::{Error, LOCAL, Machine, Machines, Remote, Result, Task, TaskState};
use crate::services::Services;
use crate::store::{self, Scope, fans};

/// How long a machine's answer is reused, so that one start asks it only once.
const ANSWER_LIFETIME: Duration = Duration::from_secs(2);

/// The workers that hold a slot, in any run. One that only waits for a gate holds none.
#[derive(Debug, Default)]
pub(crate) struct SlotUsage {
    taken: HashMap<String, usize>,
    pub holders: Vec<SubjectId>,
}

impl SlotUsage {
    pub(crate) fn of(view: &View<'_>) -> Result<Self> {
        let mut usage = Self::default();
        for task in store::tasks(view, Scope::All, None, &TaskState::ACTIVE)? {
            // A loop holds the slot for its rounds, but for the further workers of their fans.
            let is_in_loops_slot = task.spec.round.is_some() && task.spec.member.is_none();
            if task.spec.machine.is_some()
                && !task.spec.is_fan()
                && !is_in_loops_slot
                && !task.waits_on_gates()
            {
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

    /// Whether there are slots for workers on these machines. An idle machine always has room, or a
    /// fan with more workers than it has slots could never start.
    pub(crate) fn has_room(&self, machines: &MachineConfig, names: &[String]) -> bool {
        names.iter().all(|name| {
            let (needed, taken) = (
                names.iter().filter(|it| *it == name).count(),
                self.of_machine(name),
            );
            taken == 0
                || machines
                    .slots(name)
                    .is_none_or(|slots| taken + needed <= slots)
        })
    }

    /// A machine for each worker, whether or not there is room. One that is `kept` stays where it is.
    fn assign(
        &self,
        machines: &MachineConfig,
        wanted: &Machines,
        kept: &[Option<String>],
        down: &[String],
    ) -> Option<Vec<String>> {
        let mut open = machines.candidates(wanted);
        let in_turn = kept.len() > 1 && !wanted.names().is_empty();
        open.retain(|name| !down.iter().any(|it| it == name) || in_turn);
        let mut assigned = Vec::<String>::new();
        for (index, kept) in kept.iter().enumerate() {
            let load = |name: &&str| {
                let taken = self.of_machine(name) + assigned.iter().filter(|it| it == name).count();
                (
                    machines.slots(name).is_some_and(|slots| taken >= slots),
                    taken,
                )
            };
            let free = if in_turn {
                open.get(index % open.len()).copied()
            } else {
                open.iter().copied().min_by_key(load)
            };
            assigned.push(kept.as_deref().or(free)?.to_owned());
        }
        assigned
            .iter()
            .all(|name| !down.contains(name))
            .then_some(assigned)
    }

    /// Whether the task could have its slots now, if every machine answers.
    pub(crate) fn admits(
        &self,
        machines: &MachineConfig,
        wanted: &Machines,
        workers: usize,
    ) -> bool {
        let assigned = self.assign(machines, wanted, &vec![None; workers], &[]);
        assigned.is_none_or(|names| self.has_room(machines, &names))
    }
}

/// Where one worker is to run.
pub(crate) struct MachineSlot {
    pub name: String,
    pub remote: Option<Remote>,
    /// The config, limited to the agents that are installed there.
    pub config: Config,
    pub lacks_tmux: bool,
}

/// Finds machines for workers, and remembers for a moment what they answered.
pub(crate) struct MachineFinder<'a> {
    services: &'a Services,
    pub config: &'a Config,
    answers: RefCell<HashMap<String, (Instant, MachineInfo)>>,
    pinned: RefCell<HashMap<String, Machine>>,
}

impl<'a> MachineFinder<'a> {
    pub(crate) fn new(services: &'a Services, config: &'a Config) -> Self {
        Self {
            services,
            config,
            answers: RefCell::default(),
            pinned: RefCell::default(),
        }
    }

    /// A cluster is looked up once, so that a run stays in it when the user switches to another context.
    fn pinned(&self, machine: &Machine) -> Result<Machine> {
        Ok(match self.pinned.borrow_mut().entry(machine.name.clone()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new
                .insert(kubernetes::pinned(self.services, machine)?)
                .clone(),
        })
    }

    fn greet(&self, machine: &Machine) -> Result<MachineInfo> {
        if let Some((at, info)) = self.answers.borrow().get(&machine.name)
            && at.elapsed() < ANSWER_LIFETIME
        {
            return Ok(info.clone());
        }
        let agents = self.config.all_agents();
        if machine.has_pods() {
            // There is nobody to ask before a pod runs. Each is checked as it starts.
            return self.pinned(machine).map(|_| MachineInfo {
                git: Ok(String::new()),
                has_tmux: true,
                agents: agents.iter().map(|it| it.name().to_owned()).collect(),
                knows_acp: true,
            });
        }
        let request = Request::Greet(agents.clone());
        let (_, mut info): (_, MachineInfo) =
            Connection::to_machine(self.services, machine)?.ask_first(&request)?;
        for agent in agents
            .iter()
            .filter(|it| it.speaks_acp() && !info.knows_acp)
        {
            info.agents.remove(agent.name());
        }
        let machine = machine.name.clone();
        if let Err(why) = &info.git {
            return Err(Error::Unfit {
                machine,
                why: format!("git is {why}"),
            });
        }
        self.answers
            .borrow_mut()
            .insert(machine, (Instant::now(), info.clone()));
        Ok(info)
    }

    /// Refuses machines that are unknown, out of reach or unfit.
    pub(crate) fn require(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<()> {
        for name in names {
            let machine = self.config.machines.machine(name.as_ref())?;
            machine.map(|machine| self.greet(&machine)).transpose()?;
        }
        Ok(())
    }

    /// A machine for each of the task's workers. Of machines that it may choose from, one that is out of
    /// reach is passed over.
    pub(crate) fn slots_for(&self, task: &Task) -> Result<Vec<MachineSlot>> {
        let config = self.config;
        let here = || MachineSlot {
            name: LOCAL.to_owned(),
            remote: None,
            config: config.clone(),
            lacks_tmux: false,
        };
        let Some(wanted) = &task.spec.machine else {
            return Ok(Vec::from_iter(
                (0..task.spec.kind().workers()).map(|_| here()),
            ));
        };
        config.machines.require(wanted)?;
        let (usage, mut earlier) = self
            .services
            .store
            .read(|view| Ok((SlotUsage::of(view)?, fans::members(view, task)?)))?;
        earlier.extend((!task.spec.is_fan()).then(|| task.clone()));
        let kept = |task: &Task| {
            task.tree().filter(|tree| tree.worktree.exists())?;
            Some(
                task.remote()
                    .map_or(LOCAL, |it| &it.machine.name)
                    .to_owned(),
            )
        };
        let kept = Vec::from_iter(
            (0..task.spec.kind().workers()).map(|at| earlier.get(at).and_then(kept)),
        );
        let slot = |name: &String| {
            let Some(machine) = config.machines.machine(name)? else {
                return Ok(here());
            };
            let info = self.greet(&machine)?;
            Ok(MachineSlot {
                name: name.clone(),
                config: config.on(name, info.agents),
                remote: Some(Remote::new(self.pinned(&machine)?)),
                lacks_tmux: !info.has_tmux,
            })
        };
        // Those that failed a moment ago are tried only if no other will do.
        let was_down = |name: &&str| {
            let connection = config
                .machines
                .entry(name)
                .and_then(|machine| Connection::to_machine(self.services, &machine).ok());
            connection.is_some_and(|connection| connection.was_down())
        };
        let mut down = Vec::from_iter(
            config
                .machines
                .candidates(wanted)
                .into_iter()
                .filter(was_down)
                .map(String::from),
        );
        if usage
            .assign(&config.machines, wanted, &kept, &down)
            .is_none()
        {
            down.clear();
        }
        let mut failure = Error::NoSlot(task.id.clone());
        while let Some(names) = usage.assign(&config.machines, wanted, &kept, &down) {
            match names
                .iter()
                .map(|name| slot(name).map_err(|error: Error| (name, error)))
                .collect()
            {
                Err((name, error)) if error.is_out_of_reach() => {
                    down.push(name.clone());
                    failure = error;
                }
                slots => return slots.map_err(|(_, error)| error),
            }
        }
        Err(failure)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assign(taken: &[(&str, usize)], wanted: &str, workers: usize, down: &[&str]) -> String {
        let machines: MachineConfig =
            toml::from_str("a.slots = 2\nb.slots = 1\nc.ssh = 'c'").unwrap();
        let usage = SlotUsage {
            taken: taken
                .iter()
                .map(|&(name, n)| (name.to_owned(), n))
                .collect(),
            holders: Vec::new(),
        };
        let down = Vec::from_iter(down.iter().map(|&name| name.to_owned()));
        match usage.assign(
            &machines,
            &wanted.parse().unwrap(),
            &vec![None; workers],
            &down,
        ) {
            None => "none".to_owned(),
            Some(names) if usage.has_room(&machines, &names) => names.join(""),
            Some(_) => "full".to_owned(),
        }
    }

    #[test]
    fn workers_go_where_there_is_room() {
        assert_eq!(assign(&[], "any", 3, &[]), "aba");
        assert_eq!(assign(&[("a", 1), ("b", 1)], "any", 1, &[]), "a");
        assert_eq!(assign(&[("a", 2), ("b", 1)], "any", 1, &[]), "full");
        assert_eq!(assign(&[("b", 1)], "any", 1, &["a"]), "full");
        assert_eq!(assign(&[], "any", 1, &["a", "b"]), "none");
        assert_eq!(assign(&[("c", 9), ("b", 1)], "b,c", 1, &[]), "c");
    }

    #[test]
    fn a_fan_takes_a_list_in_turn_and_waits_for_all_its_slots() {
        assert_eq!(assign(&[], "c,b", 4, &[]), "cbcb");
        assert_eq!(assign(&[("a", 1)], "a", 2, &[]), "full");
        assert_eq!(assign(&[], "c,b", 2, &["b"]), "none");
    }
}
