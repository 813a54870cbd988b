//! Runs: the sets of tasks in a project, and which of them is current.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use st_graph::{Change, Subject, SubjectId, View};

use super::tasks::{count, unknown};
use crate::model::{
    Branches, Budget, CommitStyle, Error, MissionRecord, Name, Result, Target, TaskState,
};
use crate::sys::folder_identity;

#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub key: SubjectId,
    pub name: Name,
    pub record: RunRecord,
}

impl Run {
    fn load(view: &View<'_>, subject: &Subject) -> Result<Self> {
        let damaged = || Error::Damaged(subject.name.clone());
        Ok(Self {
            key: subject.id,
            name: subject.name.trim_start_matches("run/").parse()?,
            record: view.field(subject.id, "run")?.ok_or_else(damaged)?,
        })
    }

    pub(crate) fn named(view: &View<'_>, name: &Name) -> Result<Self> {
        match view.find(&format!("run/{name}"))? {
            Some(subject) => Self::load(view, &subject),
            None => Err(unknown("run", name.as_str(), &view.list("run/")?)),
        }
    }

    /// Brings a removed run back, with no tasks, unless there is one of this name.
    pub(crate) fn reopen(change: &Change<'_>, name: &Name, record: RunRecord) -> Result<()> {
        if change.find(&format!("run/{name}"))?.is_some() {
            return Ok(());
        }
        let key = change.create(&format!("run/{name}"), "", &[])?;
        change.set_field(key, "run", &record)?;
        if !is_project(change, &record.project)? {
            set_current(change, &record.project, Some(name))?;
        }
        Self::settle(change, name)
    }

    pub(crate) fn set_stuck(change: &Change<'_>, name: &Name, why: Option<String>) -> Result<()> {
        Self::edit(change, name, |record| record.stuck = why)
    }

    pub(crate) fn edit(
        change: &Change<'_>,
        name: &Name,
        edit: impl FnOnce(&mut RunRecord),
    ) -> Result<()> {
        let mut run = Self::named(change, name)?;
        edit(&mut run.record);
        run.save(change)
    }

    /// Clears the run's merge targets and its stuck mark, once nothing is left to do or to merge.
    pub(crate) fn settle(change: &Change<'_>, name: &Name) -> Result<()> {
        let mut run = Self::named(change, name)?;
        (run.record.target, run.record.stuck) = (None, None);
        run.record.targets.clear();
        run.save(change)
    }

    pub(crate) fn save(&self, change: &Change<'_>) -> Result<()> {
        Ok(change.set_field(self.key, "run", &self.record)?)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RunRecord {
    pub project: PathBuf,
    /// The checkout or folder in which the run was opened.
    pub root: PathBuf,
    /// Set from `task run --merge` until the plan is done. It is the target in the run's first checkout.
    pub target: Option<Target>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<CheckoutTarget>,
    /// The log's position when the run was opened. Facts set before that do not count as its
    /// products.
    #[serde(default)]
    pub since: u64,
    /// Why its scheduler could not go on, until something starts again.
    #[serde(default)]
    pub stuck: Option<String>,
    /// From `--budget` or the mission.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// What the config said at the latest start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_budget: Option<Budget>,
    /// From `--merge-style`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merge_style: Option<CommitStyle>,
    #[serde(default, skip_serializing_if = "Branches::is_unset")]
    pub branches: Branches,
    /// How many tasks the latest `task run` let be at work at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jobs: Option<usize>,
    /// `notify` has been told of its end, and nothing has been started since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_end_announced: bool,
}

impl RunRecord {
    pub(crate) fn budget(&self) -> Option<Budget> {
        self.budget
            .or(self.default_budget)
            .filter(|it| !it.is_unlimited())
    }
}

/// What `task run --merge` merges into, in one checkout.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CheckoutTarget {
    pub root: PathBuf,
    pub target: Target,
}

pub(crate) fn project_subject(key: &Path) -> String {
    format!("project/{}", key.display())
}

pub(crate) fn is_project(view: &View<'_>, key: &Path) -> Result<bool> {
    Ok(current_of(view, key)?.is_some())
}

pub(crate) fn current_of(view: &View<'_>, project: &Path) -> Result<Option<Name>> {
    match view.find(&project_subject(project))? {
        Some(project) => Ok(view.field(project.id, "current")?.flatten()),
        None => Ok(None),
    }
}

pub(crate) fn set_current(change: &Change<'_>, project: &Path, run: Option<&Name>) -> Result<()> {
    let name = project_subject(project);
    let key = match change.find(&name)? {
        Some(project) => project.id,
        None => change.create(&name, "", &[])?,
    };
    change.set_field(key, "identity", &folder_identity(project))?;
    Ok(change.set_field(key, "current", &run)?)
}

pub(crate) fn runs_of(view: &View<'_>, project: &Path) -> Result<Vec<Run>> {
    let all = view.list("run/")?;
    let mut runs = all
        .iter()
        .map(|run| Run::load(view, run))
        .collect::<Result<Vec<_>>>()?;
    runs.retain(|run| run.record.project == project);
    Ok(runs)
}

/// A name like `text` that no run has.
pub(crate) fn free_name(view: &View<'_>, text: &str) -> Result<Name> {
    let stem = Name::resembling(text);
    let (mut name, mut number) = (stem.clone(), 1);
    while view.find(&format!("run/{name}"))?.is_some() {
        number += 1;
        name = format!("{stem}-{number}").parse()?;
    }
    Ok(name)
}

/// How many of the plan's tasks are in each state. States with none are left out.
pub(crate) fn tally(view: &View<'_>, run: &Name) -> Result<BTreeMap<TaskState, usize>> {
    let mut tally = BTreeMap::new();
    for state in TaskState::ALL {
        tally.insert(state, count(view, run, state)?);
    }
    tally.retain(|_, count| *count > 0);
    Ok(tally)
}

/// As [`tally`], of the tasks with these `names` and what they need. None at all means the whole plan.
pub(crate) fn tally_for(
    view: &View<'_>,
    run: &Name,
    names: &[Name],
) -> Result<BTreeMap<TaskState, usize>> {
    if names.is_empty() {
        return tally(view, run);
    }
    let mut tally = BTreeMap::new();
    for key in super::order::with_needs(view, &super::planned_keys(view, run, names)?)? {
        *tally
            .entry(super::state_of(&view.get(key)?.ok_or(Error::Removed)?)?)
            .or_default() += 1;
    }
    Ok(tally)
}

/// How a run stands, as the fact `mission-run/RUN` says it: `running`, `completed`, `failed` or `cancelled`.
pub(crate) fn status(view: &View<'_>, run: &Run) -> Result<&'static str> {
    let (tally, lost) = (
        tally(view, &run.name)?,
        super::order::lost(view, &run.name)?,
    );
    let can_go_on = tally
        .keys()
        .any(|it| it.is_active() || *it == TaskState::Ready);
    // Until its merge, which is the last that may go wrong.
    let is_through = tally.keys().all(|it| it.has_ended()) && run.record.target.is_none();
    Ok(match lost[..] {
        _ if can_go_on || tally.is_empty() => "running",
        [] if is_through => "completed",
        [] => "running",
        _ if lost.iter().any(|it| it.state == TaskState::Failed.as_str()) => "failed",
        _ => "cancelled",
    })
}

/// The files that the run's mission has named as documents, by their subjects.
pub(crate) fn documents(view: &View<'_>, run: &Name) -> Result<BTreeMap<String, String>> {
    Ok(view
        .field(Run::named(view, run)?.key, "documents")?
        .unwrap_or_default())
}

/// The mission that `run` was made from, if any.
pub(crate) fn mission_of(view: &View<'_>, run: &Name) -> Result<Option<MissionRecord>> {
    Ok(view.field(Run::named(view, run)?.key, "mission")?)
}

impl MissionRecord {
    pub(crate) fn save(&self, change: &Change<'_>, run: &Name) -> Result<()> {
        Ok(change.set_field(Run::named(change, run)?.key, "mission", self)?)
    }
}

/// Refuses a run of another project.
pub(crate) fn make_current(change: &Change<'_>, project: &Path, name: &Name) -> Result<()> {
    let run = Run::named(change, name)?;
    if run.record.project != project {
        return Err(Error::OtherProject {
            run: run.name,
            root: run.record.root,
        });
    }
    set_current(change, project, Some(name))
}
