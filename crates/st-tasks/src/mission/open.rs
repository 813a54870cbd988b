//! Checking a mission's file, and making a run of it. All is checked before anything is stored.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::SystemTime;

use serde::Serialize;
use st_gates::kdl::Registry;
use st_graph::{Change, SubjectId, View};

use super::declare::{Declarer, work_of};
use super::parse::parse_missions;
use super::plan::{Mission, Planned};
use crate::config::{self, Config};
use crate::control::inbox;
use crate::model::{
    Declaration, Error, Id, MissionRecord, Name, Result, Role, Spec, closest, count, listed,
};
use crate::services::Services;
use crate::store::{self, Run, Scope, facts, runs};
use crate::sys::Digest;
use crate::workspace;

/// Inputs become environment variables, and Linux limits each of those to 128 KiB.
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
    /// The IDs of the file's other missions, if they were checked too.
    pub others: Vec<String>,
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
    /// Where its work starts and where it is merged.
    pub branches: workspace::BranchOptions,
    /// The ID of the mission, in a file that has several.
    pub mission: Option<String>,
}

/// Of the mission that is `wanted`, or else of the first, once all have been checked.
pub(crate) fn summarize_mission(
    registry: &Registry,
    file: &Path,
    wanted: Option<&str>,
) -> Result<MissionSummary> {
    Ok(summary_of(parse_missions(
        registry,
        file,
        &config::read_kdl(file)?,
        wanted,
    )?))
}

pub(super) fn summary_of(mut missions: Vec<Mission>) -> MissionSummary {
    let mission = missions.remove(0);
    let steps = mission
        .steps
        .into_iter()
        .filter(|it| it.step.role != Role::Whole);
    MissionSummary {
        mission: mission.id,
        state: mission.withheld.unwrap_or_else(|| "ready".to_owned()),
        inputs: mission.inputs.into_iter().map(|it| it.name).collect(),
        steps: steps.map(|it| it.name).collect(),
        others: missions.into_iter().map(|it| it.id).collect(),
    }
}

/// The one mission of `file` that is meant, if it may run.
pub(super) fn read_ready(
    registry: &Registry,
    file: &Path,
    wanted: Option<&str>,
) -> Result<Mission> {
    let mut missions = parse_missions(registry, file, &config::read_kdl(file)?, wanted)?;
    if missions.len() > 1 {
        let ids = listed(&Vec::from_iter(missions.iter().map(|it| &it.id)));
        let why = format!("it has several missions; choose one of {ids} with --mission");
        return Err(Error::unusable(&file.to_string_lossy(), why));
    }
    let mission = missions.remove(0);
    if let Some(state) = &mission.withheld {
        let why = format!("its state is {state}; only state=\"ready\" runs");
        return Err(Error::unusable(&format!("the mission {}", mission.id), why));
    }
    Ok(mission)
}

/// A digest of each step as its file has it, by which a revision tells that from later edits.
pub(super) type Digests = BTreeMap<Name, String>;

pub(super) fn digests_of(steps: &[Planned]) -> Digests {
    let digest = |it: &Planned| {
        Digest::default()
            .text(&serde_json::to_string(it).unwrap_or_default())
            .finish()
    };
    steps
        .iter()
        .map(|it| (it.name.clone(), digest(it)))
        .collect()
}

/// A mission that has passed every check, and can be stored as the run that it is named for.
pub(crate) struct CheckedMission {
    pub run: Name,
    record: MissionRecord,
    most_runs: Option<u32>,
    documents: BTreeMap<String, String>,
    digests: Digests,
    steps: Vec<Declaration>,
}

impl CheckedMission {
    /// Reads `file`, and refuses what could not run. Its steps get the folder and the defaults of `template`. Without
    /// a name, the run gets one that is free now.
    pub(crate) fn new(
        services: &Services,
        config: &Config,
        mut template: Spec,
        file: &Path,
        run: Option<Name>,
        options: &MissionOptions,
    ) -> Result<Self> {
        let mission = read_ready(&services.registry, file, options.mission.as_deref())?;
        let free_name = || {
            services
                .store
                .read(|view| runs::free_name(view, &mission.id))
        };
        let (run, now) = (run.map_or_else(free_name, Ok)?, SystemTime::now());
        let mut record = MissionRecord {
            inputs: match_inputs(&mission, &options.inputs)?,
            whole: whole_of(&mission.steps),
            deadline: mission.timeout.map(|limit| now + limit),
            started: Some(now),
            timeout: mission.timeout,
            budget: mission.budget,
            agent: options.agent.clone(),
            dir: Some(template.dir.clone()),
            requester: Some(inbox::person(services, None)?),
            id: mission.id,
            brief: mission.brief,
            baselines: mission.baselines,
            observed: mission.observed,
            ..MissionRecord::default()
        };
        template.any_size = options.any_size;
        let (digests, work) = (digests_of(&mission.steps), work_of(&mission.steps));
        let declarer = Declarer::new(services, config, template, &run, &record)?;
        let steps = mission
            .steps
            .into_iter()
            .map(|it| declarer.declare(it, &work));
        let mut steps = steps.collect::<Result<Vec<_>>>()?;
        declarer.require_means(&steps)?;
        steps.iter_mut().for_each(|it| watch(it, &mut record));
        Ok(Self {
            run,
            record,
            most_runs: mission.most_runs,
            documents: mission.documents,
            digests,
            steps,
        })
    }

    /// Refuses one run more than `concurrent-runs` allows in the project.
    pub(crate) fn require_room(&self, view: &View<'_>, project: &Path) -> Result<()> {
        let Some(most) = self.most_runs else {
            return Ok(());
        };
        let mut unfinished = Vec::new();
        for run in runs::runs_of(view, project)? {
            if runs::mission_of(view, &run.name)?.is_some_and(|it| it.id == self.record.id)
                && runs::tally(view, &run.name)?
                    .keys()
                    .any(|it| !it.has_ended())
            {
                unfinished.push(run.name);
            }
        }
        match unfinished
            .first()
            .filter(|_| unfinished.len() >= most as usize)
        {
            None => Ok(()),
            Some(oldest) => Err(Error::Declined {
                what: format!(
                    "the mission {} may have {} at a time, and has {}",
                    self.record.id,
                    count(most as usize, "unfinished run"),
                    listed(&unfinished)
                ),
                advice: format!(
                    "st task run --run {oldest} finishes it, and st run cancel --run {oldest} ends it"
                ),
            }),
        }
    }

    /// Makes its steps the tasks of its run, which has just been added.
    pub(crate) fn store(self, change: &Change<'_>) -> Result<()> {
        let mut keys = HashMap::new();
        for step in self.steps {
            add_step(change, &self.run, step, &mut keys)?;
        }
        Run::edit(change, &self.run, |record| {
            record.budget = self.record.budget
        })?;
        save_sources(change, &self.run, &self.digests, &self.documents)?;
        self.record.save(change, &self.run)
    }
}

pub(super) fn whole_of(steps: &[Planned]) -> Option<Name> {
    let whole = steps.iter().find(|it| it.step.role == Role::Whole);
    whole.map(|it| it.name.clone())
}

/// Has the mission's baselines hold back a step that follows no other, and lists it if it waits for predicates.
pub(super) fn watch(declared: &mut Declaration, record: &mut MissionRecord) {
    if let Some(step) = &mut declared.spec.step {
        step.first = declared.needs.is_empty() && !record.baselines.is_empty();
        if step.is_watched()
            && (record.revisions.is_none() || !record.watched.contains(&declared.name))
        {
            record.watched.push(declared.name.clone());
        }
    }
}

/// `keys` has those of the steps that it needs, and gets its own.
pub(super) fn add_step(
    change: &Change<'_>,
    run: &Name,
    step: Declaration,
    keys: &mut HashMap<Name, SubjectId>,
) -> Result<()> {
    let deps = Vec::from_iter(step.needs.iter().map(|name| keys[name]));
    let id = Id::new(run.clone(), step.name.clone());
    let key = store::insert(change, id, Scope::Plan, &deps, step.spec)?.key;
    keys.insert(step.name, key);
    store::set_text(change, key, &step.text)
}

/// These lie beside the mission's record, which is read far more often.
pub(super) fn save_sources(
    change: &Change<'_>,
    run: &Name,
    digests: &Digests,
    documents: &BTreeMap<String, String>,
) -> Result<()> {
    let key = Run::named(change, run)?.key;
    change.set_field(key, "digests", digests)?;
    Ok(change.set_field(key, "documents", documents)?)
}

pub(super) fn match_inputs(
    mission: &Mission,
    given: &[(String, String)],
) -> Result<BTreeMap<String, String>> {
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
            Some(input) if input.resource && facts::check_subject(value).is_err() => {
                faults.push(format!("{name} must name a subject, like resource/spec"));
            }
            Some(_) => {}
        }
    }
    let missing = declared().filter(|name| !inputs.contains_key(*name));
    faults.extend(missing.map(|name| format!("{name} is missing: add --input {name}=VALUE")));
    if faults.is_empty() {
        Ok(inputs)
    } else {
        Err(Error::Inputs(faults))
    }
}
