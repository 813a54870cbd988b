//! Which ready task starts first: by priority, then by the longest chain of tasks behind it, then by age. A task has
//! the highest priority of those that wait for it, or it would hold them back.

use std::cmp::Reverse;
use std::collections::HashMap;

use st_graph::{SubjectId, View};

use crate::model::{Name, Result, TaskState};
use crate::store::{self, Scope};

/// The lowest starts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    priority: Reverse<i32>,
    chain: Reverse<u32>,
    pub key: SubjectId,
}

#[derive(Default)]
pub(super) struct Ranks(HashMap<SubjectId, (i32, u32)>);

impl Ranks {
    pub(super) fn of(view: &View<'_>, run: &Name) -> Result<Self> {
        let states = Vec::from_iter(
            TaskState::ALL
                .into_iter()
                .filter(|it| *it != TaskState::Done),
        );
        let mut ranks = HashMap::<_, (i32, u32)>::new();
        for task in store::list(view, Scope::Plan, Some(run), &states)?
            .iter()
            .rev()
        {
            let mut rank = (store::priority(view, task.id)?, 0);
            let waiting = view
                .dependents(task.id)?
                .into_iter()
                .filter(|it| it.state != TaskState::Cancelled.as_str());
            for (priority, chain) in waiting.filter_map(|it| ranks.get(&it.id)) {
                rank = (rank.0.max(*priority), rank.1.max(chain + 1));
            }
            ranks.insert(task.id, rank);
        }
        Ok(Self(ranks))
    }

    pub(super) fn get(&self, key: SubjectId) -> Rank {
        let (priority, chain) = self.0.get(&key).copied().unwrap_or_default();
        Rank {
            priority: Reverse(priority),
            chain: Reverse(chain),
            key,
        }
    }
}
