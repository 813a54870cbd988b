//! `mission apply`: bringing a run in line with its mission's file as that is now.
//!
//! One transaction changes every declaration and stops what has to run again. Those steps then wait until their
//! earlier work is in the trash, which any later command sees to if this one is killed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::time::SystemTime;

use serde::Serialize;
use st_graph::{Change, SubjectId, View};
use st_worktree::fail_point;

use super::declare::{Declarer, work_of};
use super::difference::{Difference, difference};
use super::open::{
    Digests, add_step, digests_of, match_inputs, read_ready, save_sources, watch, whole_of,
};
use super::plan::Mission;
use crate::config::Config;
use crate::control::{self, CleanOptions};
use crate::model::{
    Declaration, Error, Event, Id, MissionRecord, Name, Result, Role, Spec, Task, TaskState,
};
use crate::services::Services;
use crate::store::{self, Run, Scope, fans, news, rounds, runs};
use crate::sys::FileLock;
use st_gates::kdl::Registry;

/// How to revise a run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReviseOptions {
    /// A name and a value for each input that the run does not have yet.
    pub inputs: Vec<(String, String)>,
    /// Only say what differs.
    pub dry_run: bool,
}

/// How a mission's file differs from its run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Revision {
    /// The run.
    pub run: Name,
    /// Whether the run was changed.
    pub applied: bool,
    /// What differs in the mission itself, such as `goal` or `timeout`.
    pub mission: Vec<String>,
    /// The new steps.
    pub added: Vec<Name>,
    /// The steps that are declared otherwise.
    pub changed: Vec<ChangedStep>,
    /// The steps that run again because they were built on one of those.
    pub rebuilt: Vec<Name>,
    /// The steps that are cancelled.
    pub removed: Vec<Name>,
    /// How many steps keep their state and their work.
    pub unchanged: usize,
}

/// A step that is declared otherwise than before.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ChangedStep {
    /// Its name.
    pub name: Name,
    /// What differs, such as `goal` or `gates`.
    pub what: Vec<String>,
    /// False if it had not begun, or only its limits have changed.
    pub runs_again: bool,
}

impl Revision {
    /// Whether the file says what the run has.
    pub fn is_empty(&self) -> bool {
        self.mission.is_empty()
            && self.added.is_empty()
            && self.changed.is_empty()
            && self.removed.is_empty()
    }
}

/// `template` gives what a step gets that says nothing, in the mission's folder.
pub(crate) fn revise(
    services: &Services,
    config: &Config,
    run: &Run,
    file: &Path,
    options: &ReviseOptions,
    template: impl FnOnce(&Path) -> Result<Spec>,
) -> Result<Revision> {
    let (store, name) = (&services.store, &run.name);
    let _lock = FileLock::take(&services.home.revision_lock(name))?;
    let (before, known, keys) = store.read(|view| {
        let steps = store::list(view, Scope::Plan, Some(name), &TaskState::ALL)?;
        let keys = steps
            .iter()
            .map(|it| Ok((store::id_of(it)?.name().clone(), it.id)));
        let keys = keys.collect::<Result<HashMap<_, _>>>()?;
        Ok((
            runs::mission_of(view, name)?,
            view.field::<Digests>(run.key, "digests")?,
            keys,
        ))
    })?;
    let before = before.ok_or_else(|| not_a_mission(name))?;
    let mut mission = read_own(services, file, &before)?;
    let (mut record, changes) = revised_record(&before, &mission, options)?;

    let (digests, work) = (digests_of(&mission.steps), work_of(&mission.steps));
    let is_same = |step: &Name| {
        keys.contains_key(step)
            && known
                .as_ref()
                .is_some_and(|it| it.get(step) == digests.get(step))
    };
    let mut steps = std::mem::take(&mut mission.steps);
    let total = steps.len();
    // The steps at the end follow all the work, so they may differ by that alone.
    steps.retain(|it| !is_same(&it.name) || it.step.role != Role::Work);
    let first = keys
        .values()
        .min()
        .map(|key| store.task(*key))
        .transpose()?;
    let dir = before
        .dir
        .as_ref()
        .or(first.as_ref().map(|it| &it.spec.dir));
    let mut template = template(dir.unwrap_or(&run.record.root))?;
    template.branches = run.record.branches.clone();
    template.any_size = first.is_some_and(|it| it.spec.any_size);
    let declarer = Declarer::new(services, config, template, name, &record)?;
    let steps = steps.into_iter().map(|it| declarer.declare(it, &work));
    let mut steps = steps.collect::<Result<Vec<_>>>()?;
    declarer.require_means(&steps)?;
    steps.iter_mut().for_each(|it| watch(it, &mut record));

    let was_in_file = |step: &&Name| known.as_ref().is_none_or(|it| it.contains_key(*step));
    let gone = Vec::from_iter(
        keys.keys()
            .filter(was_in_file)
            .filter(|it| !digests.contains_key(*it))
            .cloned(),
    );
    let same = HashSet::from_iter(steps.iter().map(|it| it.name.clone()).filter(is_same));
    let compare =
        |view: &View<'_>, steps| Plan::of(view, &services.registry, name, steps, &same, &gone);
    if options.dry_run {
        return Ok(store
            .read(|view| compare(view, steps))?
            .describe(name, changes, total, false));
    }
    let revision = store.write(|change| {
        let plan = compare(change, steps)?;
        let revision = plan.describe(name, changes, total, true);
        save_sources(change, name, &digests, &mission.documents)?;
        if !revision.is_empty() {
            plan.carry_out(change, name, keys, &mut record)?;
            save_record(change, name, &before, record)?;
        }
        Ok(revision)
    })?;
    fail_point("a mission has been revised");
    services.block_on(None, finish_revision(services, name))?;
    control::ensure_supervisors(services, name)?;
    Ok(revision)
}

fn not_a_mission(run: &Name) -> Error {
    let why = "it was not made from a mission; choose another with --run, or start one with `st mission run`";
    Error::unusable(&format!("the run {run}"), why)
}

fn read_own(services: &Services, file: &Path, record: &MissionRecord) -> Result<Mission> {
    let mission = match read_ready(&services.registry, file, None) {
        Ok(mission) => mission,
        // The file may have several, and the faults of the others do not matter.
        Err(error) => read_ready(&services.registry, file, Some(&record.id)).map_err(|_| error)?,
    };
    if mission.has_own_id && mission.id != record.id {
        let why = format!(
            "it has the mission {}, and the run is of {}; choose the run with --run",
            mission.id, record.id
        );
        return Err(Error::unusable(&file.to_string_lossy(), why));
    }
    Ok(mission)
}

/// The record as the file has it now, and the names of what differs.
fn revised_record(
    before: &MissionRecord,
    mission: &Mission,
    options: &ReviseOptions,
) -> Result<(MissionRecord, Vec<String>)> {
    let mut given = options.inputs.clone();
    for (name, value) in before
        .inputs
        .iter()
        .filter(|it| mission.inputs.iter().any(|input| input.name == *it.0))
    {
        given.retain(|it| (&it.0, &it.1) != (name, value));
        if given.iter().any(|it| it.0 == *name) {
            return Err(Error::Inputs(vec![format!(
                "{name} has a value already, which the run keeps"
            )]));
        }
        given.push((name.clone(), value.clone()));
    }
    let mut record = MissionRecord {
        brief: mission.brief.clone(),
        whole: whole_of(&mission.steps),
        observed: mission.observed.clone(),
        timeout: mission.timeout,
        budget: mission.budget,
        revisions: Some(before.revisions.unwrap_or_default() + 1),
        ..before.clone()
    };
    record.inputs.extend(match_inputs(mission, &given)?);
    // They are emptied once work has begun, and then no longer matter.
    if !before.baselines.is_empty() {
        record.baselines.clone_from(&mission.baselines);
    }
    // The first release kept no limits to compare with.
    let knows_limits = before.started.is_some();
    let parts = [
        ("goal", record.brief != before.brief),
        ("inputs", record.inputs != before.inputs),
        ("baselines", record.baselines != before.baselines),
        ("observers", record.observed != before.observed),
        ("timeout", knows_limits && record.timeout != before.timeout),
        ("budget", knows_limits && record.budget != before.budget),
    ];
    let changes = parts
        .into_iter()
        .filter(|it| it.1)
        .map(|it| it.0.to_owned());
    Ok((record, changes.collect()))
}

/// `before` is what the run had when the file was compared with it.
fn save_record(
    change: &Change<'_>,
    run: &Name,
    before: &MissionRecord,
    mut record: MissionRecord,
) -> Result<()> {
    let now = runs::mission_of(change, run)?.unwrap_or_default();
    (record.deadline, record.timed_out) = (now.deadline, now.timed_out);
    record.baselines.retain(|_| !now.baselines.is_empty());
    if let Some(started) = before.started {
        if record.timeout != before.timeout {
            let from = if now.deadline.is_some() {
                started
            } else {
                SystemTime::now()
            };
            record.deadline = record.timeout.map(|limit| from + limit);
        }
        if record.budget != before.budget {
            Run::edit(change, run, |it| it.budget = record.budget)?;
        }
    }
    Run::set_stuck(change, run, None)?;
    record.save(change, run)
}

/// What is to happen to each step.
#[derive(Default)]
struct Plan {
    /// In the order of their dependencies. One that exists comes with its task.
    declared: Vec<(Declaration, Option<(Task, Difference)>)>,
    rebuilt: Vec<Task>,
    removed: Vec<Task>,
}

fn has_begun(task: &Task) -> bool {
    task.progress.attempt > 0 || (task.state().has_ended() && !task.is_skipped())
}

impl Plan {
    /// The file has the steps in `same` as it did before, so only their dependencies can differ.
    fn of(
        view: &View<'_>,
        registry: &Registry,
        run: &Name,
        steps: Vec<Declaration>,
        same: &HashSet<Name>,
        gone: &[Name],
    ) -> Result<Self> {
        let (mut plan, mut redone) = (Self::default(), Vec::new());
        let load = |name: &Name| store::load_id(view, &Id::new(run.clone(), name.clone()));
        for step in steps {
            let Some(task) = load(&step.name)? else {
                let id = Id::new(run.clone(), step.name.clone());
                fans::require_free(view, &id)?;
                fans::require_names(view, &id, step.spec.fan, None)?;
                plan.declared.push((step, None));
                continue;
            };
            if !task.planned || task.spec.step.is_none() {
                return Err(Error::NameTaken(task.id));
            }
            let found = difference(view, registry, &task, &step, same.contains(&step.name))?;
            redone.extend(found.is_in_the_work.then_some(task.key));
            if !found.what.is_empty() {
                plan.declared.push((step, Some((task, found))));
            }
        }
        for name in BTreeSet::from_iter(gone) {
            plan.removed
                .extend(load(name)?.filter(|it| it.spec.step.is_some() && !it.remarks.is_dropped));
        }
        let mut seen = HashSet::<_>::from_iter(
            redone
                .iter()
                .copied()
                .chain(plan.removed.iter().map(|it| it.key)),
        );
        while let Some(key) = redone.pop() {
            for dependent in view
                .dependents(key)?
                .iter()
                .filter(|it| store::is_planned(it))
            {
                if seen.insert(dependent.id) {
                    redone.push(dependent.id);
                    plan.rebuilt.extend(
                        Some(store::load(view, dependent)?)
                            .filter(|it| has_begun(it) && !it.remarks.is_dropped),
                    );
                }
            }
        }
        plan.rebuilt.sort_by_key(|it| it.key);
        Ok(plan)
    }

    fn describe(&self, run: &Name, mission: Vec<String>, total: usize, applied: bool) -> Revision {
        let name = |task: &Task| task.id.name().clone();
        let mut revision = Revision {
            run: run.clone(),
            applied,
            mission,
            added: Vec::new(),
            changed: Vec::new(),
            rebuilt: self.rebuilt.iter().map(name).collect(),
            removed: self.removed.iter().map(name).collect(),
            unchanged: 0,
        };
        for (step, known) in &self.declared {
            let Some((task, found)) = known.as_ref().filter(|it| !it.0.remarks.is_dropped) else {
                revision.added.push(step.name.clone());
                continue;
            };
            let is_rebuilt = revision
                .rebuilt
                .extract_if(.., |it| *it == step.name)
                .count()
                > 0;
            revision.changed.push(ChangedStep {
                name: step.name.clone(),
                what: found.what.iter().map(|it| it.to_string()).collect(),
                runs_again: is_rebuilt
                    || task.state() == TaskState::Failed
                    || (found.is_in_the_work && has_begun(task)),
            });
        }
        revision.unchanged = total.saturating_sub(self.declared.len() + revision.rebuilt.len());
        revision.applied &= !revision.is_empty();
        revision
    }

    fn carry_out(
        self,
        change: &Change<'_>,
        run: &Name,
        mut keys: HashMap<Name, SubjectId>,
        record: &mut MissionRecord,
    ) -> Result<()> {
        record.outdated = runs::mission_of(change, run)?.unwrap_or_default().outdated;
        let redone = self
            .declared
            .iter()
            .filter_map(|it| it.1.as_ref().filter(|it| it.1.is_in_the_work));
        // First all lose their dependencies, or a reversed pair would pass for a cycle.
        let mut reopened = Vec::from_iter(self.rebuilt.iter().map(|it| it.key));
        for (task, _) in redone {
            store::set_dependencies(change, task.key, &[])?;
            reopened.push(task.key);
        }
        for key in reopened {
            set_aside(change, key, record)?;
        }
        for (step, known) in self.declared {
            match known {
                None => add_step(change, run, step, &mut keys)?,
                Some((task, found)) if found.is_in_the_work => {
                    redeclare(change, task.key, step, &keys)?
                }
                Some((task, _)) => change_limits(change, task.key, step.spec)?,
            }
        }
        for Task { key, .. } in self.removed {
            let mut task = store::load_key(change, key)?;
            if task.state().has_ended() {
                store::apply(change, &mut task, Event::Reopen, "remove")?;
            }
            if !task.state().has_ended() {
                store::drop_steps(change, vec![task], "it was removed from the mission")?;
            }
            let mut task = store::load_key(change, key)?;
            task.remarks.is_dropped = true;
            store::save(change, &task)?;
        }
        Ok(())
    }
}

/// Stops a step, and holds it back until [`finish_revision`] has put its work in the trash.
fn set_aside(change: &Change<'_>, key: SubjectId, record: &mut MissionRecord) -> Result<()> {
    let mut task = store::load_key(change, key)?;
    let helpers = rounds::helpers(change, &task)?;
    if has_begun(&task) {
        news::add(
            change,
            &task,
            "to run again, since the mission has changed".to_owned(),
        )?;
    }
    task.remarks.is_outdated = true;
    store::apply(change, &mut task, Event::Reopen, "revise")?;
    fans::cancel_members(change, &task)?;
    (
        task.remarks.rounds,
        task.remarks.accepted,
        task.remarks.start_error,
    ) = (None, None, None);
    record
        .outdated
        .extend(helpers.iter().chain([&task]).map(|it| it.id.name().clone()));
    store::save(change, &task)
}

fn redeclare(
    change: &Change<'_>,
    key: SubjectId,
    step: Declaration,
    keys: &HashMap<Name, SubjectId>,
) -> Result<()> {
    let mut task = store::load_key(change, key)?;
    fans::require_names(change, &task.id, step.spec.fan, task.spec.fan)?;
    store::set_dependencies(
        change,
        key,
        &Vec::from_iter(step.needs.iter().map(|name| keys[name])),
    )?;
    store::set_text(change, key, &step.text)?;
    task.spec = step.spec;
    task.remarks.met.clear();
    task.hold_for_a_first_look();
    store::save(change, &task)
}

fn change_limits(change: &Change<'_>, key: SubjectId, new: Spec) -> Result<()> {
    let mut task = store::load_key(change, key)?;
    if task.state().is_active() && !task.spec.takes_all_seats() {
        task.progress
            .change_attempts(task.spec.attempts, new.attempts);
    }
    let spec = &mut task.spec;
    (spec.attempts, spec.timeout, spec.budget, spec.stall) =
        (new.attempts, new.timeout, new.budget, new.stall);
    (spec.priority, spec.optional) = (new.priority, new.optional);
    if let Some((step, new)) = spec.step.as_mut().zip(new.step) {
        (step.backoff, step.may_fail) = (new.backoff, new.may_fail);
    }
    if task.state() == TaskState::Failed && !task.spec.may_fail() {
        store::apply(change, &mut task, Event::Retry, "retry")?;
    }
    store::save(change, &task)?;
    store::note_new_order(change, key)?;
    store::update_dependents(change, vec![key])
}

/// Does what a `mission apply` has left undone, if anything.
pub(crate) fn finish_killed_revision(services: &Services, run: &Name) -> Result<()> {
    let record = services.store.read(|view| runs::mission_of(view, run))?;
    if record.is_none_or(|it| it.outdated.is_empty()) {
        return Ok(());
    }
    services.block_on(None, finish_revision(services, run))
}

/// Puts the earlier work of revised steps in the trash, and lets them start. Any number of processes may call it.
pub(crate) async fn finish_revision(services: &Services, run: &Name) -> Result<()> {
    let outdated = |view: &View<'_>| Ok(runs::mission_of(view, run)?.unwrap_or_default().outdated);
    let load =
        |view: &View<'_>, name: &Name| store::load_id(view, &Id::new(run.clone(), name.clone()));
    let seen = services.store.read(outdated)?;
    if seen.is_empty() {
        return Ok(());
    }
    let is_due = |task: &Task| task.remarks.is_outdated || !task.planned;
    for name in &seen {
        if let Some(task) = services
            .store
            .read(|view| load(view, name))?
            .filter(|it| it.worker.is_some())
        {
            match control::discard_if(services, task.key, &CleanOptions::FORCE, is_due).await {
                // Another process has got there first.
                Ok(()) | Err(Error::Removed | Error::WrongState { .. }) => {}
                Err(error) => return Err(error),
            }
            fail_point("outdated work is in the trash");
        }
    }
    services.store.write(|change| {
        let Some(mut record) = runs::mission_of(change, run)?.filter(|it| it.outdated == seen)
        else {
            return Ok(());
        };
        let mut helpers = Vec::new();
        for name in std::mem::take(&mut record.outdated) {
            let Some(mut task) = load(change, &name)? else {
                continue;
            };
            if !task.planned {
                helpers.push(task);
                continue;
            }
            // A step comes after its own helpers in the list.
            for helper in helpers.drain(..) {
                if let Some((own, theirs)) = task.worker.as_mut().zip(helper.activity()) {
                    own.activity.inherit_uses(theirs);
                }
                store::remove(change, helper.key)?;
            }
            task.remarks.is_outdated = false;
            store::reconsider(change, &mut task)?;
            store::save(change, &task)?;
        }
        record.save(change, run)
    })
}
