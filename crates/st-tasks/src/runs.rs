//! Runs: the sets of tasks in a project, and which of them is current.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use st_graph::{Change, Subject, SubjectId, View};

use crate::clean::{CleanOptions, require_saved};
use crate::error::{Doing, Error, Result};
use crate::machine::TaskState;
use crate::name::Name;
use crate::project::{Project, unknown};
use crate::store::{self, Scope};
use crate::task::{Target, Task};

#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub key: SubjectId,
    pub name: Name,
    pub record: RunRecord,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunRecord {
    pub project: PathBuf,
    /// The checkout or folder in which the run was opened.
    pub root: PathBuf,
    /// Where `task run --merge` began. It holds until the plan is done.
    pub target: Option<Target>,
    /// The log's position when it was opened. An older fact is no product of it.
    #[serde(default)]
    pub since: u64,
    /// Why its scheduler could not go on, until something starts again.
    #[serde(default)]
    pub stuck: Option<String>,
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
        let mut run = Self::named(change, name)?;
        run.record.stuck = why;
        run.save(change)
    }

    /// Notes that nothing is left to do or to merge.
    pub(crate) fn settle(change: &Change<'_>, name: &Name) -> Result<()> {
        let mut run = Self::named(change, name)?;
        (run.record.target, run.record.stuck) = (None, None);
        run.save(change)
    }

    pub(crate) fn save(&self, change: &Change<'_>) -> Result<()> {
        Ok(change.set_field(self.key, "run", &self.record)?)
    }
}

/// A line of `run list`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunSummary {
    /// The run's name.
    pub name: Name,
    /// Whether commands act on it by default.
    pub current: bool,
    /// How many of its tasks are in each state that any is in.
    pub tasks: BTreeMap<TaskState, usize>,
}

pub(crate) fn project_subject(key: &Path) -> String {
    format!("project/{}", key.display())
}

pub(crate) fn is_project(view: &View<'_>, key: &Path) -> Result<bool> {
    Ok(current_of(view, key)?.is_some())
}

fn current_of(view: &View<'_>, project: &Path) -> Result<Option<Name>> {
    match view.find(&project_subject(project))? {
        Some(project) => Ok(view.field(project.id, "current")?.flatten()),
        None => Ok(None),
    }
}

fn set_current(change: &Change<'_>, project: &Path, run: Option<&Name>) -> Result<()> {
    let name = project_subject(project);
    let key = match change.find(&name)? {
        Some(project) => project.id,
        None => change.create(&name, "", &[])?,
    };
    change.set_field(key, "identity", &crate::moved::identity(project))?;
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

pub(crate) fn tally(view: &View<'_>, run: &Name) -> Result<BTreeMap<TaskState, usize>> {
    let mut tally = BTreeMap::new();
    for state in TaskState::ALL {
        tally.insert(state, store::count(view, run, state)?);
    }
    tally.retain(|_, count| *count > 0);
    Ok(tally)
}

impl Project {
    /// The run that the caller named, else the project's current one, if it has any.
    pub(crate) fn current_run(&self, view: &View<'_>) -> Result<Option<Run>> {
        let name = match &self.environment.run {
            Some(name) => Some(name.clone()),
            None => current_of(view, &self.place.key)?,
        };
        name.map(|name| Run::named(view, &name)).transpose()
    }

    /// The current run's tasks in any of `states`.
    pub(crate) fn run_tasks(&self, scope: Scope, states: &[TaskState]) -> Result<Vec<Task>> {
        self.store.read(|view| match self.current_run(view)? {
            Some(run) => store::tasks(view, scope, Some(&run.name), states),
            None => Ok(Vec::new()),
        })
    }

    /// The current run. A project's first task or worker opens one.
    pub(crate) fn current_or_first_run(&self, change: &Change<'_>) -> Result<Run> {
        match self.current_run(change) {
            Ok(Some(run)) => Ok(run),
            Ok(None) | Err(Error::Unknown { .. }) if !is_project(change, &self.place.key)? => {
                self.open_run(change, self.environment.run.clone())
            }
            Ok(None) => self.open_run(change, None),
            Err(error) => Err(error),
        }
    }

    fn open_run(&self, change: &Change<'_>, name: Option<Name>) -> Result<Run> {
        let folder = self.place.root.file_name().unwrap_or_default();
        let name = name.map_or_else(|| free_name(change, &folder.to_string_lossy()), Ok)?;
        self.add_run(change, name, true)
    }

    pub(crate) fn add_run(&self, change: &Change<'_>, name: Name, current: bool) -> Result<Run> {
        if change.find(&format!("run/{name}"))?.is_some() {
            return Err(Error::RunTaken(name));
        }
        let run = Run {
            key: change.create(&format!("run/{name}"), "", &[])?,
            name,
            record: RunRecord {
                project: self.place.key.clone(),
                root: self.folder(&self.place.root)?,
                target: None,
                since: change.log_position()?,
                stuck: None,
            },
        };
        run.save(change)?;
        if current {
            set_current(change, &self.place.key, Some(&run.name))?;
        }
        Ok(run)
    }

    /// Opens a run and makes it the current one. By default it is named after the project.
    pub fn new_run(&self, name: Option<Name>) -> Result<Name> {
        self.coordinator_only()?;
        self.store
            .write(|change| Ok(self.open_run(change, name)?.name))
    }

    /// Makes one of the project's runs the current one.
    pub fn use_run(&self, name: &Name) -> Result<()> {
        self.coordinator_only()?;
        self.store.write(|change| {
            let run = Run::named(change, name)?;
            if run.record.project != self.place.key {
                return Err(Error::OtherProject {
                    run: run.name,
                    root: run.record.root,
                });
            }
            set_current(change, &self.place.key, Some(name))
        })
    }

    /// The project's runs, oldest first.
    pub fn runs(&self) -> Result<Vec<RunSummary>> {
        self.store.read(|view| {
            let current = self.current_run(view)?.map(|run| run.name);
            let summary = |run: Run| {
                Ok(RunSummary {
                    current: current.as_ref() == Some(&run.name),
                    tasks: tally(view, &run.name)?,
                    name: run.name,
                })
            };
            runs_of(view, &self.place.key)?
                .into_iter()
                .map(summary)
                .collect()
        })
    }

    /// Removes a run with its records, logs and worktrees. It is refused while a worker runs, and
    /// while a worktree holds unmerged work, unless `force` puts that in the trash.
    pub fn remove_run(&self, name: &Name, force: bool) -> Result<()> {
        self.coordinator_only()?;
        let resting = |view: &View<'_>| {
            let tasks = store::tasks(view, Scope::All, Some(name), &TaskState::ALL)?;
            match tasks
                .iter()
                .find(|task| task.state().is_active() && !task.awaits_pick())
            {
                Some(task) => Err(task.refuse("remove")),
                None => Ok((Run::named(view, name)?, tasks)),
            }
        };
        let (_, tasks) = self.store.read(resting)?;
        if !force {
            for task in &tasks {
                self.require_collected(task)?;
                require_saved(task, &CleanOptions::default())?;
            }
        }
        let options = CleanOptions {
            force,
            keep_branch: false,
        };
        // A fan's workers come first, and it ends with the last of them.
        for task in tasks.iter().rev().filter(|task| task.worker.is_some()) {
            self.block_on(None, self.discard(task.key, &options))?;
        }
        self.store.write(|change| {
            let (run, tasks) = resting(change)?;
            for task in tasks.iter().rev() {
                // It was started since, and its worktree would be orphaned.
                if task.tree().is_some() {
                    return Err(task.refuse("remove"));
                }
                change.remove(task.key)?;
            }
            change.remove(run.key)?;
            let project = &run.record.project;
            if current_of(change, project)?.as_ref() == Some(name) {
                let latest = runs_of(change, project)?.pop();
                set_current(change, project, latest.as_ref().map(|run| &run.name))?;
            }
            Ok(())
        })?;
        for task in &tasks {
            let _ = fs::remove_file(self.home.lock(task.key));
            let _ = fs::remove_file(self.home.pick_lock(task.key));
            let _ = fs::remove_file(self.home.copy_lock(task.key));
        }
        let logs = self.home.run_logs(name);
        if logs.exists() {
            fs::remove_dir_all(&logs).at("remove", &logs)?;
        }
        Ok(())
    }
}
