//! Runs and missions.

use std::ops::ControlFlow;
use std::path::Path;

use st_gates::kdl::Registry;

use super::Project;
use crate::commands;
use crate::config;
use crate::control::inbox;
use crate::merge::{Merged, RevertOptions, Reverted};
use crate::mission::{self, MissionOptions, MissionSummary};
use crate::mission::{Draft, DraftOptions, ReviseOptions, Revision};
use crate::model::{CommitStyle, Id, Name, Result, Text};
use crate::schedule::{self, RunEvent, RunOptions, RunOutcome};
use crate::services::Environment;
use crate::store::runs;
use crate::views::{self, RunReport, RunSummary, SpaceUsed, Status};
use crate::workspace::{self, BranchOptions};

impl Project {
    /// Opens a run and makes it the current one. By default it is named after the project.
    pub fn new_run(&self, name: Option<Name>) -> Result<Name> {
        self.new_run_on(name, &BranchOptions::default())
    }

    /// As [`Self::new_run`], for work that starts or is merged elsewhere than on the branch that is checked out.
    pub fn new_run_on(&self, name: Option<Name>, branches: &BranchOptions) -> Result<Name> {
        commands::new_run(self.as_coordinator()?, &self.caller, name, branches)
    }

    /// Makes one of the project's runs the current one.
    pub fn use_run(&self, name: &Name) -> Result<()> {
        let (store, project) = (&self.as_coordinator()?.store, &self.caller.place.key);
        store.write(|change| runs::make_current(change, project, name))
    }

    /// The project's runs, oldest first.
    pub fn runs(&self) -> Result<Vec<RunSummary>> {
        self.read(|view| {
            let current = self.caller.current_run(view)?.map(|run| run.name);
            views::run_summaries(view, &self.caller.place.key, current.as_ref())
        })
    }

    /// Removes a run with its records, logs and worktrees. It is refused while a worker runs, and
    /// while a worktree holds unmerged work, unless `force` puts that in the trash.
    pub fn remove_run(&self, name: &Name, force: bool) -> Result<()> {
        commands::remove_run(self.as_coordinator()?, name, force)
    }

    /// The current run, at one moment.
    pub fn status(&self) -> Result<Status> {
        let user = inbox::person(&self.services, None)?;
        self.notice_undone()?;
        self.read_run(|view, run| Status::of(view, run, &user, &self.services.prices()))
    }

    /// What became of each task of the current run, with what needs a look first.
    pub fn report(&self) -> Result<RunReport> {
        self.notice_undone()?;
        self.current_run()?.map_or_else(
            || Ok(RunReport::default()),
            |run| views::run_report(&self.services, run),
        )
    }

    /// As [`Self::report`], without `files` and `commits`. It runs no git for each task, so it is quick for any run.
    pub fn brief_report(&self) -> Result<RunReport> {
        self.notice_undone()?;
        (self.current_run()?).map_or_else(
            || Ok(RunReport::default()),
            |run| views::brief_report(&self.services, run),
        )
    }

    /// The current run's work that is in the merge queue.
    pub fn merge_queue(&self) -> Result<Vec<crate::merge::QueuedMerge>> {
        let run = self.current_run()?;
        Ok(run
            .map(|it| crate::merge::queued_merges(&self.services, &it.name))
            .unwrap_or_default())
    }

    /// Calls `look` now, and again whenever something on record may have changed, until it breaks off.
    pub fn watch<T>(&self, look: impl FnMut() -> ControlFlow<T>) -> Result<T> {
        commands::watch_run(&self.services, &self.caller, look)
    }

    /// Makes a new run of a mission, and has this value act on it from now on. Nothing starts before
    /// [`Project::run_plan`].
    ///
    /// Also says whether the run became the project's current one, which it does unless that has
    /// unfinished tasks.
    pub fn open_mission(&mut self, file: &Path, options: &MissionOptions) -> Result<(Name, bool)> {
        self.caller.coordinator_only()?;
        commands::open_mission(&self.services, &mut self.caller, file, options)
    }

    /// Brings the current run in line with its mission's file. Steps that have changed, and those that were built on
    /// them, become ready again; [`Project::run_plan`] starts them.
    pub fn revise_mission(&self, file: &Path, options: &ReviseOptions) -> Result<Revision> {
        commands::revise_mission(self.as_coordinator()?, &self.caller, file, options)
    }

    /// Has an agent that can only read draft a valid mission for `goal`, and saves it. Nothing of it is run.
    pub fn draft_mission(&self, goal: &Text, options: &DraftOptions) -> Result<Draft> {
        commands::draft_mission(self.as_coordinator()?, &self.caller, goal, options)
    }

    /// Starts the current run's tasks as they become ready, until all are done or nothing more
    /// can be.
    pub fn run_plan(
        &self,
        options: &RunOptions,
        on_event: impl FnMut(RunEvent<'_>),
    ) -> Result<RunOutcome> {
        let services = self.as_coordinator()?;
        let config = self.caller.config(services)?;
        match self.current_run()? {
            Some(run) => schedule::run_plan(services, &config, run, options, on_event),
            None => Ok(RunOutcome {
                done: true,
                ..RunOutcome::default()
            }),
        }
    }

    /// Cancels every task and worker of the current run that has not ended, and returns them.
    ///
    /// A mission's `finally` steps then run in the background. A second call cancels those too.
    pub fn cancel_run(&self) -> Result<Vec<Id>> {
        let (services, run) = (self.as_coordinator()?, self.current_run()?);
        run.map_or(Ok(Vec::new()), |run| {
            mission::cancel_run(services, &run.name)
        })
    }

    /// Sets how the run's work enters the history from now on, in place of the config's.
    pub fn set_merge_style(&self, style: CommitStyle) -> Result<()> {
        let (services, run) = (self.as_coordinator()?, self.current_run()?);
        run.map_or(Ok(()), |run| {
            commands::set_merge_style(services, &run.name, style)
        })
    }

    /// Commits and merges the worktree of each task in the run that is done, in batches. One that cannot be merged
    /// holds back only what is built on it, and the error is that of the first. A mission is merged whole or not
    /// at all, and only once it has passed.
    pub fn merge_run(&self, on_merged: impl FnMut(Merged)) -> Result<()> {
        let (services, run) = (self.as_coordinator()?, self.current_run()?);
        run.map_or(Ok(()), |run| {
            let merged = commands::merge_run(services, &run.name, on_merged);
            commands::recycle_after(services, &run.name, merged)
        })
    }

    /// What the current run's merged worktrees still take, if there are any.
    pub fn space_used(&self) -> Result<Option<SpaceUsed>> {
        (self.current_run()?).map_or(Ok(None), |run| {
            views::space_used(&self.services.store, &run.name)
        })
    }

    /// As [`Self::revert_tasks`], for all that the current run has merged.
    pub fn revert_run(&self, options: &RevertOptions) -> Result<Vec<Reverted>> {
        let (services, run) = (self.as_coordinator()?, self.current_run()?);
        run.map_or(Ok(Vec::new()), |run| {
            commands::revert_run(services, &run.name, options)
        })
    }

    fn notice_undone(&self) -> Result<()> {
        let run = self
            .current_run()?
            .filter(|_| !self.services.is_in_worker());
        run.map_or(Ok(()), |run| {
            workspace::notice_undone(&self.services.store, &run)
        })
    }
}

/// Reads a mission and runs nothing. [`Error::Invalid`](crate::Error::Invalid) has every fault in it.
///
/// It knows the built-in kinds of gate. For others, use [`Environment::check_mission`].
pub fn check_mission(file: &Path) -> Result<MissionSummary> {
    mission::summarize_mission(&config::with_own_predicates(Registry::new()), file, None)
}

impl Environment {
    /// As [`check_mission`], with the kinds of gate from [`Self::with_gates`].
    pub fn check_mission(&self, file: &Path) -> Result<MissionSummary> {
        mission::summarize_mission(&self.registry.0, file, None)
    }

    /// As [`Self::check_mission`], for only the mission with this `id`, in a file that has several.
    pub fn check_one_mission(&self, file: &Path, id: &str) -> Result<MissionSummary> {
        mission::summarize_mission(&self.registry.0, file, Some(id))
    }
}
