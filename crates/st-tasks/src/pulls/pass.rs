//! One pass over a run, which takes each task as far towards its merge as it can go now.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use st_graph::SubjectId;
use st_worktree::{Checkout, CommitId};

use super::destination::Destination;
use super::part::{Part, has_own_checks, parts_of};
use super::prepare::{Layer, Prepared, Ready};
use super::publish::Proposed;
use crate::control::{self, inbox};
use crate::model::{
    Error, Event, Id, Name, PullPlan, PullRecord, PullScope, PullState, Result, Task, TaskState,
};
use crate::services::Services;
use crate::store::{self, Scope, news, pulls, runs};
use crate::sys::FileLock;
use crate::{fan, mission};

/// Prepared work, after the commit and the layers that it was prepared on.
type PreparedOn = (CommitId, Vec<Layer>, Prepared);

/// Delivers one run's work. It remembers only what spares it work; the rest is in the store.
pub(crate) struct Deliverer<'a> {
    pub(super) services: &'a Services,
    pub(super) run: Name,
    pub(super) plan: PullPlan,
    /// The task that `worker pr` was given.
    pub(super) asked: Option<Name>,
    /// Whether that has yet to open its pull request again, if it finds it closed.
    pub(super) may_reopen: Cell<bool>,
    /// Whether comments and checks go to the workers.
    pub(super) mends: bool,
    destinations: RefCell<Vec<Rc<Destination>>>,
    /// What each worker's result was last prepared as, and on what.
    pub(super) prepared: RefCell<HashMap<SubjectId, PreparedOn>>,
    /// The tasks whose pull requests conflict with the base.
    pub(super) conflicting: RefCell<HashSet<Name>>,
    /// Counts the tasks that it has set to work.
    pub(super) woken: Cell<u32>,
}

/// How a pass left things.
#[derive(Default)]
pub(crate) struct Pass {
    /// The tasks that are at work, and whose work is to be delivered.
    pub(super) active: Vec<SubjectId>,
    /// How many of them wait for nothing but a pending gate, such as one on CI.
    pub(super) waiting: usize,
    /// How many pull requests wait for nothing but their reviewers and CI.
    pub(super) in_review: usize,
    /// Whether it changed something that the next pass has to act on.
    pub(super) is_stale: bool,
    /// Why work was not delivered, by task.
    pub(crate) obstacles: Vec<(Option<Name>, Error)>,
    /// The tasks whose latest work is in an open pull request.
    pub(crate) published: Vec<Name>,
    /// The tasks that are to be delivered, and will not pass unless a person acts.
    pub(crate) unfinished: Vec<(Id, TaskState)>,
}

impl Pass {
    fn is_barred(&self, owner: Option<&Name>) -> bool {
        self.obstacles.iter().any(|it| it.0.as_ref() == owner)
    }

    pub(crate) fn is_busy(&self) -> bool {
        !self.active.is_empty()
    }
}

impl<'a> Deliverer<'a> {
    pub(crate) fn new(services: &'a Services, run: &Name, plan: PullPlan) -> Self {
        Self {
            services,
            run: run.clone(),
            plan,
            asked: None,
            may_reopen: Cell::new(false),
            mends: false,
            destinations: RefCell::default(),
            prepared: RefCell::default(),
            conflicting: RefCell::default(),
            woken: Cell::new(0),
        }
    }

    pub(super) fn ask_for(&mut self, task: &Name) {
        self.asked = Some(task.clone());
        self.may_reopen.set(true);
    }

    /// Has it send comments and failed checks to the workers.
    pub(crate) fn mending(self) -> Self {
        let mends = true;
        Self { mends, ..self }
    }

    /// With `polls`, it also asks the forge about pull requests that it has nothing new for.
    pub(super) async fn pass(&self, polls: bool) -> Result<Pass> {
        let _lock = self.lock().await?;
        let woken = self.woken.get();
        self.destinations.borrow().iter().for_each(|it| it.forget());
        let mut pass = Pass::default();
        self.pick_fans()?;
        if polls {
            self.look_at_pulls(&self.parts()?, &mut pass).await?;
        }
        let parts = self.parts()?;
        let (ready, is_complete) = self.prepare_all(&parts, &mut pass).await?;
        let proposed = match self.plan.scope {
            _ if !self.mission_allows(&parts, is_complete)? => Vec::new(),
            PullScope::Task => Vec::from_iter(ready.into_iter().map(Proposed::of_task)),
            PullScope::Run if is_complete && !pass.is_barred(None) => {
                let whole = self.join(ready, &mut pass).await;
                Vec::from_iter(self.unless_blocked(None, whole, &mut pass)?.flatten())
            }
            PullScope::Run => Vec::new(),
        };
        let published = self.publish_all(proposed, &mut pass).await?;
        if self.mends && polls {
            self.pass_on_feedback(&published, &mut pass).await?;
        }
        self.count(&parts, &published, &mut pass)?;
        pass.is_stale |= self.woken.get() != woken;
        inbox::announce(self.services, &self.run)?;
        Ok(pass)
    }

    /// Passes take turns, so that a hint can be pasted while `run follow` goes on.
    async fn lock(&self) -> Result<FileLock> {
        let path = self.services.home.pulls_lock(&self.run);
        loop {
            match FileLock::try_take(&path)? {
                Some(lock) => return Ok(lock),
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    }

    /// The parts that are to be delivered, with all that they build on.
    fn parts(&self) -> Result<Vec<Part>> {
        let mut parts = self.services.store.read(|view| parts_of(view, &self.run))?;
        let is_whole = self.plan.scope == PullScope::Run || self.is_mission()?;
        let mut wanted = BTreeSet::new();
        for part in parts.iter().rev() {
            let is_wanted = match &self.asked {
                _ if is_whole && part.task.planned => true,
                Some(asked) => asked == part.name(),
                None => self.plan.is_for_all && part.task.planned || part.record.worker.is_some(),
            };
            if is_wanted || wanted.contains(part.name()) {
                wanted.extend(part.parents.iter().chain([part.name()]).cloned());
            }
        }
        parts.retain(|it| wanted.contains(it.name()));
        Ok(parts)
    }

    fn is_mission(&self) -> Result<bool> {
        let mission = (self.services.store).read(|view| runs::mission_of(view, &self.run))?;
        Ok(mission.is_some())
    }

    /// As with `--merge`, the best of a fan is taken without asking. A pick by hand would merge it here.
    fn pick_fans(&self) -> Result<()> {
        for part in self.parts()? {
            let picks = part.task.worker.as_ref().is_some_and(|it| it.picks);
            if part.task.has_fanned_out() && part.task.state().is_active() && !picks {
                let key = part.task.key;
                (self.services.store)
                    .update(key, |it, change| fan::pick_from_now_on(change, it, None))?;
                self.wake(key)?;
            }
        }
        Ok(())
    }

    /// Gives the parts that are ready to be pushed, and whether no other has work still to come.
    async fn prepare_all<'p>(
        &self,
        parts: &'p [Part],
        pass: &mut Pass,
    ) -> Result<(Vec<Ready<'p>>, bool)> {
        let (mut all_ready, mut is_complete) = (Vec::new(), true);
        let mut gives = HashMap::<&Name, Vec<Layer>>::new();
        for part in parts {
            let from_parents = part.parents.iter().map(|it| gives.get(it).cloned());
            let prepared = match from_parents.collect::<Option<Vec<_>>>() {
                _ if pass.is_barred(Some(part.name())) => None,
                Some(layers) => {
                    let prepared = self.prepare(part, layers.concat()).await;
                    self.unless_blocked(Some(part), prepared, pass)?
                }
                None => self.if_merged(part),
            };
            match prepared {
                Some(Prepared::Ready(footing)) => {
                    let ready = Ready::new(part, footing);
                    gives.insert(part.name(), vec![ready.layer()]);
                    all_ready.push(ready);
                }
                Some(Prepared::Nothing(layers)) => {
                    self.set_obstacle(Some(part), None)?;
                    gives.insert(part.name(), layers);
                }
                Some(Prepared::NotYet) => {
                    self.set_obstacle(Some(part), None)?;
                    is_complete &= part.task.state() == TaskState::Cancelled;
                }
                None => is_complete &= part.task.state() == TaskState::Cancelled,
            }
        }
        Ok((all_ready, is_complete))
    }

    /// A mission is delivered only as a whole that has passed, so its own gates judge again what has changed.
    fn mission_allows(&self, parts: &[Part], is_complete: bool) -> Result<bool> {
        let store = &self.services.store;
        if !self.is_mission()? {
            return Ok(true);
        }
        // It cannot pass before such a step has been pushed.
        for part in parts {
            if has_own_checks(self.services, &part.task)? {
                return Ok(true);
            }
        }
        let steps =
            store.read(|view| store::tasks(view, Scope::Plan, Some(&self.run), &TaskState::ALL))?;
        if !is_complete
            || !steps
                .iter()
                .all(|it| it.state() == TaskState::Done || it.is_passed_over())
        {
            return Ok(false);
        }
        let Some(step) = store.read(|view| mission::first_outdated_step(view, &self.run))? else {
            return Ok(true);
        };
        self.verify_again(&step, "the work that it judged has changed")?;
        Ok(false)
    }

    async fn publish_all<'p>(
        &self,
        proposed: Vec<Proposed<'p>>,
        pass: &mut Pass,
    ) -> Result<Vec<Proposed<'p>>> {
        let mut published = Vec::<Proposed<'_>>::new();
        for one in proposed {
            let is_out = |name| {
                published
                    .iter()
                    .any(|it| it.owner.map(Part::name) == Some(name))
            };
            if !one.stacked_on().into_iter().all(is_out) {
                continue;
            }
            let outcome = self.publish(&one).await;
            match self.unless_blocked(one.owner, outcome, pass)? {
                Some(true) => {
                    let parts = one.parts.iter().map(|it| Some(it.part));
                    (parts.chain([one.owner])).try_for_each(|it| self.set_obstacle(it, None))?;
                    published.push(one);
                }
                Some(false) => pass.is_stale = true,
                None => {}
            }
        }
        Ok(published)
    }

    fn count(&self, parts: &[Part], published: &[Proposed<'_>], pass: &mut Pass) -> Result<()> {
        for one in published {
            let record = self.record(one.owner)?;
            let is_clear =
                record.pull_in(PullState::Open).is_some() && inbox::open_need(&record).is_none();
            pass.in_review += usize::from(is_clear);
            (pass.published).extend(one.parts.iter().map(|it| it.part.name().clone()));
        }
        let is_mission = self.is_mission()?;
        let active = (self.services.store)
            .read(|view| store::tasks(view, Scope::All, Some(&self.run), &TaskState::ACTIVE))?;
        for task in active {
            let name = task.fan_id().unwrap_or_else(|| task.id.clone());
            let is_stuck = task.is_blocked() || task.has_broken_gate() || task.awaits_pick();
            let is_barred = pass.is_barred(Some(name.name()));
            let is_ours = is_mission || parts.iter().any(|it| *it.id() == name);
            if is_ours && !is_stuck && !is_barred {
                pass.waiting +=
                    usize::from(task.waits_on_gates() && task.state() == TaskState::Verifying);
                pass.active.push(task.key);
            }
        }
        // A mission's own gates hold back its steps' work too.
        let steps = (self.services.store)
            .read(|view| store::tasks(view, Scope::Plan, Some(&self.run), &[TaskState::Failed]))?;
        let judges = steps.iter().filter(|it| it.spec.is_agentless());
        for task in parts.iter().map(|it| &it.task).chain(judges) {
            let is_over = matches!(task.state(), TaskState::Done | TaskState::Cancelled);
            let is_barred = pass.is_barred(Some(task.id.name()));
            if !is_over && !is_barred && !pass.active.contains(&task.key) {
                pass.unfinished.push((task.id.clone(), task.state()));
            }
        }
        Ok(())
    }

    /// Puts an error in the inbox, so that the other parts can go on.
    pub(super) fn unless_blocked<T>(
        &self,
        owner: Option<&Part>,
        outcome: Result<T>,
        pass: &mut Pass,
    ) -> Result<Option<T>> {
        let error = match outcome {
            Ok(value) => return Ok(Some(value)),
            Err(error) => self.lasting(error, pass)?,
        };
        if let Some(error) = error {
            let again = owner.map_or_else(|| self.run_command(), Part::again);
            self.set_obstacle(owner, Some(self.in_a_line(owner, &error, &again)))?;
            pass.obstacles
                .push((owner.map(|it| it.name().clone()), error));
        }
        Ok(None)
    }

    /// Gives back an error that a person has to deal with. An outage ends the pass.
    pub(super) fn lasting(&self, error: Error, pass: &mut Pass) -> Result<Option<Error>> {
        match error {
            Error::Graph(_) | Error::Removed => Err(error),
            _ if error.forge_outage().is_some() => Err(error),
            // A command has set it, or what it builds on, to work meanwhile.
            Error::WrongState { .. } | Error::DependencyNotDone { .. } => {
                pass.is_stale = true;
                Ok(None)
            }
            _ => Ok(Some(error)),
        }
    }

    /// An error for the inbox, which names whom it is about. `again` is for one that has no hint.
    pub(super) fn in_a_line(&self, owner: Option<&Part>, error: &Error, again: &str) -> String {
        let line = error.in_a_line(&format!("then {again}"));
        match owner.map(Part::name) {
            Some(name) if !line.starts_with(&format!("{name} ")) => format!("{name}: {line}"),
            _ => line,
        }
    }

    /// The command that delivers the whole run again.
    pub(super) fn run_command(&self) -> String {
        if self.plan.is_for_all {
            format!("st task run {} --run {}", self.plan.scope.flag(), self.run)
        } else {
            self.follow_command()
        }
    }

    pub(crate) fn follow_command(&self) -> String {
        format!("st run follow --run {}", self.run)
    }

    pub(super) fn set_obstacle(
        &self,
        owner: Option<&Part>,
        obstacle: Option<String>,
    ) -> Result<()> {
        if is_same_need(self.record(owner)?.obstacle.as_deref(), obstacle.as_deref()) {
            return Ok(());
        }
        let line = obstacle.as_ref().map(|it| news_of_need(owner, it));
        self.edit(owner, line, |it| it.obstacle = obstacle)
    }

    pub(super) fn record(&self, owner: Option<&Part>) -> Result<PullRecord> {
        (self.services.store).read(|view| pulls::load(view, &self.run, owner.map(Part::name)))
    }

    /// Changes the record of a part, or of the whole run, and adds `line` to the history of its tasks.
    pub(super) fn edit(
        &self,
        owner: Option<&Part>,
        line: Option<String>,
        edit: impl FnOnce(&mut PullRecord),
    ) -> Result<()> {
        self.services.store.write(|change| {
            let last = pulls::edit(change, &self.run, owner.map(Part::name), |record| {
                edit(record);
                Some(record.pushed()?.parts.last()?.task.clone())
            })?;
            let name = owner.map(|it| it.name().clone()).or(last);
            let id = name.map(|name| Id::new(self.run.clone(), name));
            match (
                id.map(|id| store::load_id(change, &id))
                    .transpose()?
                    .flatten(),
                line,
            ) {
                (Some(task), Some(line)) => news::add(change, &task, line),
                _ => Ok(()),
            }
        })
    }

    pub(super) fn verify_again(&self, task: &Task, why: &str) -> Result<()> {
        self.services.store.update(task.key, |task, change| {
            task.worker_mut()?.merge_into = None;
            news::add(change, task, why.to_owned())?;
            store::apply(change, task, Event::Verify, "verify")
        })?;
        self.wake(task.key)
    }

    pub(super) fn wake(&self, key: SubjectId) -> Result<()> {
        self.woken.set(self.woken.get() + 1);
        control::wake_with_members(self.services, key)
    }

    pub(super) async fn destination(&self, part: &Part) -> Result<Rc<Destination>> {
        let tree = part.worker.worker()?.tree.as_ref();
        let tree = tree.ok_or_else(|| Error::NoWorktree(part.id().clone()))?;
        (self.destination_at(
            tree.worktree.checkout(),
            tree.branch_to_merge_into()?.as_deref(),
        ))
        .await
    }

    pub(super) async fn destination_at(
        &self,
        checkout: &Checkout,
        base: Option<&str>,
    ) -> Result<Rc<Destination>> {
        let known = (self.destinations.borrow().iter())
            .find(|it| it.serves(checkout, base))
            .cloned();
        if let Some(known) = known {
            return Ok(known);
        }
        let opened = Rc::new(Destination::open(self.services, &self.run, checkout, base).await?);
        self.destinations.borrow_mut().push(opened.clone());
        Ok(opened)
    }
}

/// The details may differ with each try, as a hook's output does, and must not call for a person each time.
pub(super) fn is_same_need(known: Option<&str>, now: Option<&str>) -> bool {
    let gist = |need: &str| need.split("; ").next().map(String::from);
    known.map(gist) == now.map(gist)
}

/// A line of history is shown with its task's name already.
pub(super) fn news_of_need(owner: Option<&Part>, need: &str) -> String {
    let bare = owner.and_then(|it| need.strip_prefix(&format!("{}: ", it.name())));
    format!("needs a person: {}", bare.unwrap_or(need))
}
