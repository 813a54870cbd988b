//! Checking a mission's file, and making a run of it. All is checked before anything is stored.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::time::SystemTime;

use serde::Serialize;
use st_gates::Variables;
use st_graph::{Change, SubjectId};

use super::parse::parse;
use super::plan::{Mission, Planned};
use super::record::Record;
use super::step::{Role, Step, shown};
use crate::config::Config;
use crate::create::WorkOptions;
use crate::error::{Error, Result};
use crate::facts::check_subject;
use crate::gates::read_kdl;
use crate::machine::TaskState;
use crate::name::{Id, Name, closest};
use crate::owns::Owns;
use crate::project::Project;
use crate::remote::Machines;
use crate::runs;
use crate::store::{self, Scope};
use crate::task::{GateSpec, Spec};
use crate::variables::of_mission;

/// Linux passes no longer variable to a program.
const LONGEST_INPUT: usize = 120 * 1024;

/// What a mission's file declares.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MissionSummary {
    /// Its ID.
    pub mission: String,
    /// `ready`, `draft` or `retired`.
    pub state: String,
    /// The inputs that a run needs.
    pub inputs: Vec<String>,
    /// Its steps, each after those that it depends on.
    pub steps: Vec<Name>,
}

/// What the caller gives a mission.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MissionOptions {
    /// A name and a value for each of its inputs.
    pub inputs: Vec<(String, String)>,
    /// The agent for steps and seats that name none.
    pub agent: Option<String>,
    /// Snapshot a folder without git although it is past the limits.
    pub any_size: bool,
}

/// Reads a mission and runs nothing. [`Error::Invalid`] has every fault in it.
pub fn check_mission(file: &Path) -> Result<MissionSummary> {
    let mission = read(file)?;
    Ok(MissionSummary {
        mission: mission.id,
        state: mission.withheld.unwrap_or_else(|| "ready".to_owned()),
        inputs: mission.inputs.into_iter().map(|it| it.name).collect(),
        steps: mission.steps.into_iter().map(|it| it.name).collect(),
    })
}

fn read(file: &Path) -> Result<Mission> {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    Ok(parse(&file.to_string_lossy(), &stem, &read_kdl(file)?)?)
}

impl Project {
    /// Makes a new run of a mission, and has this value act on it from now on. Nothing starts before
    /// [`Project::run_plan`].
    ///
    /// Also says whether the run became the project's current one, which it does unless that has
    /// unfinished tasks.
    pub fn open_mission(&mut self, file: &Path, options: &MissionOptions) -> Result<(Name, bool)> {
        self.coordinator_only()?;
        let mut mission = read(file)?;
        if let Some(state) = &mission.withheld {
            let why = format!("its state is {state}; only state=\"ready\" runs");
            return Err(Error::unreadable(
                &format!("the mission {}", mission.id),
                why,
            ));
        }
        let inputs = match_inputs(&mission, &options.inputs)?;
        let wanted = self.environment.run.take();
        let config = self.config()?;
        let mut template = self.new_spec(&config, &WorkOptions::default())?;
        template.any_size = options.any_size;
        self.place_steps(&mut mission, &inputs, &template, &config)?;
        if mission.steps.iter().any(|step| step.worktree) {
            self.require_ground(&template)?;
        }
        fill_seats(&mut mission, &config, options.agent.as_deref())?;
        let mut record = Record {
            whole: add_whole(&mut mission)?,
            deadline: mission.timeout.map(|limit| SystemTime::now() + limit),
            id: mission.id,
            inputs,
            brief: mission.brief,
            baselines: mission.baselines,
            ..Record::default()
        };

        let (run, current) = self.store.write(|change| {
            let open = Vec::from_iter(TaskState::ALL.into_iter().filter(|it| !it.has_ended()));
            let current = match self.current_run(change)? {
                Some(run) => store::list(change, Scope::All, Some(&run.name), &open)?.is_empty(),
                None => true,
            };
            let name = wanted.map_or_else(|| runs::free_name(change, &record.id), Ok)?;
            let run = self.add_run(change, name, current)?.name;
            let mut maker = Maker {
                change,
                variables: of_mission(&run, Some(&record)),
                run: &run,
                template: &template,
                agent: options.agent.as_deref(),
                keys: HashMap::new(),
                work: Vec::new(),
            };
            for planned in mission.steps {
                maker.add(planned, &mut record)?;
            }
            record.save(change, &run)?;
            Ok((run, current))
        })?;
        self.environment.run = Some(run.clone());
        Ok((run, current))
    }

    /// Fills in each step's machine, and refuses one that a step or a gate needs and cannot have.
    fn place_steps(
        &self,
        mission: &mut Mission,
        inputs: &BTreeMap<String, String>,
        template: &Spec,
        config: &Config,
    ) -> Result<()> {
        let with = |all: Variables, (name, value)| all.with(format!("input.{name}"), value);
        let variables = inputs.iter().fold(Variables::new(), with);
        let (mut wanted, mut needed) = (HashSet::new(), BTreeSet::new());
        for step in &mut mission.steps {
            if let Some(name) = &mut step.machine {
                let machines: Machines = shown(name, &variables).parse()?;
                step.worktree |= !machines.is_local();
                if machines.names().len() == 1 || step.fan.is_some() {
                    needed.extend(machines.names().iter().cloned());
                }
                *name = machines.to_string();
                wanted.insert(machines);
            }
        }
        wanted.iter().try_for_each(|it| config.fleet.require(it))?;
        let gates = mission
            .steps
            .iter()
            .flat_map(|step| &step.gates)
            .chain(&mission.gates);
        let hosted = gates.filter(|text| text.contains("host")).cloned();
        let all = Spec {
            gates: hosted.map(GateSpec::Kdl).collect(),
            ..template.clone()
        };
        needed.extend(
            all.hosts(&variables)?
                .into_iter()
                .filter(|host| !host.contains('$')),
        );
        self.require_machines(config, needed)
    }
}

fn match_inputs(mission: &Mission, given: &[(String, String)]) -> Result<BTreeMap<String, String>> {
    let (mut inputs, mut faults) = (BTreeMap::new(), Vec::new());
    let declared = || mission.inputs.iter().map(|input| input.name.as_str());
    for (name, value) in given {
        match mission.inputs.iter().find(|input| input.name == *name) {
            None => faults.push(match closest(name, declared()) {
                Some(meant) => format!("the mission has no input {name}; did you mean {meant}?"),
                None => format!("the mission has no input {name}"),
            }),
            Some(_) if inputs.insert(name.clone(), value.clone()).is_some() => {
                faults.push(format!("{name} is given twice"));
            }
            Some(_) if value.len() > LONGEST_INPUT || value.contains('\0') => {
                faults.push(format!("{name} is not text of up to 120 KiB"));
            }
            Some(input) if input.resource && check_subject(value).is_err() => {
                faults.push(format!("{name} must name a subject, like resource/spec"));
            }
            Some(_) => {}
        }
    }
    let missing = declared().filter(|name| !inputs.contains_key(*name));
    faults.extend(missing.map(|name| format!("{name} is missing: add --input {name}=VALUE")));
    match faults.is_empty() {
        true => Ok(inputs),
        false => Err(Error::Inputs(faults)),
    }
}

/// Gives each seat its agent, and refuses one that is not installed before any work is done.
fn fill_seats(mission: &mut Mission, config: &Config, default: Option<&str>) -> Result<()> {
    let mut agents = HashSet::new();
    let elsewhere = mission
        .steps
        .iter()
        .find_map(|step| step.machine.as_ref()?.parse().ok());
    if default.is_some() {
        config.reaching(elsewhere.as_ref()).agents(default)?;
    }
    for Planned {
        step, fan, machine, ..
    } in &mut mission.steps
    {
        if step.seats.is_empty() && !step.agentless && (fan.is_none() || default.is_none()) {
            agents.insert((default.map(String::from), machine.clone()));
        }
        for seat in &mut step.seats {
            let own = seat.subject.rsplit('/').next();
            let own = own.filter(|name| config.knows_agent(name));
            seat.agent = seat.agent.take().or(own.or(default).map(String::from));
            agents.insert((seat.agent.clone(), machine.clone()));
        }
    }
    agents.into_iter().try_for_each(|(agent, machine)| {
        let machine = machine.map(Machines::try_from).transpose()?;
        config
            .reaching(machine.as_ref())
            .agent(agent.as_deref())
            .map(drop)
    })
}

/// Adds the step that holds the mission's own products and gates, if it has any.
fn add_whole(mission: &mut Mission) -> Result<Option<Name>> {
    if mission.gates.is_empty() {
        return Ok(None);
    }
    let (mut name, mut number) = ("mission".parse::<Name>()?, 1);
    while mission.steps.iter().any(|step| step.name == name) {
        number += 1;
        name = format!("mission-{number}").parse()?;
    }
    let whole = Planned {
        name: name.clone(),
        step: Step {
            role: Role::Whole,
            agentless: true,
            ..Step::default()
        },
        needs: Vec::new(),
        timeout: None,
        attempts: 1,
        owns: Vec::new(),
        worktree: false,
        fan: None,
        machine: None,
        gates: std::mem::take(&mut mission.gates),
    };
    let place = (mission.steps).partition_point(|it| it.step.role == Role::Work);
    mission.steps.insert(place, whole);
    Ok(Some(name))
}

/// Turns steps into tasks.
struct Maker<'a> {
    change: &'a Change<'a>,
    run: &'a Name,
    variables: Variables,
    template: &'a Spec,
    agent: Option<&'a str>,
    keys: HashMap<Name, SubjectId>,
    /// Every task so far that is not in `finally`.
    work: Vec<SubjectId>,
}

impl Maker<'_> {
    fn add(&mut self, planned: Planned, record: &mut Record) -> Result<()> {
        let Planned { name, mut step, .. } = planned;
        let variables = self.variables.clone().with("ST_STEP", name.as_str());
        let mut deps = Vec::from_iter(planned.needs.iter().map(|(name, _)| self.keys[name]));
        if step.role != Role::Work {
            deps.extend(&self.work);
            deps.sort();
            deps.dedup();
        }
        step.ends = planned.needs.into_iter().collect();
        step.first = deps.is_empty() && !record.baselines.is_empty();
        for seat in &mut step.seats {
            seat.subject = shown(&seat.subject, &variables);
            seat.model = seat.model.as_ref().map(|model| shown(model, &variables));
        }
        if step.is_watched() {
            record.watched.push(name.clone());
        }
        let text = match &step.brief {
            Some(brief) => brief.prose("", &variables),
            None => format!("The products and gates of the mission {}.", record.id),
        };
        let (role, has_agent) = (step.role, !step.agentless);
        let defaults = self.template.gates.iter().filter(|_| has_agent).cloned();
        let agent = self.agent.filter(|_| has_agent && step.seats.is_empty());
        let here = variables.with("ST_WORKSPACE", ".");
        let owns = Vec::from_iter(planned.owns.iter().map(|glob| shown(glob, &here)));
        let owns = match owns.is_empty() {
            true => owns,
            false => owns
                .join(",")
                .parse::<Owns>()?
                .anchored(&self.template.dir)?,
        };
        let spec = Spec {
            agent: agent.map(String::from),
            worktree: planned.worktree,
            fan: planned.fan,
            machine: planned.machine.map(Machines::try_from).transpose()?,
            gates: (defaults.chain(planned.gates.into_iter().map(GateSpec::Kdl))).collect(),
            attempts: planned.attempts,
            timeout: planned.timeout,
            owns,
            step: Some(step),
            ..self.template.clone()
        };
        let id = Id::new(self.run.clone(), name.clone());
        let key = store::insert(self.change, id, Scope::Plan, &deps, spec)?.key;
        store::set_text(self.change, key, &text)?;
        self.keys.insert(name, key);
        self.work.extend((role != Role::Finally).then_some(key));
        Ok(())
    }
}
