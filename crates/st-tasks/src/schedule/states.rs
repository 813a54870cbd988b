//! The state of each task of a plan, kept up to date from the log. Reading all of them anew whenever one moves
//! would make a plan's cost grow with the square of its size.

use std::collections::{BTreeMap, HashMap, HashSet};

use st_graph::{Subject, SubjectId, View};

use super::ranks::{Rank, Ranks};
use crate::model::{Id, Name, Result, TaskState};
use crate::store::{self, Scope, order};

#[derive(Default)]
pub(super) struct States {
    is_mission: bool,
    /// The tasks that were asked for. None at all means the whole plan.
    named: Vec<SubjectId>,
    /// Those, and what they need.
    wanted: HashSet<SubjectId>,
    /// The log position that they are as of.
    seen: Option<u64>,
    all: HashMap<SubjectId, TaskState>,
    ranks: Ranks,
    /// In the order in which they are to start.
    pub ready: BTreeMap<Rank, Id>,
    /// Those of them that have no agent, and so have slots of their own. Only a mission has any.
    pub ready_agentless: BTreeMap<Rank, Id>,
    /// States with no task are left out.
    pub counts: BTreeMap<TaskState, usize>,
}

impl States {
    pub(super) fn new(is_mission: bool, named: Vec<SubjectId>) -> Self {
        Self {
            is_mission,
            named,
            ..Self::default()
        }
    }

    pub(super) fn covers(&self, key: SubjectId) -> bool {
        self.named.is_empty() || self.wanted.contains(&key)
    }

    /// Says whether the plan itself has changed, and not just the states of its tasks.
    pub(super) fn catch_up(&mut self, view: &View<'_>, run: &Name) -> Result<bool> {
        let seen = self.seen.replace(view.log_position()?);
        let in_plan = |kind| {
            let mut subjects = Vec::new();
            for entry in view.log_after(seen.unwrap_or(u64::MAX), kind)? {
                let subject = view.get(entry.subject)?.filter(store::is_planned);
                subjects
                    .extend(subject.filter(|it| store::id_of(it).is_ok_and(|id| id.run() == run)));
            }
            Ok::<_, crate::model::Error>(subjects)
        };
        let removed = view.log_after(seen.unwrap_or(u64::MAX), "removed")?;
        let mut is_new =
            seen.is_none() || removed.iter().any(|it| self.all.contains_key(&it.subject));
        for kind in ["created", "dependencies", "order"] {
            is_new = is_new || !in_plan(kind)?.is_empty();
        }
        let changed = if is_new {
            *self = Self {
                wanted: order::with_needs(view, &self.named)?,
                seen: self.seen,
                ranks: Ranks::of(view, run)?,
                ..Self::new(self.is_mission, std::mem::take(&mut self.named))
            };
            store::list(view, Scope::Plan, Some(run), &TaskState::ALL)?
        } else {
            in_plan("state")?
        };
        changed.iter().try_for_each(|it| self.add(view, it))?;
        self.counts.retain(|_, count| *count > 0);
        Ok(is_new)
    }

    fn add(&mut self, view: &View<'_>, task: &Subject) -> Result<()> {
        if !self.covers(task.id) {
            return Ok(());
        }
        let (state, rank) = (store::state_of(task)?, self.ranks.get(task.id));
        if let Some(before) = self.all.insert(task.id, state) {
            self.counts.entry(before).and_modify(|count| *count -= 1);
        }
        *self.counts.entry(state).or_default() += 1;
        if state == TaskState::Ready {
            self.ready.insert(rank, store::id_of(task)?);
            if self.is_mission && store::load(view, task)?.spec.is_agentless() {
                self.ready_agentless.insert(rank, store::id_of(task)?);
            }
        } else {
            self.ready.remove(&rank);
            self.ready_agentless.remove(&rank);
        }
        Ok(())
    }
}
